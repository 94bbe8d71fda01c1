"""Rules that merge axes, so that loop nests are shallow and transposes need no copies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from anfora.ir import Apply, Node
from anfora.ir.op import OPS
from anfora.ir.types import Ref, Tensor
from anfora.ops.arrays.creation import broadcast, undefined
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.reductions import MONOIDS
from anfora.ops.arrays.views import reshape, transpose
from anfora.optimizer.patterns import X, rule

_LEAST_RANK = 7
"""With fewer axes, the reshapes would cost more in lost fusion than they save."""


def _has_many_axes(array: Node) -> bool:
    is_tensor = isinstance(array.type, Tensor)
    return is_tensor and array.ndim >= _LEAST_RANK and None not in array.shape


def _is_dense_with_many_axes(memory: Node) -> bool:
    is_dense = isinstance(memory.type, Ref) and memory.type.contiguous
    return is_dense and memory.ndim >= _LEAST_RANK and None not in memory.shape


def _flat(array: Node) -> Node:
    return _merged(array, [range(array.ndim)]) if array.shape else array


def _volume(array: Node, axes: Sequence[int]) -> int:
    return math.prod(array.type.shape[axis] for axis in axes)


def _merged(array: Node, groups: Sequence[Sequence[int]]) -> Node:
    """The array with one axis for each group of neighbouring ones."""
    return reshape(array, shape=tuple(_volume(array, group) for group in groups))


@rule(reshape[reshape[X]])
def reshape_once(node: Apply, x: Node) -> Node | None:
    """A reshape of a reshape is one."""
    is_known = isinstance(node.type, Tensor) and None not in (*x.shape, *node.shape)
    is_merged = _is_dense_with_many_axes(node.args[0]) and None not in node.shape
    return reshape(x, shape=node.shape) if is_known or is_merged else None


@rule(load[transpose[transpose[X]]])
def load_transposed_once(node: Apply, x: Node) -> Node:
    """Two transposes of memory are one. They do not fold, as that may change the view's type."""
    outer = node.args[0]
    assert isinstance(outer, Apply)
    inner = outer.args[0]
    assert isinstance(inner, Apply)
    return load(transpose(x, order=tuple(inner.attrs["order"][n] for n in outer.attrs["order"])))


@rule(transpose[X])
def merge_transposed_axes(node: Apply, x: Node) -> Node | None:
    """Neighbouring axes that a transpose keeps together move as one."""
    if not _has_many_axes(x):
        return None
    runs = itertools.groupby(enumerate(node.attrs["order"]), lambda pair: pair[1] - pair[0])
    moved = [[axis for _, axis in run] for _, run in runs]
    if len(moved) == x.ndim:
        return None
    groups = sorted(moved)
    return reshape(
        transpose(_merged(x, groups), order=tuple(map(groups.index, moved))), shape=node.shape
    )


@rule(reshape[transpose[X]])
def reshape_before_transposing(node: Apply, x: Node) -> Node | None:
    """A reshape that only joins axes which a transpose has kept together needs no copy."""
    moved = node.args[0]
    assert isinstance(moved, Apply)
    if not isinstance(node.type, Tensor) or {None, 0, 1} & {*x.shape, *node.shape}:
        return None
    order, runs = list(moved.attrs["order"]), []
    for size in node.shape:
        run = [order.pop(0)] if order else []
        while order and order[0] == run[-1] + 1 and _volume(x, run) != size:
            run.append(order.pop(0))
        if _volume(x, run) != size:
            return None
        runs.append(run)
    groups = sorted(runs)
    return transpose(_merged(x, groups), order=tuple(map(groups.index, runs)))


@rule(*(op[X] for op in MONOIDS))
def merge_reduced_axes(node: Apply, x: Node) -> Node | None:
    """Neighbouring axes that a reduction treats alike are one."""
    if not _has_many_axes(x):
        return None
    reduced = node.attrs["axes"]
    groups = [list(run) for _, run in itertools.groupby(range(x.ndim), reduced.__contains__)]
    if len(groups) == x.ndim:
        return None
    axes = tuple(n for n, group in enumerate(groups) if group[0] in reduced)
    total = node.op(_merged(x, groups), **{**node.attrs, "axes": axes})
    return reshape(total, shape=node.shape) if node.shape else total


@rule(*(op[...] for op in OPS.values() if op.is_elementwise))
def merge_elementwise_axes(node: Apply) -> Node | None:
    """Elementwise work on arrays of one shape is done on vectors."""
    if not _has_many_axes(node) or any(x.shape not in ((), node.shape) for x in node.args):
        return None
    return reshape(node.op(*map(_flat, node.args), **node.attrs), shape=node.shape)


@rule(broadcast[X], undefined[...])
def merge_filled_axes(node: Apply, x: Node | None = None) -> Node | None:
    """An array of one value is filled as a vector."""
    if not _has_many_axes(node) or (x is not None and x.shape):
        return None
    flat = node.op(*node.args, **{**node.attrs, "shape": (node.type.size,)})
    return reshape(flat, shape=node.shape)


@rule(ref[X], load[X], store[X, ...], accumulate[X, ...])
def merge_stored_axes(node: Apply, x: Node) -> Node | None:
    """Dense memory is read and written as a vector, where the tensor is reshaped anyway."""
    memory = node if node.op is ref else x
    if not _is_dense_with_many_axes(memory) or node.args[-1].shape not in ((), memory.shape):
        return None
    others = node.uses if node.op is load else [arg for arg in node.args[-1:] if arg.shape]
    if not all(isinstance(other, Apply) and other.op is reshape for other in others):
        return None
    flat = node.op(*map(_flat, node.args))
    return flat if node.op.writes else reshape(flat, shape=node.shape)
