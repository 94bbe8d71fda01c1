"""Emits the ops of a loop that is `in_lanes`, whose tensors are vectors. See Note [Lanes]."""

from __future__ import annotations

from collections.abc import Sequence

from anfora.ir import Apply
from anfora.ir.types import BOOL, has_axes
from anfora.llvm import lanes
from anfora.llvm.code import Code, Value, register_type
from anfora.ops.arrays.creation import broadcast, iota
from anfora.ops.arrays.reductions import reduce_max, reduce_min, reduce_sum
from anfora.ops.arrays.views import index

_REDUCTIONS = {reduce_sum: "add", reduce_max: "smax", reduce_min: "smin"}
_OF_MASKS = {reduce_max: "or", reduce_min: "and"}


def is_on_vectors(node: Apply) -> bool:
    """Whether a statement computes with vectors, and does not only move them about."""
    if node.op.is_elementwise or node.op is broadcast or node.op is iota:
        return has_axes(node.type)
    return (node.op is index or node.op in _REDUCTIONS) and has_axes(node.args[0].type)


def emit_on_vectors(code: Code, node: Apply, operands: Sequence[Value]) -> Value:
    if node.op is iota:
        return lanes.lane_numbers(code, node.type.size)
    if node.op is broadcast:
        return lanes.splat(operands[0], node.type.size)
    if node.op is index:
        return lanes.extract(*operands)
    if node.op in _REDUCTIONS:
        return lanes.reduce((_OF_MASKS if node.dtype == BOOL else _REDUCTIONS)[node.op], *operands)

    def write(inner: Code, *values: Value) -> Value:
        assert node.op.emit is not None
        return node.op.emit(inner, node, *values)  # type: ignore[no-any-return]

    return lanes.each_lane(code, write, register_type(node.dtype), *operands)
