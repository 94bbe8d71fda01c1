"""Comparisons, bit operations and selection."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op, constant_of
from anfora.ir.types import BOOL, Tensor, Type, expect
from anfora.llvm.code import Code, Value
from anfora.ops.derivative_rules import ZERO, Linear
from anfora.ops.elementwise.common import (
    ANY,
    BITS,
    INTEGERS,
    broadcast_shape,
    by_kind,
    elementwise,
    formula,
)
from anfora.ops.samples import reals, sample


def _comparison(ufunc: np.ufunc, floats: str, signed: str, unsigned: str) -> Op:
    def fold(x: Node, y: Node) -> Node | None:
        is_decided = x is y and not x.shape and x.dtype.kind != "f"
        return op(0, 0) if is_decided else None

    op = elementwise(
        ufunc.__name__,
        ufunc,
        ZERO,
        by_kind(f=f"fcmp {floats}", i=f"icmp {signed}", ub=f"icmp {unsigned}"),
        kinds=ANY,
        result=BOOL,
        is_commutative=signed == unsigned,
        fold=fold,
    )
    return op


equal = _comparison(np.equal, "oeq", "eq", "eq")
not_equal = _comparison(np.not_equal, "une", "ne", "ne")
less = _comparison(np.less, "olt", "slt", "ult")
less_equal = _comparison(np.less_equal, "ole", "sle", "ule")


def _fold_boolean(deciding: bool) -> Callable[[Node, Node], Node | None]:
    """The `fold` rule of `and` or `or`, whose result is `deciding` if either operand is."""

    def fold(x: Node, y: Node) -> Node | None:
        if x is y:
            return x
        for known, other in ((x, y), (y, x)):
            if constant_of(known) is (not deciding):
                return other
            if constant_of(known) is deciding and not other.shape:
                return known
        return None

    return fold


def _bitwise(ufunc: np.ufunc, instruction: str, **facts: Any) -> Op:
    emit = by_kind(iub=instruction)
    return elementwise(ufunc.__name__, ufunc, ZERO, emit, kinds=BITS, is_commutative=True, **facts)


bitwise_and = _bitwise(np.bitwise_and, "and", fold=_fold_boolean(deciding=False))
bitwise_or = _bitwise(np.bitwise_or, "or", fold=_fold_boolean(deciding=True))
bitwise_xor = _bitwise(np.bitwise_xor, "xor")


def _fold_invert(x: Node) -> Node | None:
    return x.args[0] if isinstance(x, Apply) and x.op is invert else None


invert: Op = elementwise(
    "invert", np.invert, ZERO, formula(operator.invert), kinds=BITS, fold=_fold_invert
)


def _shift(instruction: str) -> Callable[..., Value]:
    def emit(code: Code, node: Apply, x: Value, count: Value) -> Value:
        # LLVM leaves a shift by the width or more undefined; NumPy shifts everything out.
        width = 8 * node.dtype.itemsize
        beyond = x >> (width - 1) if instruction == "ashr" else 0
        fits = code.binary("icmp ult", count, count.like(width))
        return code.select(fits, code.binary(instruction, x, count), beyond)

    return emit


left_shift = elementwise("left_shift", np.left_shift, ZERO, _shift("shl"), kinds=INTEGERS)
right_shift = elementwise(
    "right_shift", np.right_shift, ZERO, by_kind(i=_shift("ashr"), u=_shift("lshr")), kinds=INTEGERS
)


def _infer_where(condition: Any, x: Any, y: Any) -> Type:
    shape = broadcast_shape([condition, x, y])
    expect(condition.dtype == BOOL, "the condition is not boolean")
    expect(x.dtype == y.dtype, "the choices differ in dtype")
    return Tensor(x.dtype, shape)


def _fold_where(condition: Node, x: Node, y: Node) -> Node | None:
    if condition.shape or x.type != y.type:
        return None
    if (known := constant_of(condition)) is not None:
        return x if known else y
    if constant_of(x) is True and constant_of(y) is False:
        return condition
    if constant_of(x) is False and constant_of(y) is True:
        return ~condition
    return x if x == y else None


def emit_select(code: Code, node: Apply, condition: Value, x: Value, y: Value) -> Value:
    """A select. In serial code, one of floats may be written as bit masks instead.

    x86 would use a jump, often mispredicted, unless the condition is a comparison with no other
    use.
    """
    test = node.args[0]
    is_comparison = isinstance(test, Apply) and test.op in (less, less_equal)
    is_comparison = is_comparison and test.args[0].dtype == node.dtype  # type: ignore[attr-defined]
    if not (code.is_serial and x.is_float) or (is_comparison and len(test.uses) == 1):
        return code.select(condition, x, y)
    bits = f"i{8 * node.dtype.itemsize}"
    if is_comparison and all(user.op is node.op for user in test.uses):
        mask = code.select(condition, code.constant(bits, -1).to("bitcast", x.type), 0)
    else:
        mask = condition.to("sext", bits).to("bitcast", x.type)
    # The fence keeps LLVM from seeing that this is a select.
    mask = code.intrinsic("arithmetic.fence", mask).to("bitcast", bits)
    return ((x.to("bitcast", bits) & mask) | (y.to("bitcast", bits) & ~mask)).to("bitcast", x.type)


where: Op = elementwise(
    "where",
    lambda condition, x, y: np.where(condition, x, y),
    Linear(lambda d, node, n: where(node.args[0], *((d, 0), (0, d))[n - 1])),
    emit_select,
    infer=_infer_where,
    fold=_fold_where,
    samples=lambda: [sample(reals(4, 5) > 0, reals(1, 5), 0.5), sample(False, 1.0, 2.0)],
)
