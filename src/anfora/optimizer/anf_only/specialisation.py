"""`specialise`: copies of a graph for the functions that it is passed."""

from __future__ import annotations

from anfora.analysis.nesting import nested_nodes
from anfora.ir import Apply, Builder, Graph, Node, Parameter, Program, clone_graph
from anfora.ops.anf_only.functions import partial
from anfora.ops.control import call

_MOST_SPECIALISATIONS = 200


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
