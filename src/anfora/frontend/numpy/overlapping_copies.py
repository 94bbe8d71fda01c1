"""`a[:, 2] = a[1]`: a copy between vectors that lie in one array, with unlike strides.

NumPy reads all of an overlapping source before it writes, except between two vectors that run the
same way. Those it copies element by element, so it may read what it has just written.
"""

from __future__ import annotations

from functools import partial
from itertools import accumulate
from operator import mul

from anfora.analysis.affine import are_equal
from anfora.analysis.aliases import base_of, views_to
from anfora.frontend.flow.branches import branch
from anfora.frontend.numpy.arrays import assign
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.trace import call
from anfora.frontend.state.values import Array, python_number
from anfora.ir import Node, integer
from anfora.ir.types import Ref
from anfora.library.numpy import selection
from anfora.ops.arrays import views
from anfora.ops.arrays.diagonal import diagonal_view
from anfora.ops.arrays.sizes import dim, sizes_of
from anfora.ops.elementwise.logic import equal, where


def copy_into(target: Array, source: Array) -> None:
    """`target[...] = source`."""
    at_once = partial(_assign, target, source)
    base = base_of(target.node)
    are_vectors = target.node.ndim == source.node.ndim == 1 and isinstance(base.type, Ref)
    if not (
        are_vectors and base is base_of(source.node) and target.node.dtype == source.node.dtype
    ):
        return at_once()
    (to, (to_step,)), (start, (step,)) = (
        _start_and_steps(target.node),
        _start_and_steps(source.node),
    )
    if are_equal(to_step, step):
        return at_once()
    count = dim(target.node, axis=0)
    is_one_by_one = (to_step * step > 0) & equal(count, dim(source.node, axis=0))
    # NumPy turns both so that they ascend, and then goes backwards if the target starts within.
    is_turned = step < 0
    to, start = (
        where(is_turned, x + (count - 1) * s, x) for x, s in ((to, to_step), (start, step))
    )
    is_within = (start < to) & (to < start + count * abs(step))
    goes_backwards = python_number(~equal(is_turned, is_within))
    one_by_one = partial(call, selection.copy_in_order, target, source, goes_backwards)
    branch(python_number(is_one_by_one), one_by_one, at_once)
    return None


def _assign(target: Array, source: Array) -> None:
    assign(target, node_of(source, target.node.dtype))


def _dense_steps(array: Node) -> list[Node]:
    """The strides, in elements, that an array of this shape has in C order."""
    factors: list[Node] = [integer(1), *sizes_of(array)[:0:-1]]
    return list(accumulate(factors, mul))[::-1][: array.ndim]


def _start_and_steps(view: Node) -> tuple[Node, list[Node]]:
    """Where a view starts and its strides, in elements, if its base is in C order."""
    start: Node = integer(0)
    steps = _dense_steps(base_of(view))
    for node in views_to(view):
        axes = node.attrs.get("axes", ())
        if node.op is views.slice_:
            axis, (_, first, _, step) = node.attrs["axis"], node.args
            start, steps[axis] = start + first * steps[axis], steps[axis] * step
        elif node.op in (views.index, views.squeeze):
            start = sum((i * steps[n] for i, n in zip(node.args[1:], axes, strict=False)), start)
            steps = [step for n, step in enumerate(steps) if n not in axes]
        elif node.op is views.expand_dims:
            kept = iter(steps)
            steps = [integer(0) if n in axes else next(kept) for n in range(node.ndim)]
        elif node.op is views.transpose:
            steps = [steps[n] for n in node.attrs["order"]]
        elif node.op is diagonal_view:
            axis = node.attrs["axis"]
            steps[axis : axis + 2] = [steps[axis] + steps[axis + 1]]
        elif node.op is views.reshape:
            steps = _dense_steps(node)
    return start, steps
