"""Runs IR with each op's NumPy reference. It defines what a program means, and is not fast.

A scalar is a NumPy scalar, a tensor an array that nobody writes, a reference an array view,
and a graph a Python callable that returns a tuple.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anfora.ir.arguments import conform_arguments
from anfora.ir.failure import Failure, located
from anfora.ir.nodes import Apply, Constant, Graph, Node, Program
from anfora.ir.types import is_scalar


class CheckFailedError(Exception):
    """Raised by `check`'s NumPy reference. The interpreter adds the source position."""

    def __init__(self, failure: Failure, values: Sequence[Any]) -> None:
        self.error = failure.exception(values)


Step = Callable[[Apply, list[Any]], Any]
"""Gives a statement's value, from those of its operands."""


def by_reference(node: Apply, operands: list[Any]) -> Any:
    return node.op.reference(*operands, **node.attrs)


def run_entry(program: Program, values: Sequence[Any], step: Step) -> tuple[Any, ...]:
    """Run a program on values that are as the interpreter holds them."""
    return _Closure(program.entry, None, step)(*values)


def interpret(program: Program, *arguments: Any) -> tuple[Any, ...]:
    """Run a program. Gives a tuple of the entry's results."""
    values = conform_arguments(program, arguments)
    with np.errstate(all="ignore"):
        return run_entry(program, values, by_reference)


class _Frame:
    """The values of one run of a graph. `outer` is the frame of its lexical parent."""

    def __init__(self, graph: Graph, outer: _Frame | None, step: Step) -> None:
        self.graph, self.outer, self._step = graph, outer, step
        self.values: dict[Node, Any] = {}

    def lookup(self, node: Node) -> Any:
        if isinstance(node, Constant):
            return node.value
        frame: _Frame | None = self
        while frame is not None and frame.graph is not node.graph:
            frame = frame.outer
        if isinstance(node, Graph):
            return _Closure(node, frame, self._step)
        assert frame is not None
        return frame.values[node]


class _Closure:
    def __init__(self, graph: Graph, outer: _Frame | None, step: Step) -> None:
        self._graph, self._outer, self._step = graph, outer, step

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        frame = _Frame(self._graph, self._outer, self._step)
        frame.values.update(zip(self._graph.parameters, arguments, strict=True))
        for node in self._graph.body():
            try:
                value = self._step(node, list(map(frame.lookup, node.args)))
            except CheckFailedError as failed:
                raise located(failed.error, node.position) from None
            frame.values[node] = node.dtype.type(value) if is_scalar(node.type) else value
        return tuple(map(frame.lookup, self._graph.results))
