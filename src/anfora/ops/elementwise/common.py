"""What all elementwise ops share: their typing, their `element` rule, and ways to emit them.

Operands have one dtype. Each is a scalar or has the result's rank, and only an axis whose size is
1 in the type is broadcast. The front end makes everything else explicit.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from anfora.ir import Apply, Node, Op, integer
from anfora.ir.op import CHEAP, Elements, Index
from anfora.ir.types import DType, Shape, Tensor, Type, expect, scalar
from anfora.llvm import vector_math
from anfora.llvm.code import Code, Value, in_double
from anfora.ops.samples import Sample, reals, sample

Emit: TypeAlias = Callable[..., Value]
"""An op's `emit` rule: (code, node, *operand values) -> value."""

FLOATS, INTEGERS, NUMBERS, BITS, ANY = "f", "iu", "fiu", "iub", "fiub"
"""Sets of dtypes, as strings of NumPy's `dtype.kind` codes."""


def broadcast_shape(types: Sequence[Any]) -> Shape:
    """The shape that tensors of these types broadcast to. Raises if they do not."""
    shape: Shape = ()
    for type_ in types:
        expect(isinstance(type_, Tensor), "needs tensors")
        if not shape or type_.shape == shape:
            shape = type_.shape
        elif type_.shape:
            expect(len(type_.shape) == len(shape), "operands differ in rank")
            shape = tuple(map(_common_size, shape, type_.shape))
    return shape


def _common_size(left: int | None, right: int | None) -> int | None:
    if left == 1 or right == 1:
        return right if left == 1 else left
    expect(left is None or right is None or left == right, "operands differ in shape")
    return right if left is None else left


def broadcast_extent(node: Apply, axis: int) -> tuple[Node, int]:
    """The `extent` rule of an elementwise op: the first operand whose size there is unknown."""
    return next(arg for arg in node.args if arg.shape and arg.shape[axis] is None), axis


def read_broadcast(at: Elements, array: Node, index: Index) -> Node:
    """The element of `array` that broadcasting puts at `index`."""
    pairs = zip(array.shape, index, strict=False)
    return at.read(array, tuple(integer(0) if size == 1 else i for size, i in pairs))


def _element(at: Elements, node: Apply, index: Index) -> Node:
    return node.op(*(read_broadcast(at, arg, index) for arg in node.args), **node.attrs)


def elementwise(
    name: str,
    reference: Callable[..., Any],
    derivative: object,
    emit: Emit | None,
    *,
    kinds: str = FLOATS,
    arity: int | None = None,
    result: DType | None = None,
    domain: tuple[float, float] = (-2.0, 2.0),
    cost: int = CHEAP,
    takes: Callable[..., bool] = lambda: True,
    **facts: Any,
) -> Op:
    """Declares an elementwise op for dtypes of these `kinds`. Its float samples lie in `domain`.

    Unless given, `arity` is that of the reference, and the `result` dtype that of the operands.
    `takes(**attributes)` says whether their values suit it. `facts` are further fields of `Op`.
    """
    count = arity or getattr(reference, "nin", 0) or len(inspect.signature(reference).parameters)

    def infer(*types: Any, **attributes: Any) -> Type:
        expect(takes(**attributes), "an attribute is out of range")
        expect(len(types) == count, "wrong number of operands")
        shape, dtype = broadcast_shape(types), types[0].dtype
        for type_ in types[1:]:
            expect(type_.dtype == dtype, "operands differ in dtype")
        expect(dtype.kind in kinds, "is not defined for this dtype")
        return Tensor(result or dtype, shape) if shape else scalar(result or dtype)

    def samples() -> list[Sample]:
        shapes = [(4, 5), (1, 5), ()][:count]
        floats = [reals(*s, low=domain[0], high=domain[1], seed=n) for n, s in enumerate(shapes)]
        whole = [np.round(4 * x) for x in floats]
        by_kind = {
            "f": [floats, [x.astype("f4") for x in floats], [x.flat[0] for x in floats]],
            "i": [[x.astype(dtype) for x in whole] for dtype in ("i8", "i1")],
            "u": [[np.abs(x).astype("u4") for x in whole]],
            "b": [[x > 0 for x in floats]],
            "c": [[x + 1j * x * x for x in floats]],
        }
        return [sample(*operands) for kind in kinds for operands in by_kind[kind]]

    facts.setdefault("samples", samples)
    return Op(
        name,
        facts.pop("infer", infer),
        reference,
        derivative=derivative,
        cost=cost,
        is_elementwise=True,
        extent=broadcast_extent,
        element=_element,
        emit=emit,
        **facts,
    )


def by_kind(**emitters: str | Emit) -> Emit:
    """An `emit` rule that depends on the operands' `dtype.kind`, as in `f="fadd", iu="add"`.

    A string names an LLVM instruction, or a function whose name starts with `llvm.`.
    """
    table = {kind: emitter for kinds, emitter in emitters.items() for kind in kinds}

    def emit(code: Code, node: Apply, *args: Value) -> Value:
        emitter = table[node.args[0].dtype.kind]
        if not isinstance(emitter, str):
            return emitter(code, node, *args)
        if emitter.startswith("llvm."):
            return code.intrinsic(emitter.removeprefix("llvm."), *args)
        return code.binary(emitter, *args)

    return emit


def math_routine(name: str, write: Callable[..., Value]) -> Emit:
    """An `emit` rule for a math function.

    Scalar code is `write(*doubles)`, a pure call. A vector loop inlines the function `name` from
    `llvm/vector_math/`.
    """

    def emit(code: Code, _: Apply, *args: Value) -> Value:
        if code.access_group:
            return vector_math.call(name, write, *args)
        return in_double(write, *args)

    return emit


def libm(name: str) -> Emit:
    """The `math_routine` whose scalar code calls libm, which has less latency, as CPython does."""
    return math_routine(name, lambda *args: args[0].code.pure_call(name, *args))


def formula(write: Callable[..., Any]) -> Emit:
    """The `emit` rule that gives `write(*operand values)`."""
    return lambda code, node, *args: write(*args)
