"""Rules for loops."""

from __future__ import annotations

from anfora.analysis.nesting import regions_of
from anfora.ir import Apply, Constant, Node, constant_of
from anfora.ops.containers import make_tuple
from anfora.ops.control import UNBOUNDED, loop
from anfora.ops.elementwise.arithmetic import add
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import less_equal, where
from anfora.optimizer.patterns import X, Y, matches, rule


@rule(loop[X, Y, ...])
def count_trips(node: Apply, x: Node, y: Node) -> Node | None:
    """A loop that exits when `n <= trip + 1`, as one over a list does, is a counted loop."""
    for body in regions_of(node):
        for found in matches(less_equal[X, add[Y, 1]], body.results[0], {}):
            length = found["x"]
            if found["y"] is body.parameters[0] and length.graph is not body:
                body.set_results([Constant(False), *body.results[1:]])
                return loop(_count_up_to(length, x), body, *node.args[2:], **node.attrs)
    return None


@rule(loop[0, ...])
def empty_loop(node: Apply) -> Node:
    """A loop of no trips gives its carries."""
    return make_tuple(*node.args[2:])


def _count_up_to(length: Node, count: Node) -> Node:
    is_open = constant_of(count) == UNBOUNDED
    for found in matches(where[less_equal[X, 0], 0, UNBOUNDED], count, {}):
        if found["x"] is length:
            return maximum(length, 0)
    return maximum(length, 1) if is_open else minimum(count, maximum(length, 1))
