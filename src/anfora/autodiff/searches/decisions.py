"""Decisions on floats, and the searches that they steer."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from anfora.autodiff.value_flow import Source
from anfora.ir import Apply, Node
from anfora.ops.elementwise.arithmetic import add, copysign, negative, sign, subtract
from anfora.ops.elementwise.logic import equal, less, less_equal, not_equal

_COMPARISONS = (less, less_equal, equal, not_equal)


class Search(NamedTuple):
    site: Apply
    """A statement that runs if the search does."""
    decisions: Sequence[Apply]
    trials: Set[Source]
    """What holds the points that it tries."""
    points: Set[Source]
    """What it hands on."""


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


def tested_values(decision: Node, moves: Callable[[Node], bool]) -> set[Node]:
    """The moving terms that a decision compares. Tests of one value against two bounds agree."""
    terms, pending = set(), list(compared(decision))
    for node in filter(moves, pending):
        if isinstance(node, Apply) and node.op in (add, subtract, negative):
            pending += (x for x in node.args if x not in pending)
        else:
            terms.add(node)
    return terms
