"""Writes IR in its text form, `.anf`, which docs/ir.md specifies and `parser.py` reads back."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from anfora.ir.literals import literal_text, number_text
from anfora.ir.nodes import Apply, Constant, Graph, Node, Parameter, Program
from anfora.ir.types import UNIT, Tuple

VERSION = 1
"""The version of the text form."""


class Line(NamedTuple):
    """A line of a listing, with the statement or graph that it shows."""

    text: str
    node: Apply | Graph | None = None


def to_text(program: Program) -> str:
    """The program as `.anf` text."""
    return "".join(f"{line.text}\n" for line in Printer().lines(program))


class Printer:
    """Names nodes and lists programs. A node keeps its name, so listings can be compared."""

    def __init__(self) -> None:
        self._names: dict[Node, str] = {}
        self._counts: Counter[str] = Counter()

    def name(self, node: Node) -> str:
        if isinstance(node, Constant):
            return number_text(node.value)
        if node not in self._names:
            given = re.sub(r"\W+", "_", node.name) if isinstance(node, (Graph, Parameter)) else ""
            given = f"_{given}" if given[:1].isdigit() else given
            stem = ("@" if isinstance(node, Graph) else "%") + given
            self._counts[stem] += 1
            count = self._counts[stem]
            self._names[node] = stem + (f"{count}" if not given else f".{count}" * (count > 1))
        return self._names[node]

    def lines(self, program: Program) -> list[Line]:
        lines = [Line(f"anf {VERSION}"), *[Line("inputs overlap")] * program.inputs_overlap]
        graphs = program.graphs()
        # A graph with one user stands just before it; any other at the end of its parent.
        placed: dict[Apply | None, list[Graph]] = {}
        for graph in graphs:
            parent, users = graph.graph, list(graph.uses)
            is_local = len(users) == 1 and users[0].graph is parent
            at_end = None if parent is None else parent.output
            placed.setdefault(users[0] if is_local else at_end, []).append(graph)

        def write(graph: Graph, indent: str) -> None:
            parameters = ", ".join(f"{self.name(p)}: {p.type}" for p in graph.parameters)
            head = f"graph {self.name(graph)}({parameters}) -> {Tuple(graph.type.results)} {{"
            lines.append(Line(indent + head, graph))
            for node in graph.statements():
                for nested in placed.get(node, ()):
                    write(nested, indent + "  ")
                lines.append(Line(f"{indent}  {self._statement(node)}", node))
            lines.append(Line(f"{indent}}}", graph))

        for graph in placed[None]:
            write(graph, "")
        return lines

    def _statement(self, node: Apply) -> str:
        operands = [self.name(arg) for arg in node.args]
        if node is node.graph.output:
            return f"return {', '.join(operands)}".rstrip()
        operands += [f"{key}={literal_text(value)}" for key, value in node.attrs.items()]
        text = f"{node.op.name}({', '.join(operands)})"
        if node.type == UNIT and not node.uses:
            return text
        return f"{self.name(node)}: {node.type} = {text}"
