"""The distributions of counts. Their formulas get whole numbers, as floats."""

from __future__ import annotations

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.scipy.stats.families import Positive, Tails
from anfora.library.scipy.stats.special import (
    betainc,
    betaincc,
    betaln,
    entr,
    gammainc,
    gammaincc,
    gammaln,
    xlog1py,
    xlogy,
)
from anfora.library.scipy.stats.stable_forms import (
    beta_density,
    log_complement,
    log_lower_beta,
    log_lower_gamma,
    log_upper_gamma,
)
from anfora.library.scipy.stats.univariate import as_count, distribution


def _split_power(base: Array, count: Array) -> tuple[Array, Array]:
    """A factor of `base ** count`, and the count that is left for a logarithm to carry.

    A logarithm would hide the slopes at a base of zero.
    """
    plain = np.where((base == 0) & (count < np.inf), count, 0.0)
    return base**plain, count - plain


@distribution("poisson")
class Poisson(Positive, Tails):
    mu: Array

    def is_valid(self) -> Array:
        return self.mu >= 0

    def logpmf(self, k: Array) -> Array:
        return xlogy(k, self.mu) - gammaln(k + 1) - self.mu

    def pmf(self, k: Array) -> Array:
        factor, rest = _split_power(self.mu, k)
        return factor * np.exp(xlogy(rest, self.mu) - gammaln(k + 1) - self.mu)

    def cdf(self, k: Array) -> Array:
        return gammaincc(k + 1, self.mu)

    def sf(self, k: Array) -> Array:
        return gammainc(k + 1, self.mu)

    def log_below(self, k: Array) -> Array:
        return log_upper_gamma(k + 1, self.mu)

    def log_above(self, k: Array) -> Array:
        return log_lower_gamma(k + 1, self.mu)

    def mean(self) -> Array:
        return 1.0 * self.mu

    var = mean


@distribution("bernoulli")
class Bernoulli(Tails):
    p: Array

    def is_valid(self) -> Array:
        return (self.p >= 0) & (self.p <= 1)

    def support(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def logpmf(self, k: Array) -> Array:
        return np.where(k == 1, np.log(self.p), np.log1p(-self.p))

    def pmf(self, k: Array) -> Array:
        return np.where(k == 1, self.p, 1 - self.p)

    def cdf(self, k: Array) -> Array:
        return 1 - self.p

    def sf(self, k: Array) -> Array:
        return self.p

    def ppf(self, q: Array) -> Array:
        return np.where(q <= 1 - self.p, 0.0, 1.0)

    def isf(self, q: Array) -> Array:
        return self.ppf(1 - q)

    def mean(self) -> Array:
        return self.p

    def var(self) -> Array:
        return self.p * (1 - self.p)

    def entropy(self) -> Array:
        return entr(self.p) + entr(1 - self.p)


class _OfTrials(Tails):
    """The successes in `n` trials."""

    n: Array

    def __init__(self, values: tuple[Array, ...]) -> None:
        super().__init__(values)
        self.has_whole_trials = (self.n >= 0) & (np.floor(self.n) == self.n)
        self.n = as_count(self.n, "its number of trials")

    def support(self) -> tuple[Array, Array]:
        return 0.0, self.n

    def log_ways(self, k: Array) -> Array:
        return gammaln(self.n + 1) - (gammaln(k + 1) + gammaln(self.n - k + 1))


@distribution("binom")
class Binomial(_OfTrials):
    n: Array
    p: Array

    def is_valid(self) -> Array:
        return self.has_whole_trials & (self.p >= 0) & (self.p <= 1)

    def logpmf(self, k: Array) -> Array:
        return self.log_ways(k) + xlogy(k, self.p) + xlog1py(self.n - k, -self.p)

    def pmf(self, k: Array) -> Array:
        return beta_density(k + 1, self.n - k + 1, self.p) / (self.n + 1)

    def cdf(self, k: Array) -> Array:
        return betaincc(k + 1, self.n - k, self.p)

    def sf(self, k: Array) -> Array:
        return betainc(k + 1, self.n - k, self.p)

    def log_below(self, k: Array) -> Array:
        return log_lower_beta(self.cdf(k), self.n - k, k + 1, np.log1p(-self.p), np.log(self.p))

    def log_above(self, k: Array) -> Array:
        return log_lower_beta(self.sf(k), k + 1, self.n - k, np.log(self.p), np.log1p(-self.p))

    def mean(self) -> Array:
        return self.n * self.p

    def var(self) -> Array:
        return self.n * self.p * (1 - self.p)


@distribution("betabinom")
class BetaBinomial(_OfTrials):
    n: Array
    a: Array
    b: Array

    def is_valid(self) -> Array:
        return self.has_whole_trials & (self.a > 0) & (self.b > 0)

    def logpmf(self, k: Array) -> Array:
        return self.log_ways(k) + betaln(k + self.a, self.n - k + self.b) - betaln(self.a, self.b)

    def pmf(self, k: Array) -> Array:
        return np.exp(self.logpmf(k))

    def _log_mass(self, first: Array, last: Array) -> Array:
        """Of the counts from `first` to `last`."""
        is_counted = self.is_valid() & (first >= 0) & (last <= self.n) & (last < np.inf)
        steps = np.where(is_counted, last - first, 0.0)
        total = self.logpmf(first) + np.zeros(steps.shape)
        for step in range(1, int(np.max(steps, initial=0.0)) + 1):
            total = np.where(step <= steps, np.logaddexp(total, self.logpmf(first + step)), total)[
                ()
            ]
        return total

    def log_below(self, k: Array) -> Array:
        return self._log_mass(0.0, k)

    def log_above(self, k: Array) -> Array:
        return self._log_mass(k + 1, self.n)

    def mean(self) -> Array:
        return self.n * self.a / (self.a + self.b)

    def var(self) -> Array:
        total = self.a + self.b
        return self.n * self.a * self.b * (total + self.n) / (total * total * (total + 1))


@distribution("nbinom")
class NegativeBinomial(Positive, Tails):
    n: Array
    p: Array

    def is_valid(self) -> Array:
        return (self.n > 0) & (self.p > 0) & (self.p <= 1)

    def logpmf(self, k: Array) -> Array:
        of_hits = self.n * np.log(self.p) - gammaln(self.n)
        return gammaln(self.n + k) - gammaln(k + 1) + xlog1py(k, -self.p) + of_hits

    def pmf(self, k: Array) -> Array:
        return beta_density(self.n, k + 1, self.p) * self.p / (self.n + k)

    def cdf(self, k: Array) -> Array:
        return betainc(self.n, k + 1, self.p)

    def sf(self, k: Array) -> Array:
        return betaincc(self.n, k + 1, self.p)

    def log_below(self, k: Array) -> Array:
        return log_lower_beta(self.cdf(k), self.n, k + 1, np.log(self.p), np.log1p(-self.p))

    def log_above(self, k: Array) -> Array:
        return log_lower_beta(self.sf(k), k + 1, self.n, np.log1p(-self.p), np.log(self.p))

    def mean(self) -> Array:
        return self.n * (1 - self.p) / self.p

    def var(self) -> Array:
        return self.mean() / self.p


@distribution("geom")
class Geometric(Tails):
    p: Array

    def is_valid(self) -> Array:
        return (self.p > 0) & (self.p <= 1)

    def support(self) -> tuple[Array, Array]:
        return 1.0, np.inf

    def logpmf(self, k: Array) -> Array:
        return xlog1py(k - 1, -self.p) + np.log(self.p)

    def pmf(self, k: Array) -> Array:
        return (1 - self.p) ** (k - 1) * self.p

    def cdf(self, k: Array) -> Array:
        return np.where(self.p == 1, 1 - self.sf(k), -np.expm1(self.logsf(k)))

    def sf(self, k: Array) -> Array:
        factor, rest = _split_power(1 - self.p, k)
        return factor * np.exp(xlog1py(rest, -self.p))

    def logcdf(self, k: Array) -> Array:
        return np.where(self.p == 1, np.log1p(-self.sf(k)), log_complement(self.logsf(k)))

    def logsf(self, k: Array) -> Array:
        return k * np.log1p(-self.p)

    def ppf(self, q: Array) -> Array:
        k = np.ceil(np.log1p(-q) / np.log1p(-self.p))
        return np.where((k > 0) & (self.cdf(k - 1) >= q), k - 1, k)  # Rounding may overshoot.

    def isf(self, q: Array) -> Array:
        return self.ppf(1 - q)

    def mean(self) -> Array:
        return 1 / self.p

    def var(self) -> Array:
        return (1 - self.p) / (self.p * self.p)

    def entropy(self) -> Array:
        return -np.log(self.p) - (1 - self.p) / self.p * np.log1p(-self.p)
