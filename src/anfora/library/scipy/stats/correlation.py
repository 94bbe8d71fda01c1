"""`pearsonr` and `linregress`, with their results. See Note [Array-likes]."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import one_axis
from anfora.library.core.by_name import implements_in, stands_for
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, refuse, require
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys, with_slopes_of
from anfora.library.scipy.stats.objects import StatsObject
from anfora.library.scipy.stats.special import stdtr
from anfora.library.scipy.stats.summaries import sample

_stats = implements_in("scipy.stats")


class _Result(StatsObject):
    """A tuple with further attributes. SciPy makes the real one again, from the same arguments."""

    def __init__(self, items: tuple[Array, ...], x: Array, y: Array, **options: Any) -> None:
        self._items, self._samples, self._options = items, (x.copy(), y.copy()), options

    def __iter__(self) -> Any:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]


def _item(n: int) -> property:
    return property(lambda self: self._items[n])


@stands_for("scipy.stats._stats_py:PearsonRResult")
class Correlation(_Result):
    statistic, pvalue = _item(0), _item(1)

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return scipys("stats:pearsonr")(*fields["_samples"], **fields["_options"])

    def _attribute(self, name: str) -> Any:
        return self._items[0] if name == "correlation" else super()._attribute(name)


@stands_for(
    "scipy.stats._stats_py:LinregressResult", "scipy.stats._stats_mstats_common:LinregressResult"
)
class Regression(_Result):
    slope, intercept, rvalue, pvalue, stderr = map(_item, range(5))
    _intercept_stderr: Array

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return scipys("stats:linregress")(*fields["_samples"], **fields["_options"])

    @property
    def intercept_stderr(self) -> Array:
        return self._intercept_stderr


def _p_value(r: Array, count: int, alternative: str) -> Array:
    """Of a correlation between normal samples."""
    message = "`alternative` must be 'less', 'greater', or 'two-sided'."
    is_named = constant(alternative, "alternative") in ("two-sided", "less", "greater")
    require(is_named, ValueError, message)
    df = np.float64(count - 2)
    t = r * np.sqrt(df / ((1 - r) * (1 + r)))
    if alternative == "two-sided":
        return 2 * stdtr(df, -np.abs(t))
    return stdtr(df, t if alternative == "less" else -t)


def _clipped(r: Array) -> Array:
    """Only rounding takes it beyond 1."""
    return with_slopes_of(r, np.clip(r, -1, 1))


def _direction(x: Array, axis: int) -> Array:
    """The unit vector along the deviations from the mean. NaN if the sample is constant."""
    deviations = x - np.mean(x, axis, keepdims=True)
    is_constant = np.max(x, axis, keepdims=True) == np.min(x, axis, keepdims=True)
    largest = stop_gradient(np.max(np.abs(deviations), axis, keepdims=True))
    scaled = deviations / np.where(is_constant, np.nan, largest)  # No square overflows.
    return scaled / np.sqrt(np.sum(scaled * scaled, axis, keepdims=True))


@_stats
def pearsonr(
    x: Array, y: Array, *, alternative: str = "two-sided", method: Any = None, axis: Any = 0
) -> Any:
    if method is not None:
        refuse("pearsonr() cannot be compiled with a method")
    first, second = sample(x), sample(y)
    if axis is None:
        first, second = first.ravel(), second.ravel()
    rank, dtype = max(first.ndim, second.ndim), np.result_type(first, second)
    first, second = (np.array(part, dtype, ndmin=rank) for part in (first, second))
    along = one_axis(axis or 0, rank)
    count = first.shape[along]
    require(count == second.shape[along], ValueError, "`x` and `y` must have the same length.")
    require(count >= 2, ValueError, "`x` and `y` must have length at least 2.")
    r = _clipped(np.sum(_direction(first, along) * _direction(second, along), along))
    p = _p_value(r, count, alternative).astype(dtype)
    if count == 2:
        r, p = np.round(r), np.abs(np.round(r))
    if rank == 1 and not releases.pearsonr_gives_numpy_floats():
        if np.all(first == first[0]) or np.all(second == second[0]):
            r, p = np.nan, np.nan
        elif count == 2:
            p = 1.0
    options = {"axis": along} if rank > 1 else {}  # SciPy 1.13 has no such keyword.
    return Correlation((r, p), first, second, alternative=alternative, **options)


@_stats
def linregress(x: Array, y: Array, alternative: str = "two-sided", **options: Any) -> Any:
    x, y = sample(x), sample(y)
    if options or x.ndim > 1 or y.ndim > 1 or np.float32 in (x.dtype, y.dtype):
        refuse("linregress() can only be compiled for two vectors of doubles, with no options")
    count, given = len(x), x
    require(count == len(y), ValueError, "x and y must have the same length")
    is_defined = count > 1 and not np.any(np.isnan(x) | np.isnan(y))
    message = "Cannot calculate a linear regression if all x values are identical"
    if releases.degenerate_linregress_is_nan():
        x = x * np.where(np.max(x) == np.min(x), np.nan, 1.0)
    else:
        require(not is_defined or np.max(x) != np.min(x), ValueError, message)
    x_mean, y_mean = np.mean(x), np.mean(y)
    dx, dy = x - x_mean, y - y_mean
    xx, xy, yy = np.mean(dx * dx), np.mean(dx * dy), np.mean(dy * dy)
    slope, r = xy / xx, _clipped(xy / np.sqrt(xx * yy))
    if not releases.linregress_of_constant_is_nan() and is_defined and yy == 0:
        r = 0.0
    p, error = _p_value(r, count, alternative), np.sqrt((1 - r * r) * yy / xx / (count - 2))
    intercept_error = error * np.sqrt(xx + x_mean * x_mean)
    if count == 2 and is_defined:
        p, error, intercept_error = float(y[0] == y[1]), 0.0, 0.0
        if releases.degenerate_linregress_is_nan():
            p = error = intercept_error = np.float64(np.nan)
    items = slope, y_mean - slope * x_mean, r, p, error
    result = Regression(items, given, y, alternative=alternative)
    result._intercept_stderr = intercept_error
    return result
