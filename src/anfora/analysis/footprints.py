"""The memory that statements read and write, in *areas* that never overlap each other."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from anfora.analysis.aliases import Aliases, Group, base_of, views_to
from anfora.analysis.nesting import regions_of
from anfora.ir import Apply, Effect, Graph, Node, constant_of
from anfora.ir.types import POINTERS, Ref, Table, Tape, Type
from anfora.ops.arrays.memory import accumulate, load, store
from anfora.ops.arrays.views import index
from anfora.ops.control import call, graphs_run_by
from anfora.ops.tables import column, fetch, is_vacant, place

Area = Hashable
"""An alias group, or one field of the tables of a group."""
ANYWHERE: Area = "anywhere"
"""The area of an unknown or recursive call, or of what reaches outside the program."""
_EVERYTHING = frozenset([ANYWHERE])


class Field(NamedTuple):
    """A field of a table's first record, which for an object or a header is the only one."""

    table: Node
    number: int

    @property
    def type(self) -> Type:
        return self.table.type.fields[self.number]  # type: ignore[no-any-return]


def field_of(access: Apply) -> Field | None:
    """The `Field` that a statement reads or writes, if any."""
    if access.op is fetch or access.op is place:
        holder, record = access, access.args[1]
    elif access.op is load or access.op is store or access.op is accumulate:
        element = access.args[0]
        if not (isinstance(element, Apply) and element.op is index):
            return None
        if not (isinstance(element.args[0], Apply) and element.args[0].op is column):
            return None
        holder, record = element.args[0], element.args[1]
    else:
        return None
    return Field(holder.args[0], holder.attrs["field"]) if constant_of(record) == 0 else None


class Footprints:
    """The areas of a program's statements, with those of their regions and callees."""

    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self._is_divided: dict[Group, bool] = {}
        self._known: dict[Apply, tuple[frozenset[Area], frozenset[Area]]] = {}

    def area_of(self, memory: Node, field: int | None = None) -> Area:
        """The area of a reference or a tape, or of one `field` of a table."""
        base, group = base_of(memory), self._aliases.group(memory)
        if not isinstance(base.type, Table):
            return group
        if group not in self._is_divided:  # A column that has crossed a boundary may be any.
            self._is_divided[group] = not any(isinstance(x.type, Ref) for x in group.bases)
        if not self._is_divided[group]:
            return group
        return group, views_to(memory)[0].attrs["field"] if field is None else field

    def _areas(self, node: Apply, operands: list[Node] | tuple[Node, ...]) -> frozenset[Area]:
        if node.op in (fetch, place, is_vacant):
            return frozenset([self.area_of(node.args[0], node.attrs["field"])] if operands else [])
        return frozenset(self.area_of(x) for x in operands if isinstance(x.type, (Ref, Tape)))

    def _of(self, node: Apply) -> tuple[frozenset[Area], frozenset[Area]]:
        effects = node.op.effects
        if node not in self._known:
            reads = writes = frozenset[Area]()
            is_direct = node.op is call and isinstance(node.args[0], Graph)
            if graphs := graphs_run_by(node) if is_direct else regions_of(node):
                self._known[node] = _EVERYTHING, _EVERYTHING  # This is what a recursion finds.
                inner = [self._of(x) for graph in graphs for x in graph.body() if x.op.effects]
                reads = reads.union(*(pair[0] for pair in inner))
                writes = writes.union(*(pair[1] for pair in inner))
            elif graphs_run_by(node) or effects & (Effect.OUTSIDE | Effect.COMMUNICATE):
                reads = writes = _EVERYTHING
            elif effects & (Effect.READ | Effect.WRITE):
                pointers = [x for x in node.args if isinstance(x.type, (*POINTERS, Tape))]
                reads, writes = self._areas(node, pointers), self._areas(node, node.written)
            self._known[node] = reads, writes
        return self._known[node]

    def touches(self, node: Apply) -> frozenset[Area]:
        """The areas that a statement may read or write."""
        return self._of(node)[0]

    def writes(self, node: Apply) -> frozenset[Area]:
        return self._of(node)[1]

    def may_write(self, node: Apply, area: Area) -> bool:
        written = self.writes(node)
        return area in written or ANYWHERE in written
