"""Notices when code for open sizes is called often at one shape, which then deserves its own."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from anfora.errors import HotShapeError

_SAMPLED_ONE_IN = 8
_LEAST_CALLS, _LEAST_ELEMENTS, _ELEMENTS_PER_CALL = 24, 1_000_000, 100
"""A shape is hot after so many calls, once those have been given so many elements in all.

Counts decide and not times, so that a run can be repeated to the last bit.
"""
_MOST_SHAPES, _MOST_ITEMS, _DEPTH = 64, 32, 3
MOST_HOT_SHAPES = 4
"""A function is compiled again for at most this many."""


def _shapes_in(values: Iterable[Any], depth: int = _DEPTH) -> Iterator[tuple[int, ...]]:
    for value in itertools.islice(values, _MOST_ITEMS):
        if isinstance(value, np.ndarray):
            yield value.shape
        elif type(value) is int:  # It may be the size of an array that the function makes.
            yield (0, value)
        elif depth and isinstance(value, (tuple, list, dict)):
            yield from _shapes_in(value.values() if isinstance(value, dict) else value, depth - 1)


def watching_shapes(variant: Callable[..., Any]) -> Callable[..., Any]:
    """The same variant, but that it raises `HotShapeError` in place of a call at a hot shape."""
    numbers, seen, found = itertools.count(1), Counter[object](), set[object]()

    def watched(*values: Any) -> Any:
        if not next(numbers) % _SAMPLED_ONE_IN and len(found) < MOST_HOT_SHAPES:
            if len(seen) > _MOST_SHAPES:
                seen.clear()
            seen[shapes := tuple(_shapes_in(values))] += _SAMPLED_ONE_IN
            elements = _ELEMENTS_PER_CALL + sum(map(math.prod, shapes))
            if (
                seen[shapes] >= max(_LEAST_CALLS, _LEAST_ELEMENTS / elements)
                and shapes not in found
            ):
                found.add(shapes)
                raise HotShapeError
        return variant(*values)

    return watched
