"""Rules for writes."""

from __future__ import annotations

from anfora.ir import Apply, Effect, Node
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.containers import make_tuple
from anfora.ops.elementwise.arithmetic import add
from anfora.optimizer.patterns import X, Y, rule

_LOOKBACK = 200


def _is_still_current(read: Node, at: Apply) -> bool:
    """Whether nothing is written between a load and a later statement of its graph."""
    node = at.previous
    for _ in range(_LOOKBACK):
        if node is read or node is at.graph.output or node.op.effects & Effect.WRITE:
            break
        node = node.previous
    return node is read


@rule(store[X, add[load[X], Y]])
def add_in_place(node: Apply, x: Node, y: Node) -> Node | None:
    """store(x, load(x) + y)  ->  accumulate(x, y), whose derivative leaves the shadow alone."""
    total = node.args[1]
    assert isinstance(total, Apply)
    if y.dtype.kind != "f" or len(total.uses) > 1:
        return None
    return accumulate(x, y) if _is_still_current(total.args[total.args[0] == y], node) else None


@rule(store[X, load[X]])
def store_of_itself(node: Apply, x: Node) -> Node | None:
    """`a[i:j] += b` ends by storing the updated view into itself."""
    return make_tuple() if _is_still_current(node.args[1], node) else None
