"""The error function and its kin, and the normal distribution."""

from __future__ import annotations

import math
from typing import Any

from anfora.ir import Node
from anfora.ir.types import FLOAT
from anfora.ops.elementwise.common import libm
from anfora.ops.elementwise.complex_pairs import complex_cos, complex_sin, exp_of_either
from anfora.ops.elementwise.logic import where
from anfora.ops.elementwise.special.routines import (
    BOTH_SIGNS,
    PROBABILITY,
    ComplexFunction,
    Loop,
    SeveralOutputs,
    samples_at,
    scipy_op,
)
from anfora.ops.elementwise.transcendental import cos, exp, sin
from anfora.ops.samples import NEAR_ZERO, points

ERF_SCALE, ROOT_TWO_PI = 2 / math.sqrt(math.pi), math.sqrt(2 * math.pi)
_ASYMPTOTIC_TERMS = 15


def _erf_slope(z: Any) -> Any:
    return ERF_SCALE * exp_of_either(-(z * z))


def _erfi_slope(z: Any) -> Any:
    return ERF_SCALE * exp_of_either(z * z)


erf = scipy_op("erf", lambda x, y: _erf_slope(x), emit=libm("erf"), flat=(0,), domain=BOTH_SIGNS)
erfc = scipy_op(
    "erfc", lambda x, y: -ERF_SCALE * exp(-(x * x)), emit=libm("erfc"), flat=(0,), domain=BOTH_SIGNS
)
erfi = scipy_op("erfi", lambda x, y: _erfi_slope(x), domain=BOTH_SIGNS)
complex_erf = ComplexFunction("erf", _erf_slope)
complex_erfc = ComplexFunction("erfc", lambda z: -_erf_slope(z))
complex_erfi = ComplexFunction("erfi", _erfi_slope)


def asymptotic_tail(t: Any) -> Any:
    """`t + 3 t**2 + 15 t**3 + ...`, which is accurate to rounding for `abs(t) < 1 / 200`.

    With `t = 0.5 / z**2` it is what is left of the slopes of `wofz` and its kin far from zero,
    where their exact formulas cancel.
    """
    series = t
    for odd in range(2 * _ASYMPTOTIC_TERMS - 1, 1, -2):
        series = t * (1 + odd * series)
    return series


def least_far(x: Node) -> int:
    """The size of an argument from which `asymptotic_tail` is the better formula."""
    return 10 if x.dtype == FLOAT else 4


def _erfcx_slope(x: Node, y: Node) -> Node:
    is_far = x > least_far(x)
    tail = asymptotic_tail(-0.5 / where(is_far, x * x, 1))
    return where(is_far, ERF_SCALE * tail, 2 * x * y - ERF_SCALE)


def _dawsn_slope(x: Node, y: Node) -> Node:
    is_far = abs(x) > least_far(x)
    return where(is_far, -asymptotic_tail(0.5 / where(is_far, x * x, 1)), 1 - 2 * x * y)


dawsn = scipy_op(
    "dawsn", _dawsn_slope, domain=BOTH_SIGNS, special_samples=points(0, 9.99, -10.01, 1e4)
)
erfcx = scipy_op(
    "erfcx", _erfcx_slope, domain=BOTH_SIGNS, special_samples=points(0, 9.99, 10.01, 99, 1e4)
)
erfinv = scipy_op("erfinv", lambda x, y: exp(y * y) / ERF_SCALE, domain=PROBABILITY)
erfcinv = scipy_op("erfcinv", lambda x, y: -exp(y * y) / ERF_SCALE, domain=PROBABILITY)
ndtri = scipy_op("ndtri", lambda x, y: ROOT_TWO_PI * exp(0.5 * y * y), domain=PROBABILITY)


def _log_ndtr_slope(x: Node, y: Node) -> Node:
    tail = 2 / ROOT_TWO_PI / erfcx(x * -math.sqrt(0.5))
    return where(x < 0, tail, exp(-0.5 * x * x - y) / ROOT_TWO_PI)


log_ndtr = scipy_op(
    "log_ndtr",
    _log_ndtr_slope,
    flat=(0,),
    domain=BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO, -100, 40),
)
ndtri_exp = scipy_op("ndtri_exp", lambda y, x: 1 / _log_ndtr_slope(x, y), domain=(-4.0, -0.1))
owens_t = scipy_op(
    "owens_t",
    lambda h, a, t: exp(-0.5 * h * h) * erf(a * h * math.sqrt(0.5)) / (-2 * ROOT_TWO_PI),
    lambda h, a, t: exp(-0.5 * (h * h + (a * h) * (a * h))) / (2 * math.pi * (1 + a * a)),
    domain=BOTH_SIGNS,
)
fresnel = SeveralOutputs(
    "fresnel",
    Loop("fresnel", "d->dd"),
    lambda x: (sin(math.pi / 2 * x * x), cos(math.pi / 2 * x * x)),
    operands=samples_at(domain=BOTH_SIGNS),
)
complex_fresnel = ComplexFunction(
    "fresnel",
    lambda z: (complex_sin(math.pi / 2 * z * z), complex_cos(math.pi / 2 * z * z)),
    outputs=2,
)
