"""The statistics of one sample."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import count_over, other_axes, packed, sizes_at, some_axes
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.matrices import inexact_dtype
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys, with_slopes_of
from anfora.library.scipy.stats import special
from anfora.library.scipy.stats.objects import real_array

_stats = implements_in("scipy.stats")
_QUARTILE = 0.6744897501960817
"""The upper one of the standard normal distribution."""


def sample(a: Array, nan_policy: str = "propagate", dtype: Any = None) -> Array:
    """As floats, with at least one axis."""
    a = real_array(a if dtype is None else as_array(a, dtype))
    if a.dtype.kind != "f" and a.dtype.itemsize < 4:
        refuse("this statistic cannot be compiled for short integers", "Convert them to floats.")
    if a.dtype == np.float32 and not releases.statistics_keep_float32():
        releases.refuse_older("this statistic of float32")
    if constant(nan_policy, "nan_policy") not in ("propagate", "raise"):
        refuse(f"nan_policy={nan_policy!r} cannot be compiled", "Leave out the NaNs beforehand.")
    if a.size == 0:
        refuse("this statistic cannot be compiled for an empty array")
    if nan_policy == "raise":
        require(not np.any(np.isnan(a)), ValueError, "The input contains nan values")
    return np.atleast_1d(as_array(a, inexact_dtype(a.dtype)))


def _paired(a: Array, other: Array, nan_policy: str, dtype: Any = None) -> Any:
    return np.broadcast_arrays(sample(a, nan_policy, dtype), sample(other, nan_policy, dtype))


def _count(a: Array, axis: Any) -> int:
    return count_over(a, some_axes(axis, a.ndim))


def _reduced(value: Array, axis: Any, keepdims: bool) -> Array:
    """`value` was computed with `keepdims`."""
    if constant(keepdims, "keepdims"):
        return value
    return np.squeeze(value, some_axes(axis, value.ndim))[()]


# Means


def _transformed_mean(transform: Any, a: Array, axis: Any, weights: Array, *options: Any) -> Array:
    """The mean of `transform(a)`."""
    dtype, nan_policy, keepdims = options
    if weights is None:
        return np.mean(transform(sample(a, nan_policy, dtype)), axis, keepdims=keepdims)
    a, weights = _paired(a, weights, nan_policy, dtype)
    total = np.sum(weights, axis, keepdims=keepdims)
    return np.sum(transform(a) * weights, axis, keepdims=keepdims) / total


def _unless_negative(x: Array, value: Array) -> Array:
    if not releases.means_take_negative_numbers():
        require(not np.any(x < 0), ValueError, "this mean is not defined for negative numbers")
    return _nan_where(x < 0, value)


@_stats
def gmean(
    a: Array,
    axis: Any = 0,
    dtype: Any = None,
    weights: Array = None,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    return np.exp(_transformed_mean(np.log, a, axis, weights, dtype, nan_policy, keepdims))


@_stats
def hmean(
    a: Array,
    axis: Any = 0,
    dtype: Any = None,
    *,
    weights: Array = None,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    def inverse(x: Array) -> Array:
        return _unless_negative(x, 1 / x)

    return 1 / _transformed_mean(inverse, a, axis, weights, dtype, nan_policy, keepdims)


@_stats
def pmean(
    a: Array,
    p: float,
    *,
    axis: Any = 0,
    dtype: Any = None,
    weights: Array = None,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    require(isinstance(p, (int, float)), ValueError, "the exponent must be an int or a float")
    require(not math.isinf(p), NotImplementedError, "Power mean only implemented for finite `p`")
    power, options = float(p), (axis, weights, dtype, nan_policy, keepdims)
    if power == 0:
        # The slopes in the exponent come from the first cumulants of the logarithms.
        centre = _transformed_mean(np.log, a, axis, weights, dtype, nan_policy, True)
        second = _transformed_mean(lambda x: (np.log(x) - centre) ** 2, a, *options)
        third = _transformed_mean(lambda x: (np.log(x) - centre) ** 3, a, *options)
        shift = np.where(np.isfinite(third), power * (second / 2 + power * third / 6), 0)
        return np.exp(_reduced(centre, axis, keepdims) + shift)

    def raised(x: Array) -> Array:
        return _unless_negative(x, x**power)

    return _transformed_mean(raised, a, *options) ** (1 / power)


def _lanes(a: Array, axis: Any) -> tuple[Array, tuple[int, ...]]:
    """With the axes of the statistic made one, and last; and the shape that `keepdims` gives."""
    axes = some_axes(axis, a.ndim)
    others = other_axes(axes, a.ndim)
    kept = tuple([1 if n in axes else a.shape[n] for n in tuple(range(a.ndim))])
    return packed(np.transpose(a, others + axes), (*sizes_at(a, others), count_over(a, axes))), kept


@_stats
def trim_mean(
    a: Array,
    proportiontocut: float,
    axis: Any = 0,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    lanes, kept = _lanes(sample(a, nan_policy), axis)
    count, ordered = lanes.shape[-1], np.sort(lanes, -1)
    cut = int(proportiontocut * count)
    require(0 <= 2 * cut <= count, ValueError, "Proportion too big.")
    rank = np.arange(count)
    total = np.sum(np.where((rank >= cut) & (rank < count - cut), ordered, 0), -1)
    mean = total / (count - 2 * cut)
    if releases.trim_mean_propagates_nan():
        mean = np.where(np.isnan(ordered[..., -1]), np.nan, mean)
    return _reduced(np.reshape(mean, kept), axis, keepdims)


# Moments


def _central_moment(a: Array, centre: Array, order: int, axis: Any) -> Array:
    return np.mean((a - centre) ** order, axis, keepdims=True)


@_stats
def moment(
    a: Array,
    order: Any = 1,
    axis: Any = 0,
    nan_policy: str = "propagate",
    *,
    center: Array = None,
    keepdims: bool = False,
) -> Array:
    a, order = sample(a, nan_policy), constant(order, "the order of a moment")
    if isinstance(order, tuple):
        if len(order) < 2 or keepdims:
            refuse("these orders of moments cannot be compiled", "Take one at a time.")
        if a.dtype == np.float32 and releases.several_moments_are_doubles():
            refuse("several moments of float32 cannot be compiled", "Take one at a time.")
        return np.stack([moment(a, n, axis, center=center) for n in order])
    require(order == int(order), ValueError, "All elements of `order` must be integral.")
    if order < 0 or (center is not None and np.ndim(center)):
        refuse("a moment can only be compiled for an order from 0, about one number")
    if order == 0 or (order == 1 and center is None):
        has_nan = np.any(np.isnan(a), axis, keepdims=True)
        return _reduced(np.where(has_nan, np.nan, 1.0 - order).astype(a.dtype), axis, keepdims)
    centre = np.mean(a, axis, keepdims=True) if center is None else as_array(center, a.dtype)
    return _reduced(_central_moment(a, centre, int(order), axis), axis, keepdims)


def _standard_moment(a: Array, order: int, axis: Any) -> Array:
    """NaN if the sample is constant to rounding."""
    mean = np.mean(a, axis, keepdims=True)
    variance = _central_moment(a, mean, 2, axis)
    variance = _nan_where(variance <= (np.finfo(a.dtype).eps * mean) ** 2, variance)
    return _central_moment(a, mean, order, axis) / variance ** (order / 2)


@_stats
def skew(
    a: Array,
    axis: Any = 0,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    a = sample(a, nan_policy)
    value, n = _standard_moment(a, 3, axis), _count(a, axis)
    if not bias and n > 2:
        value = value * (math.sqrt(n * (n - 1.0)) / (n - 2))
    return _reduced(value, axis, keepdims)


@_stats
def kurtosis(
    a: Array,
    axis: Any = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    a = sample(a, nan_policy)
    excess, n = _standard_moment(a, 4, axis) - 3, float(_count(a, axis))
    if not bias and n > 3:
        excess = ((n + 1) * excess + 6) * ((n - 1) / ((n - 2) * (n - 3)))
    return _reduced(excess if fisher else excess + 3, axis, keepdims)


@_stats
def describe(
    a: Array, axis: Any = 0, ddof: int = 1, bias: bool = True, nan_policy: str = "propagate"
) -> Any:
    given = np.atleast_1d(a)
    require(given.size > 0, ValueError, "The input must not be empty.")
    a, ends = sample(given, nan_policy), (np.min(given, axis), np.max(given, axis))
    moments = np.mean(a, axis), _variance(a, axis, ddof, False)
    shape = skew(a, axis, bias), kurtosis(a, axis, True, bias)
    releases.require_private("scipy.stats._stats_py:DescribeResult")
    result = scipys("stats._stats_py:DescribeResult")
    count = (np.int64 if releases.describe_counts_in_numpy_ints() else int)(_count(a, axis))
    return result(count, ends, *moments, *shape)


# Spread


def _variance(a: Array, axis: Any, ddof: int, keepdims: bool) -> Array:
    """Unlike NumPy's, it is NaN if no degrees of freedom are left."""
    n = _count(a, axis)
    return np.var(a, axis, keepdims=keepdims) * (n / (n - ddof) if n > ddof else np.nan)


@_stats
def variation(
    a: Array, axis: Any = 0, nan_policy: str = "propagate", ddof: int = 0, *, keepdims: bool = False
) -> Array:
    a = sample(a, nan_policy)
    mean, n = np.mean(a, axis, keepdims=keepdims), _count(a, axis)
    correction = math.sqrt(n / (n - ddof)) if n > ddof else np.inf if n == ddof else np.nan
    return np.std(a, axis, keepdims=keepdims) * correction / mean


@_stats
def sem(
    a: Array, axis: Any = 0, ddof: int = 1, nan_policy: str = "propagate", *, keepdims: bool = False
) -> Array:
    a = sample(a, nan_policy)
    n = _count(a, axis)
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / (math.sqrt(n) if n > 1 else np.nan)


@_stats
def zscore(a: Array, axis: Any = 0, ddof: int = 0, nan_policy: str = "propagate") -> Array:
    if np.ndim(a) == 0:
        refuse("zscore() of a single number cannot be compiled")
    a = sample(a, nan_policy)
    mean, spread = np.mean(a, axis, keepdims=True), np.sqrt(_variance(a, axis, ddof, True))
    return (a - mean) / _nan_where(spread <= np.abs(np.finfo(a.dtype).eps * mean), spread)


def _nan_where(is_undefined: Array, value: Array) -> Array:
    """A product, so that the derivatives are NaN there too."""
    return value * np.where(is_undefined, np.nan, 1.0).astype(value.dtype)


def _unit(scale: Any, of_normal: float) -> Any:
    if not isinstance(scale, str):
        if np.ndim(scale):
            refuse("the scale must be one number, in compiled code")
        return scale
    require(constant(scale, "a scale").lower() == "normal", ValueError, "this scale is not valid")
    return of_normal


@_stats
def iqr(
    x: Array,
    axis: Any = None,
    rng: Any = (25, 75),
    scale: Any = 1.0,
    nan_policy: str = "propagate",
    interpolation: Any = "linear",
    keepdims: bool = False,
) -> Array:
    x = sample(x, nan_policy)
    require(len(rng) == 2, TypeError, "`rng` must be a two element sequence.")
    ends = np.sort(np.array([rng[0], rng[1]], x.dtype))
    low, high = np.percentile(x, ends, axis, method=interpolation, keepdims=True)
    width = ((high - low) / _unit(scale, 2 * _QUARTILE)).astype(x.dtype)
    return _reduced(width, axis, keepdims)


@_stats
def median_abs_deviation(
    x: Array,
    axis: Any = 0,
    center: Any = None,
    scale: Any = 1.0,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    require(center is None or callable(center), TypeError, "The argument 'center' must be callable")
    lanes, kept = _lanes(sample(x, nan_policy), axis)
    centres = (np.median if center is None else center)(lanes, axis=-1)
    spread = np.median(np.abs(lanes - np.expand_dims(centres, -1)), -1) / _unit(scale, _QUARTILE)
    if axis is None and not releases.deviation_of_nan_is_numpy_float() and np.any(np.isnan(lanes)):
        return np.nan
    return _reduced(np.reshape(spread, kept), axis, keepdims)


@_stats
def entropy(
    pk: Array,
    qk: Array = None,
    base: float | None = None,
    axis: Any = 0,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Array:
    require(
        base is None or not base <= 0, ValueError, "`base` must be a positive number or `None`."
    )

    def normalised(weights: Array) -> Array:
        return weights / np.sum(weights, axis, keepdims=True)

    if qk is None:
        terms = special.entr(normalised(sample(pk, nan_policy)))
    else:
        pk, qk = _paired(pk, qk, nan_policy)
        terms = special.rel_entr(normalised(pk), normalised(qk))
    total = np.sum(terms, axis, keepdims=keepdims)
    return total if base is None else total / math.log(base)


# Angles


def _resultant(samples: Array, period: float, axis: Any, nan_policy: str, keepdims: bool) -> Any:
    """The two components of the mean of the unit vectors."""
    angles = sample(samples, nan_policy) * (2 * math.pi / period)
    parts = np.cos(angles), np.sin(angles)
    return [np.mean(part, axis, keepdims=keepdims) for part in parts]


@_stats
def circmean(
    samples: Array,
    high: float = 2 * math.pi,
    low: float = 0,
    axis: Any = None,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    period = high - low
    x, y = _resultant(samples, period, axis, nan_policy, keepdims)
    return (np.arctan2(y, x) * (period / (2 * math.pi)) - low) % period + low


@_stats
def circvar(
    samples: Array,
    high: float = 2 * math.pi,
    low: float = 0,
    axis: Any = None,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    variance = 1 - np.hypot(*_resultant(samples, high - low, axis, nan_policy, keepdims))
    return with_slopes_of(variance, np.maximum(variance, 0))


@_stats
def boxcox(x: Array, lmbda: Array = None, alpha: Any = None, optimizer: Any = None) -> Array:
    if lmbda is None:
        refuse("boxcox() can only be compiled for a given lmbda", "Find that beforehand.")
    return special.boxcox(as_array(x), lmbda)
