"""Reading and adding through arrays of indices, which are already in range.

The index tensors broadcast together and stand for the leading axes of the array.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.op import Elements, Index
from anfora.ir.types import INT, UNIT, Ref, Shape, Tensor, Type, expect
from anfora.ops.derivative_rules import STRUCTURAL, Linear
from anfora.ops.elementwise.common import broadcast_shape, read_broadcast
from anfora.ops.samples import reals, sample


def _gathered_shape(array: Any, indices: Sequence[Any]) -> Shape:
    shape = broadcast_shape(indices)
    expect(0 < len(indices) <= len(array.shape), "wrong number of index tensors")
    expect(all(i.dtype == INT for i in indices), "needs i64 indices")
    return (*shape, *array.shape[len(indices) :])


def _infer_gather(array: Any, *indices: Type) -> Type:
    expect(isinstance(array, Tensor), "needs a tensor")
    return Tensor(array.dtype, _gathered_shape(array, indices))


def _gather_extent(node: Apply, axis: int) -> tuple[Node, int]:
    array, *indices = node.args
    rank = max(i.ndim for i in indices)
    if axis >= rank:
        return array, axis - rank + len(indices)
    return next(i for i in indices if i.shape and i.shape[axis] is None), axis


def indirect_position(at: Elements, indices: Sequence[Node], position: Index) -> Index:
    """Where in the array the element at `position` of the gathered tensor lies."""
    rank = max(i.ndim for i in indices)
    return (*(read_broadcast(at, i, position) for i in indices), *position[rank:])


gather = Op(
    "gather",
    _infer_gather,
    lambda array, *indices: array[indices],
    derivative=Linear(add_into=lambda shadow, d, node: scatter_add(shadow, d, *node.args[1:])),
    needs_checks=lambda node: True,
    extent=_gather_extent,
    element=lambda at, node, i: at.read(node.args[0], indirect_position(at, node.args[1:], i)),
    samples=lambda: [
        sample(reals(9, 4), [2, 0, 2, 8, 1]),
        sample(reals(3, 2), [[2], [0], [2]], [[1, 0]]),
    ],
)
"""(array, *indices) -> `array[indices]`."""


def _infer_scatter_add(memory: Any, value: Any, *indices: Type) -> Type:
    expect(isinstance(memory, Ref), "needs a reference")
    target = Tensor(memory.dtype, _gathered_shape(memory, indices))
    expect(value.dtype == target.dtype and len(value.shape) == len(target.shape), "bad value")
    broadcast_shape([target, value])
    return UNIT


def _scatter_add_reference(memory: Any, value: Any, *indices: Any) -> tuple[()]:
    np.add.at(memory, indices, value)
    return ()


scatter_add: Op = Op(
    "scatter_add",
    _infer_scatter_add,
    _scatter_add_reference,
    derivative=STRUCTURAL,
    effects=Effect.WRITE,
    writes=(0,),
    lowered_by="lower_arrays",
)
"""(memory, value, *indices): adds each element of `value` where `gather` would read it."""
