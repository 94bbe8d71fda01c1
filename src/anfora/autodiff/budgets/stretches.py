"""The reverse pass of a loop that is rerun: a loop over its stretches. See Note [Reruns]."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from anfora.autodiff.budgets import schedule
from anfora.autodiff.budgets.copies import Rerun, twin
from anfora.autodiff.budgets.first_run import FirstRun
from anfora.autodiff.budgets.scope import Budget
from anfora.autodiff.budgets.sizes import slack_of
from anfora.autodiff.budgets.snapshots import Layout, Stack
from anfora.ir import Builder, Failure, Graph, Node, integer
from anfora.ops.arrays.memory import load, ref
from anfora.ops.containers import make_tuple
from anfora.ops.control import check, counted_loop, if_else, open_loop, when
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal, where

_TOO_SMALL = Failure.saying(
    MemoryError,
    "a memory budget of {:,} bytes is too small. Allow {:,} for the reverse of this loop, "
    "which includes {:,} for the tape of one trip, and {:,} for each of {} copies of its state",
)


class Split(NamedTuple):
    """The version of a loop's body for a trip that does not fit, with its tapes and its budget."""

    body: Graph
    tapes: list[Node]
    budget: Budget


class Stretches:
    """Builds what takes the place of a reverse loop."""

    def __init__(self, rerun: Rerun, run: FirstRun) -> None:
        self._rerun, self._run, self._snapshots = rerun, run, rerun.snapshots
        self._split: Split | None = None
        # Of the memory that the first run has made, a rerun writes only to the logged tables.
        self._touched = [run.start.layout, run.end] if rerun.logs else [run.start.layout]
        self._copies = 2 + len(self._touched)
        """Of the state: that of the start, those that are set aside, and the one being rerun."""
        self._may_split = bool(rerun.budget.total and rerun.inner)

    def build(self) -> Split | None:
        """Gives the version, if there is one, whose inner loops are yet to be rerun."""
        site, budget = self._rerun.reversal.reverse, self._rerun.budget
        (start, end, lists, measures), snapshots = self._run, self._snapshots
        with Builder(site):
            spare = load(twin(self._rerun.at_hand, budget.spare))
            spare -= slack_of(self._rerun.tapes) * self._rerun.weight
            self._room = spare - measures.per_checkpoint * (self._copies - 1)  # One is paid for.
            self._require(self._room if self._may_split else self._room - measures.per_trip)
            self._plan = schedule.plan(*measures, self._room, is_bounded=bool(budget.total))
            present = list(map(snapshots.contents, self._touched))
            present_lists = self._rerun.list_snapshots.contents(lists.layout)
            self._rerun.list_snapshots.restore(lists)
            self._stack = Stack(self._plan.spare_checkpoints + 1, start)
            self._stack.write(integer(0), integer(0), start)
            carries = [integer(0), *end.carries, *end.items, *site.args[2:]]
            marks = {
                "is_budgeted": bool(budget.total),
                "rewinds_inputs": self._rerun.state.rewinds_inputs,
            }
            totals = counted_loop(self._plan.stretches, carries, self._reverse_next, **marks)
            for layout, contents in zip(self._touched, present, strict=True):
                snapshots.put_back(layout, contents)
            self._rerun.list_snapshots.put_back(lists.layout, present_lists)
            site.replace_with(make_tuple(*totals[1 + sum(map(len, end)) :]))
        return self._split

    def _require(self, surplus: Node, halvings: int = 0) -> None:
        """Raise if the bytes that are left, of a room that was halved so often, are negative."""
        budget, (trips, per_trip, per_checkpoint) = self._rerun.budget, self._run.measures
        if budget.total:
            needed = budget.total - surplus * 2 ** (budget.depth + halvings)
            facts = budget.total, needed, per_trip, per_checkpoint, self._copies
            check((surplus >= integer(0)) | equal(trips, 0), *facts, error=_TOO_SMALL)

    def _reverse_next(self, done: Node, level: Node, *others: Node) -> list[Node]:
        """Reverse the last stretch that is left.

        `level` is that of the latest checkpoint. Then come the layout from which the stretch that
        follows was run, and the carries of the reverse loop.
        """
        rest = iter(others)
        later, seeds = Layout(*([next(rest) for _ in row] for row in self._run.end)), list(rest)
        stretch = self._plan.stretches - 1 - done
        snapshot = self._stack.read(level)
        resumption = self._snapshots.restore(snapshot)
        level, *carries = self._advance(level, stretch, snapshot.carries)
        layout = self._snapshots.layout(carries)
        reverse = partial(self._tape_and_reverse, stretch, carries, later, seeds, resumption)
        if self._may_split:
            is_large = self._run.measures.per_trip > self._room
            totals = if_else(is_large, partial(reverse, splits=True), reverse)
        else:
            totals = reverse()
        is_used_up = equal(self._stack.stretch_at(level), stretch)
        return [where(is_used_up, level - 1, level), *layout.carries, *layout.items, *totals]

    def _advance(self, level: Node, goal: Node, carries: Sequence[Node]) -> list[Node]:
        """Run from the checkpoint at `level` to a stretch. Gives the new level, and the carries."""
        length, stack = self._plan.length, self._stack

        def to_next_checkpoint(_: Node, level: Node, at: Node, *carries: Node) -> list[Node]:
            checkpoints = 1 + self._plan.spare_checkpoints - level
            stop = minimum(at + schedule.stride(goal + 1 - at, checkpoints), goal)
            finals, _copies = self._rerun.run(at * length, (stop - at) * length, carries, {})
            is_there = equal(stop, goal)
            when(~is_there, lambda: stack.write(level + 1, stop, self._snapshots.save(finals)))
            return [is_there, where(is_there, level, level + 1), stop, *finals]

        starts = [level, stack.stretch_at(level), *carries]
        level, _, *finals = open_loop(starts, to_next_checkpoint)
        return [level, *finals]

    def _tape_and_reverse(
        self,
        stretch: Node,
        carries: Sequence[Node],
        later: Layout,
        seeds: Sequence[Node],
        resumption: Sequence[Node],
        *,
        splits: bool = False,
    ) -> list[Node]:
        """Gives the carries of the reverse loop."""
        rerun, first = self._rerun, stretch * self._plan.length
        count = minimum(self._plan.length, self._run.measures.trips - first)
        tapes = {tape: rerun.copier.new_tape(tape.type.fields) for tape in rerun.tapes}
        spare = ref(self._plan.for_inner_loops) if splits else None
        finals, copies = rerun.run(first, count, carries, tapes)
        self._snapshots.resume(resumption)
        self._snapshots.move_cotangents(later, self._snapshots.layout(finals))
        totals, reverse_copies = rerun.reverse(first, count, seeds, tapes)
        if spare:
            self._require(load(spare), halvings=1)
            inner = (x for x in rerun.inner if x.reverse in reverse_copies)
            rerun.copier.reversals += [x.copied(copies | reverse_copies) for x in inner]
            budget = replace(rerun.budget, spare=spare, depth=rerun.budget.depth + 1)
            self._split = Split(twin(copies, rerun.body), list(tapes.values()), budget)
        return totals
