"""Medians and quantiles."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import count_over, other_axes, packed, positions, sizes_at, some_axes
from anfora.library.core.intrinsics import as_array, refuse, require
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, folded, implements
from anfora.library.numpy.reductions import inexact, keeping
from anfora.ops.arrays.gather import gather

_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
"""The constants alpha and beta of each continuous method, as `np.quantile` documents them."""


@folded
def _settings_of(method: Any) -> tuple[Any, Any]:
    np.quantile([0], 0, method=method)  # Raises for a name that NumPy does not know.
    return _ROUNDINGS.get(method), _PLOTTING_POSITIONS.get(method)


def _sorted_lanes(a: Array, axes: tuple[int, ...], skips_nan: bool) -> tuple[Array, Array]:
    """`a` with `axes` merged into one sorted last axis, and how many values count in each lane.

    The count is zero for a lane whose result is NaN.
    """
    kept, size = other_axes(axes, a.ndim), count_over(a, axes)
    lanes = np.sort(packed(np.transpose(a, kept + axes), (*sizes_at(a, kept), size)))
    numbers = np.sum(lanes == lanes, -1)
    return lanes, numbers if skips_nan else np.where(numbers == size, size, 0)


def _ranked(lanes: Array, ranks: Array, counts: Array) -> Array:
    """The values of these ranks, whose last axes are the lanes'. NaN where a count is zero."""
    ranks, kept = as_array(ranks, int), lanes.shape[:-1]
    if lanes.shape[-1] == 0:
        lanes = np.zeros((*kept, 1), lanes.dtype)
    front = ranks.ndim - len(kept)
    places = [positions(kept[n], front + n, ranks.ndim) for n in range(len(kept))]
    values: Array = gather(lanes, *places, np.maximum(np.minimum(ranks, counts - 1), 0))
    return np.where(counts > 0, values, np.nan)[()] if lanes.dtype.kind in "fc" else values


def _median(a: Array, axis: Any, keepdims: bool, skips_nan: bool) -> Array:
    a = inexact(a)
    axes = some_axes(axis, a.ndim)
    lanes, counts = _sorted_lanes(a, axes, skips_nan)
    low, high = _ranked(lanes, (counts - 1) // 2, counts), _ranked(lanes, counts // 2, counts)
    return keeping(np.where(counts % 2, low, (low + high) / 2)[()], axes, keepdims)


@implements(np.median)
@with_out(2)
def median(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _median(a, axis, keepdims, False)


@implements(np.nanmedian)
@with_out(2)
def nanmedian(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _median(a, axis, keepdims, True)


def _between(low: Array, high: Array, share: Array) -> Array:
    """Interpolates from the nearer end, so that both ends are exact."""
    gap = high - low
    return np.where(share < 0.5, low + gap * share, high - gap * (1 - share))[()]


def _quantile(a: Array, q: Array, axis: Any, method: str, keepdims: bool, skips_nan: bool) -> Array:
    a, (rounding, plotting) = as_array(a), _settings_of(method)
    require(a.dtype.kind != "c", TypeError, "a must be an array of real numbers")
    if method == "linear" and as_array(q).dtype.kind != "f":
        rounding = np.floor  # Nothing lies between, so NumPy keeps the dtype.
    if not (rounding or plotting or method in ("linear", "midpoint")):
        refuse(f"a quantile by the method {method!r} is not supported")
    require(np.all(np.clip(q, 0, 1) == q), ValueError, "Quantiles must be in the range [0, 1]")
    axes = some_axes(axis, a.ndim)
    lanes, counts = _sorted_lanes(a, axes, skips_nan)
    is_defined = lanes.shape[-1] > 0 or (skips_nan and a.dtype.kind == "f")
    require(is_defined, IndexError, "there is no quantile of no values")
    levels = as_array(q)[(..., *[None] * (lanes.ndim - 1))]
    if plotting:
        ranks = counts * levels + (plotting[0] + levels * (1 - plotting[0] - plotting[1])) - 1
    else:
        ranks = (counts - 1) * levels
    if rounding:
        found = _ranked(lanes, rounding(ranks), counts)
    else:
        below = np.floor(ranks)
        share = (ranks != below) * 0.5 if method == "midpoint" else ranks - below
        share = as_array(share, np.result_type(a, q, 1.0))
        found = _between(_ranked(lanes, below, counts), _ranked(lanes, below + 1, counts), share)
    return keeping(found, tuple([np.ndim(q) + n for n in axes]), keepdims)


def _fraction(q: Array) -> Array:
    """A percentage over 100. A Python number stays one, so that it does not widen the result."""
    return q / 100 if type(q) in (int, float) else np.divide(q, 100)


@implements(np.quantile)
@with_out(3)
def quantile(
    a: Array, q: Array, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    return _quantile(a, q, axis, method, keepdims, False)


@implements(np.nanquantile)
@with_out(3)
def nanquantile(
    a: Array, q: Array, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    return _quantile(a, q, axis, method, keepdims, True)


@implements(np.percentile)
@with_out(3)
def percentile(
    a: Array, q: Array, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    return _quantile(a, _fraction(q), axis, method, keepdims, False)


@implements(np.nanpercentile)
@with_out(3)
def nanpercentile(
    a: Array, q: Array, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    return _quantile(a, _fraction(q), axis, method, keepdims, True)
