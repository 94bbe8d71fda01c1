"""Sorting.

Only integer keys and indices are moved. The values are then gathered, which gives the derivative.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.axes import listed, one_axis, packed, positions, with_one_axis
from anfora.library.core.intrinsics import as_array, as_index, ordered_like, require
from anfora.library.core.registry import Array, array_method, folded, implements, outlined
from anfora.ops.arrays import views
from anfora.ops.arrays.gather import gather
from anfora.ops.elementwise.floats import float_bits

_HIGHEST = 2**63 - 1
_LOWEST = -(2**63)
_DIGIT_BITS, _LEAST_FOR_RADIX = 11, 1024


def sort_keys(a: Array) -> list[Array]:
    """Arrays of int64 that sort as the values do, the least significant first. NaN comes last."""
    if a.dtype.kind == "c":
        return [*sort_keys(a.imag), *sort_keys(a.real), 2 * np.isnan(a.real) + np.isnan(a.imag)]
    if a.dtype.kind != "f":
        return [as_array(a, int) ^ _LOWEST if a.dtype == np.uint64 else as_array(a, int)]
    bits: Array = float_bits(as_array(a, float))
    magnitude = bits & _HIGHEST
    return [np.where(a != a, _HIGHEST, np.where(bits < 0, -magnitude, magnitude))]


def _at(array: Array, *indices: Any) -> Array:
    """A view, with no check of the indices."""
    return views.index(array, *indices, axes=tuple(range(len(indices))))


def _merge_runs(width: Any, source: Array, target: Array) -> None:
    """Merges each pair of neighbouring sorted runs. On a tie the left one goes first.

    An item is a key and the place that it came from. NumPy's integers need no overflow checks.
    """
    size, place = np.int64(len(source)), np.int64(0)
    while place < size:
        left = place
        right = middle = np.minimum(left + width, size)
        end = np.minimum(middle + width, size)
        while place < end:
            is_less = _at(source, np.minimum(right, size - 1), 0) < _at(source, left, 0)
            takes_right = (left == middle) | ((right < end) & is_less)
            _at(target, place)[...] = _at(source, np.where(takes_right, right, left)[()])
            left, right, place = left + ~takes_right, right + takes_right, place + 1


def _sort_by_digit(lowest: Any, shift: Any, source: Array, target: Array) -> None:
    """One pass of a radix sort, on a digit of each key's distance from the lowest."""
    starts, place = np.zeros(2**_DIGIT_BITS, int), np.int64(0)

    def start_of(item: int) -> Array:
        return _at(starts, ((_at(source, item, 0) - lowest) >> shift) & (len(starts) - 1))

    for item in range(len(source)):
        start_of(item)[...] += 1
    for digit in range(len(starts)):
        starts[digit], place = place, place + starts[digit]
    for item in range(len(source)):
        start = start_of(item)
        _at(target, start[()])[...] = _at(source, item)
        start[...] += 1


@outlined
def _sorted_order(keys: Array) -> Array:
    """A stable sort of each lane of the last axis: by radix if it is long, or else by merging."""
    size = keys.shape[-1]
    lanes = packed(keys, (math.prod(keys.shape[:-1]), size))
    buffers = np.empty((2, size, 2), int)
    for lane in lanes:
        buffers[0, :, 0], buffers[0, :, 1] = lane, positions(size)
        width, side = np.int64(1), np.int64(0)
        if size >= _LEAST_FOR_RADIX:
            lowest, shift = lane.min(), np.int64(0)
            span = lane.max() - lowest  # If this wraps, its bits are still right.
            while shift < 64 and span >> shift:
                _sort_by_digit(lowest, shift, _at(buffers, side), _at(buffers, 1 - side))
                shift, side = shift + _DIGIT_BITS, 1 - side
        else:
            while width < size:
                _merge_runs(width, _at(buffers, side), _at(buffers, 1 - side))
                width, side = 2 * width, 1 - side
        lane[...] = _at(buffers, side)[:, 1]
    return packed(lanes, keys.shape)


def picked(a: Array, indices: Array, axis: int) -> Array:
    """`np.take_along_axis`, for int64 indices that are already in range."""
    places = [indices if n == axis else positions(a.shape[n], n, a.ndim) for n in range(a.ndim)]
    return gather(a, *places)


def _order_by(keys: list[Array], axis: int) -> Array:
    lanes = [np.moveaxis(key, axis, -1) for key in keys]
    order = _sorted_order(lanes[0])
    for key in lanes[1:]:
        last = key.ndim - 1
        order = picked(order, _sorted_order(picked(key, order, last)), last)
    return np.moveaxis(order, -1, axis).copy()


@folded
def _check_kind(kind: Any, stable: Any) -> None:
    np.sort([0], kind=kind, stable=stable)


@implements(np.argsort, method=True)
def argsort(a: Array, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Array:
    _check_kind(kind, stable)
    a, axis = with_one_axis(a, axis)
    return _order_by(sort_keys(a), axis)


@implements(np.sort)
def sort(a: Array, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Array:
    a, axis = with_one_axis(a, None if axis is None else one_axis(axis, np.ndim(a)))
    return ordered_like(picked(a, argsort(a, axis, kind, stable=stable), axis), [a])


@array_method("sort")
def _sort_method(a: Array, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    as_array(a)[...] = sort(a, as_index(axis), kind, stable=stable)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Array:
    require(len(keys) > 0, TypeError, "need sequence of keys with len > 0 in lexsort")
    first = as_array(keys[0])
    axis = one_axis(axis, first.ndim)
    order = argsort(first, axis)
    for key in keys[1:]:
        require(np.shape(key) == first.shape, ValueError, "all keys need to be the same shape")
        order = picked(order, argsort(picked(as_array(key), order, axis), axis), axis)
    return order


def _check_ranks(a: Array, kth: Any, axis: int | None) -> None:
    size = np.size(a, axis)
    for rank in listed(kth):
        is_within = np.size(a) == 0 or -size <= as_index(rank) < size
        require(is_within, ValueError, "kth(={}) out of bounds ({})", rank, size)


@implements(np.partition)
def partition(a: Array, kth: Any, axis: int | None = -1) -> Array:
    """Sorts, since a sorted array is partitioned at every rank."""
    _check_ranks(a, kth, axis)
    return sort(a, axis)


@array_method("partition")
def _partition_method(a: Array, kth: Any, axis: int = -1) -> None:
    as_array(a)[...] = partition(a, kth, as_index(axis))


@implements(np.argpartition, method=True)
def argpartition(a: Array, kth: Any, axis: int | None = -1) -> Array:
    _check_ranks(a, kth, axis)
    return argsort(a, axis)
