"""The distributions whose tails are incomplete beta functions."""

from __future__ import annotations

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.scipy.stats.families import Density, Positive, Symmetric, Tails
from anfora.library.scipy.stats.special import (
    betainc,
    betaincc,
    betainccinv,
    betaincinv,
    betaln,
    psi,
    stdtr,
    stdtrit,
    xlog1py,
    xlogy,
)
from anfora.library.scipy.stats.stable_forms import (
    LOG_2,
    LOG_PI,
    LOG_ROOT_2PI,
    beta_density,
    entropy_of_log_gamma,
    log1p_square,
    log_half_step,
    log_lower_beta,
)
from anfora.library.scipy.stats.univariate import distribution


def _entropy_of_log_odds(a: Array, b: Array) -> Array:
    """Of `logit(x)`, for a beta variable."""
    return entropy_of_log_gamma(a) + entropy_of_log_gamma(b) - entropy_of_log_gamma(a + b)


@distribution("beta")
class Beta(Density, Tails):
    a: Array
    b: Array

    def support(self) -> tuple[Array, Array]:
        return 0.0, 1.0

    def logpdf(self, x: Array) -> Array:
        return xlogy(self.a - 1, x) + xlog1py(self.b - 1, -x) - betaln(self.a, self.b)

    def pdf(self, x: Array) -> Array:
        return beta_density(self.a, self.b, x)

    def cdf(self, x: Array) -> Array:
        return betainc(self.a, self.b, x)

    def sf(self, x: Array) -> Array:
        return betaincc(self.a, self.b, x)

    def log_below(self, x: Array) -> Array:
        return log_lower_beta(self.cdf(x), self.a, self.b, np.log(x), np.log1p(-x))

    def log_above(self, x: Array) -> Array:
        return log_lower_beta(self.sf(x), self.b, self.a, np.log1p(-x), np.log(x))

    def ppf(self, q: Array) -> Array:
        return betaincinv(self.a, self.b, q)

    def isf(self, q: Array) -> Array:
        return betainccinv(self.a, self.b, q)

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def var(self) -> Array:
        total = self.a + self.b
        return self.a * self.b / (total * total * (total + 1))

    def entropy(self) -> Array:
        a, b = self.a, self.b
        return _entropy_of_log_odds(a, b) + psi(a) + psi(b) - 2 * psi(a + b)


def _below_odds(a: Array, b: Array, odds: Array) -> Array:
    """`betainc` at the point that has these odds, by way of the nearer of 0 and 1."""
    return np.where(odds < 1, betainc(a, b, odds / (1 + odds)), betaincc(b, a, 1 / (1 + odds)))


def _log_below_odds(a: Array, b: Array, odds: Array) -> Array:
    log_y = -np.log1p(odds)
    log_x = np.where(odds < 1, np.log(odds) + log_y, -np.log1p(1 / odds))
    return log_lower_beta(_below_odds(a, b, odds), a, b, log_x, log_y)


@distribution("f")
class VarianceRatio(Positive, Density, Tails):
    dfn: Array
    dfd: Array

    def logpdf(self, x: Array) -> Array:
        a, b, ratio = 0.5 * self.dfn, 0.5 * self.dfd, self.dfn / self.dfd
        return xlogy(a - 1, x) - (a + b) * np.log1p(ratio * x) + (a * np.log(ratio) - betaln(a, b))

    def cdf(self, x: Array) -> Array:
        return _below_odds(0.5 * self.dfn, 0.5 * self.dfd, self.dfn / self.dfd * x)

    def sf(self, x: Array) -> Array:
        return _below_odds(0.5 * self.dfd, 0.5 * self.dfn, self.dfd / self.dfn / x)

    def log_below(self, x: Array) -> Array:
        return _log_below_odds(0.5 * self.dfn, 0.5 * self.dfd, self.dfn / self.dfd * x)

    def log_above(self, x: Array) -> Array:
        return _log_below_odds(0.5 * self.dfd, 0.5 * self.dfn, self.dfd / self.dfn / x)

    def ppf(self, q: Array) -> Array:
        a, b = 0.5 * self.dfn, 0.5 * self.dfd
        return b / a * betaincinv(a, b, q) / betainccinv(b, a, q)

    def isf(self, q: Array) -> Array:
        a, b = 0.5 * self.dfn, 0.5 * self.dfd
        return b / a * betainccinv(a, b, q) / betaincinv(b, a, q)

    def mean(self) -> Array:
        return np.where(self.dfd > 2, self.dfd / (self.dfd - 2), np.inf)

    def var(self) -> Array:
        n, d = self.dfn, self.dfd
        return np.where(d > 4, 2 * (d / (d - 2)) ** 2 * (n + d - 2) / (n * (d - 4)), np.inf)

    def entropy(self) -> Array:
        a, b = 0.5 * self.dfn, 0.5 * self.dfd
        return _entropy_of_log_odds(a, b) + psi(a) - psi(b) + np.log(b / a)


_AS_NORMAL = 1e30
"""Stands for more degrees of freedom, or infinitely many: all give the same floats."""


@distribution("t")
class Student(Symmetric):
    df: Array

    def logpdf(self, x: Array) -> Array:
        df = np.minimum(self.df, _AS_NORMAL)
        fall = 0.5 * (df + 1) * log1p_square(x * (1 / np.sqrt(df)))
        return (log_half_step(0.5 * df) - LOG_ROOT_2PI) - fall

    def cdf(self, x: Array) -> Array:
        return stdtr(self.df, x)

    def log_below(self, x: Array) -> Array:
        df, tail = np.minimum(self.df, _AS_NORMAL), self.cdf(x)
        scaled = x / np.sqrt(df)
        logs = -log1p_square(scaled), -log1p_square(1 / scaled)
        return log_lower_beta(2 * tail, 0.5 * df, 0.5, *logs) - LOG_2

    def ppf(self, q: Array) -> Array:
        return stdtrit(self.df, q)

    def mean(self) -> Array:
        return np.where(self.df > 1, 0.0, np.inf)

    def var(self) -> Array:
        return np.where(self.df > 2, 1 + 2 / (self.df - 2), np.where(self.df > 1, np.inf, np.nan))

    def entropy(self) -> Array:
        half = 0.5 * np.minimum(self.df, _AS_NORMAL)
        step = entropy_of_log_gamma(half) - entropy_of_log_gamma(half + 0.5)
        return step + 0.5 * (1 + LOG_PI + LOG_2 + np.log(half) - psi(half))
