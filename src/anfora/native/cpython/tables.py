"""Generates the code that makes a table of the lists in which the interpreter would hold it."""

from __future__ import annotations

from typing import Any

from anfora.boundary.contents import as_lowered
from anfora.ir.types import Ref, Table
from anfora.llvm import runtime, tables
from anfora.llvm.code import I1, I32, I64, POINTER, VOID, Code, Value
from anfora.native.cpython import offsets
from anfora.native.cpython.unbox import borrowed_view
from anfora.ops.tables import CAPACITY, FIRST_COLUMN, SCRATCH


def unbox_table(context: Value, rows: Value, type_: Any) -> Value:
    """The table, or null with an exception set. The lists are trusted to fit the type."""
    caller, module = context.code, context.code.module
    code = Code(module, f"unbox{next(module.serial_numbers)}", I32, [POINTER] * 3)
    code.store(code.parameters[2], _table(code.parameters[1], type_))
    code.finish(code.constant(I32, 0))
    result = caller.spill(caller.null)
    caller.call(I32, code.name, context, rows, result)
    return caller.load(POINTER, result)


def _item(items: Value, position: Value | int) -> Value:
    return items.code.call(POINTER, "PyList_GetItem", items, position)


def _table(rows: Value, type_: Table) -> Value:
    """The list's scratch item keeps the table's address, so that a shared list is made once."""
    code = rows.code
    with code.when(code.call(I32, "Py_IsNone", _item(rows, SCRATCH)).differs(0)):
        capacity = code.call(I64, "PyLong_AsLongLong", _item(rows, CAPACITY))
        table = tables.allocate(lowered := as_lowered(type_), capacity, None)
        for n, field in enumerate(type_.fields):
            _fill(tables.Field(table, lowered, n), field, _item(rows, FIRST_COLUMN + n), capacity)
        address = runtime.checked_block(code.call(POINTER, "PyLong_FromVoidPtr", table), None)
        code.call(I32, "PyList_SetItem", rows, SCRATCH, address)
    table = code.call(POINTER, "PyLong_AsVoidPtr", _item(rows, SCRATCH))
    runtime.retain(table)
    return table


def _fill(field: tables.Field, type_: Any, items: Value, count: Value) -> None:
    code = items.code
    if not isinstance(type_, (Ref, Table)):
        source, size = code.load(POINTER, items, offsets.ARRAY_DATA), count * type_.dtype.itemsize
        is_volatile = code.constant(I1, False)
        code.call(VOID, "llvm.memcpy.p0.p0.i64", field.view().data, source, size, is_volatile)
        return
    with code.loop(count) as (record, _):
        item = _item(items, record)
        if isinstance(type_, Table):
            field.write(record, _table(item, type_))
        else:
            field.write(record, borrowed_view(item, type_, runtime.allocate(code, 0, None)))
