"""Derivatives that leave out how a result follows from an argument by comparisons, for a warning.

`find_steps` finds the arguments that are compared, and never used, so that the result is a step
function of them. `find_searches` finds the bisections, whatever else their arguments do. Each
derivative is looked at as the user wrote it, before any is expanded: that a gradient is a step
function, as that of `abs` is, should surprise nobody.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import TypeAlias

from anfora.analysis.aliases import Aliases, Group, views_to
from anfora.analysis.boundaries import boundaries
from anfora.analysis.nesting import site_of
from anfora.autodiff.activity import active_values
from anfora.autodiff.searches import Recurrence, compared, is_comparison
from anfora.ir import Apply, Constant, Graph, Node, Program
from anfora.ir.types import POINTERS, Array
from anfora.ops.arrays.memory import ref
from anfora.ops.arrays.sizes import dim
from anfora.ops.communication import communicate
from anfora.ops.control import FIXED_RESULTS, arms_of, grad, graphs_run_by, loop
from anfora.ops.derivative_rules import ZERO, Slopes
from anfora.ops.differentiation.transforms import (
    detach,
    is_differentiated,
    jvp,
    record,
    stop_gradient,
)
from anfora.ops.elementwise.arithmetic import add, divide, subtract
from anfora.ops.elementwise.logic import where

Source: TypeAlias = Node | Group
"""A value, or the contents of some memory. A graph stands for whether, and how often, it runs."""


def _derivatives(program: Program) -> Iterator[tuple[Graph, list[Apply], list[Node]]]:
    """Each function that is differentiated and makes decisions, with its statements and outputs."""
    for site in [node for node in program.nodes() if node.op in (grad, jvp, record)]:
        (function,) = graphs_run_by(site)
        if any(map(compared, nodes := list(Program(function).nodes()))):
            outputs = function.results[: FIXED_RESULTS[site.op](site)[0]]
            sent = [node.args[1] for node in nodes if node.op is communicate]
            yield function, nodes, [*outputs, *sent]


def find_steps(program: Program) -> int:
    """Note the comparisons that are a differentiated argument's only way to the result."""
    for function, nodes, outputs in _derivatives(program):
        _note_steps(program, function, outputs, list(filter(is_comparison, nodes)))
    return 0


def _note_steps(
    program: Program, function: Graph, outputs: list[Node], comparisons: list[Apply]
) -> None:
    """Note on the program each argument that reaches `outputs` only through `comparisons`."""
    flow = _Flow(program, function)
    smooth = flow.smooth_cone(outputs)
    cut = [x for x in map(flow.contents, function.parameters) if x not in smooth]
    if not cut:
        return
    deciding = _closure(outputs, flow.sources)
    comparisons = [node for node in comparisons if node in deciding and node.position]
    users: dict[Source, list[Source]] = defaultdict(list)
    for user in flow.smooth_cone(x for node in comparisons for x in node.args):
        for source in flow.smooth_sources(user):
            users[source].append(user)
    for argument in cut:
        varied = _closure([argument], users.__getitem__)
        found = (x.position for x in comparisons if not varied.isdisjoint(x.args))
        if positions := tuple(filter(None, found)):
            program.step_functions += ((False, positions),)


def find_searches(program: Program) -> int:
    """Note the decisions of each search whose result is differentiated. See Note [Searches]."""
    for function, nodes, outputs in _derivatives(program):
        loops = (Recurrence(node) for node in nodes if node.op is loop)
        if not (steered := [x for x in loops if x.makes_decisions]):
            continue
        active = active_values(program, function, function.parameters, Aliases(program))
        flow = None
        for recurrence in steered:
            if steering := recurrence.closing_carries(active):
                flow = flow or _Flow(program, function)
                _note_search(program, recurrence, steering, outputs, flow)
    return 0


def _note_search(
    program: Program,
    search: Recurrence,
    steering: Mapping[Node, Sequence[Apply]],
    outputs: list[Node],
    flow: _Flow,
) -> None:
    """Note the decisions that test the closing carries, if the point that they find matters."""
    if _is_differentiated_through(search, steering.keys(), outputs, flow):
        decisions = dict.fromkeys(x for found in steering.values() for x in found)
        tests = (x for x in decisions if steering.keys() & flow.smooth_cone(compared(x)))
        if positions := tuple(x.position for x in tests if x.position):
            program.step_functions += ((True, positions),)


def _is_differentiated_through(
    search: Recurrence, closing: Set[Node], outputs: list[Node], flow: _Flow
) -> bool:
    """Whether the point that a loop finds goes into the outputs, without being refined."""
    smooth = flow.smooth_cone(outputs)
    carries = list(search.next)

    def holds_the_point(carry: Node) -> bool:
        is_only_assigned = not any(x.op.is_elementwise and x.op is not where for x in carry.uses)
        return carry in closing or (is_only_assigned and bool(closing & flow.smooth_cone([carry])))

    results = (x for x in search.loop.uses if x in smooth)
    points = {x for x in results if holds_the_point(carries[x.attrs["index"]])}
    steps = filter(None, map(_parts_of_newton_step, smooth))
    return bool(points) and not any(all(points & flow.smooth_cone([x]) for x in s) for s in steps)


def _parts_of_newton_step(item: Source) -> tuple[Node, ...]:
    """The `x`, `residual` and `slope` of `x - residual / slope`, which mends a root's slope."""
    match item:
        case Apply(args=(x, Apply(args=(Apply() as residual, slope)) as step)):
            is_residual = residual.op in (add, subtract) or not residual.op.is_elementwise
            if item.op in (add, subtract) and step.op is divide and is_residual:
                return x, residual, slope
    return ()


def _closure(start: Iterable[Source], step: Callable[[Source], Iterable[Source]]) -> set[Source]:
    """All that `step` reaches from `start`, but for constants."""
    found, pending = set(), list(start)
    while pending:
        if (item := pending.pop()) not in found and not isinstance(item, Constant):
            found.add(item)
            pending += step(item)
    return found


class _Flow:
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
        return _closure(items, self.smooth_sources)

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
