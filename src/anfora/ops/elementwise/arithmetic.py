"""Arithmetic. Every op is total: integers wrap, and dividing one by zero gives zero."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op, constant_of
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, DType, Tensor, Type, expect
from anfora.llvm.code import I1, Code, Value, register_type
from anfora.ops.derivative_rules import LATE, ZERO, Linear, Pinning, Product, Slopes
from anfora.ops.elementwise.common import (
    ANY,
    NUMBERS,
    Emit,
    broadcast_shape,
    by_kind,
    elementwise,
    formula,
)
from anfora.ops.elementwise.float_to_integer import emit_conversion
from anfora.ops.samples import points, reals, sample

DIVISION_COST = 4


def _integer_identity(value: int, *, either_side: bool) -> Callable[[Node, Node], Node | None]:
    def fold(x: Node, y: Node) -> Node | None:
        if x.dtype.kind not in "iu":
            return None
        if constant_of(y) == value:
            return x
        return y if either_side and constant_of(x) == value else None

    return fold


add = elementwise(
    "add",
    np.add,
    Linear(lambda d, node, n: d),
    by_kind(f="fadd", iu="add", b="or"),
    kinds=ANY + "c",
    is_commutative=True,
    fold=_integer_identity(0, either_side=True),
)
subtract = elementwise(
    "subtract",
    np.subtract,
    Linear(lambda d, node, n: -d if n else d),
    by_kind(f="fsub", iu="sub"),
    kinds=NUMBERS,
    fold=_integer_identity(0, either_side=False),
)
multiply = elementwise(
    "multiply",
    np.multiply,
    Product(),
    by_kind(f="fmul", iu="mul", b="and"),
    kinds=ANY,
    is_commutative=True,
    fold=_integer_identity(1, either_side=True),
    special_samples=points((0, 0), (0, 2)),
)
divide = elementwise(
    "divide",
    np.divide,
    Pinning(lambda x, y, z: 1 / y, lambda x, y, z: -z * (1 / y), flat=(0, 1)),
    by_kind(f="fdiv"),
    cost=DIVISION_COST,
    special_samples=points((0, 2), (1e-17, 1e-9)),
)
negative = elementwise(
    "negative", np.negative, Linear(lambda d, node, n: -d), formula(operator.neg), kinds=NUMBERS
)
sign = elementwise(
    "sign",
    np.sign,
    ZERO,
    by_kind(
        fi=lambda code, _, x: code.select(
            x > 0, 1, code.select(x < 0, -1, code.select(x.equals(0), 0, x))
        ),
        u=lambda code, _, x: x.differs(0).to("zext", x.type),
    ),
    kinds=NUMBERS,
)
absolute = elementwise(
    "absolute",
    np.absolute,
    Slopes(lambda x, y: sign(x)),
    by_kind(f="llvm.fabs", i=lambda code, _, x: code.select(x < 0, -x, x), ub=formula(lambda x: x)),
    kinds=ANY,
)
copysign = elementwise(
    "copysign",
    np.copysign,
    Slopes(lambda x, y, z: sign(x) * sign(z), None),
    by_kind(f="llvm.copysign"),
)
floor = elementwise("floor", np.floor, ZERO, by_kind(f="llvm.floor"))
ceil = elementwise("ceil", np.ceil, ZERO, by_kind(f="llvm.ceil"))
trunc = elementwise("trunc", np.trunc, ZERO, by_kind(f="llvm.trunc"))
rint = elementwise("rint", np.rint, ZERO, by_kind(f="llvm.rint"))


# Division that rounds down


def _signed_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    code = x.code
    # LLVM leaves both x / 0 and the lowest integer / -1 undefined.
    divisor = code.select(y.equals(0) | y.equals(-1), 1, y)
    quotient, rest = x / divisor, code.binary("srem", x, divisor)
    # LLVM rounds towards zero, which is one too high where the signs differ.
    is_short = rest.differs(0) & ((rest ^ y) < 0)
    quotient = code.select(y.equals(-1), -x, code.select(is_short, quotient - 1, quotient))
    return code.select(y.equals(0), 0, quotient), code.select(is_short, rest + y, rest)


def _unsigned_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    code = x.code
    divisor = code.select(y.equals(0), 1, y)
    quotient = code.select(y.equals(0), 0, code.binary("udiv", x, divisor))
    return quotient, code.binary("urem", x, divisor)


def _float_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    """The steps of NumPy's and CPython's `divmod`, so that rounding and signed zeros agree."""
    code = x.code
    rest = code.binary("frem", x, y)
    is_short = rest.differs(0) & ((rest < 0) ^ (y < 0))
    near = (x - rest) / y
    near = code.select(is_short, near - 1, near)
    whole = code.intrinsic("floor", near)
    whole = code.select(near - whole > 0.5, whole + 1, whole)
    quotient = code.select(near.equals(0), code.intrinsic("copysign", x.like(0), x / y), whole)
    rest = code.select(is_short, rest + y, code.intrinsic("copysign", rest, y))
    return code.select(y.equals(0), x / y, quotient), rest


def _divmod_part(part: int) -> Emit:
    return by_kind(
        f=formula(lambda x, y: _float_divmod(x, y)[part]),
        i=formula(lambda x, y: _signed_divmod(x, y)[part]),
        u=formula(lambda x, y: _unsigned_divmod(x, y)[part]),
    )


floor_divide = elementwise(
    "floor_divide", np.floor_divide, ZERO, _divmod_part(0), kinds=NUMBERS, cost=COSTLY
)
remainder = elementwise(
    "remainder",
    np.remainder,
    Slopes(lambda x, y, z: 1.0, lambda x, y, z: -(x // y), flat=(1,)),
    _divmod_part(1),
    kinds=NUMBERS,
    cost=COSTLY,
)


# Python's integers


def _overflow_test(name: str, exact: Callable[[int, int], int], instruction: str) -> Op:
    """Declares an op that says whether the exact result for two i64 lies outside their range."""

    def reference(x: Any, y: Any) -> Any:
        return not -(2**63) <= exact(int(x), int(y)) < 2**63

    def emit(code: Code, _: Apply, x: Value, y: Value) -> Value:
        pair = code.call("{i64, i1}", f"llvm.s{instruction}.with.overflow.i64", x, y)
        return code.emit(I1, f"extractvalue {pair}, 1")

    return elementwise(
        name,
        reference,
        ZERO,
        emit,
        kinds="i",
        result=BOOL,
        samples=lambda: [sample(x, y) for x in (3, 2**62, -(2**63)) for y in (-1, 2**62)],
    )


add_overflows = _overflow_test("add_overflows", operator.add, "add")
subtract_overflows = _overflow_test("subtract_overflows", operator.sub, "sub")
multiply_overflows = _overflow_test("multiply_overflows", operator.mul, "mul")


# Conversion


def _emit_cast(code: Code, node: Apply, x: Value) -> Any:
    source, target = node.args[0].dtype, node.dtype
    type_ = register_type(target)
    if target == BOOL:
        return x.differs(0)
    if source.kind != "f" and target.kind == "f":
        return x.to("sitofp" if source.kind == "i" else "uitofp", type_)
    if source.kind == "f" and target.kind == "f":
        return x.to("fpext" if target.itemsize > source.itemsize else "fptrunc", type_)
    if source.kind == "f":
        return emit_conversion(x, source, target)
    if x.type == type_:
        return x
    if int(x.type[1:]) > 8 * target.itemsize:
        return x.to("trunc", type_)
    return x.to("sext" if source.kind == "i" else "zext", type_)


def _infer_cast(x: Type, *, dtype: DType) -> Type:
    return Tensor(dtype, broadcast_shape([x]))


cast: Op = elementwise(
    "cast",
    lambda x, dtype: x.astype(dtype),
    Linear(lambda d, node, n: cast(d, dtype=node.args[0].dtype)),
    _emit_cast,
    infer=_infer_cast,
    fold=lambda x, dtype: x if x.dtype.num == dtype.num else None,
    samples=lambda: [
        sample(reals(20, low=0.0, high=100.0).astype(source), dtype=np.dtype(target))
        for source in ("f8", "f4", "i8", "u1", "?")
        for target in ("f8", "f4", "i2", "u8", "?")
    ],
)


# The arithmetic of derivatives


def _emit_scale(code: Code, _: Apply, d: Value, slope: Value) -> Value:
    return code.select(d.equals(0), 0, d * slope)


def _fold_scale(d: Node, slope: Node) -> Node | None:
    known = constant_of(slope)
    return d if known == 1 else -d if known == -1 else None


scale: Op = elementwise(
    "scale",
    lambda d, slope: np.where(d == 0, 0, d * slope),
    Slopes(
        lambda d, slope, z: slope,
        lambda d, slope, z: d,
        joint=lambda c, d, slope: (scale(c, slope), scale_each(c, d)),
        term=lambda n, t, d, slope: scale(d, t) if n else scale(t, slope),
    ),
    _emit_scale,
    fold=_fold_scale,
)
"""`d * slope`, but zero where `d` is zero, so that an unselected NaN slope does no harm."""

scale_each: Op = elementwise(
    "scale_each",
    lambda c, d: np.where((c == 0) | (d == 0), 0, c * d),
    Slopes(
        lambda c, d, z: d,
        lambda c, d, z: c,
        joint=lambda e, c, d: (scale_each(e, d), scale_each(e, c)),
        term=lambda n, t, c, d: scale_each(t, c if n else d),
    ),
    lambda code, _, c, d: code.select(c.equals(0) | d.equals(0), 0, c * d),
    fold=_fold_scale,
)
"""A product that is zero where either factor is, even if the other is infinite or NaN.

It multiplies two cotangents, or a cotangent and the slope in a `flat` operand (see `Slopes`).
"""


def _infer_sum(*terms: Any) -> Type:
    expect(terms, "needs a term")
    shape = broadcast_shape(terms)
    expect(all(t.dtype == terms[0].dtype != BOOL for t in terms), "needs one numeric dtype")
    return Tensor(terms[0].dtype, shape)


accumulate_n = elementwise(
    "accumulate_n",
    lambda *terms: functools.reduce(np.add, terms),
    Linear(lambda d, node, n: d),
    formula(lambda *terms: functools.reduce(operator.add, terms)),
    kinds=NUMBERS,
    arity=3,
    infer=_infer_sum,
)
"""The sum of any number of cotangents. Neither their grouping nor the sign of a zero is kept."""

add_in_any_order = elementwise(
    "add_in_any_order",
    lambda total, term: total + term,
    LATE,
    by_kind(f="fadd reassoc nsz", iu="add"),
    kinds=NUMBERS,
)
"""One step of an array's sum, which LLVM may regroup in order to vectorise."""
