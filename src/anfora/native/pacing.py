"""Estimates of work, by which generated code knows when to pause for Python.

A call has *fuel*. Each time that runs out, the runtime lets other Python threads run, and looks for
Ctrl-C. Work is paid for beforehand and in bulk, so inner loops hold no test and still vectorise.
"""

from __future__ import annotations

import math

from anfora.analysis.loops import walks_an_array
from anfora.analysis.nesting import regions_of, site_of
from anfora.ir import Apply, Graph, constant_of
from anfora.ir.types import Ref
from anfora.llvm import runtime
from anfora.llvm.code import Code
from anfora.llvm.values import View
from anfora.ops.control import graphs_run_by, loop
from anfora.ops.lanes import accumulate_lanes, store_lanes

_MOST_BRIEF_WORK, _MOST_LIGHT_WORK = 20_000, 60
_ROUTINE_WORK = 30
"""The work that a call of BLAS or the like is taken to do for each element of its operands."""


class Pacing:
    """Estimates the work of graphs, in op costs, and remembers it."""

    def __init__(self) -> None:
        self._known: dict[Graph, tuple[int, bool]] = {}

    def work(self, graph: Graph) -> int:
        """The work of one run of a graph, less the loops and calls that pay for themselves."""
        return self._survey(graph)[0]

    def is_leaf(self, graph: Graph) -> bool:
        """Whether a graph has no loop or call that pays for itself."""
        return self._survey(graph)[1]

    def is_brief(self, site: Apply) -> bool:
        """Whether a loop is simply counted in the work of the graph around it."""
        (body,), count = regions_of(site), constant_of(site.args[0])
        is_short = count is not None and count * self.work(body) <= _MOST_BRIEF_WORK
        return is_short and self.is_leaf(body)

    def is_light_row(self, site: Apply) -> bool:
        """Whether an inner loop does a little to each element of a part of an array.

        Such a part is mostly short, as a sparse matrix's rows are, so to divide it costs too much.
        """
        (body,), outer = regions_of(site), site_of(site.graph)
        is_inner = outer is not None and outer.op is loop
        return is_inner and self.work(body) <= _MOST_LIGHT_WORK and walks_an_array(body)

    def _survey(self, graph: Graph) -> tuple[int, bool]:
        if graph not in self._known:
            total, is_leaf = 1, True
            for node in graph.body():
                regions = regions_of(node)
                if graphs_run_by(node) != regions or (node.op is loop and not self.is_brief(node)):
                    is_leaf = False
                    continue
                runs = max(constant_of(node.args[0]), 0) if node.op is loop else 1
                total += node.op.cost + runs * sum(map(self.work, regions))
                is_leaf &= all(map(self.is_leaf, regions))
            self._known[graph] = total, is_leaf
        return self._known[graph]


def pay_for_routine(code: Code, node: Apply, operands: list[object]) -> None:
    """Spend fuel on an op that writes whole arrays, as that is a call of BLAS or the like."""
    is_access = node.op in (store_lanes, accumulate_lanes)
    if not is_access and any(isinstance(x.type, Ref) and x.shape for x in node.written):
        views = (x for x in operands if isinstance(x, View))
        sizes = (math.prod(map(code.integer, view.shape), start=code.integer(1)) for view in views)
        runtime.spend(code, sum(sizes, code.integer(0)) * _ROUTINE_WORK)
