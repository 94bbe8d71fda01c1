"""Views. Each op selects from a tensor to give a tensor, or from a reference to give a reference.

Indices and sizes are already in range here: checks before them see to that.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anfora.ir import OPS, Apply, Node, Op, constant_of, integer
from anfora.ir.op import FREE, Elements, Index
from anfora.ir.types import INT, Array, Ref, Shape, Tensor, Type, expect, scalar
from anfora.llvm.code import Code, Integer, Value
from anfora.llvm.values import View, dense_strides, times
from anfora.ops.arrays.sizes import (
    Size,
    expect_sizes,
    extent_from_operands,
    fill_sizes,
    resolve_size,
    same_extent,
    sizes_of,
    split_sizes,
)
from anfora.ops.derivative_rules import Linear
from anfora.ops.samples import reals, sample


def _view(name: str, infer: Any, reference: Any, transpose: Any = None, **facts: Any) -> Op:
    def add_into(shadow: Node, d: Node, node: Apply) -> Node:
        return OPS["accumulate"](node.op(shadow, *node.args[1:], **node.attrs), d)

    derivative = Linear(transpose) if transpose else Linear(add_into=add_into)
    return Op(name, infer, reference, derivative=derivative, cost=FREE, is_view=True, **facts)


def _selected(base: Any, shape: Shape, *, stays_dense: bool) -> Type:
    """The type of a view of `base`. `stays_dense` says that it keeps contiguous memory so."""
    expect(isinstance(base, Array), "needs an array")
    if isinstance(base, Tensor):
        return Tensor(base.dtype, shape)
    is_single = base.dtype.kind != "c" and all(size == 1 for size in shape)
    return Ref(base.dtype, shape, (base.contiguous and stays_dense) or is_single)


def _without(items: Sequence[Any], axes: Sequence[int]) -> tuple[Any, ...]:
    return tuple(item for axis, item in enumerate(items) if axis not in axes)


def _inserted(items: Sequence[Any], axes: Sequence[int], extra: Sequence[Any]) -> tuple[Any, ...]:
    """`items`, with `extra` put in so that they end up at `axes`."""
    merged = list(items)
    for axis, item in zip(axes, extra, strict=True):
        merged.insert(axis, item)
    return tuple(merged)


def expect_axes(axes: Sequence[int], rank: int) -> None:
    expect(list(axes) == [axis for axis in range(rank) if axis in axes], "bad axes")


# index


def _infer_index(base: Any, *indices: Type, axes: tuple[int, ...]) -> Type:
    expect_axes(axes, len(base.shape))
    expect(indices == (scalar(INT),) * len(axes), "needs an i64 per axis")
    kept = [axis for axis, size in enumerate(base.shape) if axis not in axes and size != 1]
    fixed = [axis for axis in axes if base.shape[axis] != 1]
    is_dense = not kept or not fixed or fixed[-1] < kept[0]
    return _selected(base, _without(base.shape, axes), stays_dense=is_dense)


def _index_reference(base: Any, *indices: Any, axes: tuple[int, ...]) -> Any:
    if any(i < 0 for i in indices):
        raise IndexError("an index reached the IR unchecked")
    return base[(*_inserted([slice(None)] * (base.ndim - len(axes)), axes, indices), ...)]


def _emit_index(code: Code, node: Apply, view: View, *indices: Value) -> View:
    axes = node.attrs["axes"]
    for axis, i in zip(axes, indices, strict=True):
        view = replace(view, data=view.moved(times(i, view.strides[axis])))
    return replace(view, shape=_without(view.shape, axes), strides=_without(view.strides, axes))


def known_position(shape: Shape, indices: Sequence[Node]) -> tuple[int, ...] | None:
    """The indices as numbers, if they are constants that lie within `shape`."""
    numbers = tuple(map(constant_of, indices))
    pairs = zip(numbers, shape, strict=True)
    return numbers if all(None not in pair and 0 <= pair[0] < pair[1] for pair in pairs) else None


def _index_position(base: Node, indices: Sequence[Node], axes: Sequence[int]) -> Any:
    return known_position(tuple(base.shape[axis] for axis in axes), indices)


def _fold_index(base: Node, *indices: Node, axes: tuple[int, ...]) -> Node | None:
    if not axes:
        return base
    is_narrow = all(base.shape[axis] == 1 for axis in axes) and len(axes) < base.ndim
    if is_narrow and _index_position(base, indices, axes):
        return squeeze(base, axes=axes)
    if isinstance(base, Apply) and base.op is OPS["interleave"] and axes == (base.ndim - 1,):
        position = _index_position(base, indices, axes)
        return position and base.args[position[0]]  # type: ignore[no-any-return]
    if isinstance(base, Apply) and base.op is OPS["stack"] and len(axes) == base.ndim:
        position = _index_position(base, indices, axes)
        return position and base.args[np.ravel_multi_index(position, base.attrs["shape"])]  # type: ignore[no-any-return]
    return None


index = _view(
    "index",
    _infer_index,
    _index_reference,
    fold=_fold_index,
    needs_checks=lambda n: _index_position(n.args[0], n.args[1:], n.attrs["axes"]) is None,
    extent=lambda n, axis: (n.args[0], _without(range(n.args[0].ndim), n.attrs["axes"])[axis]),
    element=lambda at, n, i: at.read(n.args[0], _inserted(i, n.attrs["axes"], n.args[1:])),
    emit=_emit_index,
    samples=lambda: [sample(reals(3, 4, 5), 2, axes=(1,)), sample(reals(3, 2), 2, 1, axes=(0, 1))],
)
"""(array, *indices) -> the array with each of `axes` fixed at one index, and dropped."""


def element_at(array: Node, indices: Sequence[Size]) -> Node:
    """`array[indices]`: an element, or a subarray if there are fewer indices than axes."""
    return index(array, *indices, axes=tuple(range(len(indices))))


# slice


def _infer_slice(base: Any, *bounds: Type, axis: int, size: int | None, unit: bool) -> Type:
    expect(0 <= axis < len(base.shape), "no such axis")
    expect(bounds == (scalar(INT),) * 3, "needs an i64 start, count and step")
    shape = (*base.shape[:axis], size, *base.shape[axis + 1 :])
    return _selected(base, shape, stays_dense=unit and all(n == 1 for n in base.shape[:axis]))


def _slice_reference(base: Any, start: Any, count: Any, step: Any, *, axis: int, **_: Any) -> Any:
    before = (slice(None),) * axis
    return base[(*before, slice(start, None, step))][(*before, slice(count))]


def _replaced(items: Sequence[Any], axis: int, item: Any) -> tuple[Any, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


def _slice_element(at: Elements, node: Apply, i: Index) -> Node:
    (base, start, _, step), axis = node.args, node.attrs["axis"]
    return at.read(base, _replaced(i, axis, start + i[axis] * step))


def _emit_slice(code: Code, node: Apply, view: View, *bounds: Value) -> View:
    (start, count, step), axis = bounds, node.attrs["axis"]
    stride = view.strides[axis]
    return replace(
        view,
        data=view.moved(times(start, stride)),
        shape=_replaced(view.shape, axis, count if node.shape[axis] is None else node.shape[axis]),
        strides=_replaced(view.strides, axis, stride if node.attrs["unit"] else step * stride),
    )


def _fold_slice(base: Node, *bounds: Node, axis: int, size: int | None, unit: bool) -> Node | None:
    is_whole = bounds == (integer(0), resolve_size(base, axis), integer(1))
    return base if is_whole and size == base.shape[axis] else None


slice_ = _view(
    "slice",
    _infer_slice,
    _slice_reference,
    fold=_fold_slice,
    needs_checks=lambda node: any(constant_of(bound) is None for bound in node.args[1:]),
    extent=lambda node, axis: node.args[2] if axis == node.attrs["axis"] else (node.args[0], axis),
    element=_slice_element,
    emit=_emit_slice,
    samples=lambda: [
        sample(reals(9, 4), 1, 6, 1, axis=0, size=6, unit=True),
        sample(reals(2, 6), 5, 3, -2, axis=1, size=3, unit=False),
    ],
)
"""(array, start, count, step) -> `count` items of an axis.

`size` is the count if that is constant, and `unit` says that the step is 1.
"""


def sliced(array: Node, axis: int, start: Size, count: Size, step: Size = 1) -> Node:
    size, known_step = split_sizes([count, step])[0]
    return slice_(array, start, count, step, axis=axis, size=size, unit=known_step == 1)


# transpose


def _permuted(items: Sequence[Any], order: Sequence[int]) -> tuple[Any, ...]:
    return tuple(items[axis] for axis in order)


def _inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(map(order.index, range(len(order))))


def _infer_transpose(base: Any, *, order: tuple[int, ...]) -> Type:
    expect(sorted(order) == list(range(len(base.shape))), "not a permutation of the axes")
    moved = [axis for axis in order if base.shape[axis] != 1]
    return _selected(base, _permuted(base.shape, order), stays_dense=moved == sorted(moved))


def _fold_transpose(base: Node, *, order: tuple[int, ...]) -> Node | None:
    if order == tuple(range(len(order))):
        return base
    if isinstance(base, Apply) and base.op is transpose and isinstance(base.type, Tensor):
        return transpose(base.args[0], order=_permuted(base.attrs["order"], order))
    return None


transpose: Op = _view(
    "transpose",
    _infer_transpose,
    lambda base, order: base.transpose(order),
    lambda d, node, n: transpose(d, order=_inverse(node.attrs["order"])),
    fold=_fold_transpose,
    extent=lambda node, axis: (node.args[0], node.attrs["order"][axis]),
    element=lambda at, node, i: at.read(node.args[0], _permuted(i, _inverse(node.attrs["order"]))),
    emit=lambda code, node, view: replace(
        view,
        shape=_permuted(view.shape, node.attrs["order"]),
        strides=_permuted(view.strides, node.attrs["order"]),
    ),
    samples=lambda: [sample(reals(2, 3, 4), order=(2, 0, 1)), sample(reals(2, 3), order=(1, 0))],
)


# expand_dims and squeeze


def _infer_expand_dims(base: Any, *, axes: tuple[int, ...]) -> Type:
    expect_axes(axes, len(base.shape) + len(axes))
    return _selected(base, _inserted(base.shape, axes, [1] * len(axes)), stays_dense=True)


def _emit_expand_dims(code: Code, node: Apply, view: View) -> View:
    axes = node.attrs["axes"]
    shape, strides = (_inserted(x, axes, [1] * len(axes)) for x in (view.shape, view.strides))
    return replace(view, shape=shape, strides=strides)


expand_dims: Op = _view(
    "expand_dims",
    _infer_expand_dims,
    lambda base, axes: np.expand_dims(base, axes),
    lambda d, node, n: squeeze(d, axes=node.attrs["axes"]),
    fold=lambda base, axes: None if axes else base,
    extent=lambda n, axis: (n.args[0], axis - sum(a < axis for a in n.attrs["axes"])),
    element=lambda at, node, i: at.read(node.args[0], _without(i, node.attrs["axes"])),
    emit=_emit_expand_dims,
    samples=lambda: [sample(reals(4, 5), axes=(0, 2)), sample(1.5, axes=(0,))],
)


def _infer_squeeze(base: Any, *, axes: tuple[int, ...]) -> Type:
    expect_axes(axes, len(base.shape))
    expect(all(base.shape[axis] == 1 for axis in axes), "an axis is not of size 1")
    return _selected(base, _without(base.shape, axes), stays_dense=True)


def _fold_squeeze(base: Node, *, axes: tuple[int, ...]) -> Node | None:
    if isinstance(base, Apply) and base.op is expand_dims and base.attrs["axes"] == axes:
        return base.args[0]
    return None if axes else base


def _squeeze_element(at: Elements, node: Apply, i: Index) -> Node:
    axes = node.attrs["axes"]
    return at.read(node.args[0], _inserted(i, axes, [integer(0)] * len(axes)))


squeeze: Op = _view(
    "squeeze",
    _infer_squeeze,
    lambda base, axes: np.squeeze(base, axes),
    lambda d, node, n: expand_dims(d, axes=node.attrs["axes"]),
    fold=_fold_squeeze,
    extent=index.extent,
    element=_squeeze_element,
    emit=lambda code, node, view: _emit_index(
        code, node, view, *[code.integer(0)] * len(node.attrs["axes"])
    ),
    samples=lambda: [sample(reals(1, 20, 1), axes=(0, 2)), sample(reals(1), axes=(0,))],
)


# reshape and recast


def _infer_reshape(base: Any, *sizes: Type, shape: Shape) -> Type:
    expect_sizes(shape, sizes)
    expect(not isinstance(base, Ref) or base.contiguous, "needs contiguous memory")
    result: Any = _selected(base, shape, stays_dense=True)
    expect(None in (base.size, result.size) or base.size == result.size, "changes the size")
    return result  # type: ignore[no-any-return]


def _reshape_element(at: Elements, node: Apply, i: Index) -> Node:
    flat: Node = integer(0)
    for size, position in zip(sizes_of(node), i, strict=True):
        flat = flat * size + position
    source = []
    for size in reversed(sizes_of(node.args[0])):
        source.append(flat % size)
        flat = flat // size
    return at.read(node.args[0], tuple(reversed(source)))


def _emit_reshape(code: Code, node: Apply, view: View, *sizes: Value) -> View:
    shape = fill_sizes(node.shape, sizes)
    return replace(view, shape=shape, strides=dense_strides(shape))


reshape = _view(
    "reshape",
    _infer_reshape,
    lambda base, *sizes, shape: np.reshape(base, fill_sizes(shape, sizes)),
    lambda d, node, n: reshaped(d, sizes_of(node.args[0])),
    fold=lambda base, *sizes, shape: base if base.shape == shape and not sizes else None,
    extent=extent_from_operands,
    element=_reshape_element,
    emit=_emit_reshape,
    samples=lambda: [sample(reals(4, 6), 8, shape=(3, None)), sample(reals(6), shape=(3, 2))],
)


def reshaped(array: Node, sizes: Sequence[Size]) -> Node:
    shape, unknown = split_sizes(sizes)
    return reshape(array, *unknown, shape=shape)


def _infer_recast(base: Any, *, shape: Shape, contiguous: bool = True) -> Type:
    expect(len(shape) == len(base.shape), "changes the rank")
    pairs = zip(shape, base.shape, strict=True)
    expect(all(None in pair or pair[0] == pair[1] for pair in pairs), "changes a size")
    if isinstance(base, Ref):
        return Ref(base.dtype, shape, contiguous and base.contiguous)
    return Tensor(base.dtype, shape)


def _emit_recast(code: Code, node: Apply, view: View) -> View:
    pairs = zip(view.shape, node.shape, strict=True)
    shape: tuple[Integer, ...] = tuple(size if known is None else known for size, known in pairs)
    return replace(view, shape=shape)


recast: Op = _view(
    "recast",
    _infer_recast,
    lambda base, **_: base,
    lambda d, node, n: recast(d, shape=node.args[0].shape),
    fold=lambda base, **attrs: base if _infer_recast(base.type, **attrs) == base.type else None,
    needs_checks=lambda node: True,
    extent=same_extent,
    element=lambda at, node, i: at.read(node.args[0], i),
    emit=_emit_recast,
    samples=lambda: [sample(reals(4, 5), shape=(None, 5))],
)
"""The same array, with more or less known about it in its type."""


def _infer_assume_size(base: Any, size: Type, *, axis: int) -> Type:
    expect(size == scalar(INT) and base.shape[axis] is None, "needs an i64 and an unknown size")
    return base  # type: ignore[no-any-return]


assume_size: Op = _view(
    "assume_size",
    _infer_assume_size,
    lambda base, size, axis: base,
    lambda d, node, n: d,
    fold=lambda base, size, axis: base if resolve_size(base, axis) is size else None,
    needs_checks=lambda node: True,
    extent=lambda node, axis: node.args[1] if axis == node.attrs["axis"] else (node.args[0], axis),
    element=lambda at, node, i: at.read(node.args[0], i),
    emit=lambda code, node, view, size: replace(
        view, shape=_replaced(view.shape, node.attrs["axis"], size)
    ),
)
"""(array, size) -> the same array, with `size` as the node for the equal size of `axis`."""


def with_type(array: Node, type_: Array) -> Node:
    """The array, recast to the shape and contiguity of `type_`."""
    is_dense = not isinstance(type_, Ref) or type_.contiguous
    return recast(array, shape=type_.shape, contiguous=is_dense)


def element_count(array: Node) -> Node:
    return math.prod(sizes_of(array), start=integer(1))
