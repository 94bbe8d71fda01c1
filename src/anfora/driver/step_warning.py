"""Warns of the step functions that `autodiff/zero_derivatives.py` finds."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

from anfora.errors import Position
from anfora.ir.nodes import StepFunctions

_SHOWN: dict[Any, Any] = {}
"""The registry in which Python's default filter notes what it has shown."""
_MESSAGE = (
    "a differentiated argument reaches the result only through comparisons, such as that at {}, so "
    "the derivative in it is zero. If this is a search for a root, give it a custom_jvp rule or "
    "end it with a step of Newton's method. If zero is what you expect, pass the argument through "
    "anfora.stop_gradient"
)


def warn_of_steps(
    steps: StepFunctions, written: Collection[Position], warned: set[Position]
) -> None:
    """Only of comparisons that the user has `written`, unless already `warned`."""
    own = {x._replace(caller=None) for x in written} if steps else set()
    for comparisons in steps:
        places = (x._replace(caller=None) for x in comparisons)
        if (place := next((x for x in places if x in own), None)) and place not in warned:
            warnings.warn_explicit(
                _MESSAGE.format(place), UserWarning, place.file, place.line, registry=_SHOWN
            )
            warned.add(place)
