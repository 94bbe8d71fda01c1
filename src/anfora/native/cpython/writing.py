"""Generates the code that makes in the caller's containers the changes that their tables show.

Only the items that differ from a snapshot are assigned, one by one. So what another thread wrote
meanwhile stays, and so does an iterator. See Note [Crossing in native code].
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from anfora.analysis.aliases import accesses_of
from anfora.boundary.contents import (
    Container,
    Record,
    Resizable,
    TableInput,
    containers_in,
    fields_in,
)
from anfora.ir import Program
from anfora.ir.types import Table, Type
from anfora.llvm import tables
from anfora.llvm.code import I1, I32, I64, POINTER, VOID, Code, Value
from anfora.native.cpython.making import Maker, row_at
from anfora.native.cpython.objects import Objects
from anfora.native.cpython.rows import Converters, Row, columns_of
from anfora.native.runtime import ledger as ledgers
from anfora.ops.arrays.memory import load
from anfora.ops.tables import column, place

_TABLE, _LENGTH, _COLUMNS = 8, 16, 24
"""The fields of a snapshot, after the link to the next one of its kind."""


def _changing_fields(program: Program) -> dict[Type, set[int]]:
    """For each type of table, the fields that the program may write."""
    found = defaultdict[Type, set[int]](set)
    for node in program.nodes():
        is_exposed = node.op is column and any(x.op is not load for x in accesses_of(node))
        if is_exposed or node.op is place:
            found[node.args[0].type].add(node.attrs["field"])
            continue
        for type_ in (x.type for x in node.written if isinstance(x.type, Table)):
            found[type_].update(range(len(type_.fields)))
    return found


class Writer:
    """Writes back one variant's inputs. `code` is that of the entry."""

    def __init__(
        self, code: Code, inputs: Sequence[TableInput], program: Program, maker: Maker
    ) -> None:
        self._maker, self._functions = maker, Converters("write", I1, [POINTER])
        written = [x for x in containers_in(*(y.container for y in inputs)) if x.is_written]
        self._changing = _changing_fields(program) if written else {}
        self.layouts = [layout for layout in written if self._may_change(layout)]
        """The kinds that have snapshots."""
        self.snapshots = code.slot(f"[{len(self.layouts)} x {POINTER}]")
        """The last snapshot of each of those."""
        ledgers.clear(self.snapshots, 8 * len(self.layouts))

    def _may_change(self, layout: Container) -> bool:
        types = [layout.type, *([layout.rows] if isinstance(layout, Resizable) else [])]
        return any(self._changing.get(type_) for type_ in types)

    def take_snapshot(
        self, layout: Container, ledger: Value, snapshots: Value, table: Value, contents: Row
    ) -> None:
        """Copy a new table's `contents`, if they may change. The function fails if that does."""
        code = ledger.code
        for n in (n for n, written in enumerate(self.layouts) if written is layout):
            size = contents.capacity * (8 * columns_of(contents.type)[0])
            snapshot = ledgers.checked(ledgers.call(POINTER, "scratch", ledger, size + _COLUMNS))
            places = code.offset(snapshot, _COLUMNS), code.offset(contents.table, tables.COLUMNS)
            code.call(VOID, "llvm.memcpy.p0.p0.i64", *places, size, code.constant(I1, False))
            code.store(snapshot, table, _TABLE)
            code.store(snapshot, contents.capacity, _LENGTH)
            code.store(snapshot, code.load(POINTER, snapshots, 8 * n))
            code.store(snapshots, snapshot, 8 * n)

    def write_back(self, objects: Objects, ledger: Value) -> Value:
        """Update all the containers. Gives whether that succeeded, or else an exception is set."""
        code, done = objects.code, objects.code.label()
        has_succeeded = code.spill(code.constant(I1, False))
        for n, layout in enumerate(self.layouts):
            last = code.load(POINTER, self.snapshots, 8 * n)
            code.jump_if(~self._functions.call(layout, self._define, objects, ledger, last), done)
        code.store(has_succeeded, code.constant(I1, True))
        code.start(done)
        return code.load(I1, has_succeeded)

    def _define(self, layout: Container, objects: Objects, ledger: Value, last: Value) -> None:
        code = objects.code
        with ledgers.chain(last) as snapshot:
            table = Row(code.load(POINTER, snapshot, _TABLE), layout.type)
            target = code.load(POINTER, table.table, tables.BOXED)
            # A snapshot is read as a table whose columns lie where its own do.
            before = code.offset(snapshot, _COLUMNS - tables.COLUMNS)
            if isinstance(layout, Record):
                self._record(layout, objects, ledger, target, table, Row(before, layout.type))
            else:
                rows = Row(before, layout.rows, capacity=code.load(I64, snapshot, _LENGTH))
                self._list(layout, objects, ledger, target, table, rows)
        code.finish(code.constant(I1, True))

    def _record(
        self, layout: Record, objects: Objects, ledger: Value, target: Value, now: Row, before: Row
    ) -> None:
        for n, item in enumerate(layout.items):
            fields = [field for field in fields_in(item) if field in self._changing[layout.type]]
            if fields and n not in layout.unused:
                with objects.code.when(now.differs(before, fields)):
                    self._maker.assign(target, layout, n, objects, ledger, now)

    def _list(
        self,
        layout: Resizable,
        objects: Objects,
        ledger: Value,
        target: Value,
        header: Row,
        before: Row,
    ) -> None:
        code, (item,) = objects.code, layout.items
        old, new = before.capacity, header[layout.header.length]
        shorter = code.intrinsic("smin", old, new)
        may_resize = layout.header.length in self._changing.get(layout.type, ())

        def differs(was: Value, now: Value) -> Value:
            earlier = Row(before.table, before.type, was, old)
            return row_at(layout, header, now).differs(earlier, fields_in(item))

        # Items that came or went in one place only leave those after that place as they are.
        edge = code.spill(shorter)
        if may_resize:
            with code.loop(code.select(old.equals(new), 0, shorter)) as (start, done):
                with code.when(differs(start, start)):
                    with code.loop(shorter - start) as (n, _):
                        code.jump_if(differs(old - 1 - n, new - 1 - n), done)
                    code.store(edge, start)
                    code.jump(done)
        with code.loop(place := code.load(I64, edge)) as (n, _), code.when(differs(n, n)):
            value = self._maker.item(item, objects, ledger, row_at(layout, header, n))
            ledgers.fail_unless(ledgers.call(I1, "set_position", target, n, value))
        if not may_resize:
            return
        with code.when(old.differs(new)):
            added = ledgers.call(POINTER, "own", ledger, objects.call("PyList_New", new - shorter))
            means = objects, ledger, header, place, new - shorter
            self._maker.fill(ledgers.checked(added), layout, *means)
            # What is appended comes after whatever other threads have appended.
            low = code.select(place.equals(old), 2**62, place)
            status = code.call(I32, "PyList_SetSlice", target, low, low + (old - shorter), added)
            ledgers.fail_unless(status.equals(0))
