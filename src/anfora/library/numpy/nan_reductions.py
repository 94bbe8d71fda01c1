"""Reductions that leave out NaNs."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, require
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, implements
from anfora.library.numpy.creation import as_mask
from anfora.library.numpy.reductions import masked
from anfora.library.numpy.shapes import broadcast_copy
from anfora.library.numpy.statistics import count_of_terms, freedom_lost


def _counted(a: Array, where: Array = True) -> Array:
    """`where`, narrowed to the elements that are numbers."""
    a = as_array(a)
    if a.dtype.kind not in "fc":
        return where
    return a == a if where is True else (a == a) & broadcast_copy(as_mask(where), a.shape)


def _replacing_nan(a: Array, value: Any) -> Array:
    return masked(as_array(a), _counted(a), value)


@implements(np.nansum)
@with_out(3)
def nansum(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Array = True,
) -> Array:
    return np.sum(_replacing_nan(a, 0), axis, dtype, None, keepdims, initial, where)


@implements(np.nanprod)
@with_out(3)
def nanprod(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Array = True,
) -> Array:
    return np.prod(_replacing_nan(a, 1), axis, dtype, None, keepdims, initial, where)


@implements(np.nancumsum)
@with_out(3)
def nancumsum(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    return np.cumsum(_replacing_nan(a, 0), axis, dtype)


@implements(np.nancumprod)
@with_out(3)
def nancumprod(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    return np.cumprod(_replacing_nan(a, 1), axis, dtype)


def _extremum(
    extremum: Any, worst: float, a: Array, axis: Any, keepdims: bool, initial: Any, where: Array
) -> Array:
    start = initial if initial is None or initial == initial else worst
    found = extremum(_replacing_nan(a, worst), axis, None, keepdims, start, where)
    if found.dtype.kind not in "fc":
        return found
    has_start = initial is not None and initial == initial
    return np.where(np.any(_counted(a, where), axis, keepdims=keepdims) | has_start, found, np.nan)[
        ()
    ]


@implements(np.nanmax)
@with_out(2)
def nanmax(
    a: Array, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Array = True
) -> Array:
    return _extremum(np.max, -np.inf, a, axis, keepdims, initial, where)


@implements(np.nanmin)
@with_out(2)
def nanmin(
    a: Array, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Array = True
) -> Array:
    return _extremum(np.min, np.inf, a, axis, keepdims, initial, where)


def _with_a_number_in_each(a: Array, axis: int | None, worst: float) -> Array:
    if as_array(a).dtype.kind in "fc":
        is_defined = np.size(a) == 0 or np.all(np.any(_counted(a), axis))
        require(is_defined, ValueError, "All-NaN slice encountered")
    return _replacing_nan(a, worst)


@implements(np.nanargmax)
@with_out(2)
def nanargmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return np.argmax(_with_a_number_in_each(a, axis, -np.inf), axis, keepdims=keepdims)


@implements(np.nanargmin)
@with_out(2)
def nanargmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return np.argmin(_with_a_number_in_each(a, axis, np.inf), axis, keepdims=keepdims)


def _check_dtype(a: Array, dtype: Any) -> None:
    fits = dtype is None or as_array(a).dtype.kind not in "fc" or np.dtype(dtype).kind in "fc"
    require(fits, TypeError, "If a is inexact, then dtype must be inexact")


@implements(np.nanmean)
@with_out(3)
def nanmean(
    a: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False, *, where: Array = True
) -> Array:
    _check_dtype(a, dtype)
    return np.mean(a, axis, dtype, keepdims=keepdims, where=_counted(a, where))


@implements(np.nanvar)
@with_out(3)
def nanvar(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: Any = None,
) -> Array:
    _check_dtype(a, dtype)
    a, ddof, where = as_array(a), freedom_lost(ddof, correction), _counted(a, where)
    found = np.var(a, axis, dtype, None, ddof, keepdims, where=where, mean=mean)
    if a.dtype.kind not in "fc":
        return found
    return np.where(count_of_terms(a, axis, keepdims, where) > ddof, found, np.nan)[()]


@implements(np.nanstd)
@with_out(3)
def nanstd(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: Any = None,
) -> Array:
    ddof = freedom_lost(ddof, correction)
    return np.sqrt(nanvar(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=where, mean=mean))
