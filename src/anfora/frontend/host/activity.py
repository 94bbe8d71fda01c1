"""A rough test of which operands may be active, for rehearsals, which run before autodiff."""

from __future__ import annotations

from collections.abc import Iterable

from anfora.frontend.state.trace import current
from anfora.ir import Apply, Graph, Node, Parameter
from anfora.ir.types import POINTERS, Array

_MOST_NODES = 2000


def may_be_active(operands: Iterable[Node]) -> bool:
    """False only if the floats among these surely depend on no differentiated argument."""
    trace, pending, seen = current(), list(operands), set()
    while pending and trace.is_in_derivative:
        node = pending.pop()
        if node in seen or (isinstance(node.type, Array) and node.dtype.kind not in "fc"):
            continue
        seen.add(node)
        is_memory = isinstance(node.type, POINTERS)
        is_inner = isinstance(node, Parameter) and node.graph is not trace.entry.graph
        # In a loop, a write that has not been interpreted yet may come first.
        if is_inner or (is_memory and trace.loop_histories) or len(seen) > _MOST_NODES:
            return True
        if isinstance(node, (Apply, Graph)):
            pending += node.args if isinstance(node, Apply) else node.results
        if is_memory:
            pending += (user for user in node.uses if user.op.is_view or user.op.writes)
    return False
