"""Which values depend on the differentiated arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from anfora.analysis.aliases import Aliases, Group
from anfora.analysis.boundaries import boundaries
from anfora.ir import Apply, Graph, Node, Op, Program
from anfora.ir.types import POINTERS, Array, Table, Tuple
from anfora.ops.communication import communicate
from anfora.ops.derivative_rules import UNKNOWN, ZERO, Slopes, Tangent
from anfora.ops.differentiation.transforms import attach_pullback, detach
from anfora.ops.tables import companion, fetch, place


def active_values(
    program: Program,
    function: Graph,
    point: Sequence[Node],
    aliases: Aliases,
    *,
    with_messages: bool = True,
) -> set[Node]:
    """The floating-point arrays that vary with these parameters of `function`.

    Memory is active as a whole alias group, so a store activates a scratch argument. What comes
    from another rank is active, since it may vary there, unless `with_messages` is false.
    """
    return set(dependents(program, function, point, aliases, with_messages=with_messages))


def leading_to(program: Program, ends: Iterable[Node], varied: dict[Node, list[Node]]) -> set[Node]:
    """Those of the `dependents` on which some of `ends` depends. No others need a derivative."""
    sources: dict[Node, list[Node]] = defaultdict(list)
    for node, following in varied.items():
        for later in following:
            sources[later].append(node)
    for boundary in boundaries(program):  # A slot has a derivative at all its ends, or at none.
        for slot in boundary.slots():
            targets = [x for x in slot.targets if x in varied]
            for first, second in zip(targets, targets[1:] + targets[:1], strict=True):
                sources[first].append(second)
    found = set(pending := [x for x in ends if x in varied])
    for node in pending:
        pending += (new := set(sources[node]) - found)
        found |= new
    return found


def exposed_groups(graphs: Collection[Graph], aliases: Aliases) -> set[Group]:
    """The memory through which these graphs show values to the caller, while they run.

    That is the inputs that they write, and whatever they put into those.
    """
    writes = [x for graph in graphs for x in graph.body() if x.op.writes]
    targets = (target for x in writes for target in x.written)
    exposed = {group for x in targets if (group := aliases.group(x)).inputs}
    placed = [(aliases.group(x.args[0]), aliases.group(x.args[2])) for x in writes if x.op is place]
    while new := {item for holder, item in placed if holder in exposed} - exposed:
        exposed |= new
    return exposed


def dependents(
    program: Program,
    function: Graph,
    point: Sequence[Node],
    aliases: Aliases,
    *,
    with_messages: bool = True,
    ends: Collection[Op] = (),
) -> dict[Node, list[Node]]:
    """The values that `active_values` gives, each with those that vary with it directly.

    Nothing is followed through the ops in `ends`.
    """
    inside = set(function.reachable())
    targets = {
        send: slot.targets
        for boundary in boundaries(program)
        for slot in boundary.slots()
        for send in slot.sends
    }

    def affected(user: Apply, position: int) -> Iterator[Node]:
        derivative = user.op.derivative
        if user.op in ends:
            return
        if user.op is attach_pullback:
            yield from user.uses
        elif user.op is detach or user.op is communicate:
            return
        elif (user, position) in targets:
            if user is not function.output:
                yield from targets[user, position]
        elif user.op in (fetch, place, companion):
            return  # What a table holds is an alias group of its own.
        elif user.op.writes:
            yield user.args[0]
        elif isinstance(derivative, Slopes):
            if derivative.slopes[position]:
                yield user
        elif isinstance(user.type, Tuple) and (
            derivative is UNKNOWN or isinstance(derivative, Tangent)
        ):
            yield from user.uses
        elif derivative is not ZERO:
            yield user

    active: dict[Node, list[Node]] = {}
    groups: dict[Group, Node] = {}
    messages = (
        x for graph in inside for x in graph.body() if x.op is communicate and with_messages
    )
    # These callbacks can read the caller's memory, so an active write to it activates them.
    onlookers = [x for graph in inside for x in graph.body() if x.attrs.get("sees_writes")]
    exposed = exposed_groups(inside, aliases) if onlookers else set()
    pending: list[Node] = [*point, *(result for x in messages for result in x.uses)]
    while pending:
        node = pending.pop()
        holds_floats = isinstance(node.type, Array) and node.dtype.kind == "f"
        if node in active or not (holds_floats or isinstance(node.type, Table)):
            continue
        active[node] = following = []
        is_memory = isinstance(node.type, POINTERS)
        if is_memory and (group := aliases.group(node)) in groups:
            following.append(groups[group])
        elif is_memory:
            groups[group] = node
            following += group.bases
            if group in exposed:
                following += (result for x in onlookers for result in x.uses)
        for user in node.uses:
            if user.graph in inside or (is_memory and user.op.is_view):
                for position, arg in enumerate(user.args):
                    if arg is node:
                        following += affected(user, position)
        pending += following
    return active
