"""Applies rules until none fires, from a worklist indexed by the root op."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from numbers import Number

from anfora.analysis.effects import LASTING
from anfora.analysis.nesting import site_of
from anfora.ir import Apply, Builder, Constant, InvalidIRError, Node, Op, Program
from anfora.ir.builder import may_fold, simplest
from anfora.ir.op import Pattern
from anfora.optimizer.patterns import Bindings, Rule, matches

_FIRINGS_PER_NODE = 50
"""Rules that fire more often than this, on average, are taken to be in a cycle."""
_LASTING = LASTING.value


class RuleError(InvalidIRError):
    """A rule raised, gave a bad replacement, or never stops firing. The message names it."""

    __module__ = "anfora.opt"


def rewrite(program: Program, rules: Iterable[Rule]) -> Counter[str]:
    """Rewrite to a fixed point, folding and dropping unused nodes too. Counts the firings."""
    rules = list(rules)
    nodes = list(program.nodes())
    fired = _Driver(_unsettled(program, nodes, rules), rules, len(nodes)).run()
    program.settled_by = rules
    for graph in program.graphs():
        for node in (graph, *graph.parameters, *graph.statements()):
            node.is_settled = True
    return fired


def _unsettled(program: Program, nodes: list[Apply], rules: Iterable[Rule]) -> list[Apply]:
    """The nodes on which a rule might fire: it is new, or something near them has changed."""
    tried = set(map(id, program.settled_by))
    new = {x.op for rule in rules if id(rule) not in tried for x in rule.patterns}
    graphs, near = program.graphs(), set[Node]()
    for graph in reversed(graphs):
        if not graph.is_settled or not near.isdisjoint(graph.mentions()):
            near.add(graph)
    near.update(x for graph in graphs for x in graph.parameters if not x.is_settled)
    near.update(node for node in nodes if not node.is_settled)
    for _ in range(2):  # A pattern may look two nodes down.
        near.update([user for node in near for user in node.uses])
    return [node for node in nodes if node in near or node.op in new]


class _Driver:
    def __init__(self, nodes: Sequence[Apply], rules: Iterable[Rule], size: int) -> None:
        self._rules: dict[Op, list[tuple[Rule, Pattern, set[object]]]] = defaultdict(list)
        for rule in rules:
            for pattern in rule.patterns:
                inner: set[object] = {x.op for x in pattern.operands if isinstance(x, Pattern)}
                inner |= {Constant for x in pattern.operands if isinstance(x, Number)}
                self._rules[pattern.op].append((rule, pattern, inner))
        self._work = deque(nodes)
        self._queued = set(self._work)
        self._fired: Counter[str] = Counter()
        self._budget = _FIRINGS_PER_NODE * (size + 10)
        self._recent: deque[str] = deque(maxlen=_FIRINGS_PER_NODE)

    def run(self) -> Counter[str]:
        while self._work:
            node = self._work.popleft()
            self._queued.discard(node)
            if node.is_removed or node is node.graph.output:
                continue
            if not node.uses and not node.op.effects.value & _LASTING:
                self._remove(node)
            elif node.op in self._rules or may_fold(node.op, node.args):
                self._visit(node)
        return self._fired

    def _visit(self, node: Apply) -> None:
        with Builder(node) as builder:
            name, new = "fold", simplest(node.op, node.args, node.attrs)
            if new is None or new.type != node.type:
                name, new = self._first_firing(node)
        if new is None:
            # What a rule built before it declined must not wake that rule again.
            for leftover in reversed(builder.built):
                leftover.remove()
            return
        if any(node in built.args for built in builder.built):
            raise RuleError(f"the rule {name} built its replacement on the node it replaces", node)
        self._count(name, node)
        self._push(builder.built)
        # A pattern may look two nodes down.
        self._push(node.uses)
        self._push(further for user in node.uses if len(user.uses) == 1 for further in user.uses)
        node.replace(new)
        self._remove(node)

    def _first_firing(self, node: Apply) -> tuple[str, Node | None]:
        producers = {arg.op if type(arg) is Apply else type(arg) for arg in node.args}
        for rule, pattern, inner in self._rules.get(node.op, ()):
            if not inner <= producers:  # Far cheaper than a match that fails.
                continue
            for bindings in matches(pattern, node, {}):
                if (new := _replacement(rule, node, bindings)) is not None:
                    return rule.name, new
        return "", None

    def _count(self, name: str, node: Apply) -> None:
        self._fired[name] += 1
        self._recent.append(name)
        self._budget -= 1
        if self._budget < 0:
            names = ", ".join(sorted(set(self._recent)))
            raise RuleError(f"rewriting does not end: these keep firing: {names}", node)

    def _remove(self, node: Apply) -> None:
        args = node.args
        node.remove()
        for arg in args:
            # The operand may be dead now, or a rule that needs its only use may apply.
            if isinstance(arg, Apply) and len(arg.uses) <= 2:
                self._push([arg, *arg.uses])
        self._push(filter(None, [site_of(node.graph)]))  # A smaller arm may let its branch go.

    def _push(self, nodes: Iterable[Apply]) -> None:
        for node in nodes:
            if node not in self._queued:
                self._queued.add(node)
                self._work.append(node)


def _replacement(rule: Rule, node: Apply, bindings: Bindings) -> Node | None:
    try:
        new = rule.rewrite(node, **bindings)
    except Exception as error:
        cause = f"the rule {rule.name} raised {type(error).__name__}: {error}"
        raise RuleError(cause, node) from error
    if new is None or new is node:
        return None
    if not isinstance(new, Node):
        raise RuleError(f"the rule {rule.name} returned {new!r:.40}, not a node or None", node)
    if new.type != node.type:
        raise RuleError(f"the rule {rule.name} turned a {node.type} into a {new.type}", node)
    return new
