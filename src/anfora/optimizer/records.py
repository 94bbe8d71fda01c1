"""`unpack_records`: the fields of a private table of one record become plain values.

Such a table is an object, or the header of a list. Once unpacked, a list's length and its rows are
values like any other: a loop that does not resize the list sees them as invariants, and a reverse
pass has no need to save them in each trip.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from anfora.analysis.boundaries import carry_through
from anfora.analysis.footprints import Field, field_of
from anfora.analysis.nesting import regions_of, site_of
from anfora.ir import Apply, Builder, Graph, Node, Program, constant_of
from anfora.ops.arrays.memory import accumulate, load, placeholder
from anfora.ops.containers import drop_effect
from anfora.ops.control import call, loop
from anfora.ops.tables import fetch, new_table


def unpack_records(program: Program) -> int:
    """The fields of an object or a list's header become values, if nothing else can reach it."""
    count = 0
    while True:  # Unpacking one record may leave private the records that it held.
        tables = (x for x in program.nodes() if x.op is new_table and constant_of(x.args[0]) == 1)
        records = {table for table in tables if _is_private(table)}
        if not records:
            return count
        unpacker = _Unpacker(records)
        for graph in program.graphs():
            if site_of(graph) is None:
                unpacker.walk(graph.body())
        for record in records:
            _remove_with_views(record)
        count += len(records)


def _accesses(memory: Node) -> Iterator[Apply]:
    for user in memory.uses:
        yield from _accesses(user) if user.op.is_view else [user]


def _sites_between(node: Apply, graph: Graph) -> list[Apply] | None:
    """The loops and branches around a node within `graph`, or None if anything else lies there."""
    sites = []
    while node.graph is not graph:
        if (site := site_of(node.graph)) is None or site.op not in (loop, call):
            return None
        sites.append(node := site)
    return sites


def _is_private(table: Apply) -> bool:
    return all(
        (field := field_of(access)) is not None
        and field.table is table
        and table not in access.args[1:]
        and _sites_between(access, table.graph) is not None
        for access in _accesses(table)
    )


def _remove_with_views(memory: Apply) -> None:
    for view in list(memory.uses):
        _remove_with_views(view)
    memory.remove()


class _Unpacker:
    """Follows the fields through the statements, as `promote` follows the contents of arrays."""

    def __init__(self, records: set[Apply]) -> None:
        self._fields: dict[Apply, Field] = {}
        self._written_in: dict[Apply, dict[Field, None]] = defaultdict(dict)
        self._contents: dict[Field, Node] = {}
        for record in records:
            for access in _accesses(record):
                self._fields[access] = field = field_of(access)  # type: ignore[assignment]
                assert field is not None
                for site in _sites_between(access, record.graph) or ():
                    if access.op.writes:
                        self._written_in[site][field] = None

    def _value(self, field: Field) -> Node:
        if field not in self._contents:
            with Builder.after(field.table):
                self._contents[field] = placeholder(field.type)
        return self._contents[field]

    def walk(self, body: list[Apply]) -> None:
        for node in body:
            if (field := self._fields.get(node)) is None:
                if regions := regions_of(node):
                    self._enter(node, regions)
                continue
            if node.op is load or node.op is fetch:
                node.replace(self._value(field))
            elif node.op is accumulate:
                with Builder(node):
                    self._contents[field] = self._value(field) + node.args[1]
            else:
                self._contents[field] = node.args[-1]
            drop_effect(node)

    def _enter(self, node: Apply, regions: tuple[Graph, ...]) -> None:
        """Walk a statement's regions, with a new slot for each field that they write."""
        before = {field: self._value(field) for field in self._written_in.get(node, ())}
        carry_through(node, regions, self._contents, before, self.walk)
