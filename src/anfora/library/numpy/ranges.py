"""Evenly spaced values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.axes import positions
from anfora.library.core.intrinsics import as_array, as_size, constant, refuse, require
from anfora.library.core.registry import Array, implements
from anfora.library.numpy.shapes import with_rank


@implements(np.arange)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    if stop is None:
        start, stop = None, start
    require(stop is not None, TypeError, "arange() requires stop to be specified.")
    start, step = 0 if start is None else start, 1 if step is None else step
    natural = np.result_type(np.int64, start, stop, step)
    dtype = natural if dtype is None else np.dtype(dtype)
    if dtype.kind == "b" or natural.kind == "c" or (dtype.kind in "iu" and natural.kind == "f"):
        refuse(f"arange of {natural} with the dtype {dtype} is not supported")
    i = positions(as_size(_count_of_steps(start, stop, step)))
    if natural.num == dtype.num and dtype.kind == "i":
        return start + step * i
    # NumPy converts the first two elements, and extends them in their dtype.
    first = as_array(start if len(i) > 0 else 0, dtype)
    second = as_array(start + step if len(i) > 1 else 0, dtype)
    rest = first + as_array(i, dtype) * (second - first)
    return np.where(i == 0, first, np.where(i == 1, second, rest))


def _count_of_steps(start: Any, stop: Any, step: Any) -> int:
    if np.result_type(start, stop, step) == np.int64:
        are_python = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
        require(step != 0, ZeroDivisionError if are_python else ValueError, "division by zero")
        return len(range(start, stop, step))
    ratio = float((stop - start) / step)
    require(abs(ratio) < 2.0**63, ValueError, "arange: cannot compute length")
    if ratio == 0 and stop != start:
        return 0 if np.signbit(ratio) else 1
    return max(math.ceil(ratio), 0)


def _finished(points: Array, dtype: Any, axis: int) -> Array:
    return as_array(np.moveaxis(points, 0, axis), dtype)


@implements(np.linspace)
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    count = as_size(num)
    require(count >= 0, ValueError, "Number of samples, {}, must be non-negative.", count)
    natural = np.result_type(start, stop, 1.0)
    low, high = as_array(start, natural), as_array(stop, natural)
    steps = count - 1 if endpoint else count
    step = (high - low) / max(steps, 1)
    i = positions(count, 0, np.ndim(step) + 1)
    points = np.where((i == steps) & (steps > 0), high, as_array(i, natural) * step + low)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        points = np.floor(points)
    points = _finished(points, dtype, axis)
    if constant(retstep, "`retstep`"):
        return points, step if steps > 0 else np.nan
    return points


@implements(np.logspace)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if np.ndim(base):
        start, stop = with_rank(start, np.ndim(base)), with_rank(stop, np.ndim(base))
    return _finished(np.power(base, linspace(start, stop, num, endpoint)), dtype, axis)


@implements(np.geomspace)
def geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    natural = np.result_type(as_array(start), as_array(stop), np.dtype(dtype), 1.0)
    start, stop = as_array(start, natural), as_array(stop, natural)
    has_zero = np.any(start == 0) or np.any(stop == 0)
    require(not has_zero, ValueError, "Geometric sequence cannot include zero")
    sign = np.sign(start)
    points = sign * logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint)
    i = positions(len(points), 0, points.ndim)
    points = np.where((i == len(points) - 1) & endpoint, stop, points)
    return _finished(np.where(i == 0, start, points), dtype, axis)
