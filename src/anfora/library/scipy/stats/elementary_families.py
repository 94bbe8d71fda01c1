"""The continuous distributions that need little more than elementary functions."""

from __future__ import annotations

import math

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.scipy.stats.families import Density, Positive, Quantiles, Symmetric, Tails
from anfora.library.scipy.stats.special import expit, i0, i0e, i1, i1e, log_expit, logit, xlogy
from anfora.library.scipy.stats.stable_forms import LOG_2, LOG_PI, log1p_square
from anfora.library.scipy.stats.univariate import distribution


@distribution("uniform")
class Uniform(Quantiles):
    def support(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def logpdf(self, x: Array) -> Array:
        return np.where(x == x, 0.0, np.nan)

    def cdf(self, x: Array) -> Array:
        return 1.0 * x

    def sf(self, x: Array) -> Array:
        return 1 - x

    def quantile(self, below: Array, above: Array) -> Array:
        return below

    def mean(self) -> Array:
        return 0.5

    def var(self) -> Array:
        return 1 / 12

    def entropy(self) -> Array:
        return 0.0


@distribution("loguniform")
class LogUniform(Quantiles):
    a: Array
    b: Array

    def is_valid(self) -> Array:
        return (self.a > 0) & (self.b > self.a)

    def support(self) -> tuple[Array, Array]:
        return self.a, self.b

    def _width(self) -> Array:
        return np.log(self.b) - np.log(self.a)

    def logpdf(self, x: Array) -> Array:
        return -np.log(x) - np.log(self._width())

    def cdf(self, x: Array) -> Array:
        return _log_ratio(x, self.a) / self._width()

    def sf(self, x: Array) -> Array:
        return _log_ratio(self.b, x) / self._width()

    def quantile(self, below: Array, above: Array) -> Array:
        return np.exp(above * np.log(self.a) + below * np.log(self.b))

    def mean(self) -> Array:
        return (self.b - self.a) / self._width()

    def var(self) -> Array:
        return self.mean() * (0.5 * (self.a + self.b) - self.mean())

    def entropy(self) -> Array:
        return 0.5 * (np.log(self.a) + np.log(self.b)) + np.log(self._width())


def _log_ratio(high: Array, low: Array) -> Array:
    return np.where(high < 2 * low, np.log1p((high - low) / low), np.log(high) - np.log(low))


@distribution("triang")
class Triangular(Quantiles):
    c: Array

    def is_valid(self) -> Array:
        return (self.c >= 0) & (self.c <= 1)

    def support(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def pdf(self, x: Array) -> Array:
        return 2 * np.where((x < self.c) | (self.c == 1), x / self.c, (1 - x) / (1 - self.c))

    def logpdf(self, x: Array) -> Array:
        return np.log(self.pdf(x))

    def cdf(self, x: Array) -> Array:
        c = self.c
        return np.where(x < c, x * x / c, c + (x - c) * (2 - x - c) / (1 - c))

    def sf(self, x: Array) -> Array:
        c = self.c
        return np.where(x < c, 1 - c + (c - x) * (c + x) / c, (1 - x) ** 2 / (1 - c))

    def quantile(self, below: Array, above: Array) -> Array:
        c = self.c
        right = (below + c * above) / (1 + np.sqrt((1 - c) * above))
        return np.where(below < c, np.sqrt(c * below), right)

    def mean(self) -> Array:
        return (1 + self.c) / 3

    def var(self) -> Array:
        return (1 - self.c * (1 - self.c)) / 18

    def entropy(self) -> Array:
        return 0.5 - LOG_2


@distribution("cauchy")
class Cauchy(Symmetric):
    def logpdf(self, x: Array) -> Array:
        return -LOG_PI - log1p_square(x)

    def pdf(self, x: Array) -> Array:
        return (1 / math.pi) / (1 + x * x)

    def cdf(self, x: Array) -> Array:
        return np.arctan2(1.0, -x) / math.pi

    def ppf(self, q: Array) -> Array:
        outer = -1 / np.tan(math.pi * np.where(q < 0.5, q, q - 1))
        return np.where(abs(q - 0.5) < 0.25, np.tan(math.pi * (q - 0.5)), outer)

    def mean(self) -> Array:
        return np.nan

    var = mean

    def entropy(self) -> Array:
        return math.log(4 * math.pi)


@distribution("halfcauchy")
class HalfCauchy(Positive, Quantiles):
    def logpdf(self, x: Array) -> Array:
        return (LOG_2 - LOG_PI) - log1p_square(x)

    def cdf(self, x: Array) -> Array:
        return np.arctan(x) * (2 / math.pi)

    def sf(self, x: Array) -> Array:
        return np.arctan2(1.0, x) * (2 / math.pi)

    def quantile(self, below: Array, above: Array) -> Array:
        return np.sin(0.5 * math.pi * below) / np.sin(0.5 * math.pi * above)

    def mean(self) -> Array:
        return np.inf

    var = mean

    def entropy(self) -> Array:
        return LOG_2 + LOG_PI


@distribution("laplace")
class Laplace(Symmetric):
    def logpdf(self, x: Array) -> Array:
        return -LOG_2 - abs(x)

    def cdf(self, x: Array) -> Array:
        tail = 0.5 * np.exp(np.where(x > 0, -x, x))
        return np.where(x > 0, 1 - tail, tail)

    def logcdf(self, x: Array) -> Array:
        return np.where(x > 0, np.log1p(-0.5 * np.exp(-x)), x - LOG_2)

    def ppf(self, q: Array) -> Array:
        return np.where(q > 0.5, -np.log(2 * (1 - q)), np.log(2 * q))

    def var(self) -> Array:
        return 2.0

    def entropy(self) -> Array:
        return 1 + LOG_2


@distribution("logistic")
class Logistic(Symmetric):
    def logpdf(self, x: Array) -> Array:
        left = np.where(x > 0, -x, x)  # `abs` would hide the curvature at zero.
        return left - 2 * np.log1p(np.exp(left))

    def cdf(self, x: Array) -> Array:
        return expit(x)

    def logcdf(self, x: Array) -> Array:
        return log_expit(x)

    def ppf(self, q: Array) -> Array:
        return logit(q)

    def var(self) -> Array:
        return math.pi**2 / 3

    def entropy(self) -> Array:
        return 2.0


@distribution("fisk")
class LogLogistic(Positive, Density, Tails):
    c: Array

    def logpdf(self, x: Array) -> Array:
        power = np.where(x > 1, -self.c, self.c)  # Both signs give the density. This one is safe.
        return np.log(self.c) + xlogy(power - 1, x) - 2 * np.log1p(x**power)

    def cdf(self, x: Array) -> Array:
        return expit(self.c * np.log(x))

    def sf(self, x: Array) -> Array:
        return expit(-self.c * np.log(x))

    def logcdf(self, x: Array) -> Array:
        return log_expit(self.c * np.log(x))

    def logsf(self, x: Array) -> Array:
        return log_expit(-self.c * np.log(x))

    def ppf(self, q: Array) -> Array:
        return np.exp(logit(q) / self.c)

    def isf(self, q: Array) -> Array:
        return np.exp(-logit(q) / self.c)

    def mean(self) -> Array:
        return np.where(self.c > 1, 1 / np.sinc(1 / self.c), np.nan)

    def var(self) -> Array:
        return np.where(self.c > 2, 1 / np.sinc(2 / self.c) - self.mean() ** 2, np.nan)

    def entropy(self) -> Array:
        return 2 - np.log(self.c)


@distribution("vonmises")
class VonMises(Density):
    kappa: Array

    def is_valid(self) -> Array:
        return self.kappa >= 0

    def _log_area(self) -> Array:
        """Under the density, if its peak were 1. `i0e` has a kink at zero."""
        kappa = self.kappa
        return np.log(2 * math.pi * np.where(kappa < 1, i0(kappa) * np.exp(-kappa), i0e(kappa)))

    def logpdf(self, x: Array) -> Array:
        return -2 * self.kappa * np.sin(0.5 * x) ** 2 - self._log_area()

    def entropy(self) -> Array:
        kappa = self.kappa
        mean_cosine = np.where(kappa < 1, i1(kappa) / i0(kappa), i1e(kappa) / i0e(kappa))
        return self._log_area() + kappa * (1 - mean_cosine)
