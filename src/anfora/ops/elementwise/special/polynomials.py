"""Orthogonal polynomials, and the associated Legendre functions.

A polynomial's slope is one of lower degree, so it is right at the ends of the interval too.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from anfora.ir import Constant, Node, Op
from anfora.ops.elementwise.arithmetic import rint
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.special.gamma_functions import poch
from anfora.ops.elementwise.special.jets import Algorithm, Jet, choose, repeated
from anfora.ops.elementwise.special.routines import UnknownSlope, in_doubles, samples_at, scipy_op
from anfora.ops.elementwise.transcendental import power, power_slope

_DEGREE, _INTERVAL = UnknownSlope("its degree"), (-0.9, 0.9)


# Recurrences, for the slopes in the parameters


def _recurrence(n: Jet, first: Jet, following: Callable[[Jet, Jet, Jet], Jet]) -> Jet:
    """The term `n` of 1, `first`... `following` takes a degree and the two terms before it."""

    def step(degree: Jet, earlier: Jet, last: Jet) -> tuple[Any, ...]:
        return degree < n - 0.5, last, following(degree + 1, earlier, last)

    return choose(n > 0.5, repeated(step, n.like(1), first)[0], 1)


def _gegenbauer(n: Jet, alpha: Jet, x: Jet) -> Jet:
    def following(k: Jet, earlier: Jet, last: Jet) -> Jet:
        return (2 * x * (alpha + (k - 1)) * last - (2 * alpha + (k - 2)) * earlier) / k

    return _recurrence(n, 2 * alpha * x, following)


def _laguerre(n: Jet, alpha: Jet, x: Jet) -> Jet:
    def following(k: Jet, earlier: Jet, last: Jet) -> Jet:
        return ((alpha - x + (2 * k - 1)) * last - (alpha + (k - 1)) * earlier) / k

    return _recurrence(n, 1 + alpha - x, following)


def _jacobi(n: Jet, alpha: Jet, beta: Jet, x: Jet) -> Jet:
    both = alpha + beta

    def following(k: Jet, earlier: Jet, last: Jet) -> Jet:
        c = both + 2 * k
        of_last = (c - 1) * (c * (c - 2) * x + (alpha - beta) * both)
        of_earlier = 2 * (alpha + (k - 1)) * (beta + (k - 1)) * c
        return (of_last * last - of_earlier * earlier) / (2 * k * (both + k) * (c - 2))

    return _recurrence(n, 0.5 * (alpha - beta + (both + 2) * x), following)


def _in_parameters(name: str, function: Callable[..., Jet], count: int) -> list[Any]:
    """The slopes of a polynomial in its `count` parameters. They are NaN unless it is one."""
    example = (4.0, *(0.5, 1.25)[:count], 0.3)
    algorithm = Algorithm(f"{name}_recurrence", function, [example], settings=1)

    def slope_in(operand: int) -> Callable[..., Node]:
        def slope(n: Node, *others: Node) -> Node:
            validity = where(equal(n, abs(rint(n))), Constant(1, n.dtype), math.nan)
            return algorithm(n, *others[:-1], slope_in=operand) * validity

        return slope

    return [slope_in(1 + n) for n in range(count)]


_IN_PARAMETERS = {
    "gegenbauer": _in_parameters("gegenbauer", _gegenbauer, 1),
    "genlaguerre": _in_parameters("laguerre", _laguerre, 1),
    "jacobi": _in_parameters("jacobi", _jacobi, 2),
}


# The polynomials


def _lowered(polynomial: Op, n: Node, *others: Any) -> Node:
    """The polynomial of the degree below `n`, or zero if there is none."""
    is_constant = equal(n, 0)
    return where(is_constant, 0, polynomial(where(is_constant, n, n - 1), *others))


def _chebyu_slope(gegenbauer: Op, n: Node, x: Node) -> Node:
    """The degree `-n - 2` gives minus the function of degree `n`."""
    degree = where(equal(n, -1), 0, where(n < -1, -n - 2, n))
    slope = 2 * _lowered(gegenbauer, degree, 2, x)
    return where(n < -1, -slope, slope)


def _declare(degree: str, suffix: str) -> dict[str, Op]:
    """The ops for the loops whose degree has this type code, by the name of their ufunc."""
    slopes: dict[str, Callable[..., Node]] = {
        "legendre": lambda n, x: _lowered(ops["gegenbauer"], where(n < -0.5, -n - 1, n), 1.5, x),
        "chebyt": lambda n, x: n * ops["chebyu"](n - 1, x),
        "chebyu": lambda n, x: _chebyu_slope(ops["gegenbauer"], n, x),
        "gegenbauer": lambda n, a, x: 2 * a * _lowered(ops["gegenbauer"], n, a + 1, x),
        "laguerre": lambda n, x: -_lowered(ops["genlaguerre"], n, 1, x),
        "genlaguerre": lambda n, a, x: -_lowered(ops["genlaguerre"], n, a + 1, x),
        "jacobi": lambda n, a, b, x: (
            0.5 * (n + a + b + 1) * _lowered(ops["jacobi"], n, a + 1, b + 1, x)
        ),
    }
    if degree == "l":
        slopes["hermite"] = lambda n, x: 2 * n * _lowered(ops["hermite"], n, x)
        slopes["hermitenorm"] = lambda n, x: n * _lowered(ops["hermitenorm"], n, x)

    def declared(family: str) -> Op:
        parameters = _IN_PARAMETERS.get(family, [])
        return scipy_op(
            f"{family}{suffix}",
            _DEGREE,
            *parameters,
            lambda *nodes: slopes[family](*nodes[:-1]),
            ufunc=f"eval_{family}",
            types=f"{degree}{'d' * len(parameters)}d->d",
            samples=samples_at(4.0, *(0.5, 1.25)[: len(parameters)], domain=_INTERVAL),
        )

    ops: dict[str, Op] = {family: declared(family) for family in slopes}
    return {f"eval_{family}": op for family, op in ops.items()}


OF_WHOLE_DEGREE, OF_REAL_DEGREE = _declare("l", "_polynomial"), _declare("d", "_function")


# Associated Legendre functions


def _lpmv_slope(m: Node, v: Node, x: Node, _: Node) -> Node:
    """The function is a power of `1 - x**2` times one of Gegenbauer's."""
    order, v = abs(m), where(v < -0.5, -v - 1, v)
    n, alpha, square = v - order, order + 0.5, (1 - x) * (1 + x)

    def gegenbauer(n: Node, alpha: Node) -> Node:
        whole, real = (ops["eval_gegenbauer"] for ops in (OF_WHOLE_DEGREE, OF_REAL_DEGREE))
        is_whole = equal(n, rint(n))
        return where(is_whole, whole(n, alpha, x), real(where(is_whole, 0, n), alpha, x))

    slope = power(square, 0.5 * order) * 2 * alpha * gegenbauer(n - 1, alpha + 1)
    slope -= product_or_zero(gegenbauer(n, alpha), 2 * x * power_slope(square, 0.5 * order))
    of_sign = where(m < 0, 1 / poch(n + 1, 2 * order), 1 - 2 * (order % 2))
    return of_sign * power(2, order) * poch(0.5, order) * slope


lpmv = scipy_op(
    "lpmv",
    UnknownSlope("its order"),
    _DEGREE,
    in_doubles(_lpmv_slope),
    samples=lambda: [
        x
        for m, v in ((1.0, 3.0), (-2.0, 4.0), (2.0, 2.5))
        for x in samples_at(m, v, domain=_INTERVAL)()
    ],
)


def _spherical_legendre(n: Jet, m: Jet, cosine: Jet, sine: Jet) -> Jet:
    """For `0 <= m <= n`. The recurrence raises both up to `m`, and then the degree alone."""

    def step(k: Jet, earlier: Jet, last: Jet) -> tuple[Any, ...]:
        is_sectoral = k < m + 0.5
        gain = ((4 * k * k - 1) / ((k - m) * (k + m))).sqrt()
        loss = ((k - 1 - m) * (k - 1 + m) / ((2 * k - 1) * (2 * k - 3))).sqrt()
        raised = gain * (cosine * last - choose(k > m + 1.5, loss * earlier, 0))
        sectoral = -(1 + 0.5 / k).sqrt() * sine * last
        return k < n + 0.5, last, choose(is_sectoral, sectoral, raised)

    return repeated(step, n.like(0), 0.5 / math.sqrt(math.pi))[0]


spherical_legendre = Algorithm(
    "spherical_legendre", _spherical_legendre, [(4.0, 2.0, 0.6, 0.8)], settings=2
)
"""(n, m, cosine, sine) -> the polar factor of a spherical harmonic."""
