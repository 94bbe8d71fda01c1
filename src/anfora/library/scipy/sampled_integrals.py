"""The rules of `scipy.integrate` that take fixed samples. Its `trapezoid` is NumPy's."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import scipys
from anfora.library.numpy.reductions import cumulative_sum, inexact

_integrate = implements_in("scipy.integrate")


def _samples(y: Array, axis: int, error: type[Exception] = IndexError) -> Array:
    """The samples, with their axis last."""
    y = as_array(y)
    require(-y.ndim <= axis < y.ndim, error, "y has no such axis")
    return np.moveaxis(y, axis, -1)


def _steps(x: Array, y: Array, axis: int) -> Array:
    """The width of each interval of the `_samples` y."""
    x = as_array(x)
    require(x.ndim in (1, y.ndim), ValueError, "x must be a vector or have the rank of y")
    x = x if x.ndim == 1 else np.moveaxis(x, axis, -1)
    require(x.shape[-1] == y.shape[-1], ValueError, "x and y must have one length along the axis")
    return x[..., 1:] - x[..., :-1]


def _spacing(dx: Array) -> Array:
    if np.ndim(dx) > 0:
        refuse("dx must be a number in compiled code", "Give the points as x.")
    return dx


@_integrate
def cumulative_trapezoid(
    y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: Any = None
) -> Array:
    samples = _samples(y, axis)
    require(samples.shape[-1] > 0, ValueError, "At least one point is required along `axis`.")
    sums = np.moveaxis(samples[..., 1:] + samples[..., :-1], -1, axis)
    if x is not None:
        steps = _steps(x, samples, axis)
        dx = np.moveaxis(np.array(steps, ndmin=samples.ndim), -1, axis)
    require(initial is None or initial == 0, ValueError, "`initial` must be `None` or `0`.")
    return cumulative_sum(dx * sums / 2.0, axis=axis, include_initial=initial is not None)


def _quotient(top: Array, bottom: Array) -> Array:
    """Where points coincide, SciPy leaves out the terms that would be infinite."""
    return np.where(bottom == 0, 0, top / bottom)[()]


def _under_both(left: Array, right: Array, first: Array, middle: Array, last: Array) -> Array:
    """The area under the parabola through three samples, between which lie these two steps."""
    width = left + right
    ends = first * (2 - _quotient(right, left)) + last * (2 - _quotient(left, right))
    return width / 6 * (ends + middle * width * _quotient(width, left * right))


def _under_one(step: Array, other: Array, near: Array, middle: Array, far: Array) -> Array:
    """The part of `_under_both` that lies over `step`, between the near and the middle sample."""
    width = step + other
    inner = near * _quotient(2 * step + 3 * other, width) + middle * _quotient(
        width + 2 * other, other
    )
    return step / 6 * (inner - far * _quotient(step * step, other * width))


@_integrate
def simpson(y: Array, x: Array = None, *, dx: Array = 1.0, axis: int = -1) -> Array:
    y = _samples(y, axis)
    count, steps = y.shape[-1], None if x is None else _steps(x, y, axis)
    require(count > 0, IndexError if x is None else ValueError, "there are no samples to integrate")
    if count == 2:
        step = _spacing(dx) if steps is None else steps[..., 0]
        return 0.5 * step * (y[..., 0] + y[..., 1])
    end = count - 1 - (count - 1) % 2  # Pairs of intervals reach this far.
    triples = y[..., :end:2], y[..., 1:end:2], y[..., 2 : end + 1 : 2]
    if steps is None:
        total = np.sum(triples[0] + 4.0 * triples[1] + triples[2], -1)
        total *= _spacing(dx) / 3.0
    else:
        steps = as_array(steps, float)
        total = np.sum(_under_both(steps[..., :end:2], steps[..., 1:end:2], *triples), -1)
    if count % 2 == 0:
        last, before = (np.float64(dx),) * 2 if steps is None else (steps[..., -1], steps[..., -2])
        total += _under_one(last, before, y[..., -1], y[..., -2], y[..., -3])
    return total


def _for_each_line(value: Array, y: Array, axis: int) -> Array:
    """An argument that is a number, or has one for each line of the `_samples` y."""
    value, shape = inexact(value), (*y.shape[:-1], 1)
    if value.ndim > 0:
        fits = value.ndim == y.ndim and np.moveaxis(value, axis, -1).shape == shape
        require(fits, ValueError, "dx and initial must be numbers, or like y with a single point")
        return np.moveaxis(value, axis, -1)
    return np.full(shape, value)


@_integrate
def cumulative_simpson(
    y: Array, *, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: Array = None
) -> Array:
    samples = inexact(_samples(y, axis, ValueError))
    count = samples.shape[-1] - 1
    if count < 2:
        totals = np.moveaxis(cumulative_trapezoid(inexact(y), x, dx, axis), axis, -1)
    else:
        if samples.dtype.kind == "c" and not releases.cumulative_simpson_takes_complex():
            samples = samples.real
        if x is None:
            steps = _for_each_line(dx, samples, axis) * np.ones(count, bool)
        else:
            fits = np.ndim(x) == 1 or np.shape(x) == np.shape(y)
            require(fits, ValueError, "x must be a vector or have the shape of y")
            steps = _steps(inexact(x), samples, axis)
            require(not np.any(steps <= 0), ValueError, "Input x must be strictly increasing.")
        # Intervals pair off under one parabola. One that is left over looks back too.
        own = np.arange(count)
        looks_back = (own % 2 == 1) | (own == count - 1)
        near, inward = own + looks_back, 1 - 2 * looks_back
        points = [samples[..., near + n * inward] for n in (0, 1, 2)]
        totals = np.cumsum(_under_one(steps, steps[..., own + inward], *points), -1)
    if initial is not None:
        start = _for_each_line(initial, samples, axis)
        totals = np.concatenate([start, as_array(totals + start, totals.dtype)], -1)
    return np.moveaxis(totals, -1, axis)


@_integrate
def romb(y: Array, dx: Array = 1.0, axis: int = -1, show: bool = False) -> Array:
    if constant(show, "show"):
        refuse("romb cannot show its table in compiled code")
    y = _samples(y, axis)
    count = y.shape[-1] - 1
    is_power = count > 0 and count & (count - 1) == 0
    require(is_power, ValueError, "Number of samples must be one plus a non-negative power of 2.")
    depth, step = count.bit_length(), np.float64(_spacing(dx))
    estimates = np.empty((depth, *y.shape[:-1]), np.result_type(y, float))
    estimates[0] = (y[..., 0] + y[..., -1]) / 2.0 * (count * step)
    for level in range(1, depth):
        stride = count >> level
        between = np.sum(y[..., stride : count : 2 * stride], -1)
        estimates[level] = estimates[level - 1] / 2 + stride * step * between
    # Each round of Richardson's extrapolation removes one more even power of the step.
    for level in range(1, depth):
        changes = estimates[level:] - estimates[level - 1 : -1]
        estimates[level:] += changes / (4.0**level - 1)
    return estimates[-1].copy()


@folded
def _gauss_rule(count: int) -> tuple[Array, Array]:
    nodes, weights = scipys("special:roots_legendre")(count)
    return nodes, weights


@_integrate
def fixed_quad(func: Any, a: Any, b: Any, args: Any = (), n: int = 5) -> tuple[Array, None]:
    nodes, weights = _gauss_rule(n)
    require(not (np.isinf(a) or np.isinf(b)), ValueError, "fixed_quad needs finite limits")
    half = (b - a) / 2.0
    return half * np.sum(weights * func(half * (nodes + 1) + a, *args), -1), None
