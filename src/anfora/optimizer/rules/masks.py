"""Work on `x[mask]` is done on all of `x`, if it ends in a reduction or goes back under the mask.

That is one vectorised pass, where to select takes a scalar loop for each operand.
"""

from __future__ import annotations

from anfora.ir import Apply, Constant, Graph, Node
from anfora.ir.op import CHEAP
from anfora.ops.arrays.creation import broadcast, broadcast_like
from anfora.ops.arrays.masks import compress, uncompress
from anfora.ops.arrays.reductions import MONOIDS
from anfora.ops.arrays.views import assume_size, recast, with_type
from anfora.ops.elementwise.logic import where
from anfora.optimizer.patterns import X, Y, rule

_MOST_NODES = 60
_HARMLESS = 0.5
"""Stands in for the elements that are left out, so that they give no NaN and no infinite slope."""


def _steps_to(value: Node, graph: Graph) -> list[Apply] | None:
    """The elementwise work that makes a vector of selections and scalars, its operands first."""
    steps: dict[Apply, None] = {}

    def visit(x: Node) -> bool:
        if not x.shape or x in steps:
            return True
        if not isinstance(x, Apply) or x.graph is not graph or len(steps) > _MOST_NODES:
            return False
        if x.op in (assume_size, recast, broadcast):
            is_known = visit(x.args[0])
        else:
            is_known = x.op is compress or (x.op.is_elementwise and all(map(visit, x.args)))
        steps[x] = None
        return is_known

    return list(steps) if value.shape == (None,) and visit(value) else None


def _on_all(steps: list[Apply], mask: Node) -> Node | None:
    """The result of the steps for every element, if all their selections are by this mask."""
    if any(x.op is compress and x.args[1] is not mask for x in steps):
        return None

    def guarded(x: Node) -> Node:
        return where(mask, x, _HARMLESS) if x.shape and x.dtype.kind == "f" else x

    dense: dict[Node, Node] = {}
    for step in steps:
        args = [dense.get(x, x) for x in step.args]
        if step.op is compress:
            dense[step] = guarded(args[0])
        elif step.op.is_elementwise:
            dense[step] = step.op(
                *(map(guarded, args) if step.op.cost > CHEAP else args), **step.attrs
            )
        else:
            dense[step] = args[0]
    return dense[steps[-1]]


@rule(*(reduction[X] for reduction in MONOIDS))
def reduce_under_mask(node: Apply, x: Node) -> Node | None:
    """sum(f(x[m]))  ->  sum(where(m, f(x), 0))"""
    steps = _steps_to(x, node.graph) or []
    mask = next((step.args[1] for step in steps if step.op is compress), None)
    if mask is None or (dense := _on_all(steps, mask)) is None:
        return None
    kept = where(mask, dense, MONOIDS[node.op].start(node.dtype))
    return node.op(kept, axes=tuple(range(mask.ndim)))


@rule(uncompress[X, Y])
def update_under_mask(node: Apply, x: Node, y: Node) -> Node | None:
    """uncompress(f(x[m]), m)  ->  where(m, f(x), 0)"""
    if not (steps := _steps_to(x, node.graph)) or (dense := _on_all(steps, y)) is None:
        return None
    return with_type(broadcast_like(where(y, dense, Constant(0, node.dtype)), y), node.type)


@rule(where[X, where[X, Y, ...], ...])
def repeated_condition(node: Apply, x: Node, y: Node) -> Node | None:
    """where(c, where(c, y, _), z)  ->  where(c, y, z)"""
    new = where(x, y, node.args[2])
    return new if new.type == node.type else None
