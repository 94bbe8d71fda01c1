"""`exprel(x) = expm1(x) / x` and its derivatives, whose closed forms cancel near zero.

The derivative of order n is E(n), the integral of `t**n * exp(t * x)` from 0 to 1. So

    E(n) = (exp(x) - n * E(n - 1)) / x                      which is stable for |x| >= n
    E(n) = exp(x) * sum((-x)**k * n! / (n + k + 1)!)        whose terms only fall for |x| < n
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import FLOAT, Type, expect
from anfora.ops.derivative_rules import Slopes
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.common import broadcast_shape, elementwise
from anfora.ops.elementwise.logic import where
from anfora.ops.elementwise.transcendental import exp, expm1
from anfora.ops.samples import NEAR_ZERO, reals, sample

_ROUNDING = 2.0**-54


def _series(x: Any, order: int) -> Any:
    """The sum above, to rounding for `|x| < order`. It is in powers of `x / order`."""
    terms = [1 / (order + 1)]
    while abs(terms[-1]) > _ROUNDING * terms[0]:
        terms.append(terms[-1] * -order / (order + len(terms) + 1))
    ratio, total = x * (1 / order), terms.pop()
    for term in reversed(terms):
        total = total * ratio + term
    return total


def _in_doubles(x: Any, order: int, *functions: Callable[..., Any]) -> Any:
    """E(order) of nodes or of arrays, given the `exp`, `expm1` and `where` for them."""
    exp, expm1, where = functions
    if order == 0:
        return where(abs(x) < _ROUNDING, 1.0, where(x >= math.inf, x, expm1(x) / x))
    grown, inverse = exp(x), 1 / x
    far = (grown - 1) * inverse
    for n in range(1, order + 1):
        far = (grown - n * far) * inverse
    return where(abs(x) < order, grown * _series(x, order), where(grown >= math.inf, grown, far))


def _reference(x: Any, *, derivative: int) -> Any:
    with np.errstate(all="ignore"):
        wide = _in_doubles(x.astype(FLOAT), derivative, np.exp, np.expm1, np.where)
        return wide.astype(x.dtype)[()]


def _infer(x: Any, *, derivative: int) -> Type:
    broadcast_shape([x])
    expect(x.dtype.kind == "f" and derivative >= 0, "needs floats and a derivative of 0 or more")
    return x  # type: ignore[no-any-return]


def _expand(x: Node, *, derivative: int) -> Node:
    return cast(_in_doubles(cast(x, dtype=FLOAT), derivative, exp, expm1, where), dtype=x.dtype)


exprel: Op = elementwise(
    "exprel",
    _reference,
    Slopes(lambda x, y: exprel(x, derivative=y.attrs["derivative"] + 1), flat=(0,), is_steep=True),
    None,
    infer=_infer,
    expand=_expand,
    cost=COSTLY,
    samples=lambda: [
        sample(reals(9).astype(x), derivative=n) for x in ("f8", "f4") for n in (0, 2)
    ],
    special_samples=lambda: [
        sample(x, derivative=0) for x in (*NEAR_ZERO, 1.0, -2.0, 2.99, -800.0)
    ],
)
"""`scipy.special.exprel`, or the derivative of it that has this number."""
