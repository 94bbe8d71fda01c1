"""Loops that close in on a point by comparisons alone, as a bisection does.

Note [Searches]

    while high - low > tolerance:
        middle = (low + high) / 2
        if f(middle, x) < 0: low = middle
        else: high = middle

The point that this finds moves smoothly with `x`, but `x` gets to it only through a *decision*, so
the derivative leaves that motion out. A thermostat or an adaptive step is steered by decisions too,
and there it is right to differentiate the path that was taken.

What marks a search is how its carries move, however the update is written. So the updates that
read no active value are run by themselves, with the decisions made up. A carry is *closing* if it
comes to rest whatever is decided, and if the decisions set its direction: they can move it up, or
else down or not at all. A thermostat never rests, nor does a clock whose steps are all accepted,
and a step that shrinks goes to zero on any decisions.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Constant, Node
from anfora.ir.types import Tensor
from anfora.ops.arrays.creation import broadcast, uniform_value
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import arms_of
from anfora.ops.elementwise.arithmetic import copysign, sign
from anfora.ops.elementwise.logic import equal, less, less_equal, not_equal

_COMPARISONS = (less, less_equal, equal, not_equal)
_MOST_NODES, _MOST_DECISIONS = 100, 6
"""A search's update is a few operations. Larger ones are not run."""
_TRIPS, _LAST_TRIPS, _REST = 60, 10, 1e-3
"""A carry is at rest if the last trips move it by this fraction of its whole range, at most."""
_RATIOS = (0.6, 1.6)
"""Guesses for the floats that a loop captures, such as a ratio that it multiplies or divides by."""
_LIMIT = 100
"""A guess for the ints that a loop captures, such as its most trips."""


def is_comparison(node: Node) -> bool:
    """Whether this compares floats."""
    return isinstance(node, Apply) and node.op in _COMPARISONS and node.args[0].dtype.kind == "f"


def compared(node: Node) -> Sequence[Node]:
    """The floats on which a decision depends. There are none if the node is not a decision."""
    if not isinstance(node, Apply):
        return ()
    if node.op in (sign, copysign) and node.dtype.kind == "f":
        return node.args[-1:]
    return node.args if is_comparison(node) else ()


def _has_kind(node: Node, kind: str) -> bool:
    return isinstance(node.type, Tensor) and node.dtype.kind == kind


class Recurrence:
    """How a loop's carries follow from those of the trip before, and from its decisions."""

    def __init__(self, loop: Apply) -> None:
        body: Any = loop.args[1]
        self.loop, self.inside = loop, set(body.reachable())
        (self.trip, *carries), (self.exit, *updates) = body.parameters, body.results
        self.next: dict[Node, Node] = dict(zip(carries, updates, strict=True))
        self.first: dict[Node, Node] = dict(zip(carries, loop.args[2:], strict=True))

    @property
    def makes_decisions(self) -> bool:
        return any(compared(node) for graph in self.inside for node in graph.body())

    def closing_carries(self, active: Collection[Node]) -> dict[Node, list[Apply]]:
        """The carries that close in on a point, each with the active decisions that steer it."""
        return {x: found for x in self.next if (found := self._steering(x, active))}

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
        return node.args if node.op.is_elementwise else ()

    def _cone(self, *roots: Node) -> list[Node]:
        """All that these come from in any trip, but for constants. It is cut short if too long."""
        cone, seen = list(roots), set(roots)
        for node in itertools.islice(cone, _MOST_NODES):
            sources = [self.next[node]] if node in self.next else self.operands(node)
            cone += (x for x in dict.fromkeys(sources) if not (x in seen or type(x) is Constant))
            seen.update(sources)
        return cone

    def _steering(self, carry: Node, active: Collection[Node]) -> list[Apply]:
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
            is_closing = any(_Trial(self, carries, x).closes(carry, decisions) for x in _RATIOS)
        return steering if is_closing else []


Policy = Mapping[Node, bool]
"""An outcome for each decision."""


class _Trial:
    """Runs some of a loop's carries on made-up numbers. One number stands for a whole array."""

    def __init__(self, recurrence: Recurrence, carries: Sequence[Node], ratio: float) -> None:
        self._recurrence, self._ratio, self._chance = recurrence, ratio, random.Random(0)
        firsts = ((x, uniform_value(recurrence.first[x])) for x in carries)
        self._start = {x: self._arbitrary(x) if y is None else x.dtype.type(y) for x, y in firsts}

    def closes(self, carry: Node, decisions: Sequence[Node]) -> bool:
        outcomes = itertools.product((False, True), repeat=len(decisions))
        policies = [dict(zip(decisions, x, strict=True)) for x in outcomes]
        policies = [
            x for x in policies if not self._value(self._recurrence.exit, {**self._start}, x)
        ]
        if len(policies) < 2:
            return False
        moves = []
        for choices in (policies, *([policy] for policy in policies)):
            path = np.array([*self._path(carry, choices)], float)
            if not np.ptp(path[-_LAST_TRIPS:]) <= _REST * np.ptp(path) < np.inf:
                return False
            moves.append(path[-1] - path[0])
        return bool(min(moves) <= 0 <= max(moves) and np.ptp(moves) > _REST * np.abs(moves).max())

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
        return operands[0] if node.op is broadcast else node.op.reference(*operands, **node.attrs)
