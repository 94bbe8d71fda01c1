"""Rewrite rules: a pattern, and a function that gives the replacement or None to decline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from anfora.ir import Apply, Constant, Node
from anfora.ir.op import Pattern
from anfora.support.pickling import is_found_by_name


@dataclass(frozen=True)
class Variable:
    """Matches any node, and passes it to the rule's parameter of this name.

    Used twice in one pattern, it matches only equal nodes. A number in a pattern matches a
    constant of that value.
    """

    name: str


C, X, Y, Z = map(Variable, "cxyz")

Bindings = dict[str, Node]
"""The node that each variable of a pattern has matched, by name."""


@dataclass(frozen=True)
class Rule:
    """A named rewrite of the nodes that fit any of its patterns. `@rule` makes one."""

    name: str
    patterns: tuple[Pattern, ...]
    rewrite: Callable[..., Node | None]
    """Called with the matched node and the bindings, while a builder stands before the node."""


def rule(*patterns: Pattern) -> Callable[[Callable[..., Node | None]], Rule]:
    """Make a rule of a function, which is tried on each node that fits one of the patterns."""
    if not patterns or not all(isinstance(pattern, Pattern) for pattern in patterns):
        raise TypeError("a rule needs a pattern, such as @rule(ops.add[X, Y])")

    def make(rewrite: Callable[..., Node | None]) -> Rule:
        if not is_found_by_name(rewrite, rewrite.__module__, rewrite.__qualname__):
            rewrite.__qualname__ += ".rewrite"  # Where `pickle` finds it, once decorated.
        return Rule(rewrite.__name__, patterns, rewrite)

    return make


def matches(pattern: object, node: Node, bound: Bindings) -> list[Bindings]:
    """Each way that `node` fits `pattern`. A commutative op is tried both ways round."""
    if isinstance(pattern, Variable):
        return [{**bound, pattern.name: node}] if bound.get(pattern.name, node) == node else []
    if not isinstance(pattern, Pattern):
        return [bound] if isinstance(node, Constant) and node.value == pattern else []
    if not isinstance(node, Apply) or node.op is not pattern.op:
        return []
    operands, args = pattern.operands, node.args
    if operands and operands[-1] is ...:
        if len(operands) == 1:
            return [bound]
        operands, args = operands[:-1], args[: len(operands) - 1]
    if len(operands) != len(args):
        return []
    ways = _all_match(operands, args, bound)
    return ways + _all_match(operands, args[::-1], bound) if node.op.is_commutative else ways


def _all_match(
    patterns: tuple[object, ...], nodes: tuple[Node, ...], bound: Bindings
) -> list[Bindings]:
    ways = [bound]
    for n, pattern in enumerate(patterns):
        partial, ways = ways, []
        for way in partial:
            if type(pattern) is Variable and pattern.name not in way:  # By far the commonest case.
                ways.append({**way, pattern.name: nodes[n]})
            else:
                ways += matches(pattern, nodes[n], way)
    return ways
