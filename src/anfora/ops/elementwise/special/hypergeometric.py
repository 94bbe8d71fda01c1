"""Exponential and trigonometric integrals, and hypergeometric functions."""

from __future__ import annotations

from typing import Any

from anfora.ir import Node, Op
from anfora.ops.elementwise.complex_pairs import complex_cos, complex_cosh, exp_of_either
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.special.bessel import ON_COMPLEX, SPHERICAL
from anfora.ops.elementwise.special.routines import (
    ComplexFunction,
    Loop,
    SeveralOutputs,
    UnknownSlope,
    samples_at,
    scipy_op,
)
from anfora.ops.elementwise.transcendental import cos, cosh
from anfora.ops.samples import reals, sample

_UNKNOWN = UnknownSlope("its parameters")


def _exp1_slope(z: Any) -> Any:
    return -exp_of_either(-z) / z


def _expi_slope(z: Any) -> Any:
    return exp_of_either(z) / z


def _expn_slope(n: Node, x: Node, y: Node) -> Node:
    return -where(equal(n, 0), y + y / x, expn(n - 1, x))


exp1 = scipy_op("exp1", lambda x, y: _exp1_slope(x))
expi = scipy_op("expi", lambda x, y: _expi_slope(x))
complex_exp1 = ComplexFunction("exp1", _exp1_slope)
complex_expi = ComplexFunction("expi", _expi_slope)
expn: Op = scipy_op(
    "expn",
    UnknownSlope("its order"),
    _expn_slope,
    types="ld->d",
    samples=lambda: [sample(n, reals(5, low=0.1, high=3.0)) for n in (1.0, 0.0, 3.0)],
)


def _integrals(name: str, odd_over_x: Op, even: Op) -> SeveralOutputs:
    """The integrals of a sine and a cosine over x. The first integrand is a Bessel function."""
    return SeveralOutputs(
        name,
        Loop(name, "d->dd"),
        lambda x: (odd_over_x(0, where(x < 0, -x, x)), even(x) / x),
        operands=samples_at(domain=(-3.0, 3.0)),
    )


sici = _integrals("sici", SPHERICAL["_spherical_jn"], cos)
shichi = _integrals("shichi", SPHERICAL["_spherical_in"], cosh)
complex_sici = ComplexFunction(
    "sici", lambda z: (ON_COMPLEX["_spherical_jn"](0, z), complex_cos(z) / z), outputs=2
)
complex_shichi = ComplexFunction(
    "shichi", lambda z: (ON_COMPLEX["_spherical_in"](0, z), complex_cosh(z) / z), outputs=2
)


def _hyp0f1_slope(f: Any, b: Node, z: Any) -> Any:
    return f(b + 1, z) / b


def _hyp1f1_slope(f: Any, a: Node, b: Node, z: Any) -> Any:
    return f(a + 1, b + 1, z) * (a / b)


def _hyp2f1_slope(f: Any, a: Node, b: Node, c: Node, z: Any) -> Any:
    return f(a + 1, b + 1, c + 1, z) * (a * b / c)


def _hypergeometric(name: str, count: int, slope: Any, **facts: Any) -> tuple[Op, ComplexFunction]:
    """Declares a function of `count` parameters, for a real and for a complex argument."""
    real: Op = scipy_op(name, *[_UNKNOWN] * count, lambda *x: slope(real, *x[:-1]), **facts)
    # Older releases have too few digits for differences beyond the unit circle.
    on_complex: ComplexFunction = ComplexFunction(
        name,
        lambda *args: slope(on_complex, *args),
        parameters="d" * count,
        scale=0.25 if count == 3 else 1,
    )
    return real, on_complex


hyp0f1, complex_hyp0f1 = _hypergeometric("hyp0f1", 1, _hyp0f1_slope)
hyp1f1, complex_hyp1f1 = _hypergeometric("hyp1f1", 2, _hyp1f1_slope)
hyp2f1, complex_hyp2f1 = _hypergeometric(
    "hyp2f1", 3, _hyp2f1_slope, samples=samples_at(0.5, 1.5, 2.25, domain=(-2.0, 0.8))
)
