"""Logarithms and powers, in the forms that keep their digits or their limits."""

from __future__ import annotations

import math
from collections.abc import Callable

from anfora.ir import Node, Op
from anfora.ops.elementwise.complex_pairs import Complex, complex_exp
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.relative_exponential import exprel
from anfora.ops.elementwise.special.routines import (
    BOTH_SIGNS,
    PROBABILITY,
    ComplexFunction,
    Loop,
    UnknownSlope,
    op_of_part,
    scipy_op,
    with_slopes_from,
)
from anfora.ops.elementwise.transcendental import log, log1p, logistic, power, power_slope
from anfora.ops.samples import points, reals, sample

logit = scipy_op(
    "logit", lambda x, y: 1 / (x * (1 - x)), domain=PROBABILITY, special_samples=points(0.5, 1e-9)
)
log_expit = scipy_op(
    "log_expit",
    lambda x, y: logistic(-x),
    flat=(0,),
    domain=BOTH_SIGNS,
    special_samples=points(0, 800, -800),
)


# Products with logarithms, which are zero where the factor is


def _ratio_or_zero(x: Node, y: Node) -> Node:
    return product_or_zero(x, 1 / y)


xlogy = scipy_op(
    "xlogy",
    lambda x, y, z: log(y),
    lambda x, y, z: _ratio_or_zero(x, y),
    flat=(1,),
    special_samples=points((0, 1), (0, 1e-9)),
)
xlog1py = scipy_op(
    "xlog1py",
    lambda x, y, z: log1p(y),
    lambda x, y, z: _ratio_or_zero(x, 1 + y),
    flat=(1,),
    special_samples=points((0, 0), (1, 0)),
)
rel_entr = scipy_op(
    "rel_entr",
    lambda x, y, z: log(x / y) + 1,
    lambda x, y, z: -_ratio_or_zero(x, y),
    flat=(1,),
    special_samples=points((1, 1), (1e-9, 1e-9)),
)
kl_div = with_slopes_from(lambda x, y: rel_entr(x, y) - x + y, "kl_div", 2)


# Powers less one

powm1 = scipy_op(
    "powm1",
    lambda x, y, z: power_slope(x, y),
    lambda x, y, z: product_or_zero(power(x, y), log(x)),
    special_samples=points((1, 2), (2, 0)),
)


def _slope_in_power(logarithm: Node, exponent: Node) -> Node:
    """That of `(x ** exponent - 1) / exponent`, given the logarithm of `x`."""
    scaled = exponent * logarithm
    slope = logarithm * logarithm * exprel(scaled, derivative=1)
    return where(equal(scaled, -math.inf), 1 / (exponent * exponent), slope)


def _box_cox(suffix: str, base: Callable[[Node], Node], logarithm: Op) -> tuple[Op, Op]:
    """Declares a transform of `base(x)`, and its inverse."""
    forward = scipy_op(
        f"boxcox{suffix}",
        lambda x, k, y: power(base(x), k - 1),
        lambda x, k, y: _slope_in_power(logarithm(x), k),
        special_samples=points((2, 0), (1, 0), (0.5, 1e-9)),
    )
    inverse = scipy_op(
        f"inv_boxcox{suffix}",
        lambda y, k, x: power(base(x), 1 - k),
        lambda y, k, x: -power(base(x), 1 - k) * _slope_in_power(logarithm(x), k),
        special_samples=points((2, 0), (0, 0), (0.5, 1e-9)),
    )
    return forward, inverse


boxcox, inv_boxcox = _box_cox("", lambda x: x, log)
boxcox1p, inv_boxcox1p = _box_cox("1p", lambda x: 1 + x, log1p)

spence = scipy_op(
    "spence", lambda x, y: -1 / exprel(log(x), derivative=0), special_samples=points(1, 1 + 1e-9)
)


# The solutions of w * exp(w) = z, and of w + log(w) = z

_LAMBERT_W = Loop("_lambertw", "Dld->D", options=(1e-8,))


def _lambertw_slope(x: Node, y: Node, k: Node) -> Complex:
    """This form is finite at zero."""
    return 1 / (
        Complex(x, y) + complex_exp(Complex(lambertw_real(x, y, k), lambertw_imag(x, y, k)))
    )


def _lambertw_part(name: str, part: int) -> Op:
    """A part of Lambert's W of x + iy, on the branch k."""
    return op_of_part(
        name,
        _LAMBERT_W,
        part,
        lambda x, y, k, w: _lambertw_slope(x, y, k)[part],
        lambda x, y, k, w: _lambertw_slope(x, y, k).times_i[part],
        UnknownSlope("its branch"),
        samples=lambda: [sample(reals(5), reals(5, seed=1), k) for k in (0.0, -1.0)],
    )


lambertw_real = _lambertw_part("lambertw_real", 0)
lambertw_imag = _lambertw_part("lambertw_imag", 1)

wrightomega = scipy_op("wrightomega", lambda x, w: w / (1 + w), domain=BOTH_SIGNS)
complex_wrightomega: ComplexFunction = ComplexFunction(
    "wrightomega", lambda z: complex_wrightomega(z) / (1 + complex_wrightomega(z))
)
