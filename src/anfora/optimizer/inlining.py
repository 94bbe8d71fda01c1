"""Inlining calls, within a budget or all of them."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial

from anfora.analysis.aliases import Aliases
from anfora.analysis.nesting import (
    inline_call,
    is_shared_helper,
    nested_nodes,
    recursive_graphs,
)
from anfora.ir import Apply, Graph, Program, surviving
from anfora.ir.types import Ref
from anfora.ops.control import call, loop
from anfora.ops.host import call_host

_MOST_NODES_COPIED = 40
"""A graph with several users is inlined only up to this size."""
_MOST_GROWTH, _MOST_GROWTH_IN_LOOPS = 600, 3000
"""But the user's helper is inlined if all its further copies have no more nodes than this."""


def inline(program: Program) -> int:
    """Inline the graphs that are called once, or are small, unless they are recursive."""
    count = 0
    while inlined := _inline(program, partial(_pays, _in_loops(program))):
        count += inlined
    return count


def inline_all(program: Program) -> int:
    """Inline every graph that is not recursive."""
    count = 0
    while inlined := _inline(program, lambda _: True):
        count += inlined
    return count


def inline_entangled(program: Program) -> int:
    """Inline the user's helpers whose callers the analyses would confuse.

    Those join all that is passed for one parameter. An array would count as written because another
    call's is, and what goes to a host op as active.
    """
    count = 0
    while any(map(is_shared_helper, program.graphs())):
        has_host_ops = any(node.op is call_host for node in program.nodes())
        if not (
            inlined := _inline(program, partial(_is_entangled, Aliases(program), has_host_ops))
        ):
            break
        count += inlined
    return count


def _is_entangled(aliases: Aliases, has_host_ops: bool, callee: Graph) -> bool:
    arrays = (x for x in (*callee.parameters, *callee.results) if isinstance(x.type, Ref))
    return is_shared_helper(callee) and (
        has_host_ops or any(aliases.group(x).writes for x in arrays)
    )


def _pays(in_loops: Container[Graph], callee: Graph) -> bool:
    size = sum(1 for _ in nested_nodes(callee))
    is_hot = any(user.graph in in_loops for user in callee.uses)
    most = (_MOST_GROWTH_IN_LOOPS if is_hot else _MOST_GROWTH) * is_shared_helper(callee)
    return size <= _MOST_NODES_COPIED or size * (len(callee.uses) - 1) <= most


def _in_loops(program: Program) -> set[Graph]:
    bodies = [graph for graph in program.graphs() if any(x.op is loop for x in graph.uses)]
    found = set(bodies)
    for graph in bodies:
        bodies += (new := [x for x in graph.mentions() if x not in found])
        found.update(new)
    return found


def _inline(program: Program, should: Callable[[Graph], bool]) -> int:
    """Inline all the calls of each graph for which `should` holds, those of callees first."""
    called = [x for x in program.graphs() if any(_calls(user, x) for user in x.uses)]
    recursive, count = recursive_graphs(program) if called else set(), 0
    for callee in reversed(called):
        if callee not in recursive and should(callee):
            for site in surviving([user for user in callee.uses if _calls(user, callee)]):
                inline_call(site)
                count += 1
            if not callee.uses:
                callee.discard()
    return count


def _calls(user: Apply, graph: Graph) -> bool:
    return user.op is call and user.args[0] is graph
