"""Finds the loops whose carries close in on a point. See Note [Searches].

What marks a search is how its carries move, however the update is written. So the updates that
read no active value are run by themselves, with the decisions made up. A carry is *closing* if it
comes to rest whatever is decided, and if the decisions set its direction: they can move it up, or
else down or not at all. A thermostat never rests, nor does a clock whose steps are all accepted,
and a step that shrinks goes to zero on any decisions. A line search may halve a bracket, but it
accepts any point between two unlike tests, and so its result does not move with the arguments.
A carry that marches on while its steps are accepted is closing too, if nothing but the shrinking of
those steps ends the loop, as when an event is located.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from anfora.analysis.nesting import regions_of
from anfora.autodiff.searches.decisions import Search, compared, tested_values
from anfora.autodiff.value_flow import Flow, closure
from anfora.ir import Apply, Constant, Graph, Node
from anfora.ir.types import Tensor
from anfora.ops.arrays.creation import broadcast, uniform_value
from anfora.ops.arrays.memory import load, store
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import arms_of
from anfora.ops.elementwise.arithmetic import copysign
from anfora.ops.elementwise.logic import where

_MOST_NODES, _MOST_DECISIONS = 100, 6
"""A search's update is a few operations. Larger ones are not run."""
_TRIPS, _LAST_TRIPS, _REST = 60, 10, 1e-3
"""A carry is at rest if the last trips move it by this fraction of its whole range, at most."""
_RATIOS = (0.6, 1.6)
"""Guesses for the floats that a loop captures, such as a ratio that it multiplies or divides by."""
_LIMIT = 100
"""A guess for the ints that a loop captures, such as its most trips."""


def _has_kind(node: Node, kind: str) -> bool:
    return isinstance(node.type, Tensor) and node.dtype.kind == kind


class Recurrence:
    """How a loop's carries follow from those of the trip before, and from its decisions."""

    def __init__(self, loop: Apply) -> None:
        body: Any = loop.args[1]
        self.loop, self._body, self.inside = loop, body, set(body.reachable())
        (self.trip, *carries), (self.exit, *updates) = body.parameters, body.results
        self.next: dict[Node, Node] = dict(zip(carries, updates, strict=True))
        self.first: dict[Node, Node] = dict(zip(carries, loop.args[2:], strict=True))

    @property
    def makes_decisions(self) -> bool:
        return any(compared(node) for graph in self.inside for node in graph.body())

    def as_search(self, active: Collection[Node], get_flow: Callable[[], Flow]) -> Search | None:
        """The loop, if active decisions make some of its carries close in on a point."""
        steering = {x: found for x in self.next if (found := self._steering(x, active, get_flow))}
        if not steering:
            return None
        flow, carries, closing = get_flow(), list(self.next), steering.keys()

        def holds_the_point(carry: Node) -> bool:
            is_assigned = not any(x.op.is_elementwise and x.op is not where for x in carry.uses)
            return carry in closing or (is_assigned and bool(closing & flow.smooth_cone([carry])))

        decisions = dict.fromkeys(x for found in steering.values() for x in found)
        tests = [x for x in decisions if closing & flow.smooth_cone(compared(x))]
        points = {x for x in self.loop.uses if holds_the_point(carries[x.attrs["index"]])}
        trials = {x for x in closure(closing, flow.originals) if x in self.next or self._has(x)}
        stored = {x.args[1] for graph in self.inside for x in graph.body() if x.op is store}
        return Search(self.loop, tests, trials, {*points, *(trials & stored)}) if tests else None

    def _has(self, item: object) -> bool:
        return isinstance(item, Apply) and item.graph in self.inside

    @cached_property
    def _read_back(self) -> dict[Node, Node]:
        """The loads that follow a store to the same place in one trip, each with what it stored."""
        found: dict[Node, Node] = {}

        def follow(graph: Graph, stored: dict[Node, Node]) -> None:
            for node in graph.body():
                if node.op is store:
                    stored[node.args[0]] = node.args[1]
                elif node.op is load and node.args[0] in stored:
                    found[node] = stored[node.args[0]]
                for arm in regions_of(node) if arms_of(node) else ():
                    follow(arm, dict(stored))

        follow(self._body, {})
        return found

    def _ends_only_by_shrinking(self, carry: Node) -> bool:
        """Whether the loop ends by the size of a carry's steps, and not by its place."""
        sides = [side for x in self._cone(self.exit) for side in compared(x)]
        tested = {x for x in self._cone(*sides) if x in self.next}
        return carry not in tested and not tested.isdisjoint(self._cone(carry))

    def operands(self, node: Node) -> Sequence[Node]:
        """What a node is computed from within one trip, short of what a decision compares."""
        if not isinstance(node, Apply) or node.graph not in self.inside:
            return ()
        if compared(node):
            return node.args[:1] if node.op is copysign else ()
        if node.op is tuple_getitem and (arms := arms_of(node.args[0])):
            return arms[0], *(arm.results[node.attrs["index"]] for arm in arms[1:])
        if node.op is broadcast:
            return node.args[:1]
        if node.op is load and node in self._read_back:
            return (self._read_back[node],)
        return node.args if node.op.is_elementwise else ()

    def _cone(self, *roots: Node) -> list[Node]:
        """All that these come from in any trip, but for constants. It is cut short if too long."""
        cone, seen = list(roots), set(roots)
        for node in itertools.islice(cone, _MOST_NODES):
            sources = [self.next[node]] if node in self.next else self.operands(node)
            cone += (x for x in dict.fromkeys(sources) if not (x in seen or type(x) is Constant))
            seen.update(sources)
        return cone

    def _steering(
        self, carry: Node, active: Collection[Node], flow: Callable[[], Flow]
    ) -> list[Apply]:
        """The decisions on active values that steer a carry, if it is closing."""
        if not _has_kind(carry, "f") or len(whole := self._cone(carry, self.exit)) > _MOST_NODES:
            return []
        cone: list[Any] = self._cone(carry)
        steering = [x for x in cone if any(side in active for side in compared(x))]
        given = [x for x in whole if not (x in self.next or self.operands(x))]
        if not steering or any(x in active for x in given if x in cone):
            return []
        flags = (x for x in given if _has_kind(x, "b") and type(x) is not Constant)
        decisions = list(dict.fromkeys([*filter(compared, whole), *flags]))
        if len(decisions) > _MOST_DECISIONS:
            return []
        carries = [x for x in whole if x in self.next]
        with np.errstate(all="ignore"):
            trials, may_march = (
                [_Trial(self, carries, x) for x in _RATIOS],
                self._ends_only_by_shrinking(carry),
            )
            if not any(x.closes(carry, decisions, may_march=may_march) for x in trials):
                return []
            limits = list(trials[0].limits_of_acceptance(decisions))

        def tested(decision: Node) -> set[Node]:
            return tested_values(decision, lambda x: carry in flow().smooth_cone([x]))

        pairs = (pair for pair in limits if all(x in steering for x in pair))
        is_line_search = any(tested(first) != tested(second) for first, second in pairs)
        return [] if is_line_search else steering


Policy = Mapping[Node, bool]
"""An outcome for each decision."""


def _policies(decisions: Sequence[Node]) -> Iterator[Policy]:
    for outcomes in itertools.product((False, True), repeat=len(decisions)):
        yield dict(zip(decisions, outcomes, strict=True))


class _Trial:
    """Runs some of a loop's carries on made-up numbers. One number stands for a whole array."""

    def __init__(self, recurrence: Recurrence, carries: Sequence[Node], ratio: float) -> None:
        self._recurrence, self._ratio, self._chance = recurrence, ratio, random.Random(0)
        firsts = ((x, uniform_value(recurrence.first[x])) for x in carries)
        self._start = {x: self._arbitrary(x) if y is None else x.dtype.type(y) for x, y in firsts}

    def closes(self, carry: Node, decisions: Sequence[Node], *, may_march: bool) -> bool:
        """If it `may_march`, it need not rest on decisions that would never let the loop end."""
        policies = [x for x in _policies(decisions) if not self._exits(x)]
        if len(policies) < 2:
            return False
        moves, marches = [], False
        for choices in (policies, *([policy] for policy in policies)):
            path = np.array([*self._path(carry, choices)], float)
            if not np.ptp(path[-_LAST_TRIPS:]) <= _REST * np.ptp(path) < np.inf:
                if choices is policies or not may_march:
                    return False
                marches = True
            moves.append(path[-1] - path[0])
        is_directed = marches or min(moves) <= 0 <= max(moves)
        return bool(is_directed and np.ptp(moves) > _REST * np.abs(moves).max())

    def limits_of_acceptance(self, decisions: Sequence[Node]) -> Iterator[tuple[Node, Node]]:
        """The pairs of decisions that end the loop together, and move it unlike ways alone."""
        for policy in filter(self._exits, _policies(decisions)):
            others = {x: {**policy, x: not policy[x]} for x in decisions}
            states = {x: self._first_state(y) for x, y in others.items() if not self._exits(y)}
            for first, second in itertools.combinations(states, 2):
                if not np.array_equal(states[first], states[second], equal_nan=True):
                    yield first, second

    def _exits(self, policy: Policy) -> bool:
        return bool(self._value(self._recurrence.exit, self._at_first_trip(), policy))

    def _first_state(self, policy: Policy) -> list[float]:
        known = self._at_first_trip()
        return [float(self._value(self._recurrence.next[x], known, policy)) for x in self._start]

    def _at_first_trip(self) -> dict[Node, Any]:
        return {**self._start, self._recurrence.trip: np.int64(0)}

    def _path(self, carry: Node, policies: Sequence[Policy]) -> Iterator[Any]:
        """A carry's values, if each trip follows one of these policies."""
        state = self._start
        for trip in range(_TRIPS):
            yield state[carry]
            known, policy = (
                {**state, self._recurrence.trip: np.int64(trip)},
                self._chance.choice(policies),
            )
            state = {x: self._value(self._recurrence.next[x], known, policy) for x in state}

    def _arbitrary(self, node: Node) -> Any:
        return node.dtype.type(self._chance.uniform(1, 9))

    def _value(self, node: Any, known: dict[Node, Any], policy: Policy) -> Any:
        """A node's value in one trip, of which `known` has the carries and what has been found."""
        if isinstance(node, Constant):
            return node.value
        if node not in known:
            operands = [self._value(x, known, policy) for x in self._recurrence.operands(node)]
            known[node] = node.dtype.type(self._result(node, operands, policy))
        return known[node]

    def _result(self, node: Any, operands: Sequence[Any], policy: Policy) -> Any:
        if node in policy:
            size = abs(operands[0]) if operands else 1
            return policy[node] if _has_kind(node, "b") else size if policy[node] else -size
        if node.graph not in self._recurrence.inside:
            return self._ratio if _has_kind(node, "f") else _LIMIT
        if not operands:
            return self._arbitrary(node)
        if node.op is tuple_getitem:
            return operands[1] if operands[0] else operands[2]
        return (
            operands[0]
            if node.op in (broadcast, load)
            else node.op.reference(*operands, **node.attrs)
        )
