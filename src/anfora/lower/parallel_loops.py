"""`thread_loops`: a loop whose trips keep to their own rows, as `vmap`'s do, runs on threads."""

from __future__ import annotations

from anfora.analysis.aliases import Aliases, base_of, views_to
from anfora.analysis.effects import Effects
from anfora.analysis.loops import plain_loops
from anfora.analysis.nesting import captured_by, nested_nodes, regions_of, site_of, splice
from anfora.ir import (
    Apply,
    Builder,
    Effect,
    Graph,
    Node,
    Program,
    active_builder,
    constant_of,
    integer,
)
from anfora.ir.types import Ref, Table, Tape
from anfora.ops.arrays.sizes import dim
from anfora.ops.arrays.views import assume_size, index, recast
from anfora.ops.chunks import LEAST_CHUNK_WORK, MOST_CHUNKS, ceiling_divide
from anfora.ops.control import UNBOUNDED, counted_loop, graphs_run_by, loop
from anfora.ops.elementwise.arithmetic import add, subtract
from anfora.ops.elementwise.extrema import maximum, minimum

_SCALAR_SLOWDOWN = 4
"""How much longer an op takes in scalar code than its cost in a vector loop suggests."""
_LEAST_TRIP_WORK = 20
_ASSUMED_TRIPS, _MOST_TRIPS, _MOST_WORK = 16, 2**20, 2**30


def thread_loops(program: Program) -> int:
    """Share among threads the trips of loops that carry nothing and write to different rows."""
    candidates = [
        (site, body)
        for site, body in plain_loops(program)
        if not site.args[2:] and not _is_on_threads(site.graph)
    ]
    if not candidates:
        return 0
    aliases, effects = Aliases(program), Effects(program)
    chosen = [pair for pair in candidates if _are_trips_apart(*pair, aliases, effects)]
    return sum(_share_out(site, body) for site, body in chosen if not _is_on_threads(site.graph))


def _is_on_threads(graph: Graph) -> bool:
    while site := site_of(graph):
        if site.attrs.get("parallel"):
            return True
        graph = site.graph
    return False


def _are_trips_apart(site: Apply, body: Graph, aliases: Aliases, effects: Effects) -> bool:
    """Whether the trips may run in any order: each keeps to its own row of what is written."""
    nodes, captured = list(nested_nodes(body)), captured_by(body)
    if effects.has(site, Effect.OUTSIDE) or any(graphs_run_by(x) != regions_of(x) for x in nodes):
        return False
    if any(isinstance(x.type, (Table, Tape)) for x in captured):
        return False
    outer = {aliases.group(x) for x in captured if isinstance(x.type, Ref)}
    targets = [x for node in nodes for x in node.written if isinstance(x.type, Ref)]
    written = {base_of(x): _row_of(x, body) for x in targets if aliases.group(x) in outer}
    for base, row in written.items():
        group = aliases.group(base)
        if row is None or base.graph is None or base.graph.is_within(body):
            return False
        # After a failure, the caller would see the writes of later trips.
        is_visible = (group.inputs or group.is_exposed) and effects.has(site, Effect.FAIL)
        if is_visible or aliases.may_overlap_itself(base):
            return False
    users = (node for node in nodes if not node.op.is_view and node.op is not dim)
    return all(
        base_of(x) is base and _row_of(x, body) == row
        for x in (x for user in users for x in user.args if isinstance(x.type, Ref))
        for base, row in written.items()
        if aliases.may_overlap(x, base)
    )


def _row_of(reference: Node, body: Graph) -> object:
    """The (array, axis, position) by which a view picks another row in each trip, or None."""
    outer: Node = base_of(reference)
    for view in views_to(reference):
        if view.op is index:
            for axis, position in zip(view.attrs["axes"], view.args[1:], strict=True):
                if _steps_by_one(position, body):
                    return outer, axis, position
        if view.op in (recast, assume_size):
            continue
        if view.graph.is_within(body):
            break
        outer = view
    return None


def _steps_by_one(position: Node, body: Graph) -> bool:
    """Whether a position is the trip's number, or its negative, plus an invariant."""
    while isinstance(position, Apply) and position.op in (add, subtract):
        own = [x for x in position.args if x.graph is not None and x.graph.is_within(body)]
        if len(own) != 1:
            return False
        position = own[0]
    return position is body.parameters[0]


def _work(graph: Graph, body: Graph) -> Node:
    """An estimate for one run of a graph within `body`, from what is known before the loop."""
    total: Node = integer(sum(node.op.cost for node in graph.body()))
    for node in graph.body():
        for region in regions_of(node):
            trips: Node = integer(1)
            if node.op is loop:
                count = node.args[0]
                is_known = count.graph is None or not count.graph.is_within(body)
                is_known = is_known and count != integer(UNBOUNDED)
                trips = (
                    minimum(maximum(count, 0), _MOST_TRIPS) if is_known else integer(_ASSUMED_TRIPS)
                )
            total = minimum(total + trips * _work(region, body), _MOST_WORK)
    return total


def _share_out(site: Apply, body: Graph) -> bool:
    """Replace a loop by a parallel loop over chunks of trips, unless it is surely too small."""
    count = site.args[0]
    with Builder(site) as builder:
        work = _work(body, body)
        least = ceiling_divide(integer(LEAST_CHUNK_WORK // _SCALAR_SLOWDOWN), maximum(work, 1))
        length = maximum(ceiling_divide(count, integer(MOST_CHUNKS)), least)
        is_futile = constant_of(2 * length > count) or constant_of(work < _LEAST_TRIP_WORK)
        if is_futile:
            for leftover in reversed(builder.built):
                leftover.remove()
            return False

        def run_chunk(chunk: Node) -> list[Node]:
            first = chunk * length

            def run_trip(trip: Node) -> list[Node]:
                splice(body, [first + trip], active_builder().anchor)
                return []

            return counted_loop(minimum(length, count - first), [], run_trip)

        counted_loop(ceiling_divide(maximum(count, 0), length), [], run_chunk, parallel=True)
    site.remove()
    return True
