"""Tensors made from scalars and sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from anfora.ir import OPS, Apply, Constant, Node, Op, constant_of
from anfora.ir.op import FREE
from anfora.ir.types import INT, DType, Shape, Tensor, Type, expect, is_scalar
from anfora.ops.arrays.sizes import (
    Size,
    expect_sizes,
    extent_from_operands,
    fill_sizes,
    sizes_of,
    split_sizes,
)
from anfora.ops.arrays.views import element_at, expand_dims, with_type
from anfora.ops.derivative_rules import ZERO, Linear
from anfora.ops.elementwise.common import broadcast_shape, read_broadcast
from anfora.ops.samples import reals, sample


def _infer_broadcast(x: Any, *sizes: Type, shape: Shape) -> Type:
    expect_sizes(shape, sizes)
    result = Tensor(x.dtype, shape)
    pairs = zip(broadcast_shape([x, result]), shape, strict=True)
    expect(all(size in (None, joint) for joint, size in pairs), "would shrink an axis")
    return result


broadcast = Op(
    "broadcast",
    _infer_broadcast,
    lambda x, *sizes, shape: np.broadcast_to(x, fill_sizes(shape, sizes)),
    derivative=Linear(lambda d, node, n: d),
    cost=FREE,
    fold=lambda x, *sizes, shape: x if x.shape == shape else None,
    extent=extent_from_operands,
    element=lambda at, node, i: read_broadcast(at, node.args[0], i),
    samples=lambda: [sample(reals(1, 5), 4, shape=(None, 5)), sample(1.5, shape=(3,))],
)
"""(x, *sizes) -> `x` broadcast to `shape`. The sizes are those that `shape` leaves as None."""


def broadcast_to(x: Node, sizes: Sequence[Size]) -> Node:
    shape, unknown = split_sizes(sizes)
    return broadcast(x, *unknown, shape=shape)


def broadcast_like(x: Node, model: Node) -> Node:
    """`x`, with the shape of `model` both at run time and in its type."""
    if x.shape == model.shape:
        return x
    return with_type(broadcast_to(x, sizes_of(model)), Tensor(x.dtype, model.shape))


def zeros_like(model: Node) -> Node:
    return broadcast_like(Constant(0, model.dtype), model)


def uniform_value(node: Node) -> Any:
    """The constant that fills a tensor, or None."""
    while isinstance(node, Apply) and (node.op is broadcast or node.op.is_view):
        node = node.args[0]
    return constant_of(node)


def is_zero(node: Node) -> bool:
    return bool(uniform_value(node) == 0)


def _infer_undefined(*sizes: Type, dtype: DType, shape: Shape) -> Type:
    expect_sizes(shape, sizes)
    return Tensor(dtype, shape)


undefined = Op(
    "undefined",
    _infer_undefined,
    lambda *sizes, dtype, shape: np.zeros(fill_sizes(shape, sizes), dtype),
    derivative=ZERO,
    cost=FREE,
    fold=lambda *sizes, dtype, shape: None if shape else Constant(0, dtype),
    extent=extent_from_operands,
    element=lambda at, node, i: Constant(0, node.dtype),
    samples=lambda: [sample(4, dtype=INT, shape=(None, 0))],
)
"""A tensor whose elements do not matter."""


def empty(sizes: Sequence[Size], dtype: DType) -> Node:
    shape, unknown = split_sizes(sizes)
    return undefined(*unknown, dtype=dtype, shape=shape)


def _infer_iota(*sizes: Type, shape: Shape) -> Type:
    expect_sizes(shape, sizes)
    expect(len(shape) == 1, "needs one axis")
    return Tensor(INT, shape)


iota = Op(
    "iota",
    _infer_iota,
    lambda *sizes, shape: np.arange(*fill_sizes(shape, sizes)),
    derivative=ZERO,
    cost=FREE,
    extent=extent_from_operands,
    element=lambda at, node, i: i[0],
    samples=lambda: [sample(20, shape=(None,)), sample(shape=(3,))],
)
"""The vector 0, 1, 2, ... of i64."""


def positions(size: Size, axis: int = 0, rank: int = 1) -> Node:
    """0, 1, ... along one axis of a tensor whose other axes have size 1."""
    shape, unknown = split_sizes([size])
    others = tuple(other for other in range(rank) if other != axis)
    return expand_dims(iota(*unknown, shape=shape), axes=others)


def _infer_stack(*items: Any, shape: tuple[int, ...]) -> Type:
    expect(items and shape and len(items) == math.prod(shape), "needs one operand per element")
    expect(is_scalar(items[0]) and items.count(items[0]) == len(items), "needs like scalars")
    return Tensor(items[0].dtype, shape)


def _expand_stack(*items: Node, shape: tuple[int, ...]) -> Node:
    memory = OPS["allocate"](dtype=items[0].dtype, shape=shape)
    for position, item in zip(np.ndindex(shape), items, strict=True):
        OPS["store"](element_at(memory, position), item)
    return OPS["load"](memory)


stack = Op(
    "stack",
    _infer_stack,
    lambda *items, shape: np.array(items).reshape(shape),
    derivative=Linear(
        lambda d, node, n: element_at(d, list(map(int, np.unravel_index(n, node.attrs["shape"]))))
    ),
    cost=FREE,
    expand=_expand_stack,
    samples=lambda: [sample(*reals(6), shape=(2, 3))],
)
"""A tensor of the given scalars, in C order."""
