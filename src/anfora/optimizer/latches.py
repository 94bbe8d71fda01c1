"""`count_latches`: a flag that can only be set no longer ties a loop's trips together.

A *latch* is a carry that starts as one constant, may become another, and then stays so. The class
of `total` is one, in `total = 0.0` followed by `total += x[i]`. If nothing else in the loop reads
it, each trip can work out by itself whether it would set it, and the loop counts those that do.
"""

from __future__ import annotations

import itertools
from typing import Any, TypeAlias

from anfora.analysis.boundaries import result_boundary
from anfora.analysis.nesting import is_loop_or_branch, nested_nodes, reads_of, regions_of, site_of
from anfora.ir import Apply, Builder, Constant, Graph, Node, Program, constant_of, integer
from anfora.ir.types import BOOL, INT, is_scalar, scalar
from anfora.ops.control import loop, switch
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.logic import not_equal, where

_Values: TypeAlias = "frozenset[Any] | None"
"""What a node may be. None is anything."""


def count_latches(program: Program) -> int:
    """A carry that is only ever set to one constant becomes a count of the trips that set it."""
    count = 0
    for site in [node for node in program.nodes() if node.op is loop]:
        for body in regions_of(site):
            for slot, start in enumerate(site.args[2:]):
                is_flag = isinstance(start, Constant) and _is_flag(start)
                if is_flag and (value := _set_value(site, body, slot)) is not None:
                    _count(site, body, slot, Constant(value, start.dtype))
                    count += 1
    return count


def _is_flag(node: Node) -> bool:
    return is_scalar(node.type) and node.dtype.itemsize == 1


def _affected(body: Graph, slot: int) -> set[Node] | None:
    """All that depends on a carry in a trip, if that is only flags on the way to its next value."""
    pending: list[Node] = [body.parameters[1 + slot]]
    found = set(pending)
    for value in pending:
        for user, n in ((x, n) for x in value.uses for n, arg in enumerate(x.args) if arg is value):
            site = site_of(user.graph) if user is user.graph.output else user
            new: list[Node] = []
            if user is body.output:
                if n != 1 + slot:
                    return None
            elif (user.op.is_elementwise or user.op is switch) and _is_flag(user):
                new = [user]
            elif (
                site is None
                or not is_loop_or_branch(site)
                or (place := n - (site.op is loop) - (site is user)) < 0
            ):
                return None
            else:
                new = [*reads_of(site, place)]
                new += regions_of(site)[0].parameters[1 + place : 2 + place]
            pending += (x for x in new if x not in found)
            found.update(new)
    return found


def _set_value(site: Apply, body: Graph, slot: int) -> Any:
    """The constant that a latch is set to, or None if this carry is no latch."""
    if constant_of(body.results[0]) is not False or (affected := _affected(body, slot)) is None:
        return None
    if body.results[1 + slot] not in affected:
        return None
    start = constant_of(site.args[2 + slot])
    others = (_after_trip(body, slot, start, affected) or frozenset()) - {start}
    is_kept = len(others) == 1 and _after_trip(body, slot, min(others), affected) == others
    return min(others) if is_kept else None


def _after_trip(body: Graph, slot: int, value: Any, affected: set[Node]) -> _Values:
    """What a carry may be after a trip that it began with this value."""
    known: dict[Node, _Values] = dict.fromkeys(affected, frozenset())
    known[body.parameters[1 + slot]] = frozenset([value])

    def of(node: Node) -> _Values:
        if isinstance(node, Constant):
            return frozenset([constant_of(node)])
        return known.get(node, frozenset([False, True]) if node.dtype == BOOL else None)

    def either(nodes: list[Node]) -> _Values:
        options = list(map(of, nodes))
        return None if None in options else frozenset().union(*options)  # type: ignore[arg-type]

    nodes, before = [x for x in nested_nodes(body) if x in affected or regions_of(x)], None
    while known != before:
        before = dict(known)
        for node in nodes:
            for place in range(len(node.type.items)) if (regions := regions_of(node)) else ():
                own = [*reads_of(node, place), *regions[0].parameters[1 + place : 2 + place]]
                if not affected.isdisjoint(own):
                    ends = [x.results[place + (node.op is loop)] for x in regions]
                    known.update(dict.fromkeys(own, either([*ends, *node.args[2:][place:][:1]])))
            if node.op in (where, switch):
                answers = of(node.args[0]) or ()
                known[node] = either([node.args[1 if answer else 2] for answer in answers])
            elif node.op.is_elementwise:
                known[node] = _applied(node, list(map(of, node.args)))
    return of(body.results[1 + slot])


def _applied(node: Apply, operands: list[_Values]) -> _Values:
    if None in operands:
        return frozenset([False, True]) if node.dtype == BOOL else None
    ways = itertools.product(*operands)  # type: ignore[arg-type]
    typed = ([x.dtype.type(value) for x, value in zip(node.args, way, strict=True)] for way in ways)
    return frozenset(node.op.reference(*way, **node.attrs).item() for way in typed)


def _count(site: Apply, body: Graph, slot: int, value: Constant) -> None:
    start, reads, boundary = site.args[2 + slot], reads_of(site, slot), result_boundary(site)
    body.parameters[1 + slot].replace(start)
    so_far, total = boundary.open_slot(scalar(INT))
    with Builder.at_end(body, site.position):
        more = so_far + cast(not_equal(body.results[1 + slot], start), dtype=INT)
    boundary.send(lambda sender: [integer(0) if sender is site else more])
    with Builder.after(total):
        final = where(total > 0, value, start)
    for read in reads:
        read.replace_with(final)
