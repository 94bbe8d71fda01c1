"""What a node may do besides giving its value."""

from __future__ import annotations

from anfora.analysis.nesting import recursive_graphs
from anfora.ir import Apply, Effect, Graph, Program, constant_of
from anfora.ir.types import Array, Function
from anfora.ops.control import graphs_run_by, loop

LASTING = Effect.WRITE | Effect.FAIL | Effect.OUTSIDE
"""The effects that keep a node alive when its value is not used."""


class Effects:
    """Effects of nodes, looking into the graphs that they run."""

    def __init__(self, program: Program) -> None:
        graphs = program.graphs()
        self._of_graph = dict.fromkeys(graphs, 0)
        runners: dict[Graph, list[Graph]] = {graph: [] for graph in graphs}
        for graph in recursive_graphs(program):
            self._of_graph[graph] = Effect.FAIL.value
        for graph in graphs:
            for node in graph.body():
                if node.op.effects:
                    self._of_graph[graph] |= self._bits(node)
                    for callee in graphs_run_by(node):
                        runners[callee].append(graph)
        # A graph has the effects of all that it runs, so propagate them to a fixed point.
        while graphs:
            graph = graphs.pop()
            for runner in runners[graph]:
                if self._of_graph[graph] & ~self._of_graph[runner]:
                    self._of_graph[runner] |= self._of_graph[graph]
                    graphs.append(runner)

    def _bits(self, node: Apply) -> int:
        if not (graphs := graphs_run_by(node)):
            return node.op.effects.value
        may_not_end = node.op is loop and constant_of(graphs[0].results[0]) is not False
        bits = Effect.FAIL.value if may_not_end else 0
        for graph in graphs:
            bits |= self._of_graph[graph]
        return bits

    def has(self, node: Apply, effects: Effect) -> bool:
        """Whether the node, or a graph that it runs, may have any of these effects."""
        return bool(node.op.effects) and bool(self._bits(node) & effects.value)


def is_speculatable(node: Apply) -> bool:
    """Whether the node may run where the program would not have run it."""
    if node.op.effects or isinstance(node.type, Function):
        return False
    if node.op.needs_checks and node.op.needs_checks(node):
        return False
    # Sizes that are not in the types agree only because earlier checks have passed.
    return not any(isinstance(x.type, Array) and None in x.shape for x in (node, *node.args))
