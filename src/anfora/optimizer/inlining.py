"""Inlining calls, within a budget or all of them."""

from __future__ import annotations

import math

from anfora.analysis.nesting import nested_nodes, recursive_graphs, splice
from anfora.ir import Builder, Graph, Program, clone_graph, surviving
from anfora.ops.containers import make_tuple
from anfora.ops.control import call

_MOST_NODES_COPIED = 40
"""A graph with several users is inlined only up to this size."""


def inline(program: Program) -> int:
    """Inline the graphs that are called once, or are small, unless they are recursive."""
    return _inline(program, _MOST_NODES_COPIED)


def inline_all(program: Program) -> int:
    """Inline every graph that is not recursive."""
    count = 0
    while inlined := _inline(program, math.inf):
        count += inlined
    return count


def _inline(program: Program, most_nodes: float) -> int:
    recursive = recursive_graphs(program)
    sites = [n for n in program.nodes() if n.op is call and isinstance(n.args[0], Graph)]
    count = 0
    for site in surviving(reversed(sites)):
        callee, *args = site.args
        assert isinstance(callee, Graph)
        if callee in recursive:
            continue
        if len(callee.uses) > 1 or callee in args:
            if sum(1 for _ in nested_nodes(callee)) > most_nodes:
                continue
            callee = clone_graph(callee)
        with Builder(site):
            site.replace_with(make_tuple(*splice(callee, args, site)))
        count += 1
    return count
