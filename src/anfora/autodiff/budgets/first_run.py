"""The forward pass of a loop that is rerun: it has no tape, and measures the one it would have."""

from __future__ import annotations

from typing import NamedTuple

from anfora.analysis.aliases import Aliases
from anfora.analysis.boundaries import result_boundary
from anfora.autodiff.budgets import lists
from anfora.autodiff.budgets.copies import Copies, Rerun, twin
from anfora.autodiff.budgets.sizes import count_bytes, taping_nodes
from anfora.autodiff.budgets.snapshots import Layout, Snapshot
from anfora.ir import Builder, Node, Program, integer
from anfora.ir.types import INT, scalar
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.containers import drop_effect, items_of
from anfora.ops.differentiation.tape import tape_get, tape_push
from anfora.ops.elementwise.extrema import maximum


class Measures(NamedTuple):
    trips: Node
    per_trip: Node
    """The most bytes that one trip would tape."""
    per_checkpoint: Node
    """The most bytes that a snapshot would take."""


class FirstRun(NamedTuple):
    """What the first run leaves for the reruns."""

    start: Snapshot
    end: Layout
    lists: Snapshot
    """Of `State.list_parts`, at the end."""
    measures: Measures


def run_without_tape(rerun: Rerun, aliases: Aliases) -> FirstRun:
    """Change the forward loop. What this gives is visible in the reverse pass."""
    site, snapshots = rerun.reversal.forward, rerun.snapshots
    count, _, *starts = site.args
    with Builder(site):
        snapshots.fill_shadows(starts)
        start, taped = snapshots.save(starts), ref(integer(0))
        initial = [integer(0), integer(1), snapshots.size(starts)]
        copies = rerun.copier.copy(rerun.body, {})
    site.set_args([count, body := twin(copies, rerun.body), *starts])
    # The reverse pass of another output has yet to find its inner loops here.
    rerun.copier.reversals += [x.copied(copies) for x in rerun.inner]
    for node in taping_nodes(Program(rerun.body).nodes(), rerun.tapes, aliases):
        if node not in rerun.logs:
            count_bytes(twin(copies, node), taped)
        if node.op is tape_push:
            drop_effect(twin(copies, node))
    _watch_lists(rerun, copies)

    boundary = result_boundary(site)
    _, per_trip, per_checkpoint = (boundary.open_slot(scalar(INT))[0] for _ in initial)
    with Builder.at_end(body, site.position):
        per_trip = maximum(per_trip, load(taped))
        store(taped, 0)
        if rerun.budget.total:  # Otherwise the two ends will do, and a long list is slow to size.
            per_checkpoint = maximum(per_checkpoint, snapshots.size(body.results[1:]))
        following = [body.parameters[0] + 1, per_trip, per_checkpoint]
    boundary.send(lambda sender: initial if sender is site else following)
    with Builder.after(site):
        *finals, trips, per_trip, per_checkpoint = items_of(site)
        per_checkpoint = maximum(per_checkpoint, snapshots.size(finals))
        measures = Measures(trips, per_trip * rerun.weight, per_checkpoint * rerun.weight)
        held = measures.per_checkpoint + rerun.list_snapshots.size_in_memory(finals) * rerun.weight
        accumulate(rerun.budget.spare, -held)
        end = snapshots.layout(finals), rerun.list_snapshots.save(finals)
        return _hand_on(rerun, FirstRun(start, *end, measures))


def _watch_lists(rerun: Rerun, copies: Copies) -> None:
    for node in rerun.state.appends:
        lists.require_append(twin(copies, node))
    for table, log in rerun.logs.items():
        log.note(twin(copies, table))
        if rerun.budget.total and table.attrs.get("grows"):
            lists.require_growth(twin(copies, table))


def _hand_on(rerun: Rerun, run: FirstRun) -> FirstRun:
    """Take to the reverse pass what it cannot see, in one record for each run of the loop."""
    reversal, at_hand = rerun.reversal, rerun.at_hand
    values = [*run.start.values, *run.end.carries, *run.end.items, *run.lists.values]
    values += [*run.measures, rerun.budget.spare, *rerun.state.captured]
    values += [log.cursor for log in rerun.logs.values()]
    is_visible = reversal.reverse.graph.is_within
    if hidden := list({x: None for x in values if x.graph and not is_visible(x.graph)}):
        tape = rerun.lasting_tape(x.type for x in hidden)
        tape_push(tape, *hidden)
        reversal.start.set_args([tape])  # The reverse pass has that length already.
        with Builder(reversal.reverse):
            record = items_of(tape_get(tape, reversal.position.args[0]))
        at_hand.update(zip(hidden, record, strict=True))
    return FirstRun(
        run.start.with_values([twin(at_hand, x) for x in run.start.values]),
        Layout(*([twin(at_hand, x) for x in row] for row in run.end)),
        run.lists.with_values([twin(at_hand, x) for x in run.lists.values]),
        Measures(*(twin(at_hand, x) for x in run.measures)),
    )
