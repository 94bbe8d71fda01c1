"""Searching sorted vectors. All the values bisect in step, with no branches."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Node, integer
from anfora.library.core.axes import taken
from anfora.library.core.intrinsics import as_array, is_known, require
from anfora.library.core.registry import Array, implements, staged
from anfora.library.numpy.sorting import sort_keys
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.views import element_at
from anfora.ops.elementwise.logic import equal, not_equal, where

_MOST_PIVOTS = 20
"""Comparing a vector of values with this many single items is quicker than looking up a few."""


def _precedes(x: Array, y: Array) -> Array:
    """`x < y` in the order of a sort."""
    if x.dtype.kind != "c":
        return (x < y) | ((y != y) & (x == x))
    is_less = np.False_
    for left, right in zip(sort_keys(as_array(x)), sort_keys(as_array(y)), strict=True):
        is_less = (left < right) | ((left == right) & is_less)
    return is_less


@staged
def _unrolled_search(a: Node, v: Node, is_right: bool) -> Node:
    """The search of real values in a vector of known length, as elementwise work that fuses.

    Evenly spaced pivots find the block that holds the answer, and bisection goes on within that.
    """
    size: Any = a.shape[0]
    is_nan = not_equal(v, v)

    def is_before(item: Node) -> Node:
        return item <= v if is_right else (item < v) | (is_nan & equal(item, item))

    width = 1 << (size // (_MOST_PIVOTS + 1)).bit_length()
    low = broadcast_like(integer(0), v)
    for end in range(width, size + 1, width):
        low = where(is_before(element_at(a, [end - 1])), min(end, size + 1 - width), low)
    while width := width // 2:
        low = where(is_before(gather(a, low + (width - 1))), low + width, low)
    return where(is_nan, size, low) if is_right else low


@implements(np.searchsorted, method=True)
def searchsorted(a: Array, v: Array, side: str = "left", sorter: Array = None) -> Array:
    a, v = as_array(a), as_array(v)
    require(a.ndim == 1, ValueError, "searchsorted needs a vector to search in")
    require(side in ("left", "right"), ValueError, "search side must be 'left' or 'right'")
    if sorter is not None:
        require(np.shape(sorter) == a.shape, ValueError, "sorter.size must equal a.size")
        a = a[sorter]
    dtype = np.result_type(a, v)
    a, v = as_array(a, dtype), as_array(v, dtype)[()]
    if v.ndim and is_known(len(a)) and dtype.kind in "fiu":
        return _unrolled_search(a, v, side == "right")
    # Each answer is one of the `count` places from `low` on.
    low, count = np.zeros(v.shape, int)[()], len(a) + 1
    while count > 1:
        half = count // 2
        item = taken(a, low + (half - 1), 0)
        is_before = _precedes(item, v) if side == "left" else ~_precedes(v, item)
        low, count = low + is_before * half, count - half
    return low


@implements(np.digitize)
def digitize(x: Array, bins: Array, right: bool = False) -> Array:
    x, bins = as_array(x), as_array(bins)
    require(x.dtype.kind != "c", TypeError, "x may not be complex")
    require(bins.ndim == 1, ValueError, "the bins must be a vector")
    rises, falls = np.any(bins[1:] > bins[:-1]), np.any(bins[1:] < bins[:-1])
    require(not (rises and falls), ValueError, "bins must be monotonic")
    ascending = bins[::-1] if falls else bins
    found = searchsorted(ascending, x) if right else searchsorted(ascending, x, "right")
    return len(bins) - found if falls else found
