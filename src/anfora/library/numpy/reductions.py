"""Sums, products, extrema and running totals."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import (
    along,
    count_over,
    flatten,
    key_along,
    packed,
    positions,
    replaced,
)
from anfora.library.core.intrinsics import as_array, constant, require
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, folded, implements, staged
from anfora.library.numpy.creation import as_mask
from anfora.library.numpy.shapes import broadcast_copy
from anfora.ops.arrays import reductions, views

_sum_over = staged(reductions.sum_over)


@folded
def _accumulator(dtype: Any) -> Any:
    return np.zeros(0, dtype).sum().dtype


@folded
def _checked_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """The axes that NumPy would reduce. It takes no list, but allows axis 0 of a scalar."""
    kept = np.zeros((2,) * rank).sum(axis, keepdims=True).shape
    return tuple(n for n in range(rank) if kept[n] == 1)


def reduced_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """The `axis` argument of a reduction, as axes in ascending order."""
    require(not isinstance(axis, list), TypeError, "an axis cannot be a list")
    return _checked_axes(constant(axis, "an axis"), rank)


def _with_one_axis(a: Array, axis: int | None) -> tuple[Array, int]:
    a = flatten(a) if axis is None or np.ndim(a) == 0 else as_array(a)
    return a, 0 if axis is None else reduced_axes((axis,), a.ndim)[0]


def keeping(result: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    """A reduction's result, with the reduced axes put back at size 1 if `keepdims`."""
    return views.expand_dims(as_array(result), axes=axes) if keepdims and axes else result


def inexact(a: Array) -> Array:
    """`a` as an array, in float64 unless it is float or complex already."""
    a = as_array(a)
    return a if a.dtype.kind in "fc" else as_array(a, float)


def widened(a: Array, dtype: Any) -> Array:
    """`a` in `dtype`, or for None in the dtype in which NumPy would sum it."""
    return as_array(a, _accumulator(as_array(a).dtype) if dtype is None else dtype)


def masked(a: Array, where: Array, neutral: Any) -> Array:
    """The array, with a value that changes nothing in place of what `where` leaves out."""
    if where is True:
        return a
    return np.where(broadcast_copy(as_mask(where), a.shape), a, as_array(neutral, a.dtype))


def _started(combine: np.ufunc, initial: Any, result: Array) -> Array:
    return result if initial is None else combine(as_array(initial, result.dtype), result)


def reduce_with(op: Any, a: Array, axis: Any, keepdims: bool) -> Array:
    """A reduction by an op such as `reduce_sum`, with NumPy's `axis` and `keepdims`."""
    axes = reduced_axes(axis, a.ndim)
    return keeping(op(a, axes=axes), axes, keepdims)


@implements(np.sum, method=True)
@with_out(3)
def sum_(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Array = True,
) -> Array:
    a = masked(widened(a, dtype), where, 0)
    if a.dtype.kind == "b":
        return _started(np.add, initial, any_(a, axis, keepdims=keepdims))
    axes = reduced_axes(axis, a.ndim)
    return _started(np.add, initial, keeping(_sum_over(a, axes), axes, keepdims))


@implements(np.prod, method=True)
@with_out(3)
def prod(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Array = True,
) -> Array:
    a = masked(widened(a, dtype), where, 1)
    if a.dtype.kind == "c":
        return reduced_in_order(np.multiply, a, axis, keepdims, 1 if initial is None else initial)
    return _started(np.multiply, initial, reduce_with(reductions.reduce_prod, a, axis, keepdims))


def reduced_in_order(combine: np.ufunc, a: Array, axis: Any, keepdims: bool, initial: Any) -> Array:
    """A reduction by a ufunc that has no reduction op, as a loop over the terms."""
    axes = reduced_axes(axis, a.ndim)
    kept = tuple([a.shape[n] for n in range(a.ndim) if n not in axes])
    terms = np.moveaxis(a, axes, tuple(range(len(axes)))).copy().reshape(count_over(a, axes), *kept)
    if initial is None:
        require(len(terms) > 0, ValueError, "zero-size array to a reduction which has no identity")
    total = np.full(kept, terms[0] if initial is None else initial, a.dtype)[()]
    for term in terms[int(initial is None) :]:
        total = combine(total, term)
    return keeping(total, axes, keepdims)


def _extremum(
    combine: np.ufunc, a: Array, axis: Any, keepdims: bool, initial: Any, where: Array
) -> Array:
    a = as_array(a)
    if initial is None:
        require(where is True, ValueError, "to use a where mask one has to specify 'initial'")
        is_defined = count_over(a, reduced_axes(axis, a.ndim)) > 0
        require(is_defined, ValueError, "zero-size array to a reduction which has no identity")
    else:
        a = masked(a, where, initial)
    if a.dtype.kind == "c":
        return reduced_in_order(combine, a, axis, keepdims, initial)
    op = reductions.reduce_max if combine is np.maximum else reductions.reduce_min
    return _started(combine, initial, reduce_with(op, a, axis, keepdims))


@implements(np.max, np.amax, method=True)
@with_out(2)
def max_(
    a: Array, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Array = True
) -> Array:
    return _extremum(np.maximum, a, axis, keepdims, initial, where)


@implements(np.min, np.amin, method=True)
@with_out(2)
def min_(
    a: Array, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Array = True
) -> Array:
    return _extremum(np.minimum, a, axis, keepdims, initial, where)


@implements(np.any, method=True)
@with_out(2)
def any_(a: Array, axis: Any = None, keepdims: bool = False, *, where: Array = True) -> Array:
    return reduce_with(reductions.reduce_max, masked(as_array(a, bool), where, 0), axis, keepdims)


@implements(np.all, method=True)
@with_out(2)
def all_(a: Array, axis: Any = None, keepdims: bool = False, *, where: Array = True) -> Array:
    return reduce_with(reductions.reduce_min, masked(as_array(a, bool), where, 1), axis, keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    count = sum_(as_array(a, bool), axis, keepdims=keepdims)
    is_python_int = axis is None and not keepdims and not releases.count_nonzero_gives_numpy_ints()
    return int(count) if is_python_int else count


def _first_extremum(extremum: Any, a: Array, axis: int | None, keepdims: bool) -> Array:
    lanes, own = _with_one_axis(a, axis)
    size = lanes.shape[own]
    is_it = (lanes == extremum(lanes, own, keepdims=True)) | (lanes != lanes)
    first = min_(np.where(is_it, positions(size, own, lanes.ndim), size), own)
    return keeping(first, reduced_axes(axis, np.ndim(a)), keepdims)


@implements(np.argmax, method=True)
@with_out(2)
def argmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _first_extremum(max_, a, axis, keepdims)


@implements(np.argmin, method=True)
@with_out(2)
def argmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _first_extremum(min_, a, axis, keepdims)


# Running totals


def running(combine: np.ufunc, a: Array, axis: int | None) -> Array:
    """`combine.accumulate` along an axis. None is the axis of the flattened array."""
    a, axis = _with_one_axis(a, axis)
    if axis == a.ndim - 1 > 0:  # Row by row, which is the order of the memory.
        rows = packed(a, (math.prod(a.shape[:-1]), a.shape[-1]))
        for n in range(len(rows)):
            for i in range(1, a.shape[-1]):
                rows[n, i] = combine(rows[n, i - 1], rows[n, i])
        return packed(rows, a.shape)
    totals = np.array(a)
    for i in range(1, totals.shape[axis]):
        totals[key_along(axis, i)] = combine(along(totals, axis, i - 1), along(totals, axis, i))
    return totals


@implements(np.cumsum, method=True)
@with_out(3)
def cumsum(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    return running(np.add, widened(a, dtype), axis)


@implements(np.cumprod, method=True)
@with_out(3)
def cumprod(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    return running(np.multiply, widened(a, dtype), axis)


def _cumulative(combine: np.ufunc, x: Array, axis: int | None, include_initial: bool) -> Array:
    require(axis is not None or x.ndim < 2, ValueError, "this array needs an `axis` argument")
    x, axis = _with_one_axis(x, axis)
    totals = running(combine, x, axis)
    if not constant(include_initial, "`include_initial`"):
        return totals
    first = np.full(replaced(x.shape, axis, 1), combine.identity, x.dtype)
    return np.concatenate([first, totals], axis)


@implements(*releases.if_in_numpy("cumulative_sum"))
@with_out()
def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _cumulative(np.add, widened(x, dtype), axis, include_initial)


@implements(*releases.if_in_numpy("cumulative_prod"))
@with_out()
def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _cumulative(np.multiply, widened(x, dtype), axis, include_initial)
