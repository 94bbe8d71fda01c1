"""Finds the loops that Note [Independent trips] is about, before a reverse pass is begun."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from anfora.analysis.aliases import Aliases, base_of
from anfora.analysis.footprints import Footprints
from anfora.analysis.loops import usual_trips, usual_work
from anfora.analysis.nesting import captured_by, nested_nodes, regions_of, site_of
from anfora.analysis.sums import running_sum
from anfora.analysis.trips import Access, Sharing, callees_of, lies_within, sharing_of
from anfora.ir import Apply, Graph, Node, Program, constant_of
from anfora.ir.op import COSTLY
from anfora.ir.types import Table, Tape, has_axes
from anfora.ops.arrays.memory import ref, store
from anfora.ops.control import loop

FEW_TRIPS, _LEAST_WORK = 8, 150
"""To run a loop again pays from this many trips, each of this much work."""
_MOST_ELEMENTS = 2**14
"""The work on a larger array has threads and vectors of its own."""
_WORK_PER_COPIED_ELEMENT = 16


class Independence(NamedTuple):
    """What is known of a loop whose active carries are all running sums."""

    is_closed: bool
    """Whether the active memory that its trips share is only read, from then on."""
    is_apart: bool
    """Whether its trips could run in any order, but for their sums."""
    copied: list[Node] | None
    """The arrays of which a second run needs copies. None if it is not to be run again."""
    outputs: list[Apply]
    """The stores to rows that the loop never reads, which a second run leaves out."""


def independent_loops(
    function: Graph, active: Collection[Node], aliases: Aliases, *, may_run_again: bool
) -> dict[Apply, Independence]:
    found, footprints = {}, Footprints(aliases)
    for site in Program(function).nodes():
        if site.op is not loop or not regions_of(site) or not _only_sums(site, active):
            continue
        (body,) = regions_of(site)
        if (callees := callees_of(body)) is None:
            continue
        sharing = sharing_of(body, aliases, callees)
        in_order = [*sharing.ordered, *(x for own in sharing.summed.values() for x in own)]
        written = [*in_order, *(x for own in sharing.by_row.values() for x in own)]
        reads = {x.array: x for x in sharing.read}.values()
        changing = [x for x in reads if _changes_later(x, site, function, footprints)]
        is_closed = not any(_has_shadow(x.memory, active) for x in (*written, *changing))
        is_apart = not in_order and constant_of(body.results[0]) is False
        is_apart = is_apart and all(running_sum(site, n) for n in range(len(site.args) - 2))
        # A callee would push its records in the plain run too.
        pays = may_run_again and is_apart and not callees and _pays_to_run_again(site, body, active)
        copied = _to_copy(site, sharing, changing) if pays else None
        found[site] = Independence(is_closed, is_apart, copied, _outputs(sharing))
    return found


def _has_shadow(memory: Node, active: Collection[Node]) -> bool:
    return memory in active or isinstance(base_of(memory).type, (Table, Tape))


def _only_sums(site: Apply, active: Collection[Node]) -> bool:
    """Whether no cotangent passes between trips through a carry or a tape."""
    (body,) = regions_of(site)
    for slot, carry in enumerate(body.parameters[1:]):
        if _has_shadow(carry, active) and not running_sum(site, slot):
            return False
    return not any(isinstance(x.type, Tape) for x in captured_by(body))


def _changes_later(read: Access, site: Apply, function: Graph, footprints: Footprints) -> bool:
    """Whether what a loop reads may be written between that loop and its reverse."""
    base, field = read.array
    area = footprints.area_of(read.memory, field)
    while True:
        later = site.next
        while later is not site.graph.output:
            if later.op.effects and footprints.may_write(later, area):
                return True
            later = later.next
        if site.graph is function:
            return False
        if (outer := site_of(site.graph)) is None:
            return True
        is_fresh = isinstance(base, Apply) and base.op is ref and lies_within(base, site.graph)
        if outer.op is loop and not is_fresh and footprints.may_write(outer, area):
            return True
        site = outer


def _pays_to_run_again(site: Apply, body: Graph, active: Collection[Node]) -> bool:
    """Whether the trips are many and long, and would otherwise have much to tape."""
    if usual_trips(site) < FEW_TRIPS or usual_work(body.body()) < _LEAST_WORK:
        return False
    nodes = list(nested_nodes(body))
    tensors = (x for x in nodes if has_axes(x.type) and not x.op.is_view)
    if any((x.type.size or 0) > _MOST_ELEMENTS for x in tensors):
        return False
    return any(x in active and x.op.is_elementwise and x.op.cost >= COSTLY for x in nodes) or any(
        carry in active and not running_sum(node, n)
        for node in nodes
        if node.op is loop
        for n, carry in enumerate(regions_of(node)[0].parameters[1:])
    )


def _outputs(sharing: Sharing) -> list[Apply]:
    unread = (own for own in sharing.by_row.values() if all(x.statement.op is store for x in own))
    return [x.statement for own in unread for x in own]


def _to_copy(site: Apply, sharing: Sharing, changing: list[Access]) -> list[Node] | None:
    """The arrays that a second run needs as they were at the start, or None if it cannot."""
    (body,), outputs = regions_of(site), _outputs(sharing)
    updated = [x for own in sharing.by_row.values() for x in own if x.statement not in outputs]
    bases = list(dict.fromkeys(x.array.base for x in (*updated, *changing)))
    if any(isinstance(x.type, Table) or lies_within(x, body) for x in bases):
        return None
    # In an outer loop, to copy a long history in each trip would cost more than the trips.
    graph, is_repeated = site.graph, False
    while outer := site_of(graph):
        graph, is_repeated = outer.graph, is_repeated or outer.op is loop
    most = usual_work([site]) // _WORK_PER_COPIED_ELEMENT
    are_small = all(x.type.size is not None and x.type.size <= most for x in bases)
    return bases if are_small or not is_repeated else None
