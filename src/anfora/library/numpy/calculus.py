"""Differences, integrals and interpolation of sampled functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import (
    aligned,
    along,
    flatten,
    key_along,
    one_axis,
    ordered_axes,
    replaced,
    taken,
)
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, require
from anfora.library.core.registry import Array, implements
from anfora.library.numpy.reductions import inexact


def _later(a: Array, axis: int) -> Array:
    return along(a, axis, slice(1, None))


def _earlier(a: Array, axis: int) -> Array:
    return along(a, axis, slice(-1))


@implements(np.diff)
def diff(
    a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None
) -> Array:
    n = constant(n, "the order of a difference")
    if n == 0:
        return a
    a = as_array(a)
    require(n >= 0, ValueError, "order must be non-negative but got {}", n)
    require(a.ndim > 0, ValueError, "diff requires input that is at least one dimensional")
    axis = one_axis(axis, a.ndim)
    if prepend is not None or append is not None:
        given, edge = [x for x in (prepend, a, append) if x is not None], replaced(a.shape, axis, 1)
        a = np.concatenate([x if np.ndim(x) else np.full(edge, x) for x in given], axis)
    for _ in tuple(range(n)):
        later, earlier = _later(a, axis), _earlier(a, axis)
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@implements(np.ediff1d)
def ediff1d(ary: Array, to_end: Array = None, to_begin: Array = None) -> Array:
    items = flatten(ary)
    parts = [as_array(x) for x in (to_begin, items[1:] - items[:-1], to_end) if x is not None]
    return np.concatenate(parts, None, dtype=items.dtype)


@implements(np.gradient)
def gradient(f: Array, *varargs: Array, axis: Any = None, edge_order: int = 1) -> Any:
    f = inexact(f)
    axes, order = ordered_axes(axis, f.ndim), constant(edge_order, "`edge_order`")
    is_shared = not varargs or (len(varargs) == 1 and np.ndim(varargs[0]) == 0)
    spacings = (varargs or (1.0,)) * len(axes) if is_shared else varargs
    require(len(spacings) == len(axes), TypeError, "invalid number of arguments")
    require(order <= 2, ValueError, "'edge_order' greater than 2 not supported")
    slopes = [_gradient_along(f, axes[n], spacings[n], order) for n in range(len(axes))]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _gradient_along(f: Array, axis: int, spacing: Array, order: int) -> Array:
    """`np.gradient` along one axis, from the line or parabola through the nearest points."""
    require(f.shape[axis] > order, ValueError, "the array is too small for a numerical gradient")
    result = np.empty_like(f)
    rises = _later(f, axis) - _earlier(f, axis)
    spans = along(f, axis, slice(2, None)) - along(f, axis, slice(-2))
    if np.ndim(spacing) == 0:
        steps = np.full(replaced((1,) * f.ndim, axis, f.shape[axis] - 1), spacing)
        result[key_along(axis, slice(1, -1))] = spans / (2.0 * spacing)
    else:
        fits = np.shape(spacing) == (f.shape[axis],)
        require(fits, ValueError, "the coordinates must be a vector of the axis's length")
        steps = aligned(diff(inexact(spacing)), axis, f.ndim)
        before, after = _earlier(steps, axis), _later(steps, axis)
        bends = _earlier(rises, axis) / before - _later(rises, axis) / after
        # With even steps, the point itself does not count, even if it is not finite.
        bends = np.where(np.all(before == after) & ~np.isfinite(bends), 0, bends)
        result[key_along(axis, slice(1, -1))] = (spans + bends * (after - before)) / (
            before + after
        )
    for end, inner in ((0, 1), (-1, -2)):
        step = along(steps, axis, end)
        slope = along(rises, axis, end) / step
        if order != 1:
            next_step = along(steps, axis, inner)
            slope += (slope - along(rises, axis, inner) / next_step) * (step / (step + next_step))
        result[key_along(axis, end)] = slope
    return result


@implements(np.trapezoid)
@implements_in("scipy.integrate")
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    y = as_array(y)
    require(y.ndim > 0, IndexError, "trapezoid needs at least one dimension")
    own = one_axis(axis, y.ndim)
    if x is not None:
        dx = aligned(diff(x), own, y.ndim) if np.ndim(x) == 1 else diff(x, 1, axis)
    return np.sum(dx * (_later(y, own) + _earlier(y, own)) / 2.0, axis)


@implements(np.interp)
def interp(
    x: Array, xp: Array, fp: Array, left: Any = None, right: Any = None, period: Any = None
) -> Array:
    require(np.isrealobj(x) and np.isrealobj(xp), TypeError, "the coordinates must be real")
    x, xp = as_array(x, float), as_array(xp, float)
    fp = as_array(fp, complex if np.iscomplexobj(fp) else float)
    fits = xp.ndim == 1 and fp.shape == xp.shape and len(xp) > 0
    require(fits, ValueError, "xp and fp must be vectors of one length, and not empty")
    if period is not None:
        require(period != 0, ValueError, "period must be a non-zero value")
        period = abs(period)
        order = np.argsort(xp % period)
        xp, fp = taken(xp % period, order, 0), taken(fp, order, 0)
        xp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        return interp(x % period, xp, np.concatenate([fp[-1:], fp, fp[:1]]))
    # Only the inner knots divide the segments.
    low = np.searchsorted(xp[1:-1], x, "right")
    high = np.minimum(low + 1, len(xp) - 1)
    start = taken(xp, low, 0)
    # A lone knot gets a segment of some width, or a derivative would meet 0 / 0.
    end = np.where(len(xp) == 1, start + 1 + abs(start), taken(xp, high, 0))
    y = _on_segment(x, start, end, taken(fp, low, 0), taken(fp, high, 0))
    y = np.where(len(xp) == 1, fp[0], y)
    y = np.where(x < xp[0], fp[0] if left is None else as_array(left, fp.dtype), y)
    # Where the knots descend both ends apply, and NumPy takes the right one.
    return np.where(x > xp[-1], fp[-1] if right is None else as_array(right, fp.dtype), y)[()]


def _on_segment(x: Array, x0: Array, x1: Array, y0: Array, y1: Array) -> Array:
    slope = (y1 - y0) / (x1 - x0)
    y = np.where(x == x1, slope * (x - x1) + y1, slope * (x - x0) + y0)
    # Where an end is not finite, the knots keep their values, and NumPy tries from the other end.
    other = np.where((y0 == y1) & (x == x), y0, slope * (x - x1) + y1)
    return np.where(y == y, y, np.where(x == x1, y1, np.where(x == x0, y0, other)))


@implements(np.unwrap)
def unwrap(p: Array, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Array:
    p = as_array(p)
    jumps = diff(p, 1, axis)
    axis, dtype = one_axis(axis, p.ndim), np.result_type(jumps, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    wrapped = (jumps + half) % period - half
    wrapped = np.where((wrapped == -half) & (jumps > 0) & (2 * half == period), half, wrapped)
    is_small = abs(jumps) < (period / 2 if discont is None else discont)
    result = np.array(p, dtype)
    result[key_along(axis, slice(1, None))] += np.cumsum(
        np.where(is_small, 0, wrapped - jumps), axis
    )
    return result
