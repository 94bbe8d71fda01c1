"""Elliptic integrals, in Legendre's and Carlson's forms, and Jacobi's elliptic functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Node, Op
from anfora.ir.op import COSTLY
from anfora.llvm.code import Value
from anfora.ops.derivative_rules import Slopes
from anfora.ops.elementwise.arithmetic import rint
from anfora.ops.elementwise.common import elementwise
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.special.hypergeometric import hyp2f1
from anfora.ops.elementwise.special.jets import Algorithm, Jet, repeated
from anfora.ops.elementwise.special.routines import (
    PROBABILITY,
    Loop,
    SeveralOutputs,
    samples_at,
    scalar_routine,
    scipy_op,
)
from anfora.ops.elementwise.transcendental import cos, sin, sqrt
from anfora.ops.samples import NEAR_ZERO, points

# Carlson's integrals. The formulas for the slopes of R_D and R_J divide by differences of the
# arguments, so those come from the duplication theorem, which holds where they are equal too.

_LEAST_DUPLICATIONS, _LEAST_SPREAD = 14, 1e-8
"""What is left is of second order in the arguments' spread, which each step divides by four."""


def _duplicated(x: Jet, y: Jet, z: Jet) -> list[Jet]:
    """The roots of the next three arguments, from the present roots."""
    return [0.5 * ((a + b) * (a + c)).sqrt() for a, b, c in ((x, y, z), (y, z, x), (z, x, y))]


def _goes_on(count: Jet, first: Jet, *others: Jet) -> Any:
    is_early = count < _LEAST_DUPLICATIONS
    for other in others:
        is_early = is_early | (other > first * (1 + _LEAST_SPREAD))
        is_early = is_early | (first > other * (1 + _LEAST_SPREAD))
    return is_early


def _rd_of_roots(x: Jet, y: Jet, z: Jet) -> Jet:
    """R_D of the squares. It is smooth in the roots, even where one of them is zero."""

    def step(count: Jet, x: Jet, y: Jet, z: Jet, total: Jet, weight: Jet) -> tuple[Any, ...]:
        total += 3 * weight.held / (z * (z + x) * (z + y))
        roots = _duplicated(x, y, z)
        return _goes_on(count, *roots), *roots, total, 0.25 * weight

    x, y, z, total, weight = repeated(step, x, y, z, 0, 1)
    mean = (x + y + 3 * z) / 5
    return total + weight.held / (mean * mean * mean)


def _rc_of_roots(x: Jet, y: Jet) -> Jet:
    def step(count: Jet, x: Jet, y: Jet) -> tuple[Any, ...]:
        mean = 0.5 * (x + y)
        return _goes_on(count, x, y), mean, (mean * y).sqrt()

    x, y = repeated(step, x, y)
    return 3 / (x + 2 * y)


def _rj_of_roots(x: Jet, y: Jet, z: Jet, p: Jet) -> Jet:
    def step(count: Jet, *state: Jet) -> tuple[Any, ...]:
        x, y, z, p, total, weight = state
        raised = p * p + x * y + y * z + z * x
        total += 3 * weight.held * _rc_of_roots(p * p * (x + y + z) + x * y * z, p * raised)
        roots = *_duplicated(x, y, z), 0.5 * raised.sqrt()
        return _goes_on(count, *roots), *roots, total, 0.25 * weight

    x, y, z, p, total, weight = repeated(step, x, y, z, p, 0, 1)
    mean = (x + y + z + 2 * p) / 5
    return total + weight.held / (mean * mean * mean)


_rd = Algorithm("carlson_d", _rd_of_roots, [(0.0, 0.5, 1.0), (1.0, 1.0, 1.0)])
_rj = Algorithm("carlson_j", _rj_of_roots, [(0.3, 0.5, 1.0, 1.0)])


def _through_roots(algorithm: Algorithm, count: int) -> list[Callable[..., Node]]:
    """The slopes of a function that `algorithm` gives from the roots of its arguments."""

    def slope_in(n: int) -> Callable[..., Node]:
        return lambda *x: algorithm(*map(sqrt, x[:-1]), slope_in=n) / (2 * sqrt(x[n]))

    return [slope_in(n) for n in range(count)]


def _in_each(slope: Callable[..., Node]) -> list[Callable[..., Node]]:
    """The slopes of a symmetric function, from the one in its last argument."""
    return [
        lambda x, y, z, _: slope(y, z, x),
        lambda x, y, z, _: slope(x, z, y),
        lambda x, y, z, _: slope(x, y, z),
    ]


_TIES = points((1, 1, 1), (2, 0.5, 2))
elliprd = scipy_op("elliprd", *_through_roots(_rd, 3), special_samples=_TIES)
elliprj = scipy_op("elliprj", *_through_roots(_rj, 4), samples=samples_at(0.5, 1.0, 2.0))
elliprf = scipy_op("elliprf", *_in_each(lambda *x: elliprd(*x) / -6), special_samples=_TIES)
elliprg = scipy_op(
    "elliprg",
    *_in_each(lambda x, y, z: elliprf(x, y, z) / 4 - product_or_zero(z, elliprd(x, y, z)) / 12),
)
elliprc = scipy_op(
    "elliprc", lambda x, y, _: elliprd(y, y, x) / -6, lambda x, y, _: elliprd(x, y, y) / -3
)


# Complete integrals

_CARLSON_D = Loop("elliprd", "ddd->d")


def _ellipd_by_scipy(m: Value) -> Value:
    return _CARLSON_D.value(m.like(0.0), 1.0 - m, m.like(1.0)) / 3.0


ellipd = elementwise(
    "ellipd",
    lambda m: _CARLSON_D.reference(np.zeros_like(m), 1 - m, 1) / 3,
    Slopes(lambda m, y: 3 * math.pi / 32 * hyp2f1(1.5, 2.5, 3, m)),
    scalar_routine("ellipd", _ellipd_by_scipy),
    cost=COSTLY,
    domain=PROBABILITY,
    special_samples=points(*NEAR_ZERO),
)
"""Legendre's D, which is (K - E) / m without the cancellation near zero."""
ellipk = scipy_op(
    "ellipk",
    lambda m, y: 0.5 * where(equal(m, 1), 1, y - ellipd(m)) / (1 - m),
    domain=PROBABILITY,
    special_samples=points(*NEAR_ZERO),
)
ellipe = scipy_op(
    "ellipe", lambda m, y: -0.5 * ellipd(m), domain=PROBABILITY, special_samples=points(*NEAR_ZERO)
)


ellipkm1 = scipy_op("ellipkm1", lambda p, y: elliprd(0, 1, p) / -6, special_samples=points(1, 1e-9))


# Incomplete integrals, in terms of Jacobi's functions of their amplitude


def _slope_in_m(amplitude: Node, sn: Node, cn: Node, roots: tuple[Any, Any], whole: Node) -> Node:
    """The integral of `sn**2 / 2` over a power of `dn`, which its place among the `roots` picks.

    `whole` is the integral over a half turn.
    """
    turns = rint(amplitude / math.pi)
    parity = 1 - 2 * (turns % 2)
    return parity * sn * sn * sn * _rd(parity * cn, *roots) / 6 + product_or_zero(turns, whole)


def _first_kind_in_m(amplitude: Node, m: Node, sn: Node, cn: Node, dn: Node) -> Node:
    return _slope_in_m(amplitude, sn, cn, (1, dn), elliprd(0, 1, 1 - m) / 3)


def _second_kind_in_m(amplitude: Node, m: Node, sn: Node, cn: Node, dn: Node) -> Node:
    return -_slope_in_m(amplitude, sn, cn, (dn, 1), ellipd(m))


def _jacobi_functions(amplitude: Node, m: Node) -> tuple[Node, Node, Node]:
    sn, cn = sin(amplitude), cos(amplitude)
    return sn, cn, sqrt(cn * cn + (1 - m) * sn * sn)


def _incomplete(name: str, in_amplitude: Callable[[Node], Node], in_m: Callable[..., Node]) -> Op:
    return scipy_op(
        name,
        lambda amplitude, m, _: in_amplitude(_jacobi_functions(amplitude, m)[2]),
        lambda amplitude, m, _: in_m(amplitude, m, *_jacobi_functions(amplitude, m)),
        domain=PROBABILITY,
        special_samples=points((0, 0.5), (1, 0), (math.pi / 2, 0.5), (-4, 0.9), (1, 1)),
    )


ellipkinc = _incomplete("ellipkinc", lambda dn: 1 / dn, _first_kind_in_m)
ellipeinc = _incomplete("ellipeinc", lambda dn: dn, _second_kind_in_m)


def _ellipj_in_u(u: Node, m: Node) -> tuple[Node, ...]:
    sn, cn, dn, _ = ellipj(u, m)
    return cn * dn, -sn * dn, -m * sn * cn, dn


def _ellipj_in_m(u: Node, m: Node) -> tuple[Node, ...]:
    sn, cn, dn, amplitude = ellipj(u, m)
    lag = _first_kind_in_m(amplitude, m, sn, cn, dn)
    return -cn * dn * lag, sn * dn * lag, m * sn * cn * lag - sn * sn / (2 * dn), -dn * lag


ellipj: SeveralOutputs = SeveralOutputs(
    "ellipj",
    Loop("ellipj", "dd->dddd"),
    _ellipj_in_u,
    _ellipj_in_m,
    operands=samples_at(2.5, domain=PROBABILITY),
)
