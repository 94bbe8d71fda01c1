"""The multivariate normal and t distributions."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import Unfit, ask
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import is_known, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.scipy.stats.covariances import (
    as_matrix,
    centre_and_spread,
    factored,
    squared_distances,
)
from anfora.library.scipy.stats.multivariate import floats, frozen_form, squeezed
from anfora.library.scipy.stats.objects import StatsObject
from anfora.library.scipy.stats.special import gammaln
from anfora.library.scipy.stats.stable_forms import LOG_PI, LOG_ROOT_2PI, exp_or_zero


def _parts_of_normal(real: Any) -> Any:
    """CPython runs it."""
    if type(real.cov_object).__name__ != "CovViaPSD":
        return Unfit("a distribution that was given a Covariance object cannot be compiled")
    return np.array(real.mean), np.array(real.cov), bool(real.allow_singular)


@frozen_form("multivariate_normal", "pdf", "logpdf")
class Normal(StatsObject):
    def __init__(
        self, mean: Array = None, cov: Array = 1, allow_singular: bool = False, **options: Any
    ) -> None:
        if options:
            refuse("a distribution with a seed or with tolerances cannot be compiled")
        self._mean, self._cov = centre_and_spread(mean, cov)
        self._allow_singular = allow_singular
        self._factors = factored(self._cov, allow_singular)

    @staticmethod
    def _adopt(real: Any) -> Any:
        mean, cov, allow_singular = ask(_parts_of_normal, real)
        return Normal(mean, cov, True) if allow_singular else Normal(mean, cov)

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        parts = fields["_mean"], fields["_cov"], fields["_allow_singular"]
        return scipys("stats:multivariate_normal")(*parts)

    def _attribute(self, name: str) -> Any:
        return self._mean if name == "mean" else super()._attribute(name)

    def logpdf(self, x: Array) -> Array:
        factors = self._factors
        distances, is_outside = squared_distances(x, self._mean, factors)
        value = -0.5 * distances - (factors.rank * LOG_ROOT_2PI + 0.5 * factors.log_det)
        return squeezed(np.where(is_outside, -np.inf, value))

    def pdf(self, x: Array) -> Array:
        return exp_or_zero(self.logpdf(x))[()]

    def entropy(self) -> Array:
        return self._factors.rank * (LOG_ROOT_2PI + 0.5) + 0.5 * self._factors.log_det


@implements_in("scipy.stats:multivariate_normal")
def entropy(mean: Array = None, cov: Array = 1) -> Array:
    return Normal(mean, cov, True).entropy()


def _parts_of_student(real: Any) -> Any:
    """CPython runs it."""
    is_singular = real.shape_info.rank < real.dim  # Not every release keeps `allow_singular`.
    return np.array(real.loc), np.array(real.shape), float(real.df), bool(is_singular)


@frozen_form("multivariate_t", "pdf")
class Student(StatsObject):
    def __init__(
        self,
        loc: Array = None,
        shape: Array = 1,
        df: Array = 1,
        allow_singular: bool = False,
        seed: Any = None,
    ) -> None:
        df = 1 if df is None else df
        if seed is not None or np.ndim(df) or (is_known(df) and df == np.inf):
            refuse("multivariate_t can only be compiled without a seed, and for one finite df")
        self._loc, self._shape = centre_and_spread(loc, shape)
        require(df > 0, ValueError, "'df' must be greater than zero.")
        require_supported(df < np.inf, "compiled multivariate_t needs a finite df")
        self._df, self._allow_singular = df, allow_singular
        self._factors = factored(self._shape, allow_singular)

    @staticmethod
    def _adopt(real: Any) -> Any:
        loc, shape, df, allow_singular = ask(_parts_of_student, real)
        return Student(loc, shape, df, True) if allow_singular else Student(loc, shape, df)

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        parts = (
            fields["_loc"],
            as_matrix(fields["_shape"]),
            fields["_df"],
            fields["_allow_singular"],
        )
        return scipys("stats:multivariate_t")(*parts)

    def logpdf(self, x: Array) -> Array:
        df, size = floats(self._df), len(self._loc)
        distances, _ = squared_distances(x, self._loc, self._factors)
        volume = 0.5 * (size * (np.log(df) + LOG_PI) + self._factors.log_det)
        peak = gammaln(0.5 * (df + size)) - gammaln(0.5 * df) - volume
        return squeezed(peak - 0.5 * (df + size) * np.log1p(distances / df))

    def pdf(self, x: Array) -> Array:
        return exp_or_zero(self.logpdf(x))[()]


@implements_in("scipy.stats:multivariate_t")
def logpdf(x: Array, loc: Array = None, shape: Array = 1, df: Array = 1) -> Array:
    """Unlike `pdf`, it always takes a singular matrix."""
    return Student(loc, shape, df, True).logpdf(x)
