"""The view of a diagonal."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.op import FREE, Elements, Index
from anfora.ir.types import Array, Ref, Tensor, Type, expect
from anfora.llvm.code import Code
from anfora.llvm.values import View
from anfora.ops.arrays.memory import accumulate
from anfora.ops.derivative_rules import Linear
from anfora.ops.samples import reals, sample


def _merged(items: tuple[Any, ...], axis: int, item: Any) -> tuple[Any, ...]:
    return (*items[:axis], item, *items[axis + 2 :])


def _infer(base: Any, *, axis: int) -> Type:
    expect(isinstance(base, Array) and 0 <= axis < len(base.shape) - 1, "no such pair of axes")
    rows, columns = base.shape[axis : axis + 2]
    expect(None in (rows, columns) or rows == columns, "the axes differ in size")
    shape = _merged(base.shape, axis, rows)
    return Tensor(base.dtype, shape) if isinstance(base, Tensor) else Ref(base.dtype, shape, False)


def _reference(base: Any, *, axis: int) -> Any:
    """A view by `np.einsum`, since that of `np.diagonal` cannot be written."""
    labels = list(range(base.ndim - 1))
    return np.einsum(base, [*labels[: axis + 1], *labels[axis:]], labels)


def _element(at: Elements, node: Apply, i: Index) -> Node:
    axis = node.attrs["axis"]
    return at.read(node.args[0], (*i[: axis + 1], *i[axis:]))


def _emit(code: Code, node: Apply, view: View) -> View:
    axis = node.attrs["axis"]
    down, across = map(code.integer, view.strides[axis : axis + 2])
    shape = _merged(view.shape, axis, view.shape[axis])
    return replace(view, shape=shape, strides=_merged(view.strides, axis, down + across))


diagonal_view: Op = Op(
    "diagonal_view",
    _infer,
    _reference,
    derivative=Linear(
        add_into=lambda shadow, d, node: accumulate(diagonal_view(shadow, **node.attrs), d)
    ),
    cost=FREE,
    is_view=True,
    extent=lambda node, axis: (node.args[0], axis + (axis > node.attrs["axis"])),
    element=_element,
    emit=_emit,
    samples=lambda: [sample(reals(3, 3), axis=0), sample(reals(2, 18, 18, 2), axis=1)],
)
"""An axis and the next, which have one size, become their diagonal."""
