"""What a loop needs of the memory around it, if its trips are to run again.

- Memory that the loop reads, and that changes before its reverse, is *state*. A checkpoint holds
  its contents.
- Memory that the loop only writes, or whose cells stay as they are once it has read them, is an
  *output*. A rerun leaves out the writes, and finds what the first run left.
- A field of a table that is reached at a few known records is a *slot*. It is state too, as a
  variable would be, and so may be what it holds.
- Any other field is a *list*. It is an output, so its items must never be replaced.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from anfora.analysis.aliases import Aliases, Group, base_of, views_to
from anfora.analysis.nesting import free_values, regions_of, statement_in
from anfora.autodiff.reverse.sweep import Reversal
from anfora.ir import Apply, Effect, Graph, Node, Program, constant_of
from anfora.ir.types import POINTERS, Ref, Table, Tape, is_scalar
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.control import graphs_run_by
from anfora.ops.tables import column, companion, fetch, new_table, place

_MOST_SLOTS = 16
"""Each record of a table that is known to be this short is a slot, however it is reached."""
_PLAIN_WRITES = (store, accumulate, scatter_add)

Field = tuple[Group, int]


class Obstacle(NamedTuple):
    """Why a loop cannot be rerun."""

    cause: str
    node: Apply
    advice: str = ""


@dataclass(eq=False)
class Place:
    """Where a loop finds a reference or a table that a checkpoint must know of."""

    source: Node | tuple[int, int]
    """A carry or a captured base. With a parent, a `companion` node, or a record and a field."""
    parent: Place | None = None
    saved: list[int | None] = field(default_factory=list)
    """The columns that are state, or `[None]` for a reference that is."""
    is_replaced: bool = False
    """Whether it is a slot that is written."""
    is_fresh: bool = False
    """Whether it may be an array that the loop allocates, and that a rerun so allocates anew."""
    is_shadow: bool = False


class _Memory(NamedTuple):
    group: Group
    base: Node | None
    column: int | None = None


class State:
    """The analysis of one loop. `final_loads` read cells that are never written again."""

    def __init__(
        self, reversal: Reversal, aliases: Aliases, final_loads: Collection[Node], old_labels: int
    ) -> None:
        self._reversal, self._aliases, self._final_loads = reversal, aliases, final_loads
        (body,) = regions_of(reversal.forward)
        self.carries = body.parameters[1:]
        self.captured = list({x: None for y in free_values(body) for x in (y, base_of(y))})
        """What the loop uses from outside, and the bases of that."""
        self._inside, self._nodes = set(body.reachable()), list(Program(body).nodes())
        self._later = [x for x in _between(reversal.forward, reversal.reverse) if x.op.writes]
        roots = [x for x in (*self.captured, *self.carries) if x is base_of(x)]
        roots = [x for x in roots if isinstance(x.type, POINTERS)]
        self._outer = {x for root in roots for x in self._within(aliases.group(root))}
        made = (x for x in self._nodes if x.op in (ref, new_table) and constant_of(x.args[0]) != 0)
        self._made = [x for x in made if aliases.group(x) in self._outer]
        self._renewed = {aliases.group(x) for x in self._made}
        self.logged = [x for x in self._made if x.op is new_table]
        """The tables that the loop makes and that outlast it. A rerun uses the same ones."""

        self._accesses: dict[Field, list[Apply]] = defaultdict(list)
        for node in self._nodes:
            if node.op in (fetch, place) and aliases.group(node.args[0]) in self._outer:
                self._accesses[self._field(node)].append(node)
        self._slots = {key: x for key in self._accesses if (x := self._records(key))}
        while listed := [key for key in self._slots if key[0] in self._held_by_lists()]:
            del self._slots[listed[0]]

        self._changing = {x: memory for x in self._nodes if (memory := self._changing_reads(x))}
        self._state = [x for memory in self._changing.values() for x in memory]
        writes = [x for x in self._nodes if x.op in _PLAIN_WRITES and self._is_outer(x.args[0])]
        redone = [x for x in writes if self._is_state(self._memory(x.args[0]))]
        self._state += [self._memory(x.args[0]) for x in redone]
        placings = [x for x in self._list_accesses() if x.op is place]
        self.handovers = [x for x in placings if self._epoch_of(x) is reversal.epoch]
        """The statements that put a shadow into a list."""
        self.outputs = {*writes, *placings, *filter(self._is_for_another_pass, self._nodes)}
        """The writes that a rerun leaves out."""
        self.outputs -= {*redone, *self.handovers}

        self.places: list[Place] = []
        """Each comes after its parent."""
        for root in roots:
            is_twin = root in [self.carries[n] for n in reversal.twins]
            self.places += self._places(Place(root, is_shadow=is_twin), root, root)
        self.obstacle = next(self._obstacles(old_labels), None)

    # Arrays and columns

    def _memory(self, reference: Node) -> _Memory:
        views = views_to(reference)
        number = views[0].attrs["field"] if views and views[0].op is column else None
        return _Memory(self._aliases.group(reference), base_of(reference), number)

    def _overlap(self, a: _Memory, b: _Memory) -> bool:
        if a.group is not b.group or (None not in (a.column, b.column) and a.column != b.column):
            return False
        return a.base is None or b.base is None or self._aliases.may_overlap(a.base, b.base)

    def _is_state(self, memory: _Memory) -> bool:
        return any(self._overlap(memory, x) for x in self._state)

    def _is_outer(self, reference: Node) -> bool:
        """Whether a reference may point to memory that is older than the trip."""
        base = base_of(reference)
        is_own = isinstance(base, Apply) and base.op is ref and base.graph in self._inside
        return not is_own and self._aliases.group(base) in self._outer

    def _changing_reads(self, node: Apply) -> list[_Memory]:
        """The memory that a statement reads, and that a rerun would not find as it was."""
        if node.op is not load:
            is_opaque = node.op.effects & Effect.OUTSIDE and not graphs_run_by(node)
            return [self._memory(x) for x in node.written if is_opaque and isinstance(x.type, Ref)]
        memory = self._memory(node.args[0])
        if memory.group not in self._outer or self._is_moving_rows(node):
            return []
        targets = ((x, y) for x in self._later if x.op is not place for y in x.written)
        writes = [
            x for x, y in targets if self._is_outer(y) and self._overlap(self._memory(y), memory)
        ]
        if node in self._final_loads or not self._is_outer(node.args[0]):
            # What a rerun allocates has none of the first run's writes.
            writes = [
                x for x in writes if x.graph in self._inside and memory.group in self._renewed
            ]
        return [memory] if writes else []

    def _is_moving_rows(self, read: Apply) -> bool:
        """Whether what is read from a table only goes to a table that takes over its rows."""
        source = self._memory(read.args[0])
        return all(
            x.op in (store, place)
            and base_of(x.args[0]) in self.logged
            and self._memory(x.args[0])[::2] == source[::2]
            for x in read.uses
        )

    # Tables

    def _within(self, group: Group) -> list[Group]:
        """A group, and those that it holds at any depth, with their companions."""
        found = [group]
        for holder in found:
            found += {self._aliases.group(x) for x in holder.held.values()} - set(found)
        return found

    def _field(self, access: Apply) -> Field:
        return self._aliases.group(access.args[0]), access.attrs["field"]

    def _records(self, key: Field) -> list[int]:
        """The records at which the loop reaches a field, if they are few and known."""
        group, _ = key
        owners = [self._aliases.group(x.args[0]) for x in group.bases if _is_companion(x)] or [
            group
        ]
        if not self._renewed.isdisjoint(owners):
            return []
        records = {constant_of(x.args[1]) for x in self._accesses[key]}
        if None not in records:
            return sorted(records)
        tables = (x for x in owners[0].bases if isinstance(x, Apply) and x.op is new_table)
        sizes = [constant_of(x.args[0]) for x in tables]
        is_short = not owners[0].inputs and all(x is not None and x <= _MOST_SLOTS for x in sizes)
        return list(range(max(sizes, default=0))) if is_short else []

    def _list_accesses(self) -> list[Apply]:
        return [x for key, nodes in self._accesses.items() if key not in self._slots for x in nodes]

    def _held_by(self, accesses: list[Apply]) -> set[Group]:
        items = (self._aliases.group(x.args[2] if x.op is place else x) for x in accesses)
        return {group for item in items for group in self._within(item)}

    def _held_by_lists(self) -> set[Group]:
        return self._held_by(self._list_accesses())

    def _list_reads(self) -> list[Apply]:
        return [x for x in self._list_accesses() if x.op is fetch and not self._is_moving_rows(x)]

    def appends(self) -> list[Apply]:
        """The statements, up to the loop's reverse, that must not replace an item of a list."""
        lists = set(map(self._field, self._list_reads()))
        for node in self.handovers:
            lists.add((self._aliases.group(node.args[0].args[0]), node.attrs["field"]))  # type: ignore[attr-defined]
        placings = (x for x in self._later if x.op is place and self._field(x) in lists)
        return [x for x in placings if not _is_companion(x.args[0])]

    def _epoch_of(self, access: Apply) -> Node | None:
        """The derivative whose companion a statement reaches, if any."""
        table = access.args[0]
        return table.args[1] if isinstance(table, Apply) and table.op is companion else None

    def _is_for_another_pass(self, node: Apply) -> bool:
        """Whether a statement places a shadow of the reverse pass of another output."""
        return node.op is place and self._epoch_of(node) in self._reversal.other_epochs

    def _places(self, own: Place, model: Node, base: Node | None) -> list[Place]:
        """A place and those within it, as far as they matter. `model` is one of its values."""
        group, within = self._aliases.group(model), []
        if isinstance(model.type, Ref):
            own.saved = [None] if self._is_state(_Memory(group, base)) else []
            own.is_fresh = group in self._renewed
        elif isinstance(model.type, Table):
            columns = (n for n, type_ in enumerate(model.type.fields) if is_scalar(type_))
            own.saved = [n for n in columns if self._is_state(_Memory(group, None, n))]
            for child, value in self._children(own, group):
                within += self._places(child, value, None)
        return [own, *within] if own.saved or own.is_replaced or own.is_fresh or within else []

    def _children(self, parent: Place, group: Group) -> Iterator[tuple[Place, Node]]:
        for key in (key for key in self._slots if key[0] is group):
            access = self._accesses[key][0]
            is_replaced = any(x.op is place and self._field(x) == key for x in self._later)
            for record in self._slots[key]:
                slot = Place((record, key[1]), parent, [], is_replaced, is_shadow=parent.is_shadow)
                yield slot, access.args[2] if access.op is place else access
        own = (x for x in self._nodes if x.op is companion and x.args[1].graph not in self._inside)
        by_epoch = {x.args[1]: x for x in own if self._aliases.group(x.args[0]) is group}
        for epoch, node in by_epoch.items():
            if epoch not in self._reversal.other_epochs:
                yield Place(node, parent, is_shadow=epoch is self._reversal.epoch), node

    def _obstacles(self, old_labels: int) -> Iterator[Obstacle]:
        """Tapes with labels up to `old_labels` are those of inner derivatives."""
        for node in self._nodes:
            if node.op.effects & Effect.COMMUNICATE:
                yield Obstacle("a loop that communicates cannot run again", node)
            tapes = (x for x in node.args if isinstance(x.type, Tape) and x in self.captured)
            if any(tape.type.label <= old_labels for tape in tapes):
                cause = "a reverse pass within the function tapes this loop"
                yield Obstacle(cause, node, "Give the budget to that inner derivative.")
        listed = self._held_by_lists()
        for node in self.logged:
            is_item = any(
                x.op is place and x.args[2] is node and x.graph is node.graph for x in node.uses
            )
            if not node.attrs.get("grows") and not (
                is_item and self._aliases.group(node) in listed
            ):
                cause = "each trip hands a new list, dict or object to the next"
                yield Obstacle(cause, node, "Keep its arrays in variables, or update it in place.")
        read = self._held_by(self._list_reads())
        for node, memories in self._changing.items():
            if any(x.group in (read if x.column is None else listed) for x in memories):
                cause = "this reads an item of a long list, and such items are changed in place"
                yield Obstacle(cause, node, "Keep them as the rows of one array.")


def _is_companion(node: Node) -> bool:
    return isinstance(node, Apply) and node.op is companion


def _between(first: Apply, last: Apply) -> Iterator[Apply]:
    """The statements that may run from the start of `first` to the end of `last`."""
    graph: Graph = first.graph
    while not last.graph.is_within(graph):
        graph = graph.graph  # type: ignore[assignment]
    body = graph.body()
    start, stop = (body.index(statement_in(graph, x)) for x in (first, last))  # type: ignore[arg-type]
    statements = body[start : stop + 1]
    graphs = {x: None for node in statements for y in graphs_run_by(node) for x in y.reachable()}
    yield from statements
    for inner in graphs:
        yield from inner.body()
