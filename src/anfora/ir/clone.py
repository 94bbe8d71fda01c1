"""Copies of graphs."""

from __future__ import annotations

from collections.abc import Iterable

from anfora.ir.nodes import Apply, Graph, Node, Parameter, Program


def clone(graphs: Iterable[Graph]) -> dict[Node, Node]:
    """Copy `graphs`, and map each of their nodes to its copy. Other nodes are shared."""
    copies: dict[Node, Node] = {}
    pairs = [(graph, Graph(graph.name)) for graph in graphs]
    for graph, copy in pairs:
        copies[graph], copies[graph.output], copy.type = copy, copy.output, graph.type
        copy.output.position = graph.output.position
        copy.parameters = [Parameter(p.type, copy, p.name) for p in graph.parameters]
        copies.update(zip(graph.parameters, copy.parameters, strict=True))
        for node in graph.body():
            copies[node] = twin = Apply(node.op, (), node.attrs, node.type, node.position)
            twin.move_before(copy.output)
    parents = dict(pairs)
    for graph, copy in pairs:
        copy.set_parent(graph.graph and parents.get(graph.graph, graph.graph))
        for node, twin in zip(graph.statements(), copy.statements(), strict=True):
            twin.set_args([copies.get(arg, arg) for arg in node.args])
    return copies


def clone_graph(graph: Graph) -> Graph:
    """Copy a graph with those nested in it."""
    return _copy_of(graph, [g for g in graph.reachable() if g.is_within(graph)])


def clone_program(program: Program) -> Program:
    """A copy that shares no graph with the original."""
    return Program(_copy_of(program.entry, program.graphs()), program.inputs_overlap)


def _copy_of(graph: Graph, graphs: list[Graph]) -> Graph:
    copy = clone(graphs)[graph]
    assert isinstance(copy, Graph)
    return copy
