"""`reuse_fields`: a field of a shared object or header is read once, for as long as it stays."""

from __future__ import annotations

from typing import NamedTuple

from anfora.analysis.aliases import Aliases
from anfora.analysis.footprints import ANYWHERE, Area, Field, Footprints, field_of
from anfora.analysis.nesting import regions_of, site_of
from anfora.ir import Apply, Builder, Graph, Node, Program, active_builder, constant_of, integer
from anfora.ir.types import is_scalar
from anfora.ops.arrays.memory import accumulate, placeholder
from anfora.ops.arrays.sizes import dim
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import branch, call, loop
from anfora.ops.tables import column, companion, new_table, no_table, read_field

_Known = dict[Field, tuple[Node, Area]]
"""The value that each field is known to hold, and where it lies."""


class _Loop(NamedTuple):
    """A loop that a read could leave, and the tables that have been read or written before it."""

    site: Apply
    met: set[Node]

    def makes(self, value: Node) -> bool:
        return value.graph is not None and value.graph.is_within(regions_of(self.site)[0])


def reuse_fields(program: Program) -> int:
    """Read a field of an object or a list's header before the loops that do not write it."""
    ops = {node.op for node in program.nodes()}
    if column not in ops:
        return 0
    footprints = Footprints(Aliases(program))
    for node in program.nodes():  # The analysis would not know the reads that are built here.
        footprints.writes(node)
    reuser = _Reuser(footprints, leaves_branches=no_table not in ops)
    for graph in program.graphs():
        if site_of(graph) is None:
            reuser.walk(graph, {}, [])
    return reuser.count


class _Reuser:
    def __init__(self, footprints: Footprints, *, leaves_branches: bool) -> None:
        self._footprints, self._leaves_branches = footprints, leaves_branches
        self._hoisted: dict[tuple[Apply, object], Node] = {}
        self.count = 0

    def walk(self, graph: Graph, known: _Known, loops: list[_Loop]) -> None:
        for node in graph.body():
            if node.op is companion:
                self._hoist_companion(node, loops)
            if not node.op.effects or node.op is companion:
                continue
            field, before = field_of(node), known
            if written := self._footprints.writes(node):
                kept = (x for x in known.items() if x[1][1] not in written)
                known = {} if ANYWHERE in written else dict(kept)
            if field and node.op is not accumulate:
                (area,) = self._footprints.touches(node)
                value = node.args[-1] if written else self._read(node, field, area, known, loops)
                known[field] = value, area
            for region in regions_of(node):
                if node.op is loop:
                    self.walk(region, dict(known), [*loops, _Loop(node, {x.table for x in before})])
                elif node.op is call:
                    self.walk(region, dict(before), loops if self._leaves_branches else [])
                else:  # The region of a transform may run at another time.
                    self.walk(region, {}, [])

    def _read(
        self, node: Apply, field: Field, area: Area, known: _Known, loops: list[_Loop]
    ) -> Node:
        outer = (x for x in loops if not x.makes(field.table))
        if field in known:
            value = known[field][0]
        elif left := next((x for x in outer if not self._footprints.may_write(x.site, area)), None):
            if (left.site, field) not in self._hoisted:
                with Builder(left.site, node.position):
                    read = _read_first if field.table in left.met else _read_if_there
                    if (early := read(field)) is None:
                        return node
                self._hoisted[left.site, field] = early
            value = self._hoisted[left.site, field]
        else:
            return node
        node.replace_with(value)
        self.count += 1
        return value

    def _hoist_companion(self, node: Apply, loops: list[_Loop]) -> None:
        """A table keeps its companion for a whole derivative."""
        if left := next((x for x in loops if not any(map(x.makes, node.args))), None):
            key = left.site, (node.args, node.attrs["level"])
            if self._hoisted.setdefault(key, node) is node:
                node.move_before(left.site)
            else:
                node.replace_with(self._hoisted[key])
            self.count += 1


def _read_first(field: Field) -> Node:
    return read_field(field.table, integer(0), field.number)


def _read_if_there(field: Field) -> Node | None:
    """Read a field where the program may not have, so from a table that may have no record."""
    table = field.table
    if isinstance(table, Apply) and table.op is new_table and constant_of(table.args[0]):
        return _read_first(field) if is_scalar(field.type) else None
    scalars = [n for n, type_ in enumerate(table.type.fields) if is_scalar(type_)]
    if not scalars:
        return None
    has_record = dim(column(table, field=scalars[0]), axis=0) > 0
    with active_builder().nested("read") as read:
        read.graph.set_results([_read_first(field)])
    with active_builder().nested("empty") as empty:
        empty.graph.set_results([placeholder(field.type)])
    return tuple_getitem(branch(has_record, read.graph, empty.graph), index=0)
