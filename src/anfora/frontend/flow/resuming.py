"""Goes on from an earlier statement after a change of plan, rather than from the start.

Note [Resuming]

Most changes of plan concern one place: a list that must be resizable, an operation that runs in
CPython, an arm that is a trap. Starting over for each would take quadratic time. So a block leaves
a `Mark` before each statement. If a refusal passes through it, and the remedy only affects what was
interpreted since one of its marks, the remedy is granted there and then, all that has been built
and written since that mark is undone, and the block goes on from it.

What is not undone only errs on the safe side: further lookups, and flags in `Usage`. Blocks within
a rolled loop leave no marks, as the loop may have a remedy of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from anfora.frontend.state.plan import OutgrownError
from anfora.frontend.state.refusal_error import RefusalError
from anfora.frontend.state.refusals import integer_sources
from anfora.frontend.state.trace import Trace, current
from anfora.frontend.state.values import python_number
from anfora.ir import Graph, active_builder
from anfora.ir.types import BOOL


class Mark:
    """A moment of an attempt, to which it can go back while the present region is open."""

    __slots__ = ("_builder", "_last", "_lengths", "_steps", "_writes", "time")

    def __init__(self, trace: Trace) -> None:
        self.time, self._steps, self._writes = next(trace.clock), trace.steps, len(trace.writes)
        self._builder = builder = active_builder()
        self._last = builder.anchor.previous
        self._lengths = [(x, len(x)) for x in _logs(trace)]

    def go_back(self) -> None:
        trace, builder = current(), self._builder
        while len(trace.writes) > self._writes:
            setattr(*trace.writes.pop())
        while (node := builder.anchor.previous) is not self._last:
            node.remove()
        for log, length in self._lengths:
            while len(log) > length:
                key, value = log.popitem()
                if log is builder.graph.children or log is trace.specialisations:
                    _discard(key if value is None else value.graph)
        trace.steps = self._steps
        trace.plan.forget_layouts_since(self.time)


def _logs(trace: Trace) -> list[dict[Any, Any]]:
    """The dicts that a statement adds to, and whose older entries it leaves as they are."""
    builder, facts = active_builder(), trace.facts.maps[0]
    logs = [builder.known, builder.graph.children, trace.specialisations, trace.births, facts]
    return [*logs, trace.undo_logs[-1], *trace.first_writes.values()]  # type: ignore[list-item]


def _discard(graph: Graph) -> None:
    """Its children too, as a branch that was cut short has left arms that no node uses."""
    for child in list(graph.children):
        _discard(child)
    graph.discard()


def resume(marks: Sequence[Mark], error: RefusalError | OutgrownError) -> int | None:
    """Go back to the last of a block's marks from which the error can be mended. Gives its index.

    None if there is no such mark, in which case nothing has changed.
    """
    trace = current()
    if trace.plan.is_stale:
        return _back_to(marks, trace.plan.stale_since)
    assert isinstance(error, RefusalError)
    if requests := trace.plan.open_storage(error.blame):
        times = (
            -1 if x.site in trace.plan.kinds else trace.births.get(x.site, -1) for x in requests
        )
        if (index := _back_to(marks, min(times))) is not None:
            trace.plan.put_in_memory(requests)
        return index
    offer = trace.hosting and trace.hosting.experience.local_fallback(error)
    if not offer or _plan_may_help(error):
        return None
    table, key = offer
    # All the trips of an unrolled loop must agree, as they will in a later translation.
    if (index := _back_to(marks, trace.births.get(key[0], -1))) is not None:
        table[key] = error.args
    return index


def _back_to(marks: Sequence[Mark], time: float) -> int | None:
    index = next((n for n in reversed(range(len(marks))) if marks[n].time < time), None)
    if index is not None:
        marks[index].go_back()
    return index


def _plan_may_help(refusal: RefusalError) -> bool:
    """Its remedies come before any fallback. One is to make a constant of an enclosing flag."""
    trace = current()
    plan, inputs = trace.plan, trace.entry.integers
    if refusal.blame or plan.has_waiting_calls or plan.has_varying_dtypes or plan.has_open_sizes():
        return True
    sources = (x for node in trace.conditions for x in integer_sources(python_number(node)))
    return any(x in inputs and x.dtype == BOOL for x in sources)
