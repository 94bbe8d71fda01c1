"""Interprets a loop: the forms of what it carries settle by fixed point.

Note [Loop carries]

What a loop carries is known only once its body has been interpreted, and that needs the carries.
So it goes in *rounds*. Each assumes a form for each carry, and interprets the body. Then it unifies
each live cell that was written over three paths: before the loop (0), at the start of a trip (1)
and at its end (2). If that gives the forms that were assumed, the body is kept. If not, it is
discarded, and the next round assumes the wider forms. See Note [Forms].

    s = 0
    for i in range(n):
        s += x[i]

The first round assumes no carries. It sees `s` as the constant 0, and leaves a float64 in it. The
two unify to a mixed number. The second round carries that, leaves a float64 again, and so settles.

If `x[i]` is an array, `s` is a number before the loop and an array after a trip, which is refused.
A refusal that blames the body's parameters may go away if the first trip is *peeled*: interpreted
in line, with the loop starting from the second. If that fails too, and the count is a small enough
constant, the loop is unrolled. If the loop may make no trips, or the plan has another remedy such
as a list in memory, the refusal usually goes to the plan instead: see `_is_worth_peeling`.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from anfora.analysis.affine import lower_bound
from anfora.analysis.ranges import counting
from anfora.frontend.flow.branches import IsLive, branch, nothing, subject_of
from anfora.frontend.flow.carriers import Carriers
from anfora.frontend.state.forms import Form, Slot, Tagged, Unifier, key_of_forms, slots, stand_in
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import Concession, integer_sources, refuse, usable
from anfora.frontend.state.trace import Region, commit, current, refuse_if_frozen
from anfora.frontend.state.values import (
    UNUSED,
    Cell,
    Conflict,
    Number,
    Site,
    Value,
    describe,
    python_number,
)
from anfora.ir import Node, active_builder
from anfora.ir.types import INT, scalar
from anfora.ops.containers import items_of
from anfora.ops.control import UNBOUNDED, loop
from anfora.ops.elementwise.logic import where
from anfora.support.frozen import frozen

MOST_UNROLLED_TRIPS = 256
"""The limit for a loop that cannot be compiled without unrolling."""
_MOST_CHOSEN_TRIPS, _MOST_CHOSEN_COPIES, _FEW_TRIPS = 16, 32, 3
_MOST_CHOSEN_STEPS, _MOST_STEPS_OF_FEW_TRIPS = 3000, 10_000
"""The `CHOSEN` limits are for unrolling by choice, where the plan has another remedy."""
_MOST_ROUNDS = 40


@frozen
class LoopControl:
    """What interpreting a loop needs to know from the statement or call that made it."""

    has_stopped: Callable[[], bool | Number]
    """Gives whether the loop has been left, as by `break`. Asked before and after each trip."""
    is_live: IsLive
    variables: Sequence[Cell] = ()
    """The frame's cells, in an order that identifies them each time this loop is interpreted."""
    must_unroll: bool = False
    unrolls_if_short: bool = False
    """Whether to prefer unrolling, if `is_short` allows it."""
    raises_at_yield: bool = False
    """Whether what the body raises goes into the generator. See Note [Generators as managers]."""


@dataclass
class _History:
    """What a loop and its inner loops carried when they were last interpreted.

    An inner loop resumes from that, or the work would be exponential in the depth.
    """

    carried: dict[int, Value] = field(default_factory=dict)
    """A stand-in for each carry, by its cell's position in `LoopControl.variables`."""
    inner: dict[Hashable, _History] = field(default_factory=dict)
    visits: Counter[Hashable] = field(default_factory=Counter)

    def of_inner_loop(self, place: Hashable) -> _History:
        self.visits[place] += 1
        return self.inner.setdefault((place, self.visits[place]), _History())


def is_short(count: Value) -> bool:
    """Whether a loop has so few trips that unrolling beats putting a list in memory."""
    if isinstance(count, Number) or count > _MOST_CHOSEN_TRIPS:
        return False
    trace = current()
    if count <= _FEW_TRIPS or trace.is_in_library:
        return True
    return bool(count * trace.unrolled_trips <= _MOST_CHOSEN_COPIES)


def is_heavy(steps: int, count: int) -> bool:
    """Whether `count` copies of a trip of `steps` expressions would be slow to compile."""
    if count <= _FEW_TRIPS:  # To roll these saves little, unless a trip is as large as a solver.
        return count > 1 and steps > _MOST_STEPS_OF_FEW_TRIPS
    return steps * count > _MOST_CHOSEN_STEPS


@contextmanager
def unrolling(count: int) -> Iterator[None]:
    """Notes that the code within is copied `count` times, which limits unrolling inside it."""
    trace = current()
    outer, trace.unrolled_trips = trace.unrolled_trips, trace.unrolled_trips * max(count, 1)
    try:
        yield
    finally:
        trace.unrolled_trips = outer


def run_unless_stopped(control: LoopControl, trip: Callable[[], None]) -> bool:
    """Interpret one trip in line. Gives False if the loop is known to be over."""
    stopped = control.has_stopped()
    branch(stopped, nothing, trip, lambda: control.is_live)
    return stopped is not True


def repeat(count: Value, trip: Callable[[Value], None], control: LoopControl) -> None:
    """Interpret `trip(index)` for up to `count` trips, a Python int. See Note [Loop carries]."""
    trace, done, must_unroll = current(), 0, False
    site, alternative = trace.site, None
    while control.has_stopped() is not True and (isinstance(count, Number) or done < count):
        if not must_unroll:
            rolled = _Rolled(control, site)
            try:
                rolled.run(count, done, trip)
                return
            except RefusalError as refusal:
                if not _is_worth_peeling(refusal, rolled, count, done):
                    raise
                alternative = refusal if _has_other_remedy(refusal, done) else None
                must_unroll = bool(done or alternative) and count != UNBOUNDED
        # Peel one trip. If unrolling by choice proves heavy, ask the plan for its remedy after all.
        steps = trace.steps
        with unrolling(count if is_short(count) and must_unroll else 1):
            run_unless_stopped(control, lambda index=done: trip(index))  # type: ignore[misc]
        done += 1
        if alternative and is_heavy(trace.steps - steps, count):
            raise alternative


def _has_other_remedy(refusal: RefusalError, done: int) -> bool:
    """Whether the plan could grant something instead, after `done` trips have been peeled."""
    plan, blame = current().plan, refusal.blame
    may_peel = not done and any(isinstance(x, Concession) and x.may_peel for x in blame)
    return bool(plan.open_storage(blame) or (plan.open_concessions(blame) and not may_peel))


def _is_worth_peeling(refusal: RefusalError, rolled: _Rolled, count: Value, done: int) -> bool:
    """Whether to answer a refusal by peeling one more trip, rather than pass it on."""
    if refusal.blame.isdisjoint(rolled.parameters):
        return False
    stopped = rolled.control.has_stopped()
    if _has_other_remedy(refusal, done):
        return is_short(count)
    if isinstance(count, Number) and not done and lower_bound(count.node) > 0:
        return True
    # Were the count and the exit constants, another attempt could unroll the loop.
    refusal.blame |= integer_sources(count) | integer_sources(stopped)
    if isinstance(count, Number):
        return False
    if count == UNBOUNDED:
        return stopped is False and done < MOST_UNROLLED_TRIPS
    return not done or count <= MOST_UNROLLED_TRIPS


class _Rolled:
    """Builds a `loop` op, by fixed point. See Note [Loop carries]."""

    def __init__(self, control: LoopControl, site: Site) -> None:
        self.control = control
        self.parameters: set[Node] = set()
        """The body's parameters in every round. A refusal that blames one blames the rolling."""
        self._cells: list[Cell] = []
        self._site = site
        self._subject: Cell | None = None

    def run(self, count: Value, done: int, trip: Callable[[Value], None]) -> None:
        """Emit the loop for the trips after the first `done`, and set the cells that it carries."""
        histories = current().loop_histories
        place = self._site, tuple(cell.name for cell in self.control.variables)
        history = histories[-1].of_inner_loop(place) if histories else _History()
        forms = self._resumed(history)
        histories.append(history)
        try:
            for round_ in itertools.count():
                history.visits.clear()
                body, at_start, exit_flag = self._interpret_trip(forms, count, done, trip)
                expected, forms = key_of_forms(forms), self._joined(body, at_start)
                if key_of_forms(self._varying(forms, body, at_start)) == expected:
                    break
                body.graph.discard()
                if round_ > _MOST_ROUNDS:
                    cause = "something in this loop is nested more deeply after each trip"
                    refuse(cause, "Keep the items in a list.", self.parameters)
        finally:
            histories.pop()

        carriers = Carriers(forms)
        with body.builder:
            body.graph.set_results([node_of(exit_flag), *carriers.nodes_on(2)])
        trips = where(node_of(self.control.has_stopped()), 0, node_of(count) - done)
        finals = items_of(loop(trips, body.graph, *carriers.nodes_on(0)))
        commit(zip(self._cells, carriers.after_loop(finals, trips), strict=True))
        places = {cell: n for n, cell in enumerate(self.control.variables)}
        for cell, form in zip(self._cells, forms, strict=True):
            if cell in places and type(form) in (Slot, Tagged):
                # The nodes themselves are emptied if an outer loop discards this round.
                history.carried[places[cell]] = stand_in(form)

    def _resumed(self, history: _History) -> list[Form]:
        """The forms for the first round: the slots that this loop had when last interpreted."""
        earlier = {self.control.variables[n]: value for n, value in history.carried.items()}
        earlier = {cell: value for cell, value in earlier.items() if cell.value is not UNUSED}
        unifier = Unifier([{}, earlier], [], 0, self._conflict)
        forms = {cell: unifier.of_cell(cell) for cell in earlier}
        self._cells = [cell for cell, form in forms.items() if isinstance(form, (Slot, Tagged))]
        return [forms[cell] for cell in self._cells]

    def _interpret_trip(
        self, forms: list[Form], count: Value, done: int, trip: Callable[[Value], None]
    ) -> tuple[Region, dict[Cell, Value], Value]:
        """Gives the body, what the carried cells hold at its start, and whether it exits."""
        exit_flag: Value = True
        with Region("body") as body:
            index = body.graph.add_parameter(scalar(INT), "trip")
            carriers = Carriers(forms)
            carries = carriers.add_parameters(body.graph, [cell.name for cell in self._cells])
            self.parameters.update(body.graph.parameters)
            at_start = dict(zip(self._cells, carriers.values(carries), strict=True))
            commit(at_start.items())
            with counting(index, node_of(count) - done):
                trip(python_number(index + done))
            exit_flag = self.control.has_stopped()
        return body, at_start, exit_flag

    def _joined(self, body: Region, at_start: dict[Cell, Value]) -> list[Form]:
        """The forms of the live cells that a trip writes, which become the carried ones."""
        self._cells = list(filter(self.control.is_live, {**at_start, **body.changes}))
        at_end = dict.fromkeys(self._cells, UNUSED) if body.is_dead else body.changes
        unifier = Unifier([{}, at_start, at_end], [body.graph], body.began, self._conflict)
        unifier.unless_conceded = self._site
        forms = []
        try:
            for cell in self._cells:
                self._subject = cell
                forms.append(unifier.of_cell(cell))
            unifier.freeze_copies()
            for cell in self._cells:
                refuse_if_frozen(cell)  # A copy made in one trip would miss the next one's write.
            for conflict in unifier.conflicts:
                blame = frozenset().union(*(other.blame for other in unifier.conflicts))
                usable(replace(conflict, blame=blame))
        except RefusalError:
            body.graph.discard()
            raise
        return forms

    def _varying(self, forms: list[Form], body: Region, at_start: dict[Cell, Value]) -> list[Form]:
        """The forms, less those of cells that a trip leaves as it found them, such as flags.

        Those are no reason for another round.
        """
        return [
            form
            for cell, form in zip(self._cells, forms, strict=True)
            if cell in at_start or body.changes[cell] is not cell.value or any(slots([form]))
        ]

    def _conflict(self, unlike: Sequence[Value]) -> Conflict:
        known = [value for value in unlike if value is not UNUSED]
        if self._subject is not None and self._subject.cls is not None:
            cause = f"{subject_of(self._subject)} changes its length or types in a long loop"
            advice = "Give its items one type and rank."
        else:
            cause = (
                f"{subject_of(self._subject)} is {describe(known[0])} before the loop "
                f"and {describe(known[-1])} after a trip"
            )
            advice = "A variable keeps its rank and dtype through a loop. Start it with them."
        return Conflict(cause, advice, active_builder().position, frozenset(self.parameters))
