"""The common part of passes that replace one class of type, and the ops on it, everywhere."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from anfora.analysis.substitution import substitute_types
from anfora.ir import Apply, Builder, Node, Op, Program, surviving
from anfora.ir.types import Type
from anfora.optimizer.anf_only.first_order import expand_primitives


def erase(
    program: Program,
    replacement: Callable[[Type], Type],
    ops: Collection[Op],
    lower: Callable[[Apply, Sequence[Type]], Node],
) -> int:
    """Replace types at every depth, and then each node of `ops` by what `lower` builds.

    `lower` is given the node and its operands' old types. Gives a count of the changes.
    """
    expand_primitives(program)
    before = {n: [arg.type for arg in n.args] for n in program.nodes() if n.op in ops}
    retyped = substitute_types(program, replacement)
    for node in surviving(before):
        with Builder(node):
            node.replace_with(lower(node, before[node]))
    return max(len(before), retyped)
