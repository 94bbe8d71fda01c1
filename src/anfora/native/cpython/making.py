"""Generates the code that makes Python containers of tables. See Note [Crossing in native code].

As in `box.py`, each step gives a new reference, or null with an exception set.
"""

from __future__ import annotations

from types import CellType, SimpleNamespace

from anfora.boundary.contents import (
    ArrayIn,
    Container,
    Either,
    Exactly,
    Item,
    NumberIn,
    Opaque,
    Record,
    Resizable,
    TableIn,
)
from anfora.boundary.signature import MISSING, Collection, NDArray, Scalar
from anfora.llvm import tables
from anfora.llvm.code import I1, I64, POINTER, Value
from anfora.native.cpython.box import Boxer
from anfora.native.cpython.objects import Objects
from anfora.native.cpython.rows import Converters, Row
from anfora.native.runtime import ledger as ledgers


class Maker:
    """Makes the containers of one variant's results and writes."""

    def __init__(self) -> None:
        self._functions = Converters("make", POINTER, [POINTER])

    def container(self, layout: Container, objects: Objects, ledger: Value, table: Value) -> Value:
        """The container that a table stands for: the caller's own, or else one that is new."""
        if not layout.is_made:
            return objects.increfed(objects.code.load(POINTER, table, tables.BOXED))
        return self._functions.call(layout, self._define, objects, ledger, table)

    def _define(self, layout: Container, objects: Objects, ledger: Value, table: Value) -> None:
        code, own = objects.code, Row(table, layout.type)
        with code.when((known := code.load(POINTER, table, tables.BOXED)).differs(None)):
            code.finish(objects.increfed(known))

        def owned(new: Value) -> Value:
            return ledgers.checked(ledgers.call(POINTER, "own", ledger, new))

        if isinstance(layout, Resizable):
            made = owned(objects.call("PyList_New", length := own[layout.header.length]))
            self.fill(made, layout, objects, ledger, own, code.integer(0), length)
        else:
            made = owned(_empty(layout, objects))
            for n in range(len(layout.items)):
                self.assign(made, layout, n, objects, ledger, own)
        code.store(table, made, tables.BOXED)
        code.finish(objects.increfed(made))

    def fill(
        self,
        target: Value,
        layout: Resizable,
        objects: Objects,
        ledger: Value,
        header: Row,
        first: Value,
        count: Value,
    ) -> None:
        """Fill a new list with `count` rows from the `first` on, or fail the function."""
        with objects.code.loop(count) as (n, _):
            value = self.item(layout.items[0], objects, ledger, row_at(layout, header, first + n))
            ledgers.fail_unless(ledgers.call(I1, "set_position", target, n, value))

    def assign(
        self, target: Value, layout: Record, n: int, objects: Objects, ledger: Value, row: Row
    ) -> None:
        """Give a container its item `n`, or remove that, or fail the function."""
        value = self.item(layout.items[n], objects, ledger, row)
        if layout.keys is None:
            is_done = ledgers.call(I1, "set_position", target, n, value)
        elif isinstance(layout.holder, CellType):
            is_done = ledgers.call(I1, "set_cell", objects[layout.holder], value, objects[MISSING])
        elif layout.holder is not None:
            means = objects[layout.keys[n]], value, objects[MISSING]
            is_done = ledgers.call(I1, "set_item", objects[layout.holder], *means)
        else:
            setter = "set_attribute" if layout.is_object else "set_item"
            setter, key = ("set_slot", x) if (x := layout.slots[n]) else (setter, layout.keys[n])
            is_done = ledgers.call(I1, setter, target, objects[key], value, objects[MISSING])
        ledgers.fail_unless(is_done)

    def item(self, item: Item, objects: Objects, ledger: Value, row: Row) -> Value:
        """The value of an item in a record."""
        code, boxer = objects.code, Boxer(objects, [], ledger)
        assert not isinstance(item, Opaque)
        if isinstance(item, Exactly):
            return objects.increfed(objects[item.value])
        if isinstance(item, NumberIn):
            parts = [row[item.field + n] for n in range(1 + (item.dtype.kind == "c"))]
            return boxer.number(parts if parts[1:] else parts[0], Scalar(item.cls, item.dtype))
        if isinstance(item, ArrayIn):
            return boxer.box(row[item.field], NDArray(item.type, bool(item.writable)))
        if isinstance(item, TableIn):
            return self.container(item.container, objects, ledger, row[item.field])
        if not isinstance(item, Either):
            values = [self.item(inner, objects, ledger, row) for inner in item.items]
            return boxer.collection(values, Collection(item.cls, ()))
        result, done = code.slot(POINTER), code.label()
        for option in item.options:
            with code.when(row[option.field].equals(option.mark)):
                code.store(result, self.item(option.item, objects, ledger, row))
                code.jump(done)
        code.store(result, objects.increfed(objects[None]))  # No path has filled this record.
        code.start(done)
        return code.load(POINTER, result)


def row_at(layout: Resizable, header: Row, position: Value) -> Row:
    """The row that a resizable container now has at this position."""
    rows = header[layout.header.rows]
    capacity = rows.code.load(I64, rows, tables.CAPACITY)
    return Row(rows, layout.rows, header[layout.header.start] + position, capacity)


def _empty(layout: Record, objects: Objects) -> Value:
    """A container to be filled, which is made without running any code of its class."""
    if layout.cls is list:
        return objects.call("PyList_New", len(layout.items))
    if layout.cls is dict:
        return objects.call("PyDict_New")
    if layout.cls is SimpleNamespace:
        return objects.call("PyObject_CallNoArgs", objects[SimpleNamespace])
    return Boxer(objects, []).new(object if layout.is_object else dict, layout.cls)
