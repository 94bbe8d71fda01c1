"""Forward mode as a second pass, which follows the function and reads its tape.

That is what `linearize` keeps. The tangents come from the rules of `forward.py`, so they are those
of `jvp`. They are built in graphs of their own, as a reverse pass is, and get their shadows and
residuals in the same way. Only the order differs: statements and trips go from first to last.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from anfora.analysis.boundaries import Boundary
from anfora.analysis.nesting import regions_of, splice
from anfora.autodiff.forward import Forward
from anfora.autodiff.reverse.branches import return_residuals
from anfora.autodiff.reverse.calls import fixed_parameters, tape_call
from anfora.autodiff.reverse.loops import linked_tape, read_trip, trip_residuals, trips_taken
from anfora.autodiff.reverse.sweep import Differentiation, Sweep
from anfora.ir import Apply, Builder, Constant, Graph, Node, active_builder
from anfora.ir.types import INT, Function, Tensor, scalar
from anfora.ops.arrays.creation import empty
from anfora.ops.arrays.memory import load, ref, store
from anfora.ops.arrays.views import element_at
from anfora.ops.containers import items_of
from anfora.ops.control import arms_of, branch, call, loop
from anfora.ops.differentiation.tape import tape_get
from anfora.ops.elementwise.extrema import maximum


def push_afterwards(shared: Differentiation, seeds: Apply, outputs: Sequence[Node]) -> list[Node]:
    """Append the pass to the function, and give the tangents of `outputs`.

    The results of `seeds` are the tangents of the function's first parameters.
    """
    function = shared.function
    sweep = Sweep(shared, function, Builder.at_end(function, seeds.position).nested("tangents"))
    tangents = _TangentPass(sweep)
    with sweep.builder:
        given = items_of(seeds)
        tangents.seed(function.parameters[: len(given)], given)
    sweep.builder.graph.set_results(tangents.follow(sweep, outputs))
    return splice(sweep.builder.graph, [], function.output)


class _Callee(NamedTuple):
    """The graph for a callee's tangents.

    It takes the position of the call's record, the tangents of the `varied` parameters, and the
    `fixed` parameters themselves. It gives the tangents of the `results`.
    """

    graph: Graph
    positions: dict[Apply, Node]
    varied: list[int]
    fixed: list[int]
    results: list[int]


class _TangentPass(Forward):
    def __init__(self, sweep: Sweep) -> None:
        super().__init__(sweep.shadow, sweep.shared.active)
        self._shared = sweep.shared
        self._callees: dict[Graph, _Callee] = {}

    def follow(self, sweep: Sweep, outputs: Iterable[Node]) -> list[Node]:
        """Build the tangents of a graph's statements, and give those of `outputs`."""
        with sweep.builder:
            for node in sweep.forward.body():
                sweep.builder.position = node.position
                if node.op not in (loop, call):
                    self.visit(node)
                elif self._is_wanted(node) or node in self._shared.writers:
                    build = self._branch if arms_of(node) else self._call
                    found = (self._loop if node.op is loop else build)(sweep, node)
                    self._of_results[node] = list(map(found.get, range(len(node.type.items))))
            return list(map(self.dense, outputs))

    def _varied(self, values: Sequence[Node]) -> list[int]:
        """The positions of the values that have a tangent. Memory has a shadow instead."""
        return [n for n, x in enumerate(values) if x in self._active and isinstance(x.type, Tensor)]

    def _loop(self, outer: Sweep, node: Apply) -> dict[int, Node]:
        (body,) = regions_of(node)
        carries = body.parameters[1:]
        varied, count, sweep = self._varied(carries), trips_taken(node, body), outer.nested(body)
        graph = sweep.builder.graph
        trip = graph.add_parameter(scalar(INT))
        self.tangents |= {carries[n]: graph.add_parameter(carries[n].type) for n in varied}
        results = self.follow(sweep, [body.results[1 + n] for n in varied])
        graph.set_results([Constant(False), *results])
        residuals = trip_residuals(sweep, node)
        with Builder.at_start(graph, node.position) as builder:
            restored: Sequence[Node] = []
            if residuals.saved and node.graph in body.reachable():
                tape, last = linked_tape(sweep, node, residuals.saved)
                with outer.builder:
                    positions = _positions_in_order(tape, last, count)
                restored = items_of(tape_get(tape, load(element_at(positions, [trip]))))[1:]
            elif residuals.saved:
                restored = read_trip(sweep, node, residuals.saved, trip)[0]
            residuals.bind(builder, restored, {body.parameters[0]: trip})
        starts = [self.dense(node.args[2 + n]) for n in varied]
        return dict(zip(varied, items_of(loop(count, graph, *starts)), strict=True))

    def _branch(self, outer: Sweep, node: Apply) -> dict[int, Node]:
        sweeps, arms = [outer.nested(arm) for arm in regions_of(node)], arms_of(node)
        assert arms is not None
        varied = sorted({n for sweep in sweeps for n in self._varied(sweep.forward.results)})
        for sweep in sweeps:
            results = self.follow(sweep, [sweep.forward.results[n] for n in varied])
            sweep.builder.graph.set_results(results)
        return_residuals(node, sweeps)
        tangents = items_of(branch(arms[0], *(sweep.builder.graph for sweep in sweeps)))
        return dict(zip(varied, tangents, strict=True))

    def _call(self, outer: Sweep, node: Apply) -> dict[int, Node]:
        function, *args = node.args
        assert isinstance(function, Graph)
        callee = self._callees.get(function) or self._new_callee(function)
        given = *(self.dense(args[n]) for n in callee.varied), *(args[n] for n in callee.fixed)
        tangents = items_of(call(callee.graph, callee.positions[node], *given))
        return dict(zip(callee.results, tangents, strict=True))

    def _new_callee(self, function: Graph) -> _Callee:
        parameters, sites, fixed = (
            function.parameters,
            list(function.uses),
            fixed_parameters(function),
        )
        varied, results = self._varied(parameters), self._varied(function.results)
        outputs = [function.results[n] for n in results]
        boundary = Boundary([(function.output, 0)], results=[(site, 0) for site in sites])
        positions = dict(zip(sites, boundary.open_slot(scalar(INT)), strict=True))
        graph = Graph(f"{function.name}_tangents", self._shared.function)
        graph.output.position = function.output.position
        graph.add_parameter(scalar(INT), "position")
        self.tangents |= {parameters[n]: graph.add_parameter(parameters[n].type) for n in varied}
        given: dict[Node, Node] = {
            parameters[n]: graph.add_parameter(parameters[n].type) for n in fixed
        }
        graph.type = Function(graph.type.parameters, tuple(x.type for x in outputs))
        # It is registered before it is built, so that a recursive call finds it.
        self._callees[function] = _Callee(graph, positions, varied, fixed, results)
        sweep = Sweep(self._shared, function, Builder.at_end(graph))
        graph.set_results(self.follow(sweep, outputs))
        tape_call(sweep, boundary, given)
        return self._callees[function]


def _positions_in_order(tape: Node, last: Node, count: Node) -> Node:
    """An array with the position of each trip's record on a linked tape."""
    positions = ref(empty([maximum(count, 0)], INT))
    with active_builder().nested("unlink") as body:
        _, trip, position = (body.graph.add_parameter(scalar(INT)) for _ in range(3))
        store(element_at(positions, [trip]), position)
        body.graph.set_results([Constant(False), trip - 1, items_of(tape_get(tape, position))[0]])
    loop(count, body.graph, count - 1, last)
    return positions
