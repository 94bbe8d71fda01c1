"""Elementwise maximum and minimum, and the one op that is the derivative of both."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Constant, Node, Op
from anfora.ir.types import Tuple, Type, expect
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.reductions import sum_like
from anfora.ops.containers import make_tuple, tuple_getitem
from anfora.ops.derivative_rules import EXPANDED, Slopes
from anfora.ops.elementwise.arithmetic import scale
from anfora.ops.elementwise.common import ANY, broadcast_shape, by_kind, elementwise
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.samples import reals, sample


def _share(own: Node, other: Node, largest: bool) -> Node:
    """How much of the result is due to `own`. A tie splits evenly."""
    loses = own < other if largest else other < own
    return where(loses, 0, where(equal(own, other), 0.5, Constant(1, own.dtype)))


def _infer_grad(d: Any, x: Any, y: Any, *, largest: bool, grad_x: bool, grad_y: bool) -> Type:
    expect(d.dtype == x.dtype == y.dtype, "operands differ in dtype")
    broadcast_shape([d, x, y])
    return Tuple((x, y))


def _grad_reference(d: Any, x: Any, y: Any, *, largest: bool, grad_x: bool, grad_y: bool) -> Any:
    def side(own: Any, other: Any, is_wanted: bool) -> Any:
        loses = own < other if largest else other < own
        spread = np.where(loses | (not is_wanted), 0, np.where(own == other, d / 2, d))
        axes = tuple(axis for axis in range(spread.ndim) if own.ndim == 0 or own.shape[axis] == 1)
        return spread.sum(axes).reshape(own.shape)[()]

    return side(x, y, grad_x), side(y, x, grad_y)


def _expand_grad(d: Node, x: Node, y: Node, *, largest: bool, grad_x: bool, grad_y: bool) -> Node:
    def side(own: Node, other: Node, is_wanted: bool) -> Node:
        if not is_wanted:
            return zeros_like(own)
        return sum_like(scale(_share(own, other, largest), d), own)

    return make_tuple(side(x, y, grad_x), side(y, x, grad_y))


minmax_grad = Op(
    "minmax_grad",
    _infer_grad,
    _grad_reference,
    derivative=EXPANDED,
    expand=_expand_grad,
    samples=lambda: [
        sample(reals(4, 5), reals(4, 5, seed=1), y, largest=largest, grad_x=True, grad_y=grad_y)
        for y, largest, grad_y in [(reals(1, 5), True, True), (0.5, False, False)]
    ],
)
"""(d, x, y) -> the cotangents of `x` and `y` in their maximum if `largest`, else their minimum.

One whose `grad_x` or `grad_y` is false is zero, and costs nothing.
"""


def _extremum(ufunc: np.ufunc, word: str, boolean: str) -> Op:
    largest = ufunc is np.maximum

    def joint(d: Node, x: Node, y: Node) -> list[Node]:
        both = minmax_grad(d, x, y, largest=largest, grad_x=True, grad_y=True)
        return [tuple_getitem(both, index=0), tuple_getitem(both, index=1)]

    def term(n: int, t: Node, *operands: Node) -> Node:
        return scale(_share(operands[n], operands[1 - n], largest), t)  # Zero for the loser.

    slopes = Slopes(
        lambda x, y, z: _share(x, y, largest),
        lambda x, y, z: _share(y, x, largest),
        joint=joint,
        term=term,
    )
    emit = by_kind(f=f"llvm.{word}imum", i=f"llvm.s{word}", u=f"llvm.u{word}", b=boolean)
    return elementwise(ufunc.__name__, ufunc, slopes, emit, kinds=ANY, is_commutative=True)


maximum = _extremum(np.maximum, "max", "or")
minimum = _extremum(np.minimum, "min", "and")
