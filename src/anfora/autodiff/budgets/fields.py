"""How a loop uses the tables that outlast its trips: which fields are lists, and which state.

A field of arrays or tables is a *list* if the loop appends to it. A rerun finds its items as the
first run left them, so they must never be replaced. Any other such field is state.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from anfora.analysis.aliases import Aliases, Group, base_of
from anfora.analysis.loops import stepping_values
from anfora.analysis.nesting import site_of
from anfora.ir import Apply, Graph, Node, Program
from anfora.ops.arrays.memory import ref, store
from anfora.ops.control import arms_of
from anfora.ops.tables import companion, fetch, new_table, place

Field = tuple[Group, int]


class Fields:
    """The analysis of one body. `outer` is the memory that outlasts a trip.

    `handovers` is None, unless the loop lies within a rerun, which has already told lists from
    state and found those. With `copies_lists`, no other field is taken for a list.
    """

    def __init__(
        self,
        body: Graph,
        aliases: Aliases,
        outer: Collection[Group],
        handovers: Collection[Apply] | None,
        *,
        copies_lists: bool,
    ) -> None:
        self._aliases, nodes = aliases, list(Program(body).nodes())
        made = [x for x in nodes if x.op in (ref, new_table) and aliases.group(x) in outer]
        born = {aliases.group(x) for x in made if copies_lists or not _is_growth(x)}
        self.born = born | self._companions_of(born)
        """The memory that trips allocate, other than to make a list longer."""
        grown = set(map(aliases.group, made)) - self.born

        accesses: dict[Field, list[Apply]] = defaultdict(list)
        for node in nodes:
            if node.op in (fetch, place) and aliases.group(node.args[0]) in outer:
                accesses[self.field_of(node)].append(node)
        stepping = stepping_values(body)

        def is_filled_in(own: list[Apply]) -> bool:
            if handovers is not None:
                return any(x in handovers for x in own)
            return not copies_lists and all(x.op is place and x.args[1] in stepping for x in own)

        lists = {key for key, own in accesses.items() if key[0] in grown or is_filled_in(own)}
        self.listed = self.held_by(x for key in lists for x in accesses[key])
        """The memory that lists hold, at any depth."""
        lists |= {key for key in accesses if key[0] in self.listed}
        self.in_lists = [x for key, own in accesses.items() if key in lists for x in own]
        """The statements that fetch or place an item of a list."""
        self.in_state = [x for key, own in accesses.items() if key not in lists for x in own]
        kept = grown | self.listed
        self.logged = [x for x in made if x.op is new_table and aliases.group(x) in kept]
        """The tables that the loop makes for lists, or puts in them. A rerun uses the same ones."""
        self.list_reads = [x for x in self.in_lists if x.op is fetch and not self.moves_rows(x)]

    def _companions_of(self, tables: set[Group]) -> set[Group]:
        held = (x for group in tables for (op, _), x in group.held.items() if op is companion)
        found = set(map(self._aliases.group, held))
        return found | self._companions_of(found) if found else found

    def held_by(self, accesses: Iterable[Apply]) -> set[Group]:
        """What some statements fetch or place, and all that it holds."""
        return self._aliases.groups_within(map(item_of, accesses))

    def field_of(self, access: Apply) -> Field:
        """The field that a statement reaches. That of a companion counts as its table's."""
        table = access.args[0]
        while isinstance(table, Apply) and table.op is companion:
            table = table.args[0]
        return self._aliases.group(table), access.attrs["field"]

    def moves_rows(self, read: Apply) -> bool:
        """Whether what is read from a list only goes to the table that takes over its rows."""
        rows = self._aliases.group(read.args[0])
        new = [x for x in self.logged if x.attrs.get("grows") and self._aliases.group(x) is rows]
        return all(x.op in (store, place) and base_of(x.args[0]) in new for x in read.uses)


def item_of(access: Apply) -> Node:
    """What a statement fetches or places."""
    return access.args[2] if access.op is place else access


def epoch_of(access: Apply) -> Node | None:
    """The derivative whose companion a statement reaches, if any."""
    table = access.args[0]
    return table.args[1] if isinstance(table, Apply) and table.op is companion else None


def _is_growth(node: Apply) -> bool:
    """Whether this makes the new rows of a list, in the case that it is full."""
    site = site_of(node.graph)
    return bool(node.attrs.get("grows") and site and arms_of(site))
