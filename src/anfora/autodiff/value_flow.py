"""What the values within a differentiated function come from, through data, memory and control."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from anfora.analysis.aliases import Aliases, Group, views_to
from anfora.analysis.boundaries import boundaries
from anfora.analysis.nesting import site_of
from anfora.ir import Apply, Constant, Graph, Node, Program
from anfora.ir.types import POINTERS, Array
from anfora.ops.arrays.memory import load, ref
from anfora.ops.arrays.sizes import dim
from anfora.ops.control import arms_of, loop
from anfora.ops.derivative_rules import ZERO, Slopes
from anfora.ops.differentiation.transforms import detach, is_differentiated, stop_gradient
from anfora.ops.elementwise.logic import where

Source: TypeAlias = Node | Group
"""A value, or the contents of some memory. A graph stands for whether, and how often, it runs."""


def closure(start: Iterable[Source], step: Callable[[Source], Iterable[Source]]) -> set[Source]:
    """All that `step` reaches from `start`, but for constants."""
    found, pending = set(), list(start)
    while pending:
        if (item := pending.pop()) not in found and not isinstance(item, Constant):
            found.add(item)
            pending += step(item)
    return found


def users_among(
    items: Iterable[Source], sources: Callable[[Source], Iterable[Source]]
) -> dict[Source, list[Source]]:
    """For each source of these items, those that have it. Any other key has an empty list."""
    users = defaultdict(list)
    for item in items:
        for source in sources(item):
            users[source].append(item)
    return users


class Flow:
    """What each value within a function is computed from."""

    def __init__(self, program: Program, function: Graph) -> None:
        self._function, self._inside = function, set(function.reachable())
        self._aliases = Aliases(program)
        self._senders: dict[Node, list[tuple[Apply, int]]] = {
            target: [(sender, n) for sender, n in slot.sends if self._counts(sender)]
            for boundary in boundaries(program)
            for slot in boundary.slots()
            for target in slot.targets
        }

    def _counts(self, node: Apply) -> bool:
        """Whether a statement is differentiated. The plain body of a custom function is not."""
        if node.graph not in self._inside:
            return False
        site = site_of(node.graph)
        if not (site and (arms := arms_of(site)) and isinstance(arms[0], Apply)):
            return True
        return arms[0].op is not is_differentiated or node.graph is arms[1]

    def contents(self, node: Node) -> Source:
        """What stands for a node's value: its alias group if it is memory, or else itself."""
        return self._aliases.group(node) if isinstance(node.type, POINTERS) else node

    def smooth_sources(self, item: Source) -> Iterator[Source]:
        """The sources that a derivative follows."""
        for source, is_smooth in self._edges(item):
            if is_smooth and _may_hold_floats(source):
                yield source

    def smooth_cone(self, items: Iterable[Source]) -> set[Source]:
        """All that a derivative of these is taken through."""
        return closure(items, self.smooth_sources)

    def originals(self, item: Source) -> Iterator[Source]:
        """The sources of which an item is a plain copy, on some path."""
        is_computed = isinstance(item, Apply) and item not in self._senders
        if not is_computed or item.op in (where, load) or isinstance(item.type, POINTERS):  # type: ignore[union-attr]
            yield from self.smooth_sources(item)

    def sources(self, item: Source) -> Iterator[Source]:
        """All that an item depends on directly, through data or through control."""
        return (source for source, _ in self._edges(item))

    def _edges(self, item: Source) -> Iterator[tuple[Source, bool]]:
        if isinstance(item, Group):
            fresh = (x for x in item.bases if isinstance(x, Apply) and x.op is ref)
            for write in filter(self._counts, [*fresh, *item.writes]):
                yield from ((arg, True) for arg in write.args)
                yield write.graph, False
        elif isinstance(item, Graph):
            yield from ((source, False) for source in self._controls(item))
        else:
            if isinstance(item.type, POINTERS):
                yield self.contents(item), True
                yield from ((x, False) for view in views_to(item) for x in view.args[1:])
            for sender, position in self._senders.get(item, ()):
                yield from ((sender.args[position], True), (sender.graph, False))
            if isinstance(item, Apply) and item not in self._senders and item.graph in self._inside:
                yield from _operands(item)

    def _controls(self, graph: Graph) -> Iterator[Node]:
        """What decides whether, and how often, a graph runs."""
        if graph is self._function:
            return
        if (site := site_of(graph)) is None:
            yield from (user.graph for user in graph.uses)
            return
        yield site.graph
        if site.op is loop:
            yield from (site.args[0], graph.results[0])
        elif arms := arms_of(site):
            yield arms[0]


def _may_hold_floats(source: Source) -> bool:
    return (
        isinstance(source, Group) or not isinstance(source.type, Array) or source.dtype.kind == "f"
    )


def _operands(node: Apply) -> Iterator[tuple[Node, bool]]:
    """Each operand, with whether a derivative follows it."""
    if node.op in (stop_gradient, detach, is_differentiated, dim):
        return
    rule = node.op.derivative
    for n, arg in enumerate(node.args):
        if isinstance(arg, Graph):  # The function under an inner derivative.
            yield from ((result, True) for result in arg.results)
        else:
            yield arg, rule.slopes[n] is not None if isinstance(rule, Slopes) else rule is not ZERO
