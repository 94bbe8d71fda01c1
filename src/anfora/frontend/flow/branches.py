"""Interprets both sides of a condition, and merges what they leave."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from anfora.analysis.nesting import splice
from anfora.frontend.state.checks import DeadEndError
from anfora.frontend.state.facts import consequences, narrowed
from anfora.frontend.state.forms import Form, Unifier, instantiate, nodes_on
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import integer_sources, usable
from anfora.frontend.state.trace import Region, commit, current
from anfora.frontend.state.values import UNUSED, Cell, Conflict, Number, Value, describe
from anfora.ir import Node, active_builder
from anfora.ir.types import BOOL, is_scalar
from anfora.ops import control
from anfora.ops.containers import items_of
from anfora.ops.elementwise.logic import where

IsLive = Callable[[Cell], bool]
"""Whether a cell may still be read. One that is not live need not be merged or carried."""


def always_live(_: Cell) -> bool:
    return True


def nothing() -> None:
    """An empty arm."""


def subject_of(cell: Cell | None) -> str:
    """A phrase for messages that names a cell, or with None the value of a branch."""
    if cell is not None and cell.cls is not None:
        return f"this {cell.cls.__name__}"
    return f"`{cell.name}`" if cell is not None and cell.name else "the result"


def branch(
    condition: bool | Number,
    if_true: Callable[[], Value],
    if_false: Callable[[], Value],
    liveness: Callable[[], IsLive] = lambda: always_live,
    *,
    chooses_dtypes: bool = False,
    traps: tuple[Any, ...] = (),
) -> Value:
    """Interpret both arms of a condition, and merge their values and writes. See Note [Forms].

    A constant condition has only one arm interpreted. `liveness` is asked at the end of each arm.
    Arrays of unlike dtypes conflict, unless it `chooses_dtypes`. The refusal of a conflict offers
    the fallbacks `traps`.
    """
    if isinstance(condition, bool):
        return if_true() if condition else if_false()
    arms: list[Region] = []
    values, is_live, finals = [], [], []
    trace = current()
    for name, run in {"then": if_true, "else": if_false}.items():
        trace.conditions.append(condition.node)
        try:
            with Region(name) as arm:
                arm.facts.update(consequences(condition.node, name == "then"))
                values.append(narrowed(run()))
                is_live.append(liveness())
                finals.append(trace.facts)
        except RefusalError as refusal:
            # With a constant condition, the arm may be unreachable.
            sources = integer_sources(condition)
            if refusal.fallbacks and not refusal.blame:
                # There is a cheaper way out than unrolling, or a variant for each integer.
                sources = {x for x in sources if x in trace.entry.integers and x.dtype == BOOL}
            refusal.blame |= sources
            for earlier in arms:
                earlier.graph.discard()
            raise
        finally:
            trace.conditions.pop()
        arms.append(arm)
    if any(arm.is_dead for arm in arms):
        _leave_early(condition.node, arms)
        return values[0]

    # What an arm leaves in a cell is narrowed by the facts that hold at that arm's end.
    cells = list({**arms[0].changes, **arms[1].changes})
    paths = []
    outside = trace.facts
    for arm, live, trace.facts in zip(arms, is_live, finals, strict=True):
        paths.append(
            {c: narrowed(arm.changes.get(c, c.value)) if live(c) else UNUSED for c in cells}
        )
    trace.facts = outside
    subject: Cell | None = None

    def conflict(unlike: Sequence[Value]) -> Conflict:
        first, second = map(describe, unlike)
        if subject is not None and subject.cls and all(type(x) is tuple for x in unlike):
            first, second = (f"of length {len(items)}" for items in unlike)
        if first == second:
            second = "a different one"
        return Conflict(
            f"{subject_of(subject)} is {first} on one path and {second} on the other",
            "Give it one type on both paths, or use two names.",
            active_builder().position,
            frozenset(integer_sources(condition)),
        )

    unifier = Unifier(paths, [arm.graph for arm in arms], arms[0].began, conflict)
    unifier.chooses_dtypes, unifier.fallbacks = chooses_dtypes, traps
    forms = [unifier.form(values)]
    for subject in cells:
        forms.append(unifier.of_cell(subject))
    unifier.freeze_copies()
    result, *merged = instantiate(forms, _results(condition.node, arms, forms))
    commit(zip(cells, merged, strict=True))
    _note_implications(result, values, arms)
    return usable(result)


def _note_implications(result: Value, values: list[Value], arms: list[Region]) -> None:
    """Note that where `a and b` is true, so are `a` and `b`. Likewise where `a or b` is false."""
    if isinstance(result, Number) and result.node.dtype == BOOL:
        for own, other, arm in zip(values, values[::-1], arms, strict=True):
            if isinstance(other, bool) and isinstance(own, Number):
                implied = arm.facts | consequences(own.node, not other)
                current().implications[result.node, not other] = implied


def _results(condition: Node, arms: list[Region], forms: list[Form]) -> list[Node]:
    """Emit the branch, and give its results. Arms that only pick scalars become selections."""
    for n, arm in enumerate(arms):
        with arm.builder:
            arm.graph.set_results(nodes_on(n, forms))
    first, second = (arm.graph for arm in arms)
    if first.body() or second.body() or not all(map(is_scalar, first.type.results)):
        return items_of(control.branch(condition, first, second))
    chosen = list(map(partial(where, condition), first.results, second.results))
    first.discard()
    second.discard()
    return chosen


def _leave_early(condition: Node, arms: list[Region]) -> None:
    """Emit a branch of which an arm always raises. The other arm's code simply comes after it."""
    builder = active_builder()
    graphs = [arm.graph if arm.is_dead else builder.nested("pass").graph for arm in arms]
    control.branch(condition, *graphs)
    for arm in arms:
        if not arm.is_dead:
            splice(arm.graph, [], builder.anchor)
            commit(arm.changes.items())
            current().facts.update(arm.facts)
            return
    raise DeadEndError
