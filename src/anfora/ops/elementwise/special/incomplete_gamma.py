"""The regularised incomplete gamma functions, and their inverses.

Note [Tails]

An incomplete gamma or beta function is a power over a continued fraction, on either side of the
distribution's bulk. Its slope in a shape is the tail on that side, which SciPy gives, times the
slope of the tail's logarithm. So it is as accurate, relatively, as the tail itself.
"""

from __future__ import annotations

import math

from anfora.ir import Constant, Node, Op
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.arithmetic import cast, ceil
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.special.gamma_functions import digamma, gammaln
from anfora.ops.elementwise.special.jets import Algorithm, Jet, choose, continued_fraction
from anfora.ops.elementwise.special.routines import PROBABILITY, in_doubles, scipy_op
from anfora.ops.elementwise.transcendental import exp, log, power, power_slope
from anfora.ops.samples import points

_MOST_PLAIN_POWER = 8


def log_or_zero(x: Node) -> Node:
    """For a term that is dropped where `x` is zero. An infinity would spoil its higher slopes."""
    return log(where(equal(x, 0), 1, x))


def split_power(x: Node, exponent: Node, logarithm: Node) -> tuple[Node, Node]:
    """A factor of `x ** exponent`, and the logarithm of the rest, given that of `x`.

    A logarithm keeps a large power in range, but hides how smooth a small one is at zero.
    """
    plain = stop_gradient(where(x < 0.5, minimum(exponent, _MOST_PLAIN_POWER), 0))
    return power(x, plain), (exponent - plain) * logarithm


def tail_slope(a: Node, x: Node, tail: Node, logarithmic_slope: Node) -> Node:
    """Their product, for a function that starts from zero as `x ** a` does."""
    # At zero it is `x**a * log(x)`, whose derivatives are zero below the order `a`, then infinite.
    # So are those of a power. As a `power_slope`, it is not taken for a kink to be stepped around.
    is_start = equal(x, 0)
    at_start = -power_slope(where(is_start, x, 1), ceil(a) + 0.5)
    validity = where(a > 0, Constant(1, a.dtype), math.nan)
    return where(is_start, at_start, product_or_zero(tail, logarithmic_slope)) * validity


def _density(a: Node, x: Node) -> Node:
    factor, rest = split_power(x, a - 1, log_or_zero(x))
    return where(equal(x, math.inf), 0, factor * exp(rest - x - gammaln(a)))


def _log_fraction(side: Jet, a: Jet, x: Jet) -> Jet:
    """The logarithm of the fraction F for the lower tail if `side` is 1, and else for the upper.

    The tail is `x**a * exp(-x) / F`, over `gamma(a + 1)` or `gamma(a)`.
    """
    is_lower = side > 0.5

    def terms(m: Jet) -> tuple[Jet, Jet]:
        ratio = x / (a + (2 * m - 1))
        numerator = choose(m > 1.5, a + (m - 1), 1) * m * ratio * ratio
        denominator = m + m * ratio + (a + m) * (a - x + (2 * m + 1)) / (a + (2 * m + 1))
        return (
            choose(is_lower, numerator, m * (a - m)),
            choose(is_lower, denominator, x - a + (2 * m + 1)),
        )

    return continued_fraction(choose(is_lower, (a - x + 1) / (a + 1), x - a + 1), terms).log()


_gamma_fraction = Algorithm(
    "gamma_fraction", _log_fraction, [(1.0, 2.0, 1.5), (0.0, 2.0, 4.5)], settings=1
)


def _shape_slope(a: Node, x: Node, below: Node, above: Node) -> Node:
    """The slope of `gammainc` in `a`, given both tails. See Note [Tails]."""
    is_lower = x < a + 0.5
    side = cast(is_lower, dtype=x.dtype)
    growth = log_or_zero(x) - digamma(a + side) - _gamma_fraction(side, a, x, slope_in=1)
    return tail_slope(a, x, where(is_lower, below, -above), growth)


@in_doubles
def _gammainc_slope(a: Node, x: Node, _: Node) -> Node:
    return _shape_slope(a, x, gammainc(a, x), gammaincc(a, x))


_SPECIAL_POINTS = points((12, 0), (4.5, 1e-17), (2, 0.5), (3, 3.5), (1, 2), (1e-3, 0.7))
gammainc: Op = scipy_op(
    "gammainc", _gammainc_slope, lambda a, x, z: _density(a, x), special_samples=_SPECIAL_POINTS
)
gammaincc: Op = scipy_op(
    "gammaincc", lambda *nodes: -_gammainc_slope(*nodes), lambda a, x, z: -_density(a, x)
)


def _quantile_slope(a: Node, x: Node, below: Node, above: Node) -> Node:
    return -product_or_zero(_shape_slope(a, x, below, above), 1 / _density(a, x))


gammaincinv = scipy_op(
    "gammaincinv",
    in_doubles(lambda a, p, x: _quantile_slope(a, x, p, 1 - p)),
    in_doubles(lambda a, p, x: 1 / _density(a, x)),
    domain=PROBABILITY,
)
gammainccinv = scipy_op(
    "gammainccinv",
    in_doubles(lambda a, q, x: _quantile_slope(a, x, 1 - q, q)),
    in_doubles(lambda a, q, x: -1 / _density(a, x)),
    domain=PROBABILITY,
)
