"""The Faddeeva function `wofz`, and those that are made of it."""

from __future__ import annotations

import math

from anfora.ir import Node
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_pairs import Complex, complex_exp, complex_where
from anfora.ops.elementwise.logic import where
from anfora.ops.elementwise.special.error_functions import (
    ERF_SCALE,
    ROOT_TWO_PI,
    asymptotic_tail,
    least_far,
)
from anfora.ops.elementwise.special.routines import ComplexFunction, with_slopes_from


def _is_far(z: Complex) -> Node:
    return z.x * z.x + z.y * z.y > least_far(z.x) ** 2


def _tail(z: Complex) -> Complex:
    inverse = 1 / complex_where(_is_far(z), z, z.like(1))
    return asymptotic_tail(0.5 * inverse * inverse)  # type: ignore[no-any-return]


def _gaussian(z: Complex, above: float) -> Complex:
    """`exp(-z**2)` times its weight in an asymptotic expansion.

    The weight is `above` over the real axis, and grows by 1 on that axis and by 2 below it. On the
    axis the term is tiny, but it is the whole real part of `wofz`.
    """
    weight = above + cast(z.y < 1, dtype=z.x.dtype) + cast(z.y < -1, dtype=z.x.dtype)
    counts = _is_far(z) & (abs(weight) > 0)
    return complex_exp(complex_where(counts, -(z * z), z.like(0))) * weight


def _wofz_slope(z: Complex) -> Complex:
    far = -ERF_SCALE * _tail(z).times_i - 2 * z * _gaussian(z, above=0)
    return complex_where(_is_far(z), far, z.like(0, ERF_SCALE) - 2 * z * wofz(z))


def _dawsn_slope(z: Complex) -> Complex:
    far = (math.sqrt(math.pi) * z * _gaussian(z, above=-1)).times_i - _tail(z)
    return complex_where(_is_far(z), far, 1 - 2 * z * complex_dawsn(z))


wofz: ComplexFunction = ComplexFunction("wofz", _wofz_slope)
complex_dawsn: ComplexFunction = ComplexFunction("dawsn", _dawsn_slope)
complex_erfcx = ComplexFunction("erfcx", lambda z: _wofz_slope(z.times_i).times_i)


def _smooth_voigt(x: Node, sigma: Node, gamma: Node) -> Node:
    """Far from the peak this is a series in `sigma`, so that it is smooth where that is zero."""
    place, spread = Complex(x, gamma), math.sqrt(2) * sigma
    is_wing = (x * x + gamma * gamma > (least_far(x) * spread) * (least_far(x) * spread)) & (
        sigma * gamma >= 0
    )
    inverse = 1 / complex_where(is_wing, place, place.like(1))
    ratio = inverse * where(is_wing, sigma, 0)
    lorentzian = -(inverse * (1 + asymptotic_tail(ratio * ratio))).y / math.pi
    # In the wings, the Gaussian counts only near the real axis.
    has_width = ~is_wing | (abs(gamma) < abs(spread))
    width = where(has_width, sigma, 1)
    z = complex_where(has_width, place, place.like(0)) / (math.sqrt(2) * width)
    peak = where(is_wing, complex_exp(-(z * z)).x, wofz(z).x) / (ROOT_TWO_PI * width)
    return where(is_wing, lorentzian, 0) + where(has_width, peak, 0)


voigt_profile = with_slopes_from(_smooth_voigt, "voigt_profile", 3)
