"""Keeps a listing of the IR after each pass of one compilation."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from anfora.driver.compiler import Observer, Request, compile_variant
from anfora.driver.pipeline import Pipeline
from anfora.errors import Position
from anfora.ir import Apply, Constant, Program
from anfora.ir.printer import Line, Printer
from anfora.ir.remarks import Remark, collecting


class Row(NamedTuple):
    """A line of a listing, with what a drawing needs if it is a statement."""

    text: str
    position: Position | None = None
    graph: str = ""
    name: str = ""
    op: str = ""
    operands: tuple[str, ...] = ()
    is_ordered: bool = False
    """Whether the statement must keep its place: it has effects, or ends its graph."""


@dataclass(frozen=True)
class Step:
    """One run of a pass, with the listing of the IR after it."""

    name: str
    seconds: float
    fired: Counter[str]
    """How often each rule fired in this step, or how much the pass changed."""
    rows: list[Row]

    @property
    def text(self) -> str:
        return "".join(f"{row.text}\n" for row in self.rows)

    @property
    def nodes(self) -> int:
        """The number of statements, less the returns."""
        return sum(row.op not in ("", "return") for row in self.rows)


class Recorder(Observer):
    """Watches one compilation, and keeps its steps, its remarks and its LLVM text."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.stages: dict[str, int] = {}
        """The index of the last step of each stage."""
        self.remarks: list[Remark] = []
        self.llvm, self.llvm_seconds = "", 0.0
        self._printer = Printer()
        self._rows: dict[Row, Row] = {}
        """Interns the rows, since most are the same from one step to the next."""
        self._fired: Counter[str] = Counter()
        self._since = time.perf_counter()

    def compile(self, request: Request) -> Callable[..., Any]:
        """Compile a variant, and record how."""
        with collecting(self.remarks):
            variant = compile_variant(request, self)
        # The copies that hand a host op its operands are no news beside the op itself.
        hosted = {remark.position for remark in self.remarks if remark.topic == "python"}
        self.remarks[:] = [
            x for x in self.remarks if x.topic == "python" or x.position not in hosted
        ]
        return variant

    def after_pass(self, name: str, program: Program, pipeline: Pipeline) -> None:
        seconds = time.perf_counter() - self._since
        rows = [self._rows.setdefault(r, r) for r in map(self._row, self._printer.lines(program))]
        self.steps.append(Step(name, seconds, pipeline.fired - self._fired, rows))
        self._fired = pipeline.fired.copy()
        self._since = time.perf_counter()

    def after_stage(self, name: str) -> None:
        self.stages[name] = len(self.steps) - 1

    def finished(self, llvm: object) -> None:
        self.llvm, self.llvm_seconds = str(llvm), time.perf_counter() - self._since

    def _row(self, line: Line) -> Row:
        node, name = line.node, self._printer.name
        if not isinstance(node, Apply):
            return Row(line.text, graph=name(node) if node else "")
        operands = tuple(name(arg) for arg in node.args if not isinstance(arg, Constant))
        own = name(node) if node.uses else ""
        is_ordered = bool(node.op.effects) or node is node.graph.output
        graph = name(node.graph)
        return Row(line.text, node.position, graph, own, node.op.name, operands, is_ordered)
