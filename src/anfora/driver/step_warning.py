"""Warns of the derivatives that `autodiff/zero_derivatives.py` finds to be incomplete."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

from anfora.errors import Position
from anfora.ir.nodes import StepFunctions

_SHOWN: dict[Any, Any] = {}
"""The registry in which Python's default filter notes what it has shown."""
_OF_STEPS = (
    "a differentiated argument reaches the result only through comparisons, such as that at {}, so "
    "the derivative in it is zero. If this is a search for a root, give it a custom_jvp rule or "
    "end it with a step of Newton's method. If zero is what you expect, pass the argument through "
    "anfora.stop_gradient"
)
_OF_SEARCH = (
    "a loop finds a point only through comparisons, such as that at {}, so the derivative leaves "
    "out how that point moves with the differentiated arguments. Give the search a custom_jvp rule "
    "or end it with a step of Newton's method. If its motion does not matter, pass the point "
    "through anfora.stop_gradient"
)


def warn_of_steps(
    steps: StepFunctions, written: Collection[Position], warned: set[Position]
) -> None:
    """Only of searches and of comparisons that the user has `written`, unless already `warned`."""
    own = {x._replace(caller=None) for x in written} if steps else set()
    for is_search, comparisons in steps:
        places = [x._replace(caller=None) for x in comparisons]
        places = [x for x in places if is_search or x in own]
        if places and warned.isdisjoint(places if is_search else places[:1]):
            message, place = _OF_SEARCH if is_search else _OF_STEPS, places[0]
            warnings.warn_explicit(
                message.format(place), UserWarning, place.file, place.line, registry=_SHOWN
            )
            warned.add(place)
