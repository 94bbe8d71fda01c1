"""What a loop needs of the memory around it, if its trips are to run again.

- Memory that the loop reads, and that changes before its reverse, is *state*. A checkpoint holds
  its contents.
- Memory that the loop only writes, or whose cells stay as they are once it has read them, is an
  *output*. A rerun leaves out the writes, and finds what the first run left.

Likewise the items of a table are state, or those of a list an output: see `fields.py`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from anfora.analysis.aliases import Aliases, Group, base_of, views_to
from anfora.analysis.nesting import free_values, regions_of, statement_in
from anfora.autodiff.budgets.fields import Fields, epoch_of, item_of
from anfora.autodiff.reverse.sweep import Reversal
from anfora.ir import Apply, Effect, Node, Op, Program
from anfora.ir.types import POINTERS, Ref, Table, Tape, is_scalar
from anfora.ops.arrays.gather import scatter_add
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.control import graphs_run_by
from anfora.ops.tables import column, companion, new_table, place

_PLAIN_WRITES = (store, accumulate, scatter_add)


class Obstacle(NamedTuple):
    """Why a loop cannot be rerun."""

    cause: str
    node: Apply
    advice: str = ""


@dataclass
class Part:
    """What a checkpoint needs of one reference or table, and of all that it holds."""

    saved: list[int | None] = field(default_factory=list)
    """The columns that are state, or `[None]` for a reference that is."""
    moved: list[int | None] = field(default_factory=list)
    """Likewise, those that are shadows which each run allocates anew."""
    is_fresh: bool = False
    """Whether the loop may have allocated it, so that a checkpoint keeps it alive."""
    fields: dict[int, Part] = field(default_factory=dict)
    """What is needed of the items of each field."""
    replaced: list[int] = field(default_factory=list)
    """Those of the `fields` that are written."""
    companions: dict[tuple[Node, int], Part] = field(default_factory=dict)
    """By their epochs and levels."""

    def __bool__(self) -> bool:
        return bool(self.saved or self.is_fresh or self.fields or self.companions)


class _Memory(NamedTuple):
    """An array, or a column of a table. None stands for any base in the group, or any column."""

    group: Group
    base: Node | None
    column: int | None = None


class State:
    """The analysis of one loop.

    `final_loads` read cells that are never written again. The last two arguments are for `Fields`.
    """

    def __init__(
        self,
        reversal: Reversal,
        aliases: Aliases,
        final_loads: Collection[Node],
        handovers: Collection[Apply] | None,
        *,
        copies_lists: bool,
    ) -> None:
        self._reversal, self._aliases, self._final_loads = reversal, aliases, final_loads
        (body,) = regions_of(reversal.forward)
        self.carries = body.parameters[1:]
        self.captured = list({x: None for y in free_values(body) for x in (y, base_of(y))})
        """What the loop uses from outside, and the bases of that."""
        self._inside, self._nodes = set(body.reachable()), list(Program(body).nodes())
        self._later = [x for x in _between(reversal.forward, reversal.reverse) if x.op.writes]
        pointers = (x for x in (*self.captured, *self.carries) if isinstance(x.type, POINTERS))
        self._roots = [x for x in pointers if x is base_of(x)]
        self._outer = aliases.groups_within(self._roots)
        """The memory that outlasts a trip."""
        self._fields = fields = Fields(
            body, aliases, self._outer, handovers, copies_lists=copies_lists
        )
        self.logged = fields.logged

        self._changing = {x: memory for x in self._nodes if (memory := self._changing_reads(x))}
        self._state = [x for memory in self._changing.values() for x in memory]
        writes = [x for x in self._nodes if x.op in _PLAIN_WRITES and self._is_older(x.args[0])]
        redone = [x for x in writes if self._is_state(self._memory(x.args[0]))]
        self._state += [self._memory(x.args[0]) for x in redone]

        placings = [x for x in fields.in_lists if x.op is place]
        self.handovers = [x for x in placings if epoch_of(x) is reversal.epoch]
        """The statements that put a shadow into a list."""
        others = (x for x in self._nodes if x.op is place and epoch_of(x) in reversal.other_epochs)
        self.outputs = {*writes, *placings, *others} - {*redone, *self.handovers}
        """The writes that a rerun leaves out."""
        twins = [self.carries[n] for n in reversal.twins]
        self.parts = {x: part for x in self._roots if (part := self._part(x, x, x in twins))}
        """For the carries and the captured bases of which a checkpoint needs anything."""

        needed = set(map(fields.field_of, (*fields.list_reads, *self.handovers)))
        placings = [x for x in self._later if x.op is place and fields.field_of(x) in needed]
        self.appends = [x for x in placings if x.graph in self._inside and not epoch_of(x)]
        """The loop's statements that must not replace an item of a list."""
        later = [x for x in placings if x.graph not in self._inside]
        self.list_parts = {x: part for x in self._roots if (part := self._list_part(x, later))}
        """The lists that later code changes, and that reruns need as the loop has left them."""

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

    def _is_older(self, pointer: Node) -> bool:
        """Whether, in a rerun, this may point to memory that is older than the trip."""
        base = base_of(pointer)
        is_made = isinstance(base, Apply) and base.op in (ref, new_table)
        is_own = is_made and base.graph in self._inside and base not in self.logged
        return not is_own and self._aliases.group(base) in self._outer

    def _changing_reads(self, node: Apply) -> list[_Memory]:
        """The memory that a statement reads, and that a rerun would not find as it was."""
        if node.op is not load:
            is_opaque = node.op.effects & Effect.OUTSIDE and not graphs_run_by(node)
            return [self._memory(x) for x in node.written if is_opaque and isinstance(x.type, Ref)]
        memory = self._memory(node.args[0])
        if memory.group not in self._outer or self._fields.moves_rows(node):
            return []
        writes = [x for x in self._later if x.op is not place]
        if node in self._final_loads or not self._is_older(node.args[0]):
            # Only what a rerun allocates would lack the first run's writes.
            writes = [
                x for x in writes if x.graph in self._inside and memory.group in self._fields.born
            ]
        targets = (x for write in writes for x in write.written if self._is_older(x))
        return [memory] if any(self._overlap(self._memory(x), memory) for x in targets) else []

    # Tables

    def _list_part(self, model: Node, later: list[Apply]) -> Part:
        """The fields in which `later` statements place items, and the way to them."""
        group, part = self._aliases.group(model), Part()
        for (op, n), item in self._held(model):
            inner = self._list_part(item, later)
            if op is not companion:
                part.replaced += [n] * any(self._reaches(x, group, n) for x in later)
                if inner or n in part.replaced:
                    part.fields[n] = inner
            elif inner:
                part.companions |= {(epoch, n): inner for epoch in self._epochs(group, n)}
        return part

    def _part(self, model: Node, base: Node | None, is_shadow: bool) -> Part:
        """`model` is one of the values that may be found there, and `base` the only one."""
        group = self._aliases.group(model)
        is_fresh = group in self._fields.born
        arrays: dict[int | None, Any] = {None: model.type}
        if isinstance(model.type, Table):
            arrays = {n: x for n, x in enumerate(model.type.fields) if is_scalar(x)}
        saved = [n for n in arrays if self._is_state(_Memory(group, base, n))]
        moved = [n for n, x in arrays.items() if is_shadow and is_fresh and x.dtype.kind == "f"]
        part = Part(saved, moved, is_fresh)
        for (op, n), item in self._held(model):
            if op is companion:
                for epoch in self._epochs(group, n):
                    if shadow := self._part(item, None, epoch is self._reversal.epoch):
                        part.companions[epoch, n] = shadow
            elif any(self._reaches(x, group, n) for x in self._fields.in_state):
                if any(x.op is place and self._reaches(x, group, n) for x in self._later):
                    part.replaced.append(n)
                if (items := self._part(item, None, is_shadow)) or n in part.replaced:
                    part.fields[n] = items
        return part

    def _held(self, pointer: Node) -> list[tuple[tuple[Op, int], Node]]:
        """As `Group.held`, but a reference holds nothing, even if it points into a table."""
        is_table = isinstance(pointer.type, Table)
        return list(self._aliases.group(pointer).held.items()) if is_table else []

    def _reaches(self, access: Apply, group: Group, field: int) -> bool:
        return self._aliases.group(access.args[0]) is group and access.attrs["field"] == field

    def _epochs(self, tables: Group, level: int) -> list[Node]:
        """The derivatives, this one or inner ones, whose companions of these tables are needed."""
        if level == self._reversal.level:
            return [self._reversal.epoch]
        nodes = (x for x in self._nodes if x.op is companion and x.attrs["level"] == level)
        epochs = {x.args[1]: None for x in nodes if self._aliases.group(x.args[0]) is tables}
        return [x for x in epochs if x in self.captured and x not in self._reversal.other_epochs]

    def obstacles(self, old_labels: int) -> Iterator[Obstacle]:
        """Tapes with labels up to `old_labels` are those of inner derivatives."""
        for node in self._nodes:
            if node.op.effects & Effect.COMMUNICATE:
                yield Obstacle("a loop that communicates cannot run again", node)
            tapes = (x for x in node.args if isinstance(x.type, Tape) and x in self.captured)
            if any(tape.type.label <= old_labels for tape in tapes):
                cause = "a reverse pass within the function tapes this loop"
                yield Obstacle(cause, node, "Give the budget to that inner derivative.")

    @property
    def rewinds_inputs(self) -> bool:
        """Whether a rerun may write to the caller's memory, for a while."""
        tables = (self._aliases.group(x.args[0]) for x in self._later if x.op is place)
        return any(group.inputs for group in (*tables, *(x.group for x in self._state)))

    @property
    def has_state_in_lists(self) -> bool:
        """Whether the items of some list are state too, so that the list is no mere output."""
        holders = (*self._roots, *map(item_of, self._fields.in_state))
        carried = set(map(self._aliases.group, holders)) & self._fields.born
        read = self._fields.held_by(self._fields.list_reads)
        changing = (x for memories in self._changing.values() for x in memories)
        return not carried.isdisjoint(map(self._aliases.group, self.logged)) or any(
            x.group in (read if x.column is None else self._fields.listed) for x in changing
        )


def _between(first: Apply, last: Apply) -> Iterator[Apply]:
    """The statements that may run from the start of `first` to the end of `last`."""
    graph = first.graph
    while not last.graph.is_within(graph) and graph.graph:
        graph = graph.graph
    body, ends = graph.body(), [statement_in(graph, x) for x in (first, last)]
    start, stop = (n for n, x in enumerate(body) if x in ends)
    statements = body[start : stop + 1]
    yield from statements
    for inner in {x: None for s in statements for y in graphs_run_by(s) for x in y.reachable()}:
        yield from inner.body()
