"""Bessel functions. Their slopes come from the neighbouring orders, so none divides by x."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from anfora.ir import Node, Op
from anfora.ops.elementwise.arithmetic import sign
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.elementwise.special.bessel_orders import iv_slope, log_kv
from anfora.ops.elementwise.special.gamma_functions import rgamma
from anfora.ops.elementwise.special.routines import (
    BOTH_SIGNS,
    ComplexFunction,
    Loop,
    SeveralOutputs,
    UnknownSlope,
    in_doubles,
    samples_at,
    scipy_op,
)
from anfora.ops.elementwise.transcendental import exp, power
from anfora.ops.samples import NEAR_ZERO, points, reals, sample

_UNKNOWN = UnknownSlope("its order")
_Recurrence = Callable[[Any, Node, Any], Any]
"""(function, order, argument) -> the function's slope, for a real or a complex argument."""


def _like_j(f: Any, v: Node, z: Any) -> Any:
    return 0.5 * (f(v - 1, z) - f(v + 1, z))


def _like_i(f: Any, v: Node, z: Any) -> Any:
    return 0.5 * (f(v - 1, z) + f(v + 1, z))


def _like_k(f: Any, v: Node, z: Any) -> Any:
    return -0.5 * (f(v - 1, z) + f(v + 1, z))


def _like_kve(f: Any, v: Node, z: Any) -> Any:
    return _like_k(f, v, z) + f(v, z)


def _real(
    name: str, slope: _Recurrence, in_order: Any = _UNKNOWN, order: str = "d", **facts: Any
) -> Op:
    """`order` is the type code of the order, which is "l" if that must be whole."""
    orders = (0.0, 2.0) if order == "l" else (0.0, 2.0, 1.5)
    op: Op = scipy_op(
        name,
        in_order,
        lambda v, x, y: slope(op, v, x),
        types=f"{order}d->d",
        samples=lambda: [sample(v, reals(5, low=0.1, high=3.0)) for v in orders],
        **facts,
    )
    return op


def _complex(ufunc: str, slope: _Recurrence, order: str = "d", **options: Any) -> ComplexFunction:
    function: ComplexFunction = ComplexFunction(
        ufunc, lambda v, z: slope(function, v, z), parameters=order, **options
    )
    return function


@in_doubles
def _iv_in_order(v: Node, x: Node, _: Node) -> Node:
    return iv_slope(v, x, lambda order: iv(order, x), lambda order: kv(order, x))


@in_doubles
def _ive_in_order(v: Node, x: Node, _: Node) -> Node:
    return iv_slope(v, x, lambda order: ive(order, x), lambda order: kv(order, x) * exp(-x))


def _kv_in_order(v: Node, x: Node, y: Node) -> Node:
    return product_or_zero(y, log_kv(v, x, slope_in=0))


jv = _real("jv", _like_j, special_samples=points((0, 0), (1, 0), (2, 1e-17), (3, 0)))
yv = _real("yv", _like_j)
yn = _real("yn", _like_j, order="l")
iv = _real("iv", _like_i, _iv_in_order, special_samples=points((0, 1), (-1, 2), (-0.5, 1), (1, 31)))
ive = _real("ive", lambda f, v, x: _like_i(f, v, x) - sign(x) * f(v, x), _ive_in_order)
kv = _real("kv", _like_k, _kv_in_order, special_samples=points((0, 1), (0.5, 1e-3), (-2, 3)))
kve = _real("kve", _like_kve, _kv_in_order)
kn = _real("kn", _like_k, order="l")
jve, yve = _real("jve", _like_j), _real("yve", _like_j)

ON_COMPLEX = {
    **{name: _complex(name, _like_j) for name in ("jv", "yv", "hankel1", "hankel2")},
    **{name: _complex(name, _like_j, damped_by="y") for name in ("jve", "yve")},
    "iv": _complex("iv", _like_i),
    "ive": _complex("ive", _like_i, damped_by="x"),
    "kv": _complex("kv", _like_k),
    "kve": _complex("kve", _like_kve),
    "hankel1e": _complex("hankel1e", lambda f, v, z: _like_j(f, v, z) - f(v, z).times_i),
    "hankel2e": _complex("hankel2e", lambda f, v, z: _like_j(f, v, z) + f(v, z).times_i),
}
"""By the name of the ufunc."""

j0: Op = scipy_op("j0", lambda x, y: -j1(x), domain=BOTH_SIGNS)
j1: Op = scipy_op(
    "j1",
    lambda x, y: 0.5 * (j0(x) - jv(2, x)),
    domain=BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO),
)
y0: Op = scipy_op("y0", lambda x, y: -y1(x))
y1: Op = scipy_op("y1", lambda x, y: y0(x) - y / x)
i0: Op = scipy_op("i0", lambda x, y: i1(x), domain=BOTH_SIGNS)
i1: Op = scipy_op(
    "i1",
    lambda x, y: 0.5 * (i0(x) + iv(2, x)),
    domain=BOTH_SIGNS,
    special_samples=points(*NEAR_ZERO),
)
i0e: Op = scipy_op("i0e", lambda x, y: i1e(x) - sign(x) * y, domain=BOTH_SIGNS)
i1e: Op = scipy_op("i1e", lambda x, y: 0.5 * (i0e(x) + ive(2, x)) - sign(x) * y, domain=BOTH_SIGNS)
k0: Op = scipy_op("k0", lambda x, y: -k1(x))
k1: Op = scipy_op("k1", lambda x, y: -k0(x) - y / x)
k0e: Op = scipy_op("k0e", lambda x, y: y - k1e(x))
k1e: Op = scipy_op("k1e", lambda x, y: y - k0e(x) - y / x)


# Spherical Bessel functions. Their first derivatives have routines too, and the same recurrence.


def _spherical(below: int, above: int) -> _Recurrence:
    """The recurrence in which the neighbouring orders have these signs."""

    def slope(f: Any, n: Node, z: Any) -> Any:
        share = n / (2 * n + 1)
        lower = where(equal(n, 0), n, n - 1)  # There is no order -1, but its share is zero.
        return f(lower, z) * (below * share) + f(n + 1, z) * (above * (1 - share))

    return slope


SPHERICAL: dict[str, Op] = {}
"""By the name of the ufunc. These take no negative argument."""
for _kind, _signs in {"jn": (1, -1), "yn": (1, -1), "in": (1, 1), "kn": (-1, -1)}.items():
    for _ufunc in (f"_spherical_{_kind}", f"_spherical_{_kind}_d"):
        SPHERICAL[_ufunc] = _real(_ufunc[1:], _spherical(*_signs), ufunc=_ufunc, order="l")
        ON_COMPLEX[_ufunc] = _complex(_ufunc, _spherical(*_signs), order="l")


# Airy's and Struve's functions

_STRUVE_TERMS = 10


def _airy_slopes(function: Any, z: Any) -> tuple[Any, ...]:
    ai, ai_slope, bi, bi_slope = function(z)
    return ai_slope, z * ai, bi_slope, z * bi


airy: SeveralOutputs = SeveralOutputs(
    "airy",
    Loop("airy", "d->dddd"),
    lambda x: _airy_slopes(airy, x),
    operands=samples_at(domain=BOTH_SIGNS),
)
complex_airy: ComplexFunction = ComplexFunction(
    "airy", lambda z: _airy_slopes(complex_airy, z), outputs=4
)


def _struve(name: str, alternation: int) -> Op:
    def slope(f: Op, v: Node, x: Node) -> Node:
        extra = power(0.5 * x, v) * rgamma(v + 1.5) / math.sqrt(math.pi)
        recurrence = 0.5 * (f(v - 1, x) + alternation * f(v + 1, x) + extra)
        # Near zero the lower orders have poles that cancel, so the power series is better.
        square, total = 0.25 * alternation * x * x, 0.0 * v
        reciprocal = rgamma(v + (_STRUVE_TERMS + 1.5))
        for k in reversed(range(_STRUVE_TERMS)):
            reciprocal *= v + (k + 1.5)
            total = total * square + reciprocal * (0.5 * v + (k + 0.5)) / math.gamma(k + 1.5)
        return where((abs(x) < 1) & (v > -2), power(0.5 * x, v) * total, recurrence)

    return _real(name, slope, special_samples=points((0, 0), (1, 0), (2, 1e-9), (1, 1)))


struve, modstruve = _struve("struve", -1), _struve("modstruve", 1)
