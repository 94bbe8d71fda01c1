"""The reverse of a loop: a counted loop that reads the forward loop's tape backwards."""

from __future__ import annotations

from collections.abc import Sequence

from anfora.analysis.boundaries import result_boundary
from anfora.analysis.nesting import regions_of
from anfora.autodiff.reverse.independent_trips import reverse_independent_trips
from anfora.autodiff.reverse.residuals import Residuals
from anfora.autodiff.reverse.sweep import Cotangents, Reversal, Sweep
from anfora.errors import CompileError
from anfora.ir import Apply, Builder, Constant, Graph, Node, active_builder, constant_of, integer
from anfora.ir.types import INT, Tensor, scalar
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.containers import items_of, tuple_getitem
from anfora.ops.control import loop
from anfora.ops.differentiation.tape import tape_get, tape_length, tape_push
from anfora.ops.elementwise.arithmetic import accumulate_n, add, subtract


def reverse_loop(outer: Sweep, node: Apply, cotangents: Cotangents) -> None:
    """Build the reverse loop. It carries the cotangents of the carries and of captured scalars."""
    if node.attrs.get("is_budgeted"):
        raise CompileError(
            "the memory budget cannot be kept, because a second reverse pass tapes the first",
            node.position,
            "Take the outer derivative in forward mode, as hvp and hessian do. With memory=0, no "
            "bound is asked.",
        )
    if reverse_independent_trips(outer, node, cotangents):
        return
    (body,) = regions_of(node)
    trip, *carries = body.parameters
    varied = [n for n, x in enumerate(carries) if x in outer.active and isinstance(x.type, Tensor)]
    count = trips_taken(node, body)

    sweep = outer.nested(body)
    reverse = sweep.builder.graph
    step = reverse.add_parameter(trip.type)
    with sweep.builder:
        for n in varied:
            sweep.add(body.results[1 + n], reverse.add_parameter(carries[n].type))
        sweep.run()
        results = [sweep.take_dense(carries[n]) for n in varied]
        captured = sweep.take_captured()
        results += [accumulate_n(reverse.add_parameter(d.type), d) for d in captured.values()]
    reverse.set_results([Constant(False), *results])
    links, counters = _tape_residuals(sweep, node, count - 1, step)

    with Builder.after(node):
        finals = {n: tuple_getitem(node, index=n) for n in varied if n not in cotangents}
    seeds = [cotangents.get(n) or zeros_like(finals[n]) for n in varied]
    site = loop(count, reverse, *seeds, *map(zeros_like, captured), *links)
    if counters:
        shared, shadows = outer.shared, set(outer.shared.shadows.values())
        twins = [n for n, x in enumerate(carries) if x in shadows]
        shared.reversals.append(Reversal(node, site, *counters, twins, shared.epoch, shared.level))  # type: ignore[arg-type]
    totals = items_of(site)
    values = [*(node.args[2 + n] for n in varied), *captured]
    for value, d in zip(values, totals[: len(values)], strict=True):
        outer.add(value, d)


def trips_taken(node: Apply, body: Graph) -> Node:
    """How many trips the loop ran. One that may exit early gets a carry that counts them."""
    if constant_of(body.results[0]) is False:
        return node.args[0]
    boundary = result_boundary(node)
    _, taken = boundary.open_slot(scalar(INT))
    with Builder.at_end(body):
        done = body.parameters[0] + 1
    boundary.send(lambda sender: [integer(0) if sender is node else done])
    return taken


def _tape_residuals(
    sweep: Sweep, node: Apply, last_trip: Node, step: Node
) -> tuple[list[Node], tuple[Apply, Apply, Apply] | None]:
    """Make each trip push its residuals, and its reverse read them.

    Gives the first values of any carries that this adds to the reverse loop. If the records are
    consecutive, it also gives the nodes that find them: see `Reversal`.
    """
    body, reverse, residuals = sweep.forward, sweep.builder.graph, trip_residuals(sweep, node)
    with Builder.at_start(reverse, node.position) as builder:
        trip, counters = builder.insert(subtract, [last_trip, step], {}), None
        restored: Sequence[Node] = []
        links: list[Node] = []
        if residuals.saved and node.graph in body.reachable():
            tape, last = linked_tape(sweep, node, residuals.saved)
            link, *restored = items_of(tape_get(tape, reverse.add_parameter(scalar(INT))))
            reverse.set_results([*reverse.results, link])
            links = [last]
        elif residuals.saved:
            restored, start, position = read_trip(sweep, node, residuals.saved, trip)
            counters = start, trip, position
        residuals.bind(builder, restored, {body.parameters[0]: trip})
    return links, counters


def trip_residuals(sweep: Sweep, node: Apply) -> Residuals:
    """Choose what each trip of a loop saves, once the sweep over its body is built."""
    body = sweep.forward
    residuals = sweep.residuals(given=body.parameters[:1])
    is_counted = constant_of(body.results[0]) is False and node.graph is sweep.shared.function
    residuals.explain("per trip", constant_of(node.args[0]) if is_counted else None)
    return residuals


def read_trip(
    sweep: Sweep, node: Apply, saved: list[Node], trip: Node
) -> tuple[list[Node], Apply, Apply]:
    """Make each trip push `saved`. Gives this trip's record, the first's position and its own."""
    # One tape serves all runs of an inner loop, so each run notes where it starts.
    tape = sweep.shared.new_tape((value.type for value in saved), node.graph)
    start = Builder(node).insert(tape_length, [tape], {})
    with Builder.at_end(sweep.forward, node.position):
        tape_push(tape, *saved)
    position = active_builder().insert(add, [start, trip], {})
    return items_of(tape_get(tape, position)), start, position


def linked_tape(sweep: Sweep, node: Apply, saved: list[Node]) -> tuple[Node, Node]:
    """Tape a loop whose body may recurse into it, so that its records are not consecutive.

    Each record starts with the position of the one before. Gives the tape, and that of the last.
    """
    boundary = result_boundary(node)
    previous, last = boundary.open_slot(scalar(INT))
    tape = sweep.shared.new_tape(value.type for value in (previous, *saved))
    with Builder.at_end(sweep.forward, node.position):
        position = tape_length(tape)
        tape_push(tape, previous, *saved)
    boundary.send(lambda sender: [integer(0) if sender is node else position])
    return tape, last
