"""The normal distribution, and those that are built on it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.registry import Array, folded
from anfora.library.scipy.stats.families import Density, Positive, Quantiles, Symmetric, Tails
from anfora.library.scipy.stats.special import (
    erf,
    erfc,
    erfinv,
    log_ndtr,
    ndtr,
    ndtri,
    ndtri_exp,
    owens_t,
)
from anfora.library.scipy.stats.stable_forms import (
    LOG_2,
    LOG_ROOT_2PI,
    log_complement,
    log_scaled_ndtr,
    scaled_exp1,
)
from anfora.library.scipy.stats.univariate import distribution

_ROOT_HALF = math.sqrt(0.5)


def _log_bell(x: Array) -> Array:
    return -0.5 * x * x - LOG_ROOT_2PI


@distribution("norm")
class Normal(Symmetric):
    def logpdf(self, x: Array) -> Array:
        return _log_bell(x)

    def cdf(self, x: Array) -> Array:
        return ndtr(x)

    def logcdf(self, x: Array) -> Array:
        return log_ndtr(x)

    def ppf(self, q: Array) -> Array:
        return ndtri(q)

    def var(self) -> Array:
        return 1.0

    def entropy(self) -> Array:
        return LOG_ROOT_2PI + 0.5


@distribution("lognorm")
class LogNormal(Positive, Density):
    s: Array
    has_open_support = True

    def logpdf(self, x: Array) -> Array:
        log_x = np.log(x)
        return log_x * (log_x * (-0.5 / (self.s * self.s)) - 1) - (np.log(self.s) + LOG_ROOT_2PI)

    def cdf(self, x: Array) -> Array:
        return ndtr(np.log(x) / self.s)

    def sf(self, x: Array) -> Array:
        return ndtr(-np.log(x) / self.s)

    def logcdf(self, x: Array) -> Array:
        return log_ndtr(np.log(x) / self.s)

    def logsf(self, x: Array) -> Array:
        return log_ndtr(-np.log(x) / self.s)

    def ppf(self, q: Array) -> Array:
        return np.exp(self.s * ndtri(q))

    def isf(self, q: Array) -> Array:
        return np.exp(-self.s * ndtri(q))

    def mean(self) -> Array:
        return np.exp(0.5 * self.s * self.s)

    def var(self) -> Array:
        return np.exp(self.s * self.s) * np.expm1(self.s * self.s)

    def entropy(self) -> Array:
        return LOG_ROOT_2PI + 0.5 + np.log(self.s)


@distribution("halfnorm")
class HalfNormal(Positive, Density, Tails):
    def logpdf(self, x: Array) -> Array:
        return -0.5 * x * x + (LOG_2 - LOG_ROOT_2PI)

    def cdf(self, x: Array) -> Array:
        return erf(x * _ROOT_HALF)

    def sf(self, x: Array) -> Array:
        return erfc(x * _ROOT_HALF)

    def log_above(self, x: Array) -> Array:
        return LOG_2 + log_ndtr(-x)

    def ppf(self, q: Array) -> Array:
        return erfinv(q) / _ROOT_HALF

    def isf(self, q: Array) -> Array:
        return -ndtri(0.5 * q)

    def mean(self) -> Array:
        return math.sqrt(2 / math.pi)

    def var(self) -> Array:
        return 1 - 2 / math.pi

    def entropy(self) -> Array:
        return LOG_ROOT_2PI + 0.5 - LOG_2


def _log_below_bound(x: Array) -> Array:
    """`log_ndtr`, which is constant at an infinite bound, whatever that is computed from."""
    return np.where(np.isinf(x), np.where(x > 0, 0.0, -np.inf), log_ndtr(x))


def _log_between(low: Array, high: Array) -> Array:
    """The logarithm of the normal mass of an interval, taken from the nearer tail."""
    is_right = low > -high
    outer = _log_below_bound(np.where(is_right, -high, low))
    inner = _log_below_bound(np.where(is_right, -low, high))
    return inner + log_complement(outer - inner)


@distribution("truncnorm")
class TruncatedNormal(Quantiles):
    a: Array
    b: Array

    def is_valid(self) -> Array:
        return self.a < self.b

    def support(self) -> tuple[Array, Array]:
        return self.a, self.b

    def logpdf(self, x: Array) -> Array:
        return -0.5 * x * x - (LOG_ROOT_2PI + _log_between(self.a, self.b))

    def log_below(self, x: Array) -> Array:
        return _log_between(self.a, x) - _log_between(self.a, self.b)

    def log_above(self, x: Array) -> Array:
        return _log_between(x, self.b) - _log_between(self.a, self.b)

    def quantile(self, below: Array, above: Array) -> Array:
        def log_mixture(at_a: Array, at_b: Array) -> Array:
            first, second = _log_below_bound(at_a), _log_below_bound(at_b)
            return np.logaddexp(np.log(above) + first, np.log(below) + second)

        left, right = log_mixture(self.a, self.b), log_mixture(-self.a, -self.b)
        return np.where(left < right, 1.0, -1.0) * ndtri_exp(np.where(left < right, left, right))

    def _moments(self) -> tuple[Array, Array, Array, Array]:
        """The density at each bound, and its product with that bound."""
        a, b = np.where(np.isinf(self.a), 0.0, self.a), np.where(np.isinf(self.b), 0.0, self.b)
        at_a = np.where(np.isinf(self.a), 0.0, self.pdf(a))
        at_b = np.where(np.isinf(self.b), 0.0, self.pdf(b))
        return at_a, at_b, a * at_a, b * at_b

    def mean(self) -> Array:
        at_a, at_b, _, _ = self._moments()
        return at_a - at_b

    def var(self) -> Array:
        at_a, at_b, of_a, of_b = self._moments()
        return 1 + (of_a - of_b) - (at_a - at_b) ** 2

    def entropy(self) -> Array:
        _, _, of_a, of_b = self._moments()
        return LOG_ROOT_2PI + 0.5 + _log_between(self.a, self.b) + 0.5 * (of_a - of_b)


@folded
def _laguerre_rule() -> Any:
    return np.polynomial.laguerre.laggauss(24)


def _log_skewed_below(x: Array, a: Array) -> Array:
    """Owen's formula cancels in the left tail, where the density is integrated instead.

    It falls almost exponentially there, at the rate at which it does at `x`.
    """
    is_far = x * np.sqrt(1 + np.where(a > 0, a * a, 0.0)) < -3.5
    end, (nodes, weights) = np.where(is_far, x, -4.0), _laguerre_rule()
    log_end = log_ndtr(a * end)
    rate = stop_gradient(a * np.exp(-LOG_ROOT_2PI - log_scaled_ndtr(a * end)) - end)
    total = np.zeros(np.shape(rate))
    for n in range(len(nodes)):
        step = nodes[n] / rate
        fall = step * (end - 0.5 * step) + (log_ndtr(a * (end - step)) - log_end)
        total += weights[n] * np.exp(nodes[n] + fall)
    far = LOG_2 + _log_bell(end) + log_end + np.log(total / rate)
    return np.where(is_far, far, np.log(np.minimum(ndtr(x) - 2 * owens_t(x, a), 1.0)))


@distribution("skewnorm")
class SkewNormal(Quantiles):
    a: Array

    def is_valid(self) -> Array:
        return np.isfinite(self.a)

    def logpdf(self, x: Array) -> Array:
        skewed = np.where(np.isinf(x), 0.0, self.a * x)
        return -0.5 * x * x + (LOG_2 - LOG_ROOT_2PI) + log_ndtr(skewed)

    def log_below(self, x: Array) -> Array:
        return _log_skewed_below(x, self.a)

    def log_above(self, x: Array) -> Array:
        return _log_skewed_below(-x, -self.a)

    def mean(self) -> Array:
        return math.sqrt(2 / math.pi) * self.a / np.hypot(1.0, self.a)

    def var(self) -> Array:
        return 1 - self.mean() ** 2


@distribution("exponnorm")
class ExponentialNormal(Quantiles):
    K: Array

    def _log_shift(self, x: Array) -> Array:
        """Of the mass that the exponential term carries past `x`, which is K times the density."""
        rate = 1 / self.K
        right = rate * (0.5 * rate - x) + log_ndtr(x - rate)
        return np.where(x < rate, log_scaled_ndtr(x - rate) - 0.5 * x * x, right)

    def logpdf(self, x: Array) -> Array:
        return self._log_shift(x) - np.log(self.K)

    def log_below(self, x: Array) -> Array:
        left = log_scaled_ndtr(x - 1 / self.K) - log_scaled_ndtr(x)
        return log_ndtr(x) + log_complement(np.where(x < 0, left, self._log_shift(x) - log_ndtr(x)))

    def log_above(self, x: Array) -> Array:
        return np.logaddexp(log_ndtr(-x), self._log_shift(x))

    def mean(self) -> Array:
        return self.K

    def var(self) -> Array:
        return 1 + self.K * self.K


@distribution("invgauss")
class InverseGaussian(Positive, Quantiles):
    mu: Array
    has_open_support = True

    def logpdf(self, x: Array) -> Array:
        return -LOG_ROOT_2PI - 1.5 * np.log(x) - 0.5 * (x / self.mu - 1) ** 2 / x

    def _terms(self, x: Array, side: float) -> tuple[Array, Array]:
        """The logarithms of a tail's normal term, and of its reflected term over that."""
        root = np.sqrt(x)
        direct, reflected = side * (x / self.mu - 1) / root, -(x / self.mu + 1) / root
        return log_ndtr(direct), log_scaled_ndtr(reflected) - log_scaled_ndtr(direct)

    def log_below(self, x: Array) -> Array:
        direct, ratio = self._terms(x, 1.0)
        return direct + np.log1p(np.exp(ratio))

    def log_above(self, x: Array) -> Array:
        direct, ratio = self._terms(x, -1.0)
        return direct + log_complement(np.minimum(ratio, 0.0))

    def mean(self) -> Array:
        return self.mu

    def var(self) -> Array:
        return self.mu**3

    def entropy(self) -> Array:
        return LOG_ROOT_2PI + 0.5 + 1.5 * (np.log(self.mu) - scaled_exp1(2 / self.mu))
