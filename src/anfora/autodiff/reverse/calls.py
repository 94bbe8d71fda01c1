"""The reverse of a call: a call of one reverse graph per callee, which may be recursive.

Each forward call pushes a record as it returns, and returns the record's position too.
"""

from __future__ import annotations

from anfora.analysis.boundaries import Boundary
from anfora.autodiff.reverse.sweep import Cotangents, Differentiation, Sweep
from anfora.ir import Apply, Builder, Graph, Node, integer
from anfora.ir.types import INT, Function, Ref, Tensor, has_axes, is_scalar, scalar
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.views import with_type
from anfora.ops.containers import items_of, tuple_getitem
from anfora.ops.control import call
from anfora.ops.differentiation.tape import tape_get, tape_length, tape_push


def _is_used_whole(parameter: Node, callee: Graph) -> bool:
    """Whether a dense cotangent costs no more than the forward pass, and so beats a shadow."""
    is_known = isinstance(parameter.type, Tensor) and None not in parameter.shape
    return is_known and any(x.op.is_elementwise and x.graph is callee for x in parameter.uses)


def _trip_around(callee: Graph, shared: Differentiation) -> Graph | None:
    """The innermost body that is reversed trip by trip and holds all the calls of a graph."""
    graph: Graph | None = next(iter(callee.uses)).graph
    while graph is not None:
        if graph in shared.reversed_at_once and all(x.graph.is_within(graph) for x in callee.uses):
            return graph
        graph = graph.graph
    return None


def fixed_parameters(callee: Graph) -> list[int]:
    """The positions of the parameters that recursion passes on unchanged."""
    inner = [site for site in callee.uses if site.graph.is_within(callee)]
    return [n for n, x in enumerate(callee.parameters) if all(s.args[1 + n] is x for s in inner)]


def tape_call(sweep: Sweep, returns: Boundary, given: dict[Node, Node]) -> None:
    """Make a callee push its residuals, and the graph that `sweep` has built read them.

    The record's position leaves by the open slot of `returns`, and is that graph's first parameter.
    """
    callee, graph, residuals = sweep.forward, sweep.builder.graph, sweep.residuals(given=given)
    residuals.explain("per call")
    position: Node = integer(0)
    with Builder.at_start(graph) as builder:
        restored = []
        if residuals.saved:
            tape = sweep.shared.new_tape((value.type for value in residuals.saved), callee)
            with Builder.at_end(callee):
                position = tape_length(tape)
                tape_push(tape, *residuals.saved)
            restored = items_of(tape_get(tape, graph.parameters[0]))
        residuals.bind(builder, restored, given)
    returns.send(lambda _: [position])


class _Reversed:
    """A callee's reverse graph.

    Its parameters are the record's position, the results' cotangents, the shadows of the array
    parameters, and the parameters that recursion passes on unchanged, which need no taping. It
    returns the cotangents of the other parameters: scalars, and tensors that are used whole.
    """

    def __init__(self, shared: Differentiation, callee: Graph) -> None:
        self._shared, self._callee = shared, callee
        active, parameters, sites = shared.active, callee.parameters, list(callee.uses)
        results = enumerate(callee.results)
        self.results = [n for n, x in results if x in active and isinstance(x.type, Tensor)]
        varied = [(n, x) for n, x in enumerate(parameters) if x in active]
        self.values = [n for n, x in varied if is_scalar(x.type) or _is_used_whole(x, callee)]
        self.arrays = [n for n, x in varied if has_axes(x.type) and n not in self.values]
        self.fixed = fixed_parameters(callee)

        self._boundary = Boundary([(callee.output, 0)], results=[(site, 0) for site in sites])
        self.positions = dict(zip(sites, self._boundary.open_slot(scalar(INT)), strict=True))

        if trip := _trip_around(callee, shared):
            callee.set_parent(trip)  # Its tapes then last for one trip.
        self.graph = graph = Graph(f"{callee.name}_reverse", trip or shared.function)
        graph.output.position = callee.output.position
        graph.add_parameter(scalar(INT), "position")
        self._seeds = [graph.add_parameter(callee.results[n].type) for n in self.results]
        for n in self.arrays:
            array = parameters[n]
            shared.shadows[array] = graph.add_parameter(Ref(array.dtype, array.shape, False))
        self._given: dict[Node, Node] = {
            parameters[n]: graph.add_parameter(parameters[n].type) for n in self.fixed
        }
        returned = tuple(parameters[n].type for n in self.values)
        graph.type = Function(graph.type.parameters, returned)

    def build(self) -> None:
        shared, callee, graph = self._shared, self._callee, self.graph
        sweep = Sweep(shared, callee, Builder.at_end(graph))
        with sweep.builder:
            for n, seed in zip(self.results, self._seeds, strict=True):
                sweep.add(callee.results[n], seed)
            sweep.run()
            for n in self.arrays:
                sweep.flush(callee.parameters[n])
            graph.set_results([sweep.take_dense(callee.parameters[n]) for n in self.values])
        tape_call(sweep, self._boundary, self._given)


class ReverseCalls:
    """Reverses calls. It builds each callee's reverse graph once, and keeps it for other calls."""

    def __init__(self) -> None:
        self._reversed: dict[Node, _Reversed] = {}

    def __call__(self, outer: Sweep, node: Apply, cotangents: Cotangents) -> None:
        callee, *args = node.args
        assert isinstance(callee, Graph)
        if callee not in self._reversed:
            # It is registered before it is built, so that a recursive call finds it.
            self._reversed[callee] = _Reversed(outer.shared, callee)
            self._reversed[callee].build()
        reverse = self._reversed[callee]

        with Builder.after(node):
            unused = {
                n: tuple_getitem(node, index=n) for n in reverse.results if n not in cotangents
            }
        seeds = [cotangents.get(n) or zeros_like(unused[n]) for n in reverse.results]
        shadows = [
            with_type(outer.shadow(args[n]), Ref(args[n].dtype, args[n].shape, False))
            for n in reverse.arrays
        ]
        fixed = [args[n] for n in reverse.fixed]
        totals = items_of(call(reverse.graph, reverse.positions[node], *seeds, *shadows, *fixed))
        for n, d in zip(reverse.values, totals, strict=True):
            outer.add(args[n], d)
