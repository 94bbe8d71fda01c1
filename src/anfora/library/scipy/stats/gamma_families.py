"""The distributions whose tails are incomplete gamma functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.scipy.stats.families import Density, Positive, Symmetric, Tails
from anfora.library.scipy.stats.special import (
    gamma,
    gammainc,
    gammaincc,
    gammainccinv,
    gammaincinv,
    gammaln,
    psi,
    xlogy,
)
from anfora.library.scipy.stats.stable_forms import (
    LOG_2,
    entropy_of_log_gamma,
    log_half_step,
    log_lower_gamma,
    log_upper_gamma,
)
from anfora.library.scipy.stats.univariate import distribution


class _OfGamma(Positive, Density, Tails):
    """`to_gamma` maps it to a gamma variable of the shape `order()`, and `from_gamma` back."""

    order: Any
    to_gamma: Any
    from_gamma: Any

    def cdf(self, x: Array) -> Array:
        return gammainc(self.order(), self.to_gamma(x))

    def sf(self, x: Array) -> Array:
        return gammaincc(self.order(), self.to_gamma(x))

    def log_below(self, x: Array) -> Array:
        return log_lower_gamma(self.order(), self.to_gamma(x))

    def log_above(self, x: Array) -> Array:
        return log_upper_gamma(self.order(), self.to_gamma(x))

    def ppf(self, q: Array) -> Array:
        return self.from_gamma(gammaincinv(self.order(), q))

    def isf(self, q: Array) -> Array:
        return self.from_gamma(gammainccinv(self.order(), q))


class _ScaledGamma(_OfGamma):
    unit = 1.0

    def to_gamma(self, x: Array) -> Array:
        return x / self.unit

    def from_gamma(self, y: Array) -> Array:
        return y * self.unit

    def logpdf(self, x: Array) -> Array:
        a, y = self.order(), x / self.unit
        return xlogy(a - 1, y) - y - (gammaln(a) + math.log(self.unit))

    def mean(self) -> Array:
        return self.order() * self.unit

    def var(self) -> Array:
        return self.order() * self.unit**2

    def entropy(self) -> Array:
        return entropy_of_log_gamma(self.order()) + psi(self.order()) + math.log(self.unit)


@distribution("gamma")
class Gamma(_ScaledGamma):
    a: Array

    def order(self) -> Array:
        return self.a


@distribution("chi2")
class ChiSquared(_ScaledGamma):
    df: Array
    unit = 2.0

    def order(self) -> Array:
        return 0.5 * self.df


@distribution("invgamma")
class InverseGamma(_OfGamma):
    a: Array
    has_open_support = True

    cdf, sf, ppf, isf = _OfGamma.sf, _OfGamma.cdf, _OfGamma.isf, _OfGamma.ppf
    log_below, log_above = _OfGamma.log_above, _OfGamma.log_below

    def order(self) -> Array:
        return self.a

    def to_gamma(self, x: Array) -> Array:
        return 1 / x

    from_gamma = to_gamma

    def logpdf(self, x: Array) -> Array:
        return -(self.a + 1) * np.log(x) - 1 / x - gammaln(self.a)

    def mean(self) -> Array:
        return np.where(self.a > 1, 1 / (self.a - 1), np.inf)

    def var(self) -> Array:
        return np.where(self.a > 2, 1 / ((self.a - 1) ** 2 * (self.a - 2)), np.inf)

    def entropy(self) -> Array:
        return entropy_of_log_gamma(self.a) - psi(self.a)


class _RootOfGamma(_OfGamma):
    """Its square times `rate()` is a gamma variable."""

    def rate(self) -> Array:
        return 0.5

    def to_gamma(self, x: Array) -> Array:
        return self.rate() * x * x

    def from_gamma(self, y: Array) -> Array:
        return np.sqrt(y / self.rate())

    def logpdf(self, x: Array) -> Array:
        a, rate = self.order(), self.rate()
        return xlogy(2 * a - 1, x) - rate * x * x + (LOG_2 + a * np.log(rate) - gammaln(a))

    def mean(self) -> Array:
        return np.sqrt(self.order() / self.rate()) * np.exp(log_half_step(self.order()))

    def var(self) -> Array:
        return -self.order() / self.rate() * np.expm1(2 * log_half_step(self.order()))

    def entropy(self) -> Array:
        a = self.order()
        return entropy_of_log_gamma(a) - LOG_2 + 0.5 * (psi(a) - np.log(self.rate()))


@distribution("chi")
class Chi(_RootOfGamma):
    df: Array

    def order(self) -> Array:
        return 0.5 * self.df


@distribution("maxwell")
class Maxwell(_RootOfGamma):
    def order(self) -> Array:
        return np.float64(1.5)


@distribution("nakagami")
class Nakagami(_RootOfGamma):
    nu: Array

    def order(self) -> Array:
        return self.nu

    rate = order


_NEAR_CENTRE = 1e-9
"""Below this power of the point, two terms of a series replace slopes of zero times infinity."""


@distribution("gennorm")
class GeneralisedNormal(Symmetric):
    beta: Array

    def logpdf(self, x: Array) -> Array:
        return -(LOG_2 + gammaln(1 + 1 / self.beta)) - abs(x) ** self.beta

    def cdf(self, x: Array) -> Array:
        power = abs(x) ** self.beta
        tail = 0.5 * gammaincc(1 / self.beta, power)
        central = 0.5 + 0.5 * x * (1 - power / (self.beta + 1)) / gamma(1 + 1 / self.beta)
        return np.where(power < _NEAR_CENTRE, central, np.where(x < 0, tail, 1 - tail))

    def log_below(self, x: Array) -> Array:
        power = abs(x) ** self.beta
        left = log_upper_gamma(1 / self.beta, power) - LOG_2
        return np.where((x < 0) & (power > 1), left, np.log(self.cdf(x)))

    def ppf(self, q: Array) -> Array:
        order, linear = 1 / self.beta, (2 * q - 1) * gamma(1 + 1 / self.beta)
        size, power = (
            gammainccinv(order, 2 * np.minimum(q, 1 - q)) ** order,
            abs(linear) ** self.beta,
        )
        central = linear * (1 + power / (self.beta + 1))
        return np.where(power < _NEAR_CENTRE, central, np.where(q < 0.5, -size, size))

    def var(self) -> Array:
        return np.exp(gammaln(3 / self.beta) - gammaln(1 / self.beta))

    def entropy(self) -> Array:
        return 1 / self.beta + LOG_2 + gammaln(1 + 1 / self.beta)
