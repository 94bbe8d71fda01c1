"""Spreads the independent trips of a loop over threads, and over the lanes of vectors.

Note [Spreading]

The trips go in *chunks*, which depend on the sizes alone. A chunk runs on one thread, if it can be
in blocks of eight (Note [Lanes]). What the trips have in common is then put together in order:

- A sum of derivatives, or of integers, has a partial sum for each chunk. So has an array to which
  the trips add cotangents.
- The user's sum of floats must be rounded as Python rounds it. So a chunk only notes its terms on
  a tape, and the caller's thread adds them one by one. A long loop goes in *waves* of chunks,
  which bound those tapes.

So no result depends on the number of threads.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from anfora.analysis.aliases import Aliases
from anfora.analysis.effects import Effects
from anfora.analysis.loops import USUAL_TRIPS, usual_trips, usual_work
from anfora.analysis.nesting import (
    captured_by,
    is_shared_helper,
    nested_nodes,
    regions_of,
    site_of,
)
from anfora.analysis.sums import RunningSum, running_sum
from anfora.analysis.trips import Sharing, callees_of, shared_tables, sharing_of
from anfora.ir import Apply, Effect, Graph, Program, constant_of
from anfora.ir.types import Ref, Table, Tape, is_scalar
from anfora.llvm.code import LANES
from anfora.lower.chunks import MOST_RECORDS, Plan, run_in_chunks, trip_of
from anfora.lower.lanes import UnfitError, has_lane_form, in_lanes
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.control import loop
from anfora.ops.differentiation.tape import tape_get, tape_push
from anfora.ops.lanes import accumulate_lanes, load_lanes, store_lanes
from anfora.ops.tables import column, fetch, is_vacant, place
from anfora.ops.work_sharing import LEAST_CHUNK_WORK
from anfora.optimizer.dead_results import const_output_eliminate
from anfora.optimizer.rewriter import rewrite
from anfora.optimizer.speculation import can_run_again

_LEAST_TRIP_WORK, _LEAST_WORK_PER_TERM = 20, 12
_LEAST_REPEATED_WORK = 3000
"""The least work of a loop with sums that lies in another loop, and so is set up many times."""
_MOST_LANE_NODES = 4000
_LEAST_GAIN = 1.5
_LARGE_OPERAND = 64 * 64
"""From this many elements on, a routine of BLAS or LAPACK may have threads of its own."""


def spread_trips(program: Program) -> int:
    """Run the independent trips of a loop in vector lanes and on threads, by speculation."""
    return _spread_all(program, speculates=True)


def thread_loops(program: Program) -> int:
    """Share among threads the trips of loops that only sum, or write to different rows."""
    return _spread_all(program, speculates=False)


def _spread_all(program: Program, *, speculates: bool) -> int:
    sites = list(_candidates(program.nodes()))
    if not sites:
        return 0
    aliases, effects = Aliases(program), Effects(program)
    if speculates and not can_run_again(program, aliases):
        return 0
    # All is decided first, since the analyses do not know the nodes that are built.
    labels = (x.type.label for x in program.nodes() if isinstance(x.type, Tape))
    last, plans = max(labels, default=0), list[Plan]()
    new_labels = itertools.count(last + 1)
    for site in sites:
        if not any(site.graph.is_within(regions_of(x.site)[0]) for x in plans):
            if plan := _plan(site, aliases, effects, new_labels, speculates=speculates):
                plans.append(plan)
    count = 0
    for plan in plans:
        if speculates and plan.lanes == 1 and not plan.has_inner_terms:
            plan.trip.discard()  # It is one for `thread_loops`.
        else:
            run_in_chunks(plan)
            count += 1
    if count:
        const_output_eliminate(program)
        rewrite(program, [])
    return count


def _candidates(nodes: Iterator[Apply]) -> Iterator[Apply]:
    for site in nodes:
        if site.op is loop and site.attrs.keys() <= {"is_reversed"} and regions_of(site):
            (body,) = regions_of(site)
            is_counted = constant_of(body.results[0]) is False and usual_trips(site) > 1
            if is_counted and usual_work(body.body()) >= _LEAST_TRIP_WORK:
                yield site


def _enclosing(graph: Graph) -> list[Apply]:
    """The loops and branches around a graph, the innermost first."""
    sites = []
    while site := site_of(graph):
        sites.append(site)
        graph = site.graph
    return sites


def _plan(
    site: Apply, aliases: Aliases, effects: Effects, labels: Iterator[int], *, speculates: bool
) -> Plan | None:
    (body,) = regions_of(site)
    sums = [running_sum(site, n) for n, x in enumerate(site.args[2:]) if is_scalar(x.type)]
    known = [x for x in sums if x is not None]
    if len(known) < len(site.args) - 2 or (callees := callees_of(body)) is None:
        return None
    if any(map(is_shared_helper, callees)):  # Only Python can add its callers' lines to an error.
        return None
    sharing = sharing_of(body, aliases, callees)
    if not _are_apart(site, sharing, aliases, effects) or not _has_work_for_sums(site, known):
        return None
    plan = Plan(site, known, list(sharing.summed), *trip_of(body, known, labels))
    if plan.has_inner_terms and not speculates:  # Their number has no bound.
        plan.trip.discard()
        return None
    block = _block(plan, labels) if speculates else None
    is_threaded = suits_threads(site, in_lanes=block is not None)
    if block is not None:
        plan.trip.discard()
        return plan._replace(trip=block, lanes=LANES, is_threaded=is_threaded)
    if not is_threaded:
        plan.trip.discard()
    return plan if is_threaded else None


def _are_apart(site: Apply, sharing: Sharing, aliases: Aliases, effects: Effects) -> bool:
    """Whether the trips may run in any order, as far as memory goes."""
    (body,) = regions_of(site)
    if sharing.ordered or any(isinstance(x.type, Tape) for x in captured_by(body)):
        return False
    for array, accesses in sharing.summed.items():
        kind = accesses[0].memory.dtype.kind
        if kind == "b" or (kind == "f" and not site.attrs.get("is_reversed")):
            return False
        if any(x.statement.op is not accumulate for x in accesses) or array.base.graph is None:
            return False
    # After a failure, the caller would see the writes of later trips.
    groups = (aliases.group(x.base) for x in (*sharing.by_row, *sharing.summed))
    return not (any(x.inputs or x.is_exposed for x in groups) and effects.has(site, Effect.FAIL))


def _has_work_for_sums(site: Apply, sums: list[RunningSum]) -> bool:
    """Whether the work outweighs that of setting up the sums, and their terms fit on a tape."""
    (body,), terms = regions_of(site), 0
    for statement, added in (x for total in sums if total.is_ordered for x in total.additions):
        inner = _enclosing(statement.graph)
        times = [usual_trips(x) for x in inner[: inner.index(site)] if x.op is loop]
        terms += len(added) * math.prod(times)
    is_repeated = any(x.op is loop for x in _enclosing(site.graph))
    if sums and is_repeated and usual_work([site]) < _LEAST_REPEATED_WORK:
        return False
    return terms < MOST_RECORDS and usual_work(body.body()) >= _LEAST_WORK_PER_TERM * terms


def suits_threads(site: Apply, *, in_lanes: bool) -> bool:
    """Whether the loop has work for several threads, which nothing within it would use better."""
    (body,), count = regions_of(site), constant_of(site.args[0])
    nodes = [x for graph in (body, *(callees_of(body) or ())) for x in nested_nodes(graph)]
    shared = shared_tables(body)
    if any(x.attrs.get("parallel") for x in _enclosing(site.graph)):
        return False
    for node in nodes:  # See `native/borrowing.py`.
        if not shared.isdisjoint(node.args):
            if node.op not in (fetch, column, is_vacant):
                return False
            shared.update([node] * isinstance(node.type, Table))
        is_routine = node.op.writes and node.op not in (store, accumulate, tape_push, place)
        operands = (x.type for x in node.args if is_routine and isinstance(x.type, Ref))
        if any(len(x.shape) > 1 and (x.size or _LARGE_OPERAND) >= _LARGE_OPERAND for x in operands):
            return False
        if node.attrs.get("parallel") and (constant_of(node.args[0]) or 0) > (count or USUAL_TRIPS):
            return False
    loops = [site, *(x for x in nodes if x.op is loop)]
    is_known = all(constant_of(x.args[0]) is not None for x in loops)
    least = LEAST_CHUNK_WORK * (2 if in_lanes else 0.5)
    return not is_known or usual_work([site]) >= least


def _block(plan: Plan, labels: Iterator[int]) -> Graph | None:
    """The trip's vector form, if it has one that is faster."""
    site, nodes = plan.site, list(nested_nodes(plan.trip))
    if len(nodes) > _MOST_LANE_NODES or not all(map(has_lane_form, nodes)):
        return None
    own = (x for x in plan.trip.body() if not _is_kernel(x) and x.op.cost)
    count = constant_of(site.args[0])
    is_brief = count and not _enclosing(site.graph) and usual_work([site]) < _LEAST_REPEATED_WORK
    if is_brief or usual_work(own) < _LEAST_TRIP_WORK:
        return None
    # Only the tapes of autodiff are known to be read as lanes need.
    if any(x.op is tape_get for x in nodes) and not site.attrs.get("is_reversed"):
        return None
    try:
        block = in_lanes(plan.trip, labels, is_whole=count is not None and not count % LANES)
    except UnfitError:
        return None
    if _LEAST_GAIN * _time(block) < min(usual_trips(site), LANES) * _time(plan.trip):
        return block
    block.discard()
    return None


def _is_kernel(node: Apply) -> bool:
    """Whether a statement is a nest of loops that does all its arithmetic in vector loops."""
    if node.op is not loop or node.attrs.get("independent"):
        return node.op is loop
    statements = regions_of(node)[0].body()
    loops = [x for x in statements if x.op is loop]
    has_scalar_work = any(x.op.is_elementwise and x.dtype.kind == "f" for x in statements)
    return bool(loops) and all(map(_is_kernel, loops)) and not has_scalar_work


def _time(graph: Graph) -> float:
    """An estimate for one run of a graph, in op costs."""
    total = 0.0
    for node in graph.body():
        if node.op is loop:
            width = min(usual_trips(node), 4) if node.attrs.get("independent") else 1
            total += usual_trips(node) * _time(regions_of(node)[0]) / max(width, 1)
        elif arms := regions_of(node):
            total += max(map(_time, arms))
        elif node.op in (load_lanes, store_lanes, accumulate_lanes):
            is_adjacent = node.attrs.get("along") == node.args[0].ndim - 1
            is_adjacent = is_adjacent and not any(x.shape for x in node.args[-node.args[0].ndim :])
            total += 2 if is_adjacent else 2 * LANES if node.op is load_lanes else 3 * LANES
        else:
            total += max(node.op.cost, node.op is load) * (
                1.5 if getattr(node.type, "shape", ()) else 1
            )
    return total
