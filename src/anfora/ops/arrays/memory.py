"""References: making them, reading them and writing through them."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import OPS, Apply, Effect, Node, Op
from anfora.ir.op import FREE
from anfora.ir.types import UNIT, Array, DType, Ref, Shape, Table, Tensor, Tuple, Type, expect
from anfora.llvm import runtime
from anfora.llvm.code import DOUBLE, Code, Integer, Value
from anfora.llvm.values import View, dense_strides
from anfora.ops.arrays.creation import undefined
from anfora.ops.arrays.sizes import (
    expect_sizes,
    extent_from_operands,
    fill_sizes,
    same_extent,
    sizes_of,
)
from anfora.ops.arrays.views import element_at, with_type
from anfora.ops.containers import make_tuple
from anfora.ops.derivative_rules import LATE, STRUCTURAL
from anfora.ops.elementwise.common import broadcast_shape

_MOST_BYTES = 2**56


def _infer_allocate(*sizes: Type, dtype: DType, shape: Shape) -> Type:
    expect_sizes(shape, sizes)
    return Ref(dtype, shape)


def _emit_allocate(code: Code, node: Apply, *sizes: Value) -> View:
    shape = fill_sizes(node.shape, sizes)
    total: Integer = node.dtype.itemsize
    for size in shape:
        total = total * size
    if not (isinstance(total, int) and total <= _MOST_BYTES):
        # The byte count is estimated in floating point, where it cannot wrap.
        estimate = code.constant(DOUBLE, node.dtype.itemsize)
        for size in shape:
            estimate *= code.integer(size).to("sitofp", DOUBLE)
        runtime.fail_if(estimate > _MOST_BYTES, runtime.OUT_OF_MEMORY, node.position)
    block = runtime.allocate(code, total, node.position)
    data = code.offset(block, runtime.HEADER_BYTES)
    return View(node.dtype, block, data, shape, dense_strides(shape))


allocate = Op(
    "allocate",
    _infer_allocate,
    lambda *sizes, dtype, shape: np.zeros(fill_sizes(shape, sizes), dtype),
    derivative=LATE,
    effects=Effect.ALLOCATE,
    extent=extent_from_operands,
    emit=_emit_allocate,
)
"""Fresh memory with unspecified contents."""


def allocate_like(model: Node) -> Node:
    pairs = zip(sizes_of(model), model.shape, strict=True)
    unknown = [size for size, known in pairs if known is None]
    return allocate(*unknown, dtype=model.dtype, shape=model.shape)


def _infer_ref(value: Any) -> Type:
    expect(isinstance(value, Tensor), "needs a tensor")
    return Ref(value.dtype, value.shape)


def copy_to_memory(value: Node) -> Node:
    """The expansion of `ref`. An `undefined` tensor is not copied."""
    memory = allocate_like(value)
    if not (isinstance(value, Apply) and value.op is undefined):
        store(memory, value)
    return memory


ref = Op(
    "ref",
    _infer_ref,
    lambda value: np.array(value, order="C"),
    derivative=STRUCTURAL,
    effects=Effect.ALLOCATE,
    extent=same_extent,
    expand=copy_to_memory,
)
"""Fresh memory that holds a tensor."""

share = Op(
    "share",
    _infer_ref,
    ref.reference,
    derivative=LATE,
    extent=same_extent,
    lowered_by="lower_arrays",
)
"""Contiguous memory that holds a tensor and is never written, so it need not be a copy."""


def _infer_load(memory: Any) -> Type:
    expect(isinstance(memory, Ref), "needs a reference")
    return Tensor(memory.dtype, memory.shape)


load: Op = Op(
    "load",
    _infer_load,
    np.array,
    derivative=STRUCTURAL,
    effects=Effect.READ,
    cost=FREE,
    extent=same_extent,
    element=lambda at, node, i: load(element_at(node.args[0], i)),
    emit=lambda code, node, view: view.read(),
)
"""The tensor that a reference holds now."""


def _infer_write(memory: Any, value: Any) -> Type:
    target: Any = _infer_load(memory)
    pairs = zip(broadcast_shape([target, value]), target.shape, strict=True)
    expect(all(size in (None, joint) for joint, size in pairs), "the value is too large")
    expect(value.dtype == target.dtype, "the value has another dtype")
    return UNIT


def _store_reference(memory: Any, value: Any) -> tuple[()]:
    memory[...] = value
    return ()


def _write(name: str, reference: Any, emit: Any) -> Op:
    return Op(
        name,
        _infer_write,
        reference,
        derivative=STRUCTURAL,
        effects=Effect.WRITE,
        writes=(0,),
        emit=emit,
    )


store = _write("store", _store_reference, lambda code, node, view, value: view.write(value))
"""(memory, value): writes the value, broadcast to the memory's shape."""
accumulate = _write(
    "accumulate",
    lambda memory, value: _store_reference(memory, memory + value),
    lambda code, node, view, value: view.write(view.read() + value),
)
"""Adds a value into memory."""


def _infer_view_or_copy(source: Type, result: Type, *, is_kept: bool = False) -> Type:
    expect(isinstance(source, Ref) and isinstance(result, Ref), "needs references")
    return UNIT


view_or_copy = Op(
    "view_or_copy",
    _infer_view_or_copy,
    lambda source, result, is_kept=False: (),
    derivative=STRUCTURAL,
    effects=Effect.FAIL,
    lowered_by="refuse_ambiguous_writes",
)
"""(source, result): marks that in NumPy the two may or may not share memory.

A write whose effect would depend on that is refused. With `is_kept`, the result stands for a copy
that a host op was given, and may look at again at any time.
"""


def placeholder(type_: Type) -> Node:
    """Some value of this type, for a path on which it is never used."""
    if isinstance(type_, Table):
        return OPS["new_table"](0, type=type_)
    if isinstance(type_, Tuple):
        return make_tuple(*map(placeholder, type_.items))
    assert isinstance(type_, Array)
    empty = undefined(*[0] * type_.shape.count(None), dtype=type_.dtype, shape=type_.shape)
    return with_type(ref(empty), type_) if isinstance(type_, Ref) else empty
