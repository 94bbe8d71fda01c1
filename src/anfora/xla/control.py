"""Branches and loops as `cond`, `scan` and `while_loop`.

A region is first traced by itself, which shows the locations of the heap that it changes. Only
those are then threaded through the JAX operation that runs it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import jaxpr_as_fun

from anfora.analysis.nesting import regions_of
from anfora.ir import Apply, Graph, constant_of
from anfora.ops import control
from anfora.ops.differentiation.pullbacks import deferred_arm
from anfora.xla.crossings import Crossing, filled
from anfora.xla.memory import Heap, HeapLocation, Pointer
from anfora.xla.refusals import UnknownSizeError, is_known
from anfora.xla.tracer import CertainFailureError, Tracer, traces

MOST_UNROLLED_TRIPS = 64


class Staged:
    """A function traced once, for arguments of these types. `results` are its results' types."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        fresh = partial(function)  # JAX would remember an earlier trace of the same function.
        self._jaxpr, self.results = jax.make_jaxpr(fresh, return_shape=True)(*arguments)

    def __call__(self, *arguments: Any) -> Any:
        leaves = jaxpr_as_fun(self._jaxpr)(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(self.results), leaves)


def _changes(before: Heap, after: Heap) -> dict[int, Any]:
    """The new contents of the locations that have changed, by their positions in the heap."""
    return {
        n: after[location]
        for n, location in enumerate(before)
        if after[location] is not before[location]
    }


def _apply(heap: Heap, locations: Sequence[HeapLocation], changes: dict[int, Any]) -> None:
    heap.update((locations[n], value) for n, value in changes.items())


@traces(control.switch)
def _switch(tracer: Tracer, node: Apply, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Select between two values. Between two arms, it passes the condition on to `_branch`."""

    def chosen(first: Any, second: Any) -> Any:
        if isinstance(first, tuple):
            return tuple(map(chosen, first, second))
        if isinstance(first, Pointer):
            here, there = (
                x.pick([*np.arange(len(x.views), dtype=np.int32)]) for x in (first, second)
            )
            which = jnp.where(condition, here, there + np.int32(len(first.views)))
            return Pointer(first.views + second.views, which)
        return jnp.where(condition, filled(first, second), second)

    if isinstance(if_true, Graph):
        return condition
    if is_known(condition):
        return if_true if condition else if_false
    return chosen(if_true, if_false)


@traces(control.call)
def _branch(tracer: Tracer, node: Apply, condition: Any) -> Any:
    arms, heap = regions_of(node), tracer.heap
    if kept := deferred_arm(node):
        tracer.shared.deferred = tracer.nested(heap), kept
    if is_known(condition):
        return tracer.run(arms[not condition], ())
    locations, crossing = list(heap), Crossing(arms[0].results, tracer.shared.aliases, tracer.depth)

    def trace(arm: Graph) -> tuple[Any, dict[int, Any]]:
        inner = tracer.nested(heap)
        try:
            row = crossing.pack(inner.run(arm, ()), inner.heap)
        except CertainFailureError:
            row = None
        return row, _changes(heap, inner.heap)

    first, second = (Staged(partial(trace, arm)) for arm in arms)
    unchanged = {n: heap[locations[n]] for n in {*first.results[1], *second.results[1]}}
    blank = [None] * len(node.type.items)

    # `cond` needs results of one structure, so each arm fills in what only the other gives.
    def run(arm: Staged, other: Staged) -> Any:
        row, changes = arm()
        return list(map(filled, row or blank, other.results[0] or blank)), unchanged | changes

    row, changes = lax.cond(condition, partial(run, first, second), partial(run, second, first))
    _apply(heap, locations, changes)
    if first.results[0] is None and second.results[0] is None:
        raise CertainFailureError
    return crossing.unpack(row, heap, tracer.depth)


@traces(control.loop)
def _loop(tracer: Tracer, node: Apply, count: Any, body: Graph, *carries: Any) -> Any:
    if is_known(count) and count <= 0:
        return carries
    is_counted = is_known(count) and constant_of(body.results[0]) is False
    try:
        return _rolled(tracer, count, body, carries, is_counted)
    except UnknownSizeError:
        if not (is_counted and count <= MOST_UNROLLED_TRIPS):
            raise
    for trip in range(count):  # Then sizes that follow from the trip's number are known.
        _, *carries = tracer.run(body, (np.int64(trip), *carries))  # type: ignore[assignment]
    return carries


def _rolled(
    tracer: Tracer, count: Any, body: Graph, carries: Sequence[Any], is_counted: bool
) -> list[Any]:
    """Trace a loop as a `scan` if its trips are known beforehand, or else as a `while_loop`."""
    heap, locations = tracer.heap, list(tracer.heap)
    crossing = Crossing(body.parameters[1:], tracer.shared.aliases, tracer.depth)

    def trace(trip: Any, row: list[Any], held: list[Any]) -> Any:
        before = dict(zip(locations, held, strict=True))
        inner = tracer.nested(before)
        try:
            given = crossing.unpack(row, inner.heap, inner.depth)
            is_last, *results = inner.run(body, (trip, *given))
            row = crossing.pack(results, inner.heap)
        except CertainFailureError:
            is_last = np.True_
        return is_last, row, _changes(before, inner.heap)

    # A trip may leave a reference pointing somewhere new, which the next one has to allow for.
    first, targets = crossing.pack(carries, heap), -1
    while targets != crossing.target_count:
        targets = crossing.target_count
        staged = Staged(trace, np.int64(0), first, list(heap.values()))
        first = list(map(filled, first, staged.results[1]))

    def step(state: Any) -> Any:
        trip, _, row, changes = state
        held = [changes.get(n, heap[location]) for n, location in enumerate(locations)]
        is_last, new_row, changes = staged(trip, row, held)
        return trip + 1, is_last, list(map(filled, new_row, row)), changes

    def goes_on(state: Any) -> Any:
        trip, is_last, _, changes = state
        failures = tracer.shared.failures
        now = {failures: changes.get(locations.index(failures), heap[failures])}
        return (trip < count) & ~is_last & failures.is_running(now)  # type: ignore[arg-type]

    # The trip, whether the last has run, the carries, and the locations that the body changes.
    state = np.int64(0), np.False_, first, {n: heap[locations[n]] for n in staged.results[2]}
    if is_counted:
        state = lax.scan(lambda state, _: (step(state), None), state, length=int(count))[0]
    else:
        state = lax.while_loop(goes_on, step, state)
    _apply(heap, locations, state[3])
    return crossing.unpack(state[2], heap, tracer.depth)
