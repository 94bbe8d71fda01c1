"""The gamma, beta and zeta functions."""

from __future__ import annotations

import math
from typing import Any

from anfora.ir import Node, Op
from anfora.ops.elementwise.arithmetic import floor, rint
from anfora.ops.elementwise.common import libm
from anfora.ops.elementwise.complex_pairs import Complex, complex_sin, complex_where
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.special.jets import Algorithm, Jet, repeated
from anfora.ops.elementwise.special.routines import (
    BOTH_SIGNS,
    PROBABILITY,
    ComplexFunction,
    in_doubles,
    samples_at,
    scipy_op,
)
from anfora.ops.elementwise.transcendental import cos, log1p, power, sin
from anfora.ops.samples import NEAR_ZERO, points

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
"""Those of the even numbers, from 2 on."""
_LEAST_ASYMPTOTIC = 12
"""From here on, a series with those coefficients is accurate to rounding."""
_LARGEST_FACTORIAL = 170
"""Beyond this, `gamma` overflows."""


def _bernoulli_series(t: Any, coefficients: tuple[float, ...] = _BERNOULLI) -> Any:
    """The sum of each coefficient times a power of `t`, from the first power on."""
    total = coefficients[-1] * t
    for coefficient in reversed(coefficients[:-1]):
        total = (total + coefficient) * t
    return total


def _euler_maclaurin(s: Jet, q: Jet) -> Jet:
    """The Hurwitz zeta function, for `s` that is not far below zero."""

    def step(count: Jet, total: Jet, _: Jet) -> tuple[Any, ...]:
        term = (-s * (q + (count - 1)).log()).exp()
        is_early = (q + count < _LEAST_ASYMPTOTIC + 4 + 2 * s) & (term > 0)
        return is_early, total + term, q + count

    total, start = repeated(step, s.like(0), q)
    inverse = 1 / start
    rest, factor = start / (s - 1) + 0.5, s * inverse
    for n, bernoulli in enumerate(_BERNOULLI, 1):
        rest += factor * (bernoulli / math.factorial(2 * n))
        factor *= (s + (2 * n - 1)) * (s + 2 * n) * inverse * inverse
    return total + rest * (-s * start.log()).exp()


_zeta_sum = Algorithm("zeta_sum", _euler_maclaurin, [(2.5, 0.7), (0.5, 1.0)])
zeta: Op = scipy_op(
    "zeta",
    lambda s, q, z: _zeta_sum(where(s > 1, s, math.nan), q, slope_in=0),
    lambda s, q, z: -s * zeta(s + 1, q),
    ufunc="_zeta",
    domain=(1.5, 4.0),
)
"""The Hurwitz zeta function."""
digamma = scipy_op("digamma", lambda x, y: zeta(2, x), ufunc="psi")
gammaln = scipy_op("gammaln", lambda x, y: digamma(x), emit=libm("lgamma"))
gamma = scipy_op("gamma", lambda x, y: y * digamma(x), emit=libm("tgamma"))
gammasgn = scipy_op("gammasgn", domain=BOTH_SIGNS)


def _reflected_rgamma_slope(x: Node) -> Node:
    """The slope of `rgamma`, divided by `gamma(1 - x)`. It is finite where `digamma` has poles."""
    turn = math.pi * (x - 2 * floor(0.5 * x))
    return cos(turn) - digamma(1 - x) * sin(turn) / math.pi


rgamma = scipy_op(
    "rgamma",
    lambda x, y: where(x < 0.5, gamma(1 - x) * _reflected_rgamma_slope(x), -y * digamma(x)),
    domain=BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO, 0.5, -1, -2 + 1e-15),
)


def _beta_slope(a: Node, b: Node, z: Node) -> Node:
    """The slope of `z = beta(a, b)` in `a`, also where its factor `rgamma(a + b)` is zero."""
    through_zero = gamma(a) * gamma(b) * gamma(1 - a - b) * _reflected_rgamma_slope(a + b)
    is_near_zero = (a + b < 0.5) & (abs(through_zero) < math.inf)
    return z * digamma(a) + where(is_near_zero, through_zero, -z * digamma(a + b))


betaln = scipy_op(
    "betaln",
    lambda a, b, z: digamma(a) - digamma(a + b),
    lambda a, b, z: digamma(b) - digamma(a + b),
)
beta = scipy_op(
    "beta",
    _beta_slope,
    lambda a, b, z: _beta_slope(b, a, z),
    special_samples=points((0.5, -0.5), (0.5, -1.5 + 1e-15), (0.25, 0.25)),
)


def _binom_slope(n: Node, k: Node, z: Node) -> Node:
    """The part of the slope of `z = binom(n, k)` in `n` that is due to `rgamma(n - k + 1)`.

    It also holds where that factor is zero.
    """
    below = n - k + 1
    through_zero = beta(n + 1, 1 - below) * _reflected_rgamma_slope(below)
    return where(below < 0.5, through_zero, -z * digamma(below))


binom = scipy_op(
    "binom",
    lambda n, k, z: z * digamma(n + 1) + _binom_slope(n, k, z),
    lambda n, k, z: _binom_slope(n, n - k, z) - _binom_slope(n, k, z),
    domain=PROBABILITY,
    special_samples=points((0, 0), (3, 4), (3, -1), (3 + 1e-15, 5), (200, 202)),
)


def digamma_gap(start: Node, end: Node, step: Node) -> Node:
    """`digamma(end) - digamma(start)`, which cancels if both are large. `step` is `end - start`."""
    is_large = (start > 4 * _LEAST_ASYMPTOTIC) & (end > 4 * _LEAST_ASYMPTOTIC)
    coefficients = tuple(b / (2 * n) for n, b in enumerate(_BERNOULLI[:4], 1))
    first, last = (1 / where(is_large, x, 1) for x in (start, end))
    rests = [_bernoulli_series(x * x, coefficients) for x in (first, last)]
    growth = where(is_large, step, 0) * first
    series = log1p(growth) + 0.5 * growth * last + (rests[0] - rests[1])
    return where(is_large, series, digamma(end) - digamma(start))


def _poch_slope(a: Node, m: Node, z: Node) -> Node:
    """The slope of `z = poch(a, m)` in `a`, also where `gamma(a)` has a pole."""
    through_zero = z * digamma(a + m) + gamma(a + m) * gamma(1 - a) * _reflected_rgamma_slope(a)
    # If `gamma(a + m)` has a pole too, the two cancel. That takes a whole `m`.
    excess = math.pi * (m - rint(m))
    cotangents = product_or_zero(
        sin(excess), math.pi / (sin(math.pi * a + excess) * sin(math.pi * a))
    )
    reflected = z * (digamma(1 - a - m) - digamma(1 - a) + cotangents)
    is_reflected = (equal(excess, 0) | (a < -_LARGEST_FACTORIAL)) & (a + m < 0.5)
    negative = where(is_reflected, reflected, through_zero)
    return where(a < 0.5, negative, z * digamma_gap(a, a + m, m))


poch = scipy_op(
    "poch",
    in_doubles(_poch_slope),
    lambda a, m, z: z * digamma(a + m),
    special_samples=points((0, 2), (-2, 3.5), (2, 0), (1e3, 0.5), (-2.5, 1)),
)


def _riemann_zeta_slope(s: Node, _: Node) -> Node:
    is_reflected = s < -0.5
    t, turn = where(is_reflected, 1 - s, s), math.pi / 2 * (s - 4 * rint(0.25 * s))
    slope = _zeta_sum(t, 1, slope_in=0)
    growth = sin(turn) * (math.log(2 * math.pi) - digamma(t)) + math.pi / 2 * cos(turn)
    scale = 2 * power(2 * math.pi, -t) * gamma(t)
    return where(is_reflected, scale * (growth * riemann_zeta(t) - sin(turn) * slope), slope)


riemann_zeta: Op = scipy_op(
    "riemann_zeta",
    in_doubles(_riemann_zeta_slope),
    ufunc="_riemann_zeta",
    samples=samples_at(domain=(1.5, 4.0)),
    special_samples=points(0, -0.49, -2, -7.5),
)


def _trigamma(z: Complex) -> Complex:
    """A reflection and a recurrence bring `z` to where the asymptotic series holds."""

    def reciprocal(w: Complex) -> Complex:
        return Complex(w.x, -w.y) / (w.x * w.x + w.y * w.y)

    is_left = z.x < 0.5
    right = complex_where(is_left, 1 - z, z)
    inverse = reciprocal(right + _LEAST_ASYMPTOTIC)
    total = inverse * (1 + 0.5 * inverse + _bernoulli_series(inverse * inverse))
    for n in range(_LEAST_ASYMPTOTIC):
        term = reciprocal(right + n)
        total += term * term
    has_poles_near = is_left & (abs(z.y) < _LEAST_ASYMPTOTIC)
    angle = math.pi * complex_where(has_poles_near, z - rint(z.x), z.like(0.5))
    cosecant = reciprocal(complex_sin(angle)) * math.pi
    poles = complex_where(has_poles_near, cosecant * cosecant, z.like(0))
    return complex_where(is_left, poles - total, total)


complex_digamma = ComplexFunction("psi", _trigamma)
complex_loggamma = ComplexFunction("loggamma", complex_digamma)
complex_gamma: ComplexFunction = ComplexFunction(
    "gamma", lambda z: complex_gamma(z) * complex_digamma(z)
)
