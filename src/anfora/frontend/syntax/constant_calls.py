"""What a shared helper's graph does with the constants of one call. See Note [Outlining].

In line, CPython itself computes with constants, and so is free of the limits of compiled numbers:
`(-2.0) ** 0.5` is a complex. In a graph they are run-time values, which must make no difference.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from anfora.frontend.state.checks import Limit
from anfora.ir import Apply, Constant, Graph, Node, constant_of
from anfora.ir.builder import simplest
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import arms_of, call, check, graphs_run_by


class _LimitError(Exception):
    """The constants alone make a check of a limit fail."""


def known_results(graph: Graph, operands: Sequence[Node]) -> list[Constant | None] | None:
    """The results that follow from the constant operands, or None if those run into a limit."""
    with suppress(_LimitError):
        return _Propagation().through(graph, [x if type(x) is Constant else None for x in operands])
    return None


class _Propagation:
    def __init__(self) -> None:
        self._known: dict[Node, Any] = {}
        """A constant, or for a call a list of its results. None where nothing is known."""
        self._running: set[Graph] = set()

    def _of(self, node: Node) -> Any:
        return node if type(node) is Constant else self._known.get(node)

    def through(self, graph: Graph, arguments: Sequence[Constant | None]) -> list[Constant | None]:
        self._running.add(graph)
        self._known.update(zip(graph.parameters, arguments, strict=True))
        for node in graph.body():
            self._known[node] = self._result(node, list(map(self._of, node.args)))
        self._running.remove(graph)
        return list(map(self._of, graph.results))

    def _result(self, node: Apply, operands: list[Any]) -> Any:
        if node.op is check:
            fails = operands[0] is not None and not constant_of(operands[0])
            if fails and isinstance(node.attrs["error"], Limit):
                raise _LimitError
        elif node.op is tuple_getitem:
            return None if operands[0] is None else operands[0][node.attrs["index"]]
        elif (arms := arms_of(node)) and (condition := self._of(arms[0])) is not None:
            return self.through(arms[1] if constant_of(condition) else arms[2], ())
        elif graphs := [x for x in graphs_run_by(node) if x not in self._running]:
            if node.op is call and not arms:
                is_told = any(x is not None for x in operands)
                return self.through(graphs[0], operands[1:]) if is_told else None
            for graph in graphs:
                self.through(graph, [None] * len(graph.parameters))
        elif node.op.is_elementwise and all(type(x) is Constant for x in operands):
            return simplest(node.op, operands, node.attrs)
        return None
