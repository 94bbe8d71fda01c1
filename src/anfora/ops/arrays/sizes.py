"""Sizes of axes at run time. Equal sizes tend to fold to one node, which acts as their symbol."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op, constant_of, integer
from anfora.ir.types import INT, Array, Shape, Type, expect, scalar
from anfora.ops.derivative_rules import ZERO
from anfora.ops.samples import reals, sample

Size = Node | int
"""A size or an index: an i64 node, or a Python int."""


def resolve_size(array: Node, axis: int) -> Node | tuple[Node, int]:
    """An integer node that holds the size, or else the earliest array axis known to equal it."""
    while (known := array.shape[axis]) is None:
        if not (isinstance(array, Apply) and array.op.extent):
            return array, axis
        source = array.op.extent(array, axis)
        if isinstance(source, Node):
            return source
        array, axis = source
    return integer(known)


def _infer_dim(array: Type, *, axis: int) -> Type:
    expect(isinstance(array, Array) and 0 <= axis < len(array.shape), "no such axis")
    return scalar(INT)


def _fold_dim(array: Node, *, axis: int) -> Node | None:
    source = resolve_size(array, axis)
    if isinstance(source, Node):
        return source
    return None if source[0] is array else dim(source[0], axis=source[1])


dim = Op(
    "dim",
    _infer_dim,
    lambda array, axis: np.shape(array)[axis],
    derivative=ZERO,
    fold=_fold_dim,
    emit=lambda code, node, view: code.integer(view.shape[node.attrs["axis"]]),
    samples=lambda: [sample(reals(2, 3), axis=1)],
)
"""The size of one axis of a tensor or a reference."""


def sizes_of(array: Node) -> tuple[Node, ...]:
    return tuple(
        dim(array, axis=axis) if known is None else integer(known)
        for axis, known in enumerate(array.shape)
    )


def split_sizes(sizes: Sequence[Size]) -> tuple[Shape, list[Node]]:
    """A `shape` attribute, with None for each size that is not constant, and those sizes."""
    shape = tuple(constant_of(size) if isinstance(size, Node) else size for size in sizes)
    pairs = zip(sizes, shape, strict=True)
    return shape, [size for size, known in pairs if known is None and isinstance(size, Node)]


def fill_sizes(shape: Shape, sizes: Sequence[Any]) -> tuple[Any, ...]:
    """The inverse of `split_sizes`: `shape`, with the next of `sizes` for each None."""
    remaining = iter(sizes)
    return tuple(next(remaining) if known is None else known for known in shape)


def expect_sizes(shape: Shape, sizes: Sequence[Type]) -> None:
    expect(list(sizes) == [scalar(INT)] * shape.count(None), "needs an i64 per unknown size")


def extent_from_operands(node: Apply, axis: int) -> Node:
    """The `extent` rule of an op whose last operands give the sizes that its `shape` lacks."""
    return node.args[-node.shape[axis:].count(None)]


def same_extent(node: Apply, axis: int) -> tuple[Node, int]:
    """The `extent` rule of an op whose result has the sizes of its first operand."""
    return node.args[0], axis
