"""Warns of the derivatives that `autodiff/zero_derivatives.py` finds to be zero."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

from anfora.errors import Position
from anfora.ir.nodes import StepFunctions

_SHOWN: dict[Any, Any] = {}
"""The registry in which Python's default filter notes what it has shown."""


def warn_of_steps(
    steps: StepFunctions, written: Collection[Position], warned: set[Position]
) -> None:
    """Only of comparisons that the user has `written`, and that are not yet among the `warned`."""
    own = {x._replace(caller=None) for x in written} if steps else set()
    for comparisons in steps:
        places = (x._replace(caller=None) for x in comparisons)
        if (place := next(filter(own.__contains__, places), None)) and place not in warned:
            message = (
                "a differentiated argument reaches the result only through comparisons, such as "
                f"that at {place}, so the derivative in it is zero. If this is a search for a "
                "root, give it a custom_jvp rule or end it with a step of Newton's method. If zero "
                "is what you expect, pass the argument through anfora.stop_gradient"
            )
            warnings.warn_explicit(message, UserWarning, place.file, place.line, registry=_SHOWN)
            warned.add(place)
