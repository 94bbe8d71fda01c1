"""Pieces of the distributions' formulas, in forms that neither cancel nor underflow."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import scipys
from anfora.library.scipy.stats import special

LOG_2, LOG_PI, LOG_ROOT_2PI = math.log(2), math.log(math.pi), 0.5 * math.log(2 * math.pi)

_FAR = 1e-100
"""A tail below this gets its logarithm from a continued fraction. Its square is still a float."""
_DEPTHS = tuple(range(8, 0, -1))
"""So far out, this many terms reach rounding for any shapes."""


def exp_or_zero(x: Array) -> Array:
    """`exp(x)`, which is flat at minus infinity however steep `x` is there."""
    return np.where(x == -np.inf, 0.0, np.exp(x))


def log_complement(x: Array) -> Array:
    """`log(1 - exp(x))`."""
    return np.where(x < -LOG_2, np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def log1p_over(x: Array, c: Array) -> Array:
    """`log1p(c * x) / c`, which is smooth through `c == 0`."""
    return x / special.exprel(np.log1p(c * x))


def log1p_square(x: Array) -> Array:
    """`log(1 + x * x)`, also where the square overflows."""
    is_huge = abs(x) > 1e75
    return np.where(is_huge, 2.0, 1.0) * np.log1p(np.where(is_huge, abs(x), x * x))


def log_scaled_ndtr(x: Array) -> Array:
    """`log_ndtr(x) + x * x / 2`."""
    left = np.log(0.5 * special.erfcx(x * -math.sqrt(0.5)))
    return np.where(x < 1, left, special.log_ndtr(x) + 0.5 * x * x)


# The gamma and beta functions


def log_half_step(a: Array) -> Array:
    """`log(gamma(a + 1/2) / gamma(a) / sqrt(a))`."""
    t = 1 / (a * a)
    series = (-1 / 8 + t * (1 / 192 + t * (-1 / 640 + t * (17 / 14336)))) / a
    return np.where(a > 30, series, special.gammaln(a + 0.5) - special.gammaln(a) - 0.5 * np.log(a))


def entropy_of_log_gamma(a: Array) -> Array:
    """The entropy of the logarithm of a gamma variable."""
    t = 1 / (a * a)
    series = LOG_ROOT_2PI + 0.5 - 0.5 * np.log(a) + (1 / 6 + t * (-1 / 90 + t / 210)) / a
    return np.where(a > 100, series, a + special.gammaln(a) - a * special.psi(a))


def _stirling_error(a: Array) -> Array:
    """`gammaln(a)`, less the leading terms of Stirling's series."""
    t = 1 / (a * a)
    series = (1 / 12 + t * (-1 / 360 + t * (1 / 1260 + t * (-1 / 1680 + t / 1188)))) / a
    return np.where(a > 15, series, special.gammaln(a) - (a - 0.5) * np.log(a) + a - LOG_ROOT_2PI)


def _deviance(count: Array, mean: Array) -> Array:
    """`count * log(count / mean) + mean - count`."""
    excess = (mean - count) / count
    return count * (excess - np.where(excess > -0.5, np.log1p(excess), np.log(mean / count)))


def beta_density(a: Array, b: Array, x: Array) -> Array:
    """It is expanded about the mean, so that nothing as large as the shapes has to cancel."""
    total, y = a + b, 1 - x
    errors = _stirling_error(total) - _stirling_error(a) - _stirling_error(b)
    peak = 0.5 * np.log(a * (b / total)) - LOG_ROOT_2PI + errors
    inner = np.exp(peak - _deviance(a, total * x) - _deviance(b, total * y) - np.log(x * y))
    # At the ends, logarithms would hide the slopes. There a huge factor only multiplies zero.
    at_end = x ** (a - 1) * y ** (b - 1) * np.exp(np.minimum(-special.betaln(a, b), 700.0))
    return np.where((x == 0) | (y == 0), at_end, inner)


@folded
def _zeta_terms() -> tuple[float, ...]:
    zeta = scipys("special:zeta")
    return tuple(float((-1) ** k * zeta(k) / k) for k in range(15, 1, -1))


def gammaln_curvature(c: Array) -> Array:
    """`(gammaln(1 + c) + euler_gamma * c) / c**2`, which is smooth through zero."""
    series: Any = 0.0
    for term in _zeta_terms():
        series = series * c + term
    return np.where(abs(c) < 0.05, series, (special.gammaln(1 + c) + np.euler_gamma * c) / (c * c))


# Logarithms of the incomplete gamma and beta functions, given their values


def _upper_gamma_fraction(a: Array, x: Array) -> Array:
    """`x**a * exp(-x)` over the upper incomplete gamma function, for `x` far above `a`."""
    gap, rest = x - a, 0.0
    for n in _DEPTHS:
        rest = n * (a - n) / (gap + (2 * n + 1) + rest)
    return gap + 1 + rest


def scaled_exp1(x: Array) -> Array:
    """`exp(x) * exp1(x)`."""
    return np.where(x > 50, 1 / _upper_gamma_fraction(0.0, x), np.exp(x) * special.exp1(x))


def log_upper_gamma(a: Array, x: Array) -> Array:
    tail = special.gammaincc(a, x)
    is_far = (tail < _FAR) & (x > a + 50) & (x < np.inf)
    lead = np.where(is_far, a * np.log(x) - x - special.gammaln(a), 0.0)
    return lead + np.log(np.where(is_far, 1 / _upper_gamma_fraction(a, x), tail))


def log_lower_gamma(a: Array, x: Array) -> Array:
    tail, gap, rest = special.gammainc(a, x), a - x, 0.0
    for n in _DEPTHS:
        rest = n * x / (gap + n + rest)
    is_far = tail < _FAR
    lead = np.where(is_far, a * np.log(x) - x - special.gammaln(a), 0.0)
    return lead + np.log(np.where(is_far, 1 / (gap + rest), tail))


def log_lower_beta(tail: Array, a: Array, b: Array, log_x: Array, log_y: Array) -> Array:
    """The logarithm of `tail`, which is `betainc(a, b, x)`, where `y` is `1 - x`."""
    x = np.exp(log_x)
    gap, rest = a * np.exp(log_y) + (1 - b) * x, 0.0
    for n in _DEPTHS:
        rest = n * (b - n) * x / (gap + n * (1 + x) + rest)
    is_far = tail < _FAR
    lead = np.where(is_far, a * log_x + b * log_y - special.betaln(a, b), 0.0)
    return lead + np.log(np.where(is_far, 1 / (gap + rest), tail))
