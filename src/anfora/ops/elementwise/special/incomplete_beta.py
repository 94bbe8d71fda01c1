"""The regularised incomplete beta functions, Student's t distribution, and their inverses.

See Note [Tails]. Throughout, `y` is `1 - x`, kept apart because either may be tiny.
"""

from __future__ import annotations

import math
from typing import Any

from anfora.ir import Constant, Node, Op
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.special.gamma_functions import betaln, digamma_gap, gammaln
from anfora.ops.elementwise.special.incomplete_gamma import log_or_zero, split_power, tail_slope
from anfora.ops.elementwise.special.jets import Algorithm, Jet, choose, continued_fraction
from anfora.ops.elementwise.special.routines import PROBABILITY, in_doubles, samples_at, scipy_op
from anfora.ops.elementwise.transcendental import exp, log, log1p
from anfora.ops.samples import points

_LEAST_MIRRORED = 1 / 64


def _log_fraction(side: Jet, a: Jet, b: Jet, x: Jet, y: Jet) -> Jet:
    """The logarithm of the fraction F for the lower tail if `side` is 1, and else for the upper.

    The tail is `x**a * y**b / (beta(a, b) * F)`, over `a` or `b`. The fraction is the one of
    DiDonato and Morris, which does not cancel for large shapes.
    """
    is_lower = side > 0.5
    a, b, x, y = (choose(is_lower, *pair) for pair in ((a, b), (b, a), (x, y), (y, x)))
    distance = a * y - b * x + 1

    def terms(m: Jet) -> tuple[Jet, Jet]:
        ratio = x / (a + (2 * m - 1))
        shared = m * (b - m) * ratio
        numerator = choose(m > 1.5, a + (m - 1), 1) * (a + b + (m - 1)) * ratio * shared
        return numerator, m + shared + (a + m) * (distance + m * (1 + y)) / (a + (2 * m + 1))

    return continued_fraction(distance / (a + 1), terms).log()


_beta_fraction = Algorithm(
    "beta_fraction",
    _log_fraction,
    [(1.0, 2.0, 3.0, 0.25, 0.75), (0.0, 0.5, 2.5, 0.6, 0.4)],
    settings=1,
)


def _is_lower(a: Node, b: Node, x: Node, y: Node) -> Node:
    """Whether the lower tail's fraction converges the faster."""
    return x * (b + 1) < y * (a + 1)


def _log(x: Node, y: Node) -> Node:
    """That of `x`, from whichever has the more digits."""
    return log_or_zero(where(x < 0.5, x, 1)) + log1p(where(x < 0.5, 0, -y))


def _density(a: Node, b: Node, x: Node, y: Node) -> Node:
    left, left_rest = split_power(x, a - 1, _log(x, y))
    right, right_rest = split_power(y, b - 1, _log(y, x))
    return product_or_zero(left * right, exp(left_rest + right_rest - betaln(a, b)))


def _slope_in_a(a: Node, b: Node, x: Node, y: Node, below: Node, above: Node) -> Node:
    """That of `betainc`, given both tails."""
    is_lower = _is_lower(a, b, x, y)
    side = cast(is_lower, dtype=x.dtype)
    growth = _log(x, y) + digamma_gap(a + side, a + b, b - side)
    growth -= _beta_fraction(side, a, b, x, y, slope_in=1)
    return tail_slope(a, x, where(is_lower, below, -above), growth)


def _slope_in_b(a: Node, b: Node, x: Node, y: Node, below: Node, above: Node) -> Node:
    return -_slope_in_a(b, a, y, x, above, below)


def _upper_tail(a: Node, b: Node, x: Node) -> Node:
    """`betaincc` is over ten times as slow as `betainc`, so it serves only where `1 - x` rounds."""
    is_small = x < _LEAST_MIRRORED
    return where(is_small, betaincc(a, b, where(is_small, x, 0)), betainc(b, a, 1 - x))


def _incomplete(name: str, sign: int, **facts: Any) -> Op:
    def in_shape(slope: Any) -> Any:
        return in_doubles(
            lambda a, b, x, z: sign * slope(a, b, x, 1 - x, betainc(a, b, x), _upper_tail(a, b, x))
        )

    return scipy_op(
        name,
        *map(in_shape, (_slope_in_a, _slope_in_b)),
        lambda a, b, x, z: sign * _density(a, b, x, 1 - x),
        domain=PROBABILITY,
        **facts,
    )


betainc: Op = _incomplete(
    "betainc",
    1,
    special_samples=points((9, 2, 0), (4.5, 3, 1e-17), (3, 9, 1), (2, 2, 0.5), (1, 1, 0.75)),
)
betaincc: Op = _incomplete("betaincc", -1)


def _inverse(name: str, sign: int) -> Op:
    def place(a: Node, b: Node, p: Node, x: Node) -> tuple[Node, ...]:
        mirrored = betainccinv if sign > 0 else betaincinv
        return a, b, x, where(x < 0.5, 1 - x, mirrored(b, a, p))

    def in_shape(slope: Any) -> Any:
        def of_quantile(a: Node, b: Node, p: Node, x: Node) -> Node:
            point, tails = place(a, b, p, x), (p, 1 - p)[::sign]
            return -product_or_zero(slope(*point, *tails), 1 / _density(*point))

        return in_doubles(of_quantile)

    return scipy_op(
        name,
        *map(in_shape, (_slope_in_a, _slope_in_b)),
        in_doubles(lambda *nodes: sign / _density(*place(*nodes))),
        samples=samples_at(2.0, 1.5, domain=PROBABILITY),
    )


betaincinv: Op = _inverse("betaincinv", 1)
betainccinv: Op = _inverse("betainccinv", -1)


# Student's t distribution

_MOST_DEGREES = 1e100
"""More degrees of freedom make no difference, and would overflow."""


def _clamped(df: Node) -> Node:
    return where(df > _MOST_DEGREES, _MOST_DEGREES, df)


def _student_density(df: Node, t: Node) -> Node:
    df = _clamped(df)
    # The logarithm of the peak's height over that of the normal distribution.
    is_large, half = df > 50, 0.5 * df
    u = 1 / where(is_large, df, 1)
    series = u * (-1 / 4 + u * u * (1 / 24 + u * u * (-1 / 20 + u * u * 17 / 112)))
    peak = where(is_large, series, gammaln(half + 0.5) - gammaln(half) - 0.5 * log(half))
    return exp(peak - (half + 0.5) * log1p(t * t / df)) / math.sqrt(2 * math.pi)


def _log_student_fraction(side: Jet, df: Jet, t: Jet) -> Jet:
    """The logarithm of `abs(t)` times the density, over the mass beyond `t` or else within it."""
    scale = 1 / (df + t * t)
    fraction = _log_fraction(side, 0.5 * df, df.like(0.5), df * scale, t * t * scale)
    return fraction + choose(side > 0.5, df.log(), 0)


_student_fraction = Algorithm(
    "student_fraction", _log_student_fraction, [(1.0, 3.0, 2.5), (0.0, 4.0, -0.5)], settings=1
)


def _student_shift(df: Node, t: Node) -> Node:
    """The slope of `stdtr` in `df`, over its density. It is smooth where `t` is zero."""
    df = _clamped(df)
    half, square = 0.5 * df, t * t / df
    is_tail = square * (half + 1) > 1.5
    side = cast(is_tail, dtype=t.dtype)
    of_peak = digamma_gap(half, half + 0.5, Constant(0.5, df.dtype)) - 1 / df
    of_density = 0.5 * (of_peak - log1p(square) + (1 + 1 / df) * square / (1 + square))
    growth = of_density - _student_fraction(side, df, t, slope_in=1)
    return where(is_tail, -t, t) * exp(-_student_fraction(side, df, t)) * growth


stdtr = scipy_op(
    "stdtr",
    in_doubles(lambda df, t, p: product_or_zero(_student_density(df, t), _student_shift(df, t))),
    in_doubles(lambda df, t, p: _student_density(df, t)),
    special_samples=points((3, 0), (1, 1), (2, -1e-9), (70, 2)),
)
stdtrit = scipy_op(
    "stdtrit",
    in_doubles(lambda df, p, t: where(equal(abs(t), math.inf), 0, -_student_shift(df, t))),
    in_doubles(lambda df, p, t: 1 / _student_density(df, t)),
    samples=samples_at(3.5, domain=PROBABILITY),
)
