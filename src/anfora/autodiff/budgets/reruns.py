"""Keeping a budget: a taped loop and its reverse become a plain loop and a schedule of reruns.

Note [Reruns]

A loop under a budget is first differentiated like any other. Then its tape is taken away:

    save the state                          set aside what the state holds now
    for each trip:                          for each stretch, from the last to the first:
        run it, with no tape                    restore the latest checkpoint
        count what it would tape                advance to the stretch, saving checkpoints
                                                run the stretch, with a new tape
                                                reverse the stretch
                                            put back what was set aside

So the sizes and the number of trips are known when the schedule is made (`schedule.py`), and the
code has one copy of each step, however deep the schedule is. If the loop has inner loops, the last
two steps have a second version, for a trip that does not fit: in that one they are rerun too.

Shadows are left alone, so cotangents add up just as they would with one tape. But an array that a
rerun allocates has a new shadow. If the array outlasts the stretch, the reverse of the later trips
has used the shadow of an earlier run, and its contents are moved over.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from anfora.analysis.aliases import Aliases
from anfora.analysis.boundaries import result_boundary
from anfora.analysis.nesting import free_values, nested_nodes, regions_of
from anfora.autodiff.budgets import lists, schedule
from anfora.autodiff.budgets.scope import Budget, unkeepable
from anfora.autodiff.budgets.sizes import count_bytes, taping_nodes
from anfora.autodiff.budgets.snapshots import (
    Snapshot,
    Snapshots,
    Stack,
    fresh_shadows,
    move_cotangent,
)
from anfora.autodiff.budgets.state import State
from anfora.autodiff.reverse.independence import Independence
from anfora.autodiff.reverse.sweep import Differentiation, Reversal
from anfora.ir import (
    Apply,
    Builder,
    Constant,
    Effect,
    Failure,
    Graph,
    Node,
    Program,
    active_builder,
    clone,
    integer,
)
from anfora.ir.remarks import remark
from anfora.ir.types import INT, Tape, Type, scalar
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.callback import calls_back
from anfora.ops.containers import drop_effect, items_of, make_tuple
from anfora.ops.control import call, check, counted_loop, if_else, loop, open_loop, when
from anfora.ops.differentiation.tape import last_label, new_tape, tape_get, tape_length, tape_push
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import equal, where

_TOO_SMALL = Failure.saying(
    MemoryError,
    "a memory budget of {:,} bytes is too small. The reverse of this loop needs at least {:,}, "
    "since one trip tapes {:,} bytes, and there are {} copies of its state, of {:,} bytes each",
)


class Reruns:
    """Keeps the budgets of one derivative's loops. `around` are the derivatives that enclose it."""

    def __init__(
        self, program: Program, budgets: Mapping[Apply, Budget], around: Sequence[Apply]
    ) -> None:
        self._program, self._budgets = program, budgets
        self._old_labels = self._last_label = last_label(program) if budgets else 0
        self.weight = math.prod(1 + x.attrs.get("directions", 0) for x in around)
        """How many times its own size a value takes, with the tangents that it is yet to get."""
        self.reversals: list[Reversal] = []
        self.handovers: set[Apply] = set()
        self._final_loads: set[Node] = set()
        self._epochs: set[Node] = set()

    def without_tapes(self, independent: dict[Apply, Independence]) -> dict[Apply, Independence]:
        """Those of the independent loops that may be reversed trip by trip.

        Under a bound, that is only those whose trips have no tape, since nothing would count it.
        """

        def hides_tape(site: Apply) -> bool:
            nodes = list(nested_nodes(_body(site)))
            has_calls = any(x.op is call and not regions_of(x) for x in nodes)
            return has_calls or any(x.op is loop for x in nodes)

        bounded = {site for site, budget in self._budgets.items() if budget.total}
        return {
            x: facts for x, facts in independent.items() if not (x in bounded and hides_tape(x))
        }

    def note(self, reverse_pass: Differentiation) -> None:
        """Take note of the reverse pass of one output."""
        self.reversals += reverse_pass.reversals
        self._final_loads |= reverse_pass.final_loads
        self._epochs.add(reverse_pass.epoch)

    def keep_budgets(self) -> None:
        """Rerun the outermost of the loops that have both a budget and a tape."""
        if not self._budgets:
            return
        self._last_label = last_label(self._program)
        self.reversals = [replace(x, other_epochs=self._epochs - {x.epoch}) for x in self.reversals]
        for reversal in self._outermost(self._budgets):
            self._rerun(reversal, self._budgets[reversal.forward])
        for placing in [x for x in self._program.nodes() if x in self.handovers]:
            lists.take_over(placing)

    def _outermost(self, loops: Collection[Apply]) -> list[Reversal]:
        found = [x for x in self.reversals if x.forward in loops]
        inner = {x for own in found for x in nested_nodes(*regions_of(own.forward))}
        return [x for x in reversed(found) if x.forward not in inner]

    def _rerun(self, reversal: Reversal, budget: Budget) -> bool:
        """Says whether the loop can be rerun. If not, it keeps its tape."""
        aliases, position = Aliases(self._program), reversal.forward.position
        state = State(reversal, aliases, self._final_loads, self._old_labels)
        appends = [] if budget.depth else state.appends()
        if state.obstacle and budget.total and not budget.depth:
            cause, node, advice = state.obstacle
            raise unkeepable(cause, node.position or position, advice)
        if state.obstacle or (appends and not budget.total):
            cause = state.obstacle.cause if state.obstacle else "it uses a changing list of arrays"
            remark("tape", position, partial("no checkpoint: {}".format, cause))
            return False
        remark("tape", position, lambda: "this loop is run again from checkpoints")
        old = [x for site in (reversal.forward, reversal.reverse) for x in _body(site).reachable()]
        rerun = _Rerun(self, reversal, state, budget)
        first_run = rerun.run_without_tape(aliases, appends)
        inner = rerun.reverse_by_stretches(first_run)
        for graph in set(old) - set(self._program.graphs()):
            graph.discard()
        if inner:
            self._split(*inner)
        return True

    def _split(self, body: Graph, tapes: Collection[Node], budget: Budget) -> None:
        """Rerun the loops within a trip that does not fit, and count what else it tapes."""
        rerun = [x for x in self._outermost(set(nested_nodes(body))) if self._rerun(x, budget)]
        untaped = {graph for x in rerun for graph in _body(x.forward).reachable()}
        nodes = (x for x in Program(body).nodes() if x.graph not in untaped)
        for node in taping_nodes(nodes, tapes, Aliases(self._program)):
            count_bytes(node, budget.spare, times=-self.weight)

    def new_tape(self, fields: Iterable[Type]) -> Node:
        self._last_label += 1
        return new_tape(type=Tape(self._last_label, tuple(fields)))

    def copy(self, body: Graph, replacements: Mapping[Node, Node]) -> dict[Node, Node]:
        """Copy a body, with what it calls, into the graph that is being built."""
        graphs = body.reachable()
        copies, parent = clone(graphs), active_builder().graph
        for graph in graphs:
            copy = copies[graph]
            assert isinstance(copy, Graph)
            if graph.graph not in copies:
                copy.set_parent(parent)
            for node in copy.statements():
                node.set_args([replacements.get(arg, arg) for arg in node.args])
        self._final_loads |= {copies[x] for x in self._final_loads & copies.keys()}
        self.handovers |= {copies[x] for x in self.handovers & copies.keys()}  # type: ignore[misc]
        return copies


def _body(site: Apply) -> Graph:
    return regions_of(site)[0]


class _FirstRun(NamedTuple):
    """What the first run of a loop leaves for the reruns."""

    start: Snapshot
    end: Snapshot
    """Only the carries and the slots."""
    trips: Node
    per_trip: Node
    per_checkpoint: Node


class _Rerun:
    """Rewrites one loop and its reverse. See Note [Reruns]."""

    def __init__(self, shared: Reruns, reversal: Reversal, state: State, budget: Budget) -> None:
        self._shared, self._reversal, self._state, self._budget = shared, reversal, state, budget
        self._body, self._reverse_body = _body(reversal.forward), _body(reversal.reverse)
        self._inner = [x for x in shared.reversals if x.forward.graph.is_within(self._body)]
        nodes = Program(self._body).nodes()
        self._pushes = [x for x in nodes if x.op is tape_push and x.args[0] in state.captured]
        read = free_values(self._reverse_body)
        self._tapes = list({x.args[0]: None for x in self._pushes if x.args[0] in read})
        with Builder.after(reversal.start.args[0]):
            tapes = [shared.new_tape([x.type]) for x in state.logged]
        with Builder(reversal.forward):
            logs = [lists.Log(tape, ref(tape_length(tape))) for tape in tapes]
        self._logs = dict(zip(state.logged, logs, strict=True))
        self._at_hand: dict[Node, Node] = {}
        cursors = [log.cursor for log in logs]
        self._snapshots = Snapshots(state, cursors, calls_back(self._body), self._at_hand)
        self._to_split: tuple[Graph, Collection[Node], Budget] | None = None

    # The forward pass

    def run_without_tape(self, aliases: Aliases, appends: list[Apply]) -> _FirstRun:
        """Make the loop count the bytes of its records, in place of pushing them."""
        site, snapshots, weight = self._reversal.forward, self._snapshots, self._shared.weight
        starts = site.args[2:]
        with Builder(site):
            start = snapshots.save(starts, fills=True)
            first_size, taped = snapshots.size(starts), ref(integer(0))
            copies = self._shared.copy(self._body, {})
        body = copies[self._body]
        assert isinstance(body, Graph)
        site.set_args([site.args[0], body, *starts])
        for other in self._inner:  # The reverse pass of another output may still need these.
            self._shared.reversals.append(other.copied(copies))
        for node in taping_nodes(Program(self._body).nodes(), self._tapes, aliases):
            if node not in self._logs:
                count_bytes(twin := _twin(copies, node), taped)
                if node.op is tape_push:
                    drop_effect(twin)
        for node in appends:
            lists.require_append(_twin(copies, node))
        for node, log in self._logs.items():
            log.note(_twin(copies, node))
            if self._budget.total and node.attrs.get("grows"):
                lists.require_growth(_twin(copies, node))

        boundary = result_boundary(site)
        slots = [boundary.open_slot(scalar(INT)) for _ in range(3)]
        with Builder.at_end(body, site.position):
            sizes = load(taped), snapshots.size(body.results[1:])
            store(taped, 0)
            found = [body.parameters[0] + 1, *map(maximum, (x[0] for x in slots[1:]), sizes)]
        boundary.send(
            lambda sender: [integer(0), integer(1), first_size] if sender is site else found
        )
        with Builder.after(site):
            *finals, trips, per_trip, per_checkpoint = items_of(site)
            held = [x for own, x in snapshots.locate(finals).items() if own.parent]
            accumulate(self._budget.spare, per_checkpoint * -weight)
            end = Snapshot(finals, held, [], [])
            return self._hand_on(
                _FirstRun(start, end, trips, per_trip * weight, per_checkpoint * weight)
            )

    def _hand_on(self, run: _FirstRun) -> _FirstRun:
        """Take to the reverse pass what it cannot see, in one record for each run of the loop."""
        reversal, at_hand = self._reversal, self._at_hand
        values = [*run.start.values, *run.end.values, *run[2:], self._budget.spare]
        values += [*self._state.captured, *self._snapshots.cursors]
        is_visible = reversal.reverse.graph.is_within
        if hidden := list({x: None for x in values if x.graph and not is_visible(x.graph)}):
            with Builder.after(reversal.start.args[0]):
                tape = self._shared.new_tape(x.type for x in hidden)
            tape_push(tape, *hidden)
            reversal.start.set_args([tape])
            with Builder(reversal.reverse):
                record = items_of(tape_get(tape, reversal.position.args[0]))
            at_hand.update(zip(hidden, record, strict=True))
        start, end = (x.with_values([at_hand.get(y, y) for y in x.values]) for x in run[:2])
        return _FirstRun(start, end, *(at_hand.get(x, x) for x in run[2:]))

    # The reverse pass

    def reverse_by_stretches(self, run: _FirstRun) -> tuple[Graph, Collection[Node], Budget] | None:
        """Replace the reverse loop by the schedule. Gives any version that is yet to be split."""
        site, snapshots, budget = self._reversal.reverse, self._snapshots, self._budget
        start, end = (snapshots.locate(x.carries, x.slots) for x in run[:2])
        # Of the memory that the first run has made, a rerun writes only to the logged tables.
        touched = [start, end] if self._logs else [start]
        with Builder(site):
            room = self._room(run, copies=2 + len(touched))
            plan = schedule.plan(*run[2:], room, is_bounded=bool(budget.total))
            present = list(map(snapshots.set_aside, touched))
            stack = Stack(plan.spare_checkpoints + 1, run.start)
            stack.write(integer(0), integer(0), run.start)
            shadows = fresh_shadows(end)

            def reverse_last(done: Node, level: Node, *rest: Node) -> list[Node]:
                stretch = plan.stretches - 1 - done
                snapshot = stack.read(level)
                resumption = snapshots.restore(snapshot)
                level, *carries = self._advance(plan, stack, level, stretch, snapshot.carries)
                earlier = fresh_shadows(snapshots.locate(carries))
                first = stretch * plan.length
                count = minimum(plan.length, run.trips - first)
                later, seeds = rest[: len(shadows)], rest[len(shadows) :]
                reverse = partial(
                    self._reverse_stretch, first, count, carries, later, seeds, resumption
                )
                if budget.total and self._inner:
                    split = partial(reverse, (run, room))
                    seeds = if_else(run.per_trip > room, split, reverse)
                else:
                    seeds = reverse()
                is_used_up = equal(stack.stretch_at(level), stretch)
                return [where(is_used_up, level - 1, level), *earlier, *seeds]

            marks = {"is_budgeted": True} if budget.total else {}
            initial = [integer(0), *shadows, *site.args[2:]]
            totals = counted_loop(plan.stretches, initial, reverse_last, **marks)
            for pointers, values in zip(touched, present, strict=True):
                snapshots.put_back(pointers, values)
            site.replace_with(make_tuple(*totals[1 + len(shadows) :]))
        return self._to_split

    def _room(self, run: _FirstRun, copies: int) -> Node:
        """The bytes for a stretch's tape and for checkpoints, besides so many copies of the state.

        One of those, the state at the loop's start, has been paid for.
        """
        spare = load(self._at_hand.get(self._budget.spare, self._budget.spare))
        room = spare - run.per_checkpoint * (copies - 1)
        self._require(room if self._inner else room - run.per_trip, run, copies)
        return room

    def _require(self, surplus: Node, run: _FirstRun, copies: int, halvings: int = 0) -> None:
        if total := self._budget.total:
            needed = total - surplus * 2 ** (self._budget.depth + halvings)
            facts = total, needed, run.per_trip, copies, run.per_checkpoint
            check((surplus >= integer(0)) | equal(run.trips, 0), *facts, error=_TOO_SMALL)

    def _advance(
        self, plan: schedule.Plan, stack: Stack, level: Node, goal: Node, carries: Sequence[Node]
    ) -> list[Node]:
        """Run from the checkpoint at `level` to a stretch. Gives the last level, and the carries."""

        def to_next_checkpoint(_: Node, level: Node, at: Node, *carries: Node) -> list[Node]:
            checkpoints = 1 + plan.spare_checkpoints - level
            stride = minimum(schedule.stride(goal + 1 - at, checkpoints), goal - at)
            finals, _ = self._run(at * plan.length, stride * plan.length, carries, {})
            is_there = equal(at + stride, goal)
            when(
                ~is_there, lambda: stack.write(level + 1, at + stride, self._snapshots.save(finals))
            )
            return [is_there, where(is_there, level, level + 1), at + stride, *finals]

        level, _, *finals = open_loop(
            [level, stack.stretch_at(level), *carries], to_next_checkpoint
        )
        return [level, *finals]

    def _run(
        self, first: Node, count: Node, carries: Sequence[Node], tapes: Mapping[Node, Node]
    ) -> tuple[list[Node], dict[Node, Node]]:
        """Run some trips again, with these tapes. Gives the carries, and the body's copy."""
        copies = self._shared.copy(self._body, {**self._at_hand, **tapes})
        self._shared.handovers.update(_twin(copies, x) for x in self._state.handovers)
        prints = (x for x in Program(self._body).nodes() if x.op.effects == Effect.OUTSIDE or lists.is_guard(x))
        for node in (
            *self._state.outputs,
            *prints,
            *(x for x in self._pushes if x.args[0] not in tapes),
        ):
            drop_effect(_twin(copies, node))
        for node, log in self._logs.items():
            log._replace(cursor=self._at_hand.get(log.cursor, log.cursor)).reuse(
                _twin(copies, node)
            )
        body = copies[self._body]
        assert isinstance(body, Graph)
        trip, users = body.parameters[0], list(body.parameters[0].uses)
        with Builder.at_start(body, self._reversal.forward.position):
            trip.replace(first + trip, users)
        body.set_results([Constant(False), *body.results[1:]])
        return items_of(loop(count, body, *carries)), copies

    def _reverse_stretch(
        self,
        first: Node,
        count: Node,
        carries: Sequence[Node],
        later_shadows: Sequence[Node],
        seeds: Sequence[Node],
        resumption: Sequence[Node],
        splitting: tuple[_FirstRun, Node] | None = None,
    ) -> list[Node]:
        """Tape a stretch and reverse it. Gives the carries of the reverse loop."""
        shared, reversal = self._shared, self._reversal
        tapes = {tape: shared.new_tape(tape.type.fields) for tape in self._tapes}
        if splitting:
            spare = ref(splitting[1] // 2)
        finals, copies = self._run(first, count, carries, tapes)
        self._snapshots.resume(resumption)
        shadows = fresh_shadows(self._snapshots.locate(finals))
        for old, new in zip(later_shadows, shadows, strict=True):
            move_cotangent(old, new)
        copies |= shared.copy(self._reverse_body, tapes)
        trip, position = _twin(copies, reversal.trip), _twin(copies, reversal.position)
        trip.set_args([first + count - 1, trip.args[1]])
        position.set_args([-first, position.args[1]])
        totals = items_of(loop(count, copies[self._reverse_body], *seeds))
        if splitting:
            self._require(load(spare), splitting[0], 3, halvings=1)
            shared.reversals += [x.copied(copies) for x in self._inner if x.reverse in copies]
            budget = replace(self._budget, spare=spare, depth=self._budget.depth + 1)
            self._to_split = copies[self._body], list(tapes.values()), budget  # type: ignore[assignment]
        return totals


def _twin(copies: Mapping[Node, Node], node: Apply) -> Apply:
    twin = copies.get(node, node)
    assert isinstance(twin, Apply)
    return twin
