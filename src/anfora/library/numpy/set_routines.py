"""Distinct values, and arrays as sets."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.axes import flatten, one_axis, packed, taken
from anfora.library.core.intrinsics import as_array, constant, refuse
from anfora.library.core.registry import Array, implements

_AllResult = type(np.unique_all([0]))
_CountsResult = type(np.unique_counts([0]))
_InverseResult = type(np.unique_inverse([0]))


def _runs(a: Array, axis: int | None, equal_nan: bool) -> tuple[Array, Array]:
    """The order that sorts the items along an axis, and which of them then begin a new value."""
    if axis is None:
        order = np.argsort(a)
        items = taken(a, order, 0)
        differs = items[1:] != items[:-1]
        if equal_nan:
            differs &= items[:-1] == items[:-1]
    else:
        moved = np.moveaxis(a, axis, 0)
        rows = packed(moved, (len(moved), math.prod(moved.shape[1:])))
        order = np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
        items = taken(rows, order, 0)
        differs = np.any(items[1:] != items[:-1], 1)
    is_first = np.ones(len(order), bool)
    is_first[1:] = differs
    return order, is_first


@implements(np.unique)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    wanted = constant((return_index, return_inverse, return_counts), "an option of np.unique")
    ar = as_array(ar)
    axis = None if axis is None else one_axis(axis, ar.ndim)
    items, axis = (flatten(ar), None) if axis is None or ar.ndim == 1 else (ar, axis)
    order, is_first = _runs(items, axis, equal_nan)
    starts = np.flatnonzero(is_first)
    firsts = taken(order, starts, 0)
    results = [taken(items, firsts, axis or 0)]
    if wanted[0]:
        results.append(firsts)
    if wanted[1]:
        inverse = np.empty(len(order), int)
        inverse[order] = np.cumsum(is_first) - 1
        results.append(packed(inverse, ar.shape) if axis is None else inverse)
    if wanted[2]:
        results.append(np.diff(starts, append=len(order)))
    return tuple(results) if len(results) > 1 else results[0]


@implements(np.unique_values)
def unique_values(x: Array, /) -> Array:
    return unique(x, equal_nan=False)


@implements(np.unique_counts)
def unique_counts(x: Array, /) -> Any:
    return _CountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Array, /) -> Any:
    return _InverseResult(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_all)
def unique_all(x: Array, /) -> Any:
    return _AllResult(*unique(x, True, True, True, equal_nan=False))


@implements(np.isin)
def isin(
    element: Array, test_elements: Array, assume_unique: bool = False, invert: bool = False
) -> Array:
    element, members = as_array(element), np.sort(test_elements, None)
    if members.dtype.kind + element.dtype.kind in ("iu", "ui"):
        if np.result_type(element, members).kind == "f":
            refuse("np.isin of uint64 and a signed integer is not supported", "Use astype.")
    if len(members) == 0:
        return np.full(element.shape, invert, bool)
    nearest = np.minimum(np.searchsorted(members, element), len(members) - 1)
    return as_array((taken(members, nearest, 0) == element) != bool(invert))


@implements(np.union1d)
def union1d(ar1: Array, ar2: Array) -> Array:
    return unique(np.concatenate((ar1, ar2), None))


def _distinct(a: Array, assume_unique: bool) -> Array:
    return flatten(a) if assume_unique else unique(a)


@implements(np.intersect1d)
def intersect1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    both = np.sort(np.append(_distinct(ar1, assume_unique), _distinct(ar2, assume_unique)))
    return both[1:][both[1:] == both[:-1]]


@implements(np.setdiff1d)
def setdiff1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    items = _distinct(ar1, assume_unique)
    return items[isin(items, ar2, invert=True)]


@implements(np.setxor1d)
def setxor1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    both = np.append(_distinct(ar1, assume_unique), _distinct(ar2, assume_unique))
    values, counts = unique(both, return_counts=True, equal_nan=False)
    return values[counts == 1]
