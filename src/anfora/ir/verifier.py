"""Checks the invariants that every pass may assume and must keep."""

from __future__ import annotations

from collections import defaultdict

from anfora.ir.attributes import check_attributes
from anfora.ir.builder import MISUSES
from anfora.ir.nodes import Apply, Constant, Graph, Node, Program
from anfora.ir.printer import Printer
from anfora.ir.types import Function, InvalidIRError, expect

_CONTEXT_LINES = 6


def verify(program: Program) -> None:
    """Raise `InvalidIRError`, showing the IR around the fault, unless the program is valid."""
    graphs = program.graphs()
    order = {node: n for graph in graphs for n, node in enumerate(graph.statements())}
    latest = _latest_captures(graphs, order)
    for node in order:
        try:
            _verify_node(node, order, latest)
        except (InvalidIRError, *MISUSES) as fault:
            raise InvalidIRError(
                f"{node.op.name}: {fault}\n{_around(program, node)}", node
            ) from None
    for graph in graphs:
        declared = Function(
            tuple(p.type for p in graph.parameters), tuple(r.type for r in graph.results)
        )
        expect(graph.type == declared, "graph {} is {}, not {}", graph.name, declared, graph.type)
        for value in (graph, *graph.parameters, *graph.body()):
            for user in value.uses:
                expect(value in user.args, "{} is wrongly listed as a user of {}", user, value)


def _verify_node(node: Apply, order: dict[Apply, int], latest: dict[Graph, int]) -> None:
    check_attributes(node.attrs)
    inferred = node.op.infer(*[arg.type for arg in node.args], **node.attrs)
    expect(inferred == node.type, "has type {}, but its operands give {}", node.type, inferred)
    for arg in node.args:
        if isinstance(arg, Constant):
            continue
        expect(node in arg.uses, "is missing from an operand's use list")
        if arg.graph is not node.graph and arg.graph is not None:
            expect(node.graph.is_within(arg.graph), "an operand is out of scope")
        if isinstance(arg, Apply):
            expect(arg in order, "an operand was removed")
            expect(arg.graph is not node.graph or order[arg] < order[node], "used before defined")
        elif isinstance(arg, Graph) and arg.graph is node.graph:
            expect(latest.get(arg, -1) < order[node], "a graph captures a value defined later")


def _latest_captures(graphs: list[Graph], order: dict[Apply, int]) -> dict[Graph, int]:
    """For each nested graph, the last place in its parent that running it may refer to."""
    latest: dict[Graph, int] = {}
    siblings_using: dict[Graph, list[Graph]] = defaultdict(list)
    for graph in graphs:
        for node in graph.statements():
            for arg in node.args:
                if arg.graph not in (graph, None) and isinstance(arg, (Apply, Graph)):
                    child: Graph | None = graph
                    while child is not None and child.graph is not arg.graph:
                        child = child.graph
                    if child is not None and isinstance(arg, Graph):
                        siblings_using[arg].append(child)
                    elif child is not None and isinstance(arg, Apply):
                        latest[child] = max(latest.get(child, -1), order.get(arg, -1))
    # A graph that refers to a sibling may run it, and so needs all that the sibling captures.
    pending = sorted(latest, key=latest.__getitem__)
    while pending:
        used = pending.pop()
        for user in siblings_using[used]:
            if latest.get(user, -1) < latest[used]:
                latest[user] = latest[used]
                pending.append(user)
    return latest


def _around(program: Program, node: Node) -> str:
    """The listing of the lines around `node`, with its own marked."""
    lines = Printer().lines(program)
    centre = next((n for n, line in enumerate(lines) if line.node is node), 0)
    shown = lines[max(centre - _CONTEXT_LINES, 0) : centre + _CONTEXT_LINES]
    return "\n".join(line.text + "  # <--" * (line.node is node) for line in shown)
