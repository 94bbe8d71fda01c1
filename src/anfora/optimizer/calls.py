"""Passes on calls: inlining within a budget, and specialisation on function arguments."""

from __future__ import annotations

import math

from anfora.analysis.nesting import nested_nodes, recursive_graphs, splice
from anfora.ir import Apply, Builder, Graph, Node, Parameter, Program, clone_graph, surviving
from anfora.ops.containers import make_tuple
from anfora.ops.control import call
from anfora.ops.functions import partial

_MOST_NODES_COPIED = 40
"""A graph with several users is inlined only up to this size."""
_MOST_SPECIALISATIONS = 200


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


def specialise(program: Program) -> int:
    """A call that passes a known function goes to a copy of the callee that has it built in."""
    originals = {graph for graph in program.graphs() if graph.graph is None}
    copies: dict[object, Graph] = {}
    pending, count = [node for node in program.nodes() if node.op is call], 0
    for site in pending:
        callee, *args = site.args
        known = [_known_function(arg) for arg in args]
        if callee not in originals or not any(known):
            continue
        assert isinstance(callee, Graph)
        key = (callee, *(pair and (pair[0], len(pair[1])) for pair in known))
        if key not in copies:
            if len(copies) == _MOST_SPECIALISATIONS:
                break
            copies[key] = copy = _with_functions(callee, known)
            pending += [node for node in nested_nodes(copy) if node.op is call]
        passed = (pair[1] if pair else [arg] for arg, pair in zip(args, known, strict=True))
        site.set_args([copies[key], *(value for values in passed for value in values)])
        count += 1
    return count


def _known_function(node: Node) -> tuple[Graph, tuple[Node, ...]] | None:
    """A closed graph, and the arguments bound to it."""
    function, *bound = node.args if isinstance(node, Apply) and node.op is partial else (node,)
    is_closed = isinstance(function, Graph) and function.graph is None
    return (function, tuple(bound)) if isinstance(function, Graph) and is_closed else None


def _with_functions(callee: Graph, known: list[tuple[Graph, tuple[Node, ...]] | None]) -> Graph:
    copy = clone_graph(callee)
    copy.replace(callee)  # Its recursive calls are specialised in their turn.
    old, copy.parameters = copy.parameters, []
    with Builder.at_start(copy):
        for parameter, pair in zip(old, known, strict=True):
            if pair is None:
                copy.parameters.append(parameter)
                continue
            bound = [Parameter(value.type, copy) for value in pair[1]]
            copy.parameters += bound
            parameter.replace(partial(pair[0], *bound))
    copy.retype()
    return copy
