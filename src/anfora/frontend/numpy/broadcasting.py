"""NumPy's broadcasting, made explicit: ranks are aligned, and unknown sizes are checked."""

from __future__ import annotations

from collections.abc import Sequence

from anfora.analysis.affine import are_equal, lower_bound
from anfora.frontend.state.checks import require
from anfora.ir import Node, constant_of, integer
from anfora.ir.types import INT
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import assume_size, expand_dims, index, recast, sliced, transpose
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.logic import equal, not_equal, where


def _shapes_text(shapes: Sequence[Sequence[Node]]) -> tuple[list[str], list[Node]]:
    """A template for each shape as NumPy prints it, and the sizes that fill them."""
    texts = [f"({','.join(['{}'] * len(s))}{',' * (len(s) == 1)})" for s in shapes]
    return texts, [size for shape in shapes for size in shape]


def _with_rank(x: Node, rank: int) -> Node:
    return expand_dims(x, axes=tuple(range(rank - x.ndim))) if x.ndim else x


def _stretched(x: Node, axis: int, size: Node) -> Node:
    """`x` made to broadcast along `axis` to `size`. Its own size there is either that or 1."""
    own = sizes_of(x)[axis]
    if x.shape[axis] == 1 or own == size:
        return x
    if x.shape[axis] is not None:
        return sliced(x, axis, 0, size)
    if are_equal(own, size) or lower_bound(own) > 1:
        return assume_size(x, size, axis=axis)
    # Only the running program knows which, so gather with a step of 1 or 0.
    order = (axis, *range(axis), *range(axis + 1, x.ndim))
    picked = gather(transpose(x, order=order), positions(size) * cast(not_equal(own, 1), dtype=INT))
    return transpose(picked, order=tuple(map(order.index, range(x.ndim))))


def broadcast_together(operands: Sequence[Node], error: type[Exception] = ValueError) -> list[Node]:
    """The operands with one rank, and with sizes checked to agree, ready for an elementwise op."""
    shapes = [sizes_of(x) for x in operands]
    if all(shape in ((), shapes[0]) for shape in shapes[1:]):
        return list(operands)
    rank = max(map(len, shapes))
    aligned = [_with_rank(x, rank) for x in operands]
    texts, values = _shapes_text(shapes)
    message = f"operands could not be broadcast together with shapes {' '.join(texts)}"
    for axis in range(rank):
        sizes = dict.fromkeys(sizes_of(x)[axis] for x in aligned if x.ndim and x.shape[axis] != 1)
        joint, *others = sorted(sizes, key=lambda s: constant_of(s) is None) or [integer(1)]
        for size in others:
            if are_equal(size, joint):
                continue
            joint = joint if lower_bound(joint) > 1 else where(equal(joint, 1), size, joint)
            require(equal(size, joint) | equal(size, 1), error, message, *values)
        aligned = [_stretched(x, axis, joint) if x.ndim else x for x in aligned]
    return aligned


def broadcast_into(value: Node, target: Node) -> Node:
    """`value` with its rank and sizes checked against those of `target`, ready to be stored."""
    sizes = sizes_of(target)
    texts, values = _shapes_text([sizes_of(value), sizes])
    message = f"could not broadcast input array from shape {texts[0]} into shape {texts[1]}"
    while value.ndim > len(sizes):
        require(equal(sizes_of(value)[0], 1), ValueError, message, *values)
        value = index(value, 0, axes=(0,))
    value = _with_rank(value, len(sizes))
    for axis, (own, size) in enumerate(zip(sizes_of(value), sizes, strict=False)):
        if not are_equal(own, size):
            require(equal(own, size) | equal(own, 1), ValueError, message, *values)
        value = _stretched(value, axis, size)
    # The type must not promise more than the target's does.
    pairs = zip(value.shape, target.shape, strict=False)
    return recast(value, shape=tuple(1 if own == 1 else size for own, size in pairs))
