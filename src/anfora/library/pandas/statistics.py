"""pandas's rules for missing numbers, on plain arrays.

A reduction takes the numbers, which of them count, and the axis.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, refuse
from anfora.library.core.registry import Array


def counted(x: Array, skipna: bool) -> Array:
    return (x == x) | (not skipna)


def _real(x: Array) -> Array:
    if x.dtype.kind != "f":
        refuse(f"this reduction of pandas data cannot be compiled for {x.dtype}")
    return x


def _count(x: Array, counts: Array, axis: Any, keepdims: bool = False) -> Array:
    return np.sum(counts, axis, keepdims=keepdims).astype(np.result_type(x.real, 1.0))


def total(x: Array, counts: Array, axis: Any) -> Array:
    return np.sum(np.where(counts, x, 0), axis)


def product(x: Array, counts: Array, axis: Any) -> Array:
    return np.prod(np.where(counts, x, 1), axis)


def mean(x: Array, counts: Array, axis: Any) -> Array:
    return total(x, counts, axis) / _count(x, counts, axis)


def _or_nan(values: Array, is_defined: Array) -> Array:
    return np.where(is_defined, values, np.nan)[()]


def var(x: Array, counts: Array, axis: Any, ddof: int) -> Array:
    wide = as_array(_real(x), float)
    centre = np.sum(np.where(counts, wide, 0), axis, keepdims=True) / _count(
        wide, counts, axis, True
    )
    freedom = _count(wide, counts, axis) - ddof
    squares = total(np.square(wide - centre), counts, axis)
    return _or_nan(squares / freedom, freedom > 0).astype(x.dtype)


def std(x: Array, counts: Array, axis: Any, ddof: int) -> Array:
    return np.sqrt(var(x, counts, axis, ddof))


def least(x: Array, counts: Array, axis: Any) -> Array:
    return _or_nan(np.min(_real(x), axis, where=counts, initial=np.inf), np.any(counts, axis))


def greatest(x: Array, counts: Array, axis: Any) -> Array:
    return _or_nan(np.max(_real(x), axis, where=counts, initial=-np.inf), np.any(counts, axis))


def _of_present(statistic: Any, x: Array, counts: Array) -> Array:
    if x.ndim > 1 or x.dtype != np.float64:
        refuse("a median or a quantile can only be compiled for a Series of float64")
    present = x[counts]
    return statistic(present) if len(present) else np.float64(np.nan)


def median(x: Array, counts: Array, axis: Any) -> Array:
    return _of_present(np.median, x, counts)


def quantile(x: Array, counts: Array, axis: Any, q: float) -> Array:
    if np.ndim(q):
        refuse("only one quantile can be compiled at a time")
    return _of_present(lambda present: np.quantile(present, q), x, counts)


def covariances(first: Array, second: Array) -> Array:
    return np.cov(_real(first), second) if len(first) > 1 else np.full((2, 2), np.nan)


REDUCTIONS = {
    "sum": total,
    "prod": product,
    "mean": mean,
    "median": median,
    "min": least,
    "max": greatest,
}


def kept(x: Array, condition: Array, other: Any) -> Array:
    """`x.where(condition, other)`. For any other dtype, pandas's depends on the values."""
    if np.ndim(condition) == 0 or condition.dtype != bool or other is None:
        refuse("this takes a condition of bools, and numbers to put in")
    if x.dtype != np.float64 or np.iscomplexobj(other):
        refuse(f"replacing items of pandas data cannot be compiled for {x.dtype}")
    return np.where(condition, x, other)


def clipped(x: Array, lower: Any, upper: Any) -> Array:
    """A bound that is NaN is no bound. Two numbers are put in order."""
    if lower is not None and upper is not None and np.ndim(lower) == np.ndim(upper) == 0:
        is_swapped = lower > upper
        lower, upper = np.where(is_swapped, upper, lower), np.where(is_swapped, lower, upper)
    result = x.copy() if lower is None else kept(x, ~(x < lower), lower)
    return result if upper is None else kept(result, ~(result > upper), upper)
