"""Decides how a large program is divided for LLVM, and which parts are worth optimising.

LLVM's optimiser and full code generator take some thirty times as long as its quick one. That pays
in loops, but not in thousands of statements that run once a call. So the loops of a large program
become routines (`routines.py`), which are optimised, and if much is left around them it is *cold*.
"""

from __future__ import annotations

import math

from anfora.analysis.nesting import captured_by, regions_of, site_of
from anfora.ir import Apply, Graph, Program, constant_of
from anfora.native.pacing import Pacing
from anfora.ops.control import call, loop

_LEAST_DIVIDED_NODES = 400
"""A function of fewer nodes keeps its loops."""
_MOST_SHARE_DIVIDED = 0.97
_LEAST_COLD_NODES = 500
_LEAST_ROUTINE_WORK, _MOST_COLD_WORK = 400, 30
"""The work for which a loop is taken out of optimised code, and up to which it stays in cold."""
_MOST_COLD_RUNS = 4


class Effort:
    def __init__(self, program: Program) -> None:
        self._pacing = Pacing()
        self._sizes: dict[Graph, int] = {}
        self._in_place: dict[tuple[Apply, Graph], int] = {}
        self._runs: dict[Graph, float] = {program.entry: 1}
        seldom = [graph for graph in program.graphs() if self.runs(graph) <= _MOST_COLD_RUNS]
        has_much = sum(len(graph.body()) for graph in seldom) >= _LEAST_COLD_NODES
        self.cold: set[Graph] = set(seldom if has_much else ())

    def runs(self, graph: Graph) -> float:
        """At most how often a graph runs in one call. Any loop counts as endless."""
        if graph not in self._runs:
            self._runs[graph] = math.inf  # As it is for a recursion.
            site = site_of(graph)
            users = [site] if site else graph.uses
            self._runs[graph] = sum(self.runs(x.graph) if x.op is call else math.inf for x in users)
        return self._runs[graph]

    def size(self, graph: Graph) -> int:
        """The number of nodes, with those of its regions."""
        if graph not in self._sizes:
            nodes = graph.statements()
            self._sizes[graph] = len(nodes) + sum(
                self.size(x) for n in nodes for x in regions_of(n)
            )
        return self._sizes[graph]

    def is_routine(self, site: Apply, function: Graph) -> bool:
        """Whether a loop is taken out of the function that is being made of a graph around it."""
        if site.graph in self.cold:
            return self._work(site) > _MOST_COLD_WORK
        size = self.size(function)
        # If it is nearly all there is, the function would only hand on what the loop captures.
        is_part = self.size(*regions_of(site)) < _MOST_SHARE_DIVIDED * size
        return size >= _LEAST_DIVIDED_NODES and is_part and self._work(site) >= _LEAST_ROUTINE_WORK

    def size_in_place(self, node: Apply, function: Graph) -> int:
        """What a statement adds to that function."""
        if node.op is loop and self.is_routine(node, function):
            return 1 + len(captured_by(*regions_of(node)))
        if not (regions := regions_of(node)):
            return 1
        if (node, function) not in self._in_place:
            inner = (x for region in regions for x in region.statements())
            self._in_place[node, function] = 1 + sum(self.size_in_place(x, function) for x in inner)
        return self._in_place[node, function]

    def _work(self, site: Apply) -> float:
        (body,), count = regions_of(site), constant_of(site.args[0])
        is_known = count is not None and self._pacing.is_leaf(body)
        return count * self._pacing.work(body) if is_known else math.inf
