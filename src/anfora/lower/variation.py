"""Which values of a loop's body differ between the lanes of a vector. See Note [Lanes]."""

from __future__ import annotations

from collections import defaultdict

from anfora.analysis.nesting import nested_nodes, reads_of, regions_of, site_of
from anfora.ir import Apply, Graph, Node, constant_of
from anfora.ir.types import Function, Tuple
from anfora.ops.arrays.memory import allocate
from anfora.ops.control import loop
from anfora.ops.differentiation.tape import tape_get, tape_push
from anfora.ops.elementwise.arithmetic import subtract


def countdown_of(site: Apply) -> list[Apply] | None:
    """The nodes `count - 1 - trip`, if a loop uses its trip's number in no other way.

    Lanes may then join in late. Not if the loop pushes, since a trip's number finds its record.
    """
    (body,), count = regions_of(site), site.args[0]
    users = list(body.parameters[0].uses)

    def is_last_trip(x: Node) -> bool:
        is_difference = isinstance(x, Apply) and x.op is subtract and x.args[0] is count
        return is_difference and constant_of(x.args[1]) == 1  # type: ignore[attr-defined]

    is_counted = constant_of(body.results[0]) is False
    fits = all(x.op is subtract and is_last_trip(x.args[0]) for x in users)
    pushes = any(x.op is tape_push for x in nested_nodes(body))
    return users if is_counted and fits and not pushes else None


class Variation:
    """Follows what depends on the trip's number, the sums, or an array that the trip makes."""

    def __init__(self, body: Graph, sources: list[Node]) -> None:
        self.values: set[Node] = set()
        self.divergent: set[Apply] = set()
        """The loops and branches in which some lanes may run statements that others skip."""
        self.fields: dict[int, set[int]] = defaultdict(set)
        """The varying fields of each tape, by its label."""
        nodes = list(nested_nodes(body))
        self._body, self._gets = body, [x for x in nodes if x.op is tape_get]
        loops = (x for x in nodes if x.op is loop)
        self._countdowns = {x for site in loops for x in countdown_of(site) or ()}
        self._pending = [*sources, *(x for x in nodes if x.op is allocate)]
        while self._pending:
            if (value := self._pending.pop()) not in self.values:
                self.values.add(value)
                for user in value.uses:
                    for position in (n for n, arg in enumerate(user.args) if arg is value):
                        self._spread(user, position)
        sizes = (size for x in nodes if x.op is allocate for size in x.args)
        self.has_ragged_arrays = not self.values.isdisjoint(sizes)
        """Whether the lanes' own arrays differ in size. Each then has room for the greatest."""

    def _spread(self, user: Apply, position: int) -> None:
        if user is user.graph.output:
            if user.graph is not self._body and (site := site_of(user.graph)):
                self._vary_slot(site, position - (site.op is loop))
        elif user.op is loop:
            self._vary_slot(user, max(position - 2, -1))
        elif isinstance(user.type, Function):  # The `switch` of a branch.
            for site in user.uses:
                self._vary_slot(site, -1)
        elif user.op is tape_push:
            label = user.args[0].type.label
            self.fields[label].add(position - 1)
            for get in (x for x in self._gets if x.args[0].type.label == label):
                self._pending += reads_of(get, position - 1)
        elif not isinstance(user.type, Tuple) and user not in self._countdowns:
            self._pending.append(user)

    def _vary_slot(self, site: Apply, slot: int) -> None:
        """Slot -1 is what steers the statement, and so concerns all the others."""
        if slot < 0:
            self.divergent.add(site)
        for n in range(len(site.type.items)) if slot < 0 else [slot]:
            self._pending += reads_of(site, n)
            if site.op is loop:
                self._pending.append(regions_of(site)[0].parameters[1 + n])
