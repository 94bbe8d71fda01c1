"""The distributions of lifetimes and extremes, one of whose tails is `exp(-hazard(x))`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.scipy.stats.families import Density, Positive
from anfora.library.scipy.stats.special import exprel, gamma, xlogy
from anfora.library.scipy.stats.stable_forms import (
    LOG_2,
    exp_or_zero,
    gammaln_curvature,
    log1p_over,
    scaled_exp1,
)
from anfora.library.scipy.stats.univariate import distribution

_EULER = float(np.euler_gamma)


class _Rising(Density):
    """`hazard` is the cumulative hazard, and `at_hazard` is its inverse."""

    hazard: Any
    at_hazard: Any

    def log_hazard(self, x: Array) -> Array:
        """A family has its own if the hazard may underflow."""
        return np.log(self.hazard(x))

    def cdf(self, x: Array) -> Array:
        hazard = self.hazard(x)
        return np.where(hazard < 1, -np.expm1(-hazard), 1 - exp_or_zero(-hazard))

    def sf(self, x: Array) -> Array:
        return exp_or_zero(-self.hazard(x))

    def logcdf(self, x: Array) -> Array:
        hazard = self.hazard(x)
        near = self.log_hazard(x) + np.log(exprel(-hazard))
        return np.where(hazard < 1, near, np.log1p(-exp_or_zero(-hazard)))

    def logsf(self, x: Array) -> Array:
        return -self.hazard(x)

    def ppf(self, q: Array) -> Array:
        return self.at_hazard(-np.log1p(-q))

    def isf(self, q: Array) -> Array:
        return self.at_hazard(-np.log(q))


class _Falling(_Rising):
    """Its hazard accumulates from the right."""

    cdf, logcdf, ppf = _Rising.sf, _Rising.logsf, _Rising.isf
    sf, logsf, isf = _Rising.cdf, _Rising.logcdf, _Rising.ppf


@distribution("expon")
class Exponential(Positive, _Rising):
    def logpdf(self, x: Array) -> Array:
        return -x

    def hazard(self, x: Array) -> Array:
        return x

    at_hazard = hazard

    def mean(self) -> Array:
        return 1.0

    var = entropy = mean


@distribution("rayleigh")
class Rayleigh(Positive, _Rising):
    has_open_support = True

    def logpdf(self, x: Array) -> Array:
        return np.log(x) - 0.5 * x * x

    def hazard(self, x: Array) -> Array:
        return 0.5 * x * x

    def log_hazard(self, x: Array) -> Array:
        return 2 * np.log(x) - LOG_2

    def at_hazard(self, hazard: Array) -> Array:
        return np.sqrt(2 * hazard)

    def mean(self) -> Array:
        return math.sqrt(math.pi / 2)

    def var(self) -> Array:
        return 2 - math.pi / 2

    def entropy(self) -> Array:
        return 1 + 0.5 * (_EULER - LOG_2)


def _relative_variance(c: Array) -> Array:
    """Of the power `c` of an exponential variable: its variance over `(c * mean) ** 2`."""
    curvature = 4 * gammaln_curvature(2 * c) - 2 * gammaln_curvature(c)
    return curvature * exprel(curvature * c * c)


class _Weibull(_Rising):
    c: Array
    side = 1.0

    def logpdf(self, x: Array) -> Array:
        return np.log(self.c) + xlogy(self.c - 1, self.side * x) - self.hazard(x)

    def hazard(self, x: Array) -> Array:
        return (self.side * x) ** self.c

    def log_hazard(self, x: Array) -> Array:
        return self.c * np.log(self.side * x)

    def at_hazard(self, hazard: Array) -> Array:
        return self.side * hazard ** (1 / self.c)

    def mean(self) -> Array:
        return self.side * gamma(1 + 1 / self.c)

    def var(self) -> Array:
        return (self.mean() / self.c) ** 2 * _relative_variance(1 / self.c)

    def entropy(self) -> Array:
        return 1 + _EULER * (1 - 1 / self.c) - np.log(self.c)


@distribution("weibull_min")
class WeibullMinimum(Positive, _Weibull):
    c: Array


@distribution("weibull_max")
class WeibullMaximum(_Falling, _Weibull):
    c: Array
    side = -1.0

    def support(self) -> tuple[Array, Array]:
        return -np.inf, 0.0


class _Gumbel(_Rising):
    side = 1.0

    def logpdf(self, x: Array) -> Array:
        return self.side * x - self.hazard(x)

    def hazard(self, x: Array) -> Array:
        return np.exp(self.side * x)

    def log_hazard(self, x: Array) -> Array:
        return self.side * x

    def at_hazard(self, hazard: Array) -> Array:
        return self.side * np.log(hazard)

    def mean(self) -> Array:
        return -self.side * _EULER

    def var(self) -> Array:
        return math.pi**2 / 6

    def entropy(self) -> Array:
        return 1 + _EULER


@distribution("gumbel_l")
class GumbelLeft(_Gumbel):
    pass


@distribution("gumbel_r")
class GumbelRight(_Falling, _Gumbel):
    side = -1.0


@distribution("genextreme")
class GeneralisedExtreme(_Falling):
    c: Array

    def is_valid(self) -> Array:
        return np.isfinite(self.c)

    def support(self) -> tuple[Array, Array]:
        return np.where(self.c < 0, 1 / self.c, -np.inf), np.where(self.c > 0, 1 / self.c, np.inf)

    def logpdf(self, x: Array) -> Array:
        c, log_hazard = self.c, self.log_hazard(x)
        at_end = np.where((c == 1) & (x == 1), 0.0, -np.inf)
        return np.where(
            (c * x == 1) | np.isinf(x), at_end, (1 - c) * log_hazard - np.exp(log_hazard)
        )

    def hazard(self, x: Array) -> Array:
        return np.exp(self.log_hazard(x))

    def log_hazard(self, x: Array) -> Array:
        return log1p_over(-x, self.c)

    def at_hazard(self, hazard: Array) -> Array:
        return -np.log(hazard) * exprel(self.c * np.log(hazard))

    def mean(self) -> Array:
        slope = self.c * gammaln_curvature(self.c) - _EULER
        mean = np.where(self.c == -1, np.inf, -slope * exprel(slope * self.c))
        return np.where(self.c < -1, np.nan, mean)

    def var(self) -> Array:
        return np.where(self.c < -0.5, np.nan, gamma(1 + self.c) ** 2 * _relative_variance(self.c))

    def entropy(self) -> Array:
        return 1 + _EULER * (1 - self.c)


@distribution("genpareto")
class GeneralisedPareto(_Rising):
    c: Array

    def is_valid(self) -> Array:
        return np.isfinite(self.c)

    def support(self) -> tuple[Array, Array]:
        return 0.0, np.where(self.c < 0, -1 / self.c, np.inf)

    def logpdf(self, x: Array) -> Array:
        inner = np.where((self.c == -1) & (x == 1), 0.0, -(1 + self.c) * self.hazard(x))
        return np.where(x == np.inf, -np.inf, inner)

    def hazard(self, x: Array) -> Array:
        return log1p_over(x, self.c)

    def at_hazard(self, hazard: Array) -> Array:
        return hazard * exprel(self.c * hazard)

    def mean(self) -> Array:
        return np.where(self.c < 1, 1 / (1 - self.c), np.inf)

    def var(self) -> Array:
        return np.where(self.c < 0.5, 1 / ((1 - self.c) ** 2 * (1 - 2 * self.c)), np.nan)

    def entropy(self) -> Array:
        return 1 + self.c


class _PowerTail(_Rising):
    """Its tail is the power `-index()` of the distance from a point."""

    index: Any

    def logpdf(self, x: Array) -> Array:
        return np.log(self.index()) - (1 + 1 / self.index()) * self.hazard(x)

    def mean(self) -> Array:
        return np.where(self.index() > 1, self.support()[0] + 1 / (self.index() - 1), np.inf)

    def var(self) -> Array:
        index = self.index()
        return np.where(index > 2, index / ((index - 1) ** 2 * (index - 2)), np.inf)

    def entropy(self) -> Array:
        return 1 + 1 / self.index() - np.log(self.index())


@distribution("pareto")
class Pareto(_PowerTail):
    b: Array

    def index(self) -> Array:
        return self.b

    def support(self) -> tuple[Array, Array]:
        return 1.0, np.inf

    def hazard(self, x: Array) -> Array:
        return self.b * np.log(x)

    def at_hazard(self, hazard: Array) -> Array:
        return np.exp(hazard / self.b)


@distribution("lomax")
class Lomax(Positive, _PowerTail):
    c: Array

    def index(self) -> Array:
        return self.c

    def hazard(self, x: Array) -> Array:
        return self.c * np.log1p(x)

    def at_hazard(self, hazard: Array) -> Array:
        return np.expm1(hazard / self.c)


@distribution("gompertz")
class Gompertz(Positive, _Rising):
    c: Array

    def logpdf(self, x: Array) -> Array:
        return np.log(self.c) + x - self.hazard(x)

    def hazard(self, x: Array) -> Array:
        return self.c * np.expm1(x)

    def at_hazard(self, hazard: Array) -> Array:
        return np.log1p(hazard / self.c)

    def entropy(self) -> Array:
        return 1 - np.log(self.c) - scaled_exp1(self.c)
