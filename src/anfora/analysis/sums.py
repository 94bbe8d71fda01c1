"""Running sums: carries that each trip only adds terms to, perhaps within inner loops and arms."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from anfora.analysis.nesting import captured_by, regions_of
from anfora.ir import Apply, Graph, Node
from anfora.ir.types import Tensor
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import call, loop, switch
from anfora.ops.elementwise.arithmetic import accumulate_n, add, add_in_any_order, subtract
from anfora.ops.elementwise.logic import where


class Term(NamedTuple):
    """A value that is added or subtracted, if each of the `conditions` has the given answer."""

    value: Node
    is_subtracted: bool
    conditions: tuple[tuple[Node, bool], ...] = ()


@dataclass
class RunningSum:
    additions: list[tuple[Apply, list[Term]]] = field(default_factory=list)
    """All the terms. To add each list just before its statement would give the same sum."""
    is_ordered: bool = False
    """Whether the order of the additions must stand, as that of the user's floats must."""


class _NoSumError(Exception):
    pass


_Pending = dict[Node, list[Term]]
"""The values that hold the sum, each with the terms that are not yet among the `additions`."""


def running_sum(site: Apply, slot: int) -> RunningSum | None:
    """How a loop adds to a carry, or None if it does anything else with it."""
    (body,), found = regions_of(site), RunningSum()
    if not isinstance((carry := body.parameters[1 + slot]).type, Tensor):
        return None
    try:
        return found if _follow(body, {carry: []}, found) == 1 + slot else None
    except _NoSumError:
        return None


def _follow(graph: Graph, pending: _Pending, found: RunningSum) -> int:
    """Follow the sum through a graph. Gives its place among the results."""
    spent: set[Node] = set()
    for node in graph.body():
        captured = [x for region in regions_of(node) for x in captured_by(region)]
        if not spent.isdisjoint([*node.args, *captured]):
            raise _NoSumError
        if any(x in pending for x in (*captured, *(node.args if regions_of(node) else ()))):
            slot = _follow_regions(node, pending, found, captured)
            spent.update(pending)
            reads = [x for x in node.uses if x.op is tuple_getitem]
            _require(len(reads) == len(node.uses))
            pending = {x: [] for x in reads if x.attrs["index"] == slot}
        elif any(x in pending for x in node.args):
            pending[node] = _terms_of(node, pending, found)
    places = [n for n, x in enumerate(graph.results) if x in pending]
    _require(len(places) == 1 and spent.isdisjoint(graph.results))
    found.additions.append((graph.output, pending[graph.results[places[0]]]))
    return places[0]


def _require(condition: bool) -> None:
    if not condition:
        raise _NoSumError


def _follow_regions(site: Apply, pending: _Pending, found: RunningSum, captured: list[Node]) -> int:
    """Gives the place of the sum among the results of a loop or a branch."""
    if site.op is call:
        places = {_follow(arm, dict(pending), found) for arm in regions_of(site)}
        _require(len(places) == 1)
        return places.pop()
    slots = [n - 2 for n, x in enumerate(site.args) if x in pending]
    _require(site.op is loop and len(slots) == 1 and slots[0] >= 0)
    _require(not any(x in pending for x in captured))
    (body,), (slot,) = regions_of(site), slots
    found.additions.append((site, pending[site.args[2 + slot]]))
    _require(_follow(body, {body.parameters[1 + slot]: []}, found) == 1 + slot)
    return slot


def _terms_of(node: Apply, pending: _Pending, found: RunningSum) -> list[Term]:
    held = [x for x in node.args if x in pending]
    _require(all(x.type == node.type for x in held))
    if node.op is where or node.op is switch:
        _require(held == list(node.args[1:]))
        first, second = pending[held[0]], pending[held[1]]
        pairs = enumerate(zip(first, second, strict=False))
        common = next((n for n, (x, y) in pairs if x is not y), min(len(first), len(second)))
        return first[:common] + [
            term._replace(conditions=(*term.conditions, (node.args[0], answer)))
            for answer, terms in ((True, first), (False, second))
            for term in terms[common:]
        ]
    is_addition = node.op in (add, accumulate_n, add_in_any_order) and node.dtype.kind != "b"
    _require(len(held) == 1 and (is_addition or (node.op is subtract and held[0] is node.args[0])))
    found.is_ordered |= node.op in (add, subtract) and node.dtype.kind == "f"
    return pending[held[0]] + [Term(x, not is_addition) for x in node.args if x is not held[0]]
