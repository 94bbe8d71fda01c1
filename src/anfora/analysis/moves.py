"""Finds the small arrays that only ever have one name, though they pass between graphs."""

from __future__ import annotations

from collections import defaultdict

from anfora.analysis.aliases import Aliases, Group, accesses_of, base_of, views_to
from anfora.analysis.boundaries import Boundary
from anfora.analysis.nesting import is_loop_or_branch, site_of, statement_in
from anfora.ir import Apply, Node, Parameter
from anfora.ir.types import Ref
from anfora.ops.arrays.memory import ref
from anfora.ops.arrays.views import recast
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import call, loop


def moved_groups(aliases: Aliases, boundaries: list[Boundary]) -> set[Group]:
    """The groups whose every crossing is a *move*: the sender never touches the array again.

    A copy could then take the array's place at each crossing, even if it is written afterwards.
    """
    crossings: dict[Group, list[tuple[Apply, int]]] = defaultdict(list)
    for boundary in boundaries:
        for sender, start in boundary.senders:
            for n, value in enumerate(sender.args[start:], start):
                if isinstance(value.type, Ref):
                    crossings[aliases.group(value)].append((sender, n))
    return {
        group
        for group, sends in crossings.items()
        if not (group.is_sealed or group.inputs or group.placings)
        and all(map(_is_new_or_received, group.bases))
        and all(_is_move(*send, aliases) for send in sends)
    }


def _is_new_or_received(base: Node) -> bool:
    if isinstance(base, Parameter):
        return is_loop_or_branch(site_of(base.graph))
    assert isinstance(base, Apply)
    if base.op is not tuple_getitem:
        return base.op is ref
    twins = [x for x in base.args[0].uses if x.attrs == base.attrs]
    return is_loop_or_branch(base.args[0]) and twins == [base]


def _is_move(sender: Apply, position: int, aliases: Aliases) -> bool:
    value = sender.args[position]
    base = base_of(value)
    is_whole = all(view.op is recast for view in views_to(value))
    if not is_whole or sum(base_of(x) is base for x in sender.args) > 1:
        return False
    if not is_loop_or_branch(site_of(sender.graph) if sender is sender.graph.output else sender):
        return False
    users = [user for user in accesses_of(base) if user is not sender]
    if sender.op is loop and any(statement_in(sender.graph, x) is sender for x in users):
        return False
    at: Apply | None = sender
    while at is not None:
        statements = (statement_in(at.graph, user) for user in users)
        if any(x is not None and aliases.is_before(at, x) for x in statements):
            return False
        if at.graph is base.graph:
            return True
        at = site_of(at.graph)
        if at is not None and at.op is not call:  # The next trip of a loop would send it again.
            return False
    return False
