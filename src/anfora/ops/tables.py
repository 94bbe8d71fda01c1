"""Tables, from which the front end builds lists, dicts and objects that live at run time.

A scalar field is reached through its `column`, an ordinary reference. A field that holds a
reference or a table is reached by `fetch` and `place`. Positions are already in range.

In the interpreter a table is a list: its capacity, one item of scratch, then its columns.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Node, Op
from anfora.ir.op import FREE
from anfora.ir.types import (
    BOOL,
    INT,
    POINTERS,
    UNIT,
    Ref,
    Table,
    Tape,
    Type,
    expect,
    is_real_scalar,
    scalar,
)
from anfora.llvm import runtime, tables
from anfora.llvm.code import I64, POINTER, Code, Value
from anfora.llvm.values import blocks_of
from anfora.ops.arrays.memory import load, store
from anfora.ops.arrays.views import element_at
from anfora.ops.derivative_rules import STRUCTURAL, ZERO

CAPACITY, SCRATCH, FIRST_COLUMN = range(3)
"""Indices into the list that is a table in the interpreter. The scratch holds its companions."""


_HELD = (*POINTERS, Tape)
"""What `fetch` and `place` reach. A tape lies in a table only to leave the thread that made it."""


def _infer_new(capacity: Type, *, type: Any, grows: bool = False) -> Type:
    expect(capacity == scalar(INT) and isinstance(type, Table), "needs an i64 and a table type")
    fits = (is_real_scalar(field) or isinstance(field, _HELD) for field in type.fields)
    expect(all(fits), "a field is a real scalar, a reference or a table")
    return type  # type: ignore[no-any-return]


def _new_reference(capacity: Any, *, type: Any, grows: bool = False) -> list[Any]:
    columns = (
        [None] * capacity if isinstance(field, _HELD) else np.zeros(capacity, field.dtype)
        for field in type.fields
    )
    return [int(capacity), None, *columns]


new_table = Op(
    "new_table",
    _infer_new,
    _new_reference,
    derivative=STRUCTURAL,
    effects=Effect.ALLOCATE,
    emit=lambda code, node, capacity: tables.allocate(node.type, capacity, node.position),
)
"""A table with room for this many records. Scalar fields are zero, and the others vacant.

`grows` says that it takes over a container's rows, which could move sooner and get more room.
"""


def _infer_capacity(table: Type) -> Type:
    expect(isinstance(table, Table), "needs a table")
    return scalar(INT)


def _emit_capacity(code: Code, _: Apply, table: Value) -> Value:
    with code.accessing(tables.PREAMBLE):
        return code.load(I64, table, tables.CAPACITY)


capacity_of = Op(
    "capacity_of",
    _infer_capacity,
    lambda table: table[CAPACITY],
    derivative=ZERO,
    effects=Effect.READ,  # It must not be hoisted to where the table is a `no_table`.
    emit=_emit_capacity,
)
"""How many records a table has room for."""


def _field(node: Apply, table: Value) -> tables.Field:
    return tables.Field(table, node.args[0].type, node.attrs["field"])


def _infer_column(table: Any, *, field: int) -> Type:
    expect(isinstance(table, Table) and is_real_scalar(table.fields[field]), "needs a scalar field")
    return Ref(table.fields[field].dtype, (None,))


column = Op(
    "column",
    _infer_column,
    lambda table, field: table[FIRST_COLUMN + field],
    derivative=STRUCTURAL,
    cost=FREE,
    is_view=True,
    emit=lambda code, node, table: _field(node, table).view(),
)
"""A reference to one scalar field of all the records, as a vector."""


def _infer_fetch(table: Any, record: Type, *, field: int) -> Type:
    expect(isinstance(table, Table) and record == scalar(INT), "needs a table and an i64")
    expect(isinstance(table.fields[field], _HELD), "needs a field that is not a scalar")
    return table.fields[field]  # type: ignore[no-any-return]


def _emit_fetch(code: Code, node: Apply, table: Value, record: Value) -> Any:
    value = _field(node, table).read(record)
    runtime.retain(*blocks_of(value))
    return value


fetch = Op(
    "fetch",
    _infer_fetch,
    lambda table, record, field: table[FIRST_COLUMN + field][record],
    derivative=STRUCTURAL,
    effects=Effect.READ | Effect.ALLOCATE,  # It owns its result, which a `place` may displace.
    emit=_emit_fetch,
)
"""(table, record) -> the reference or table that this field holds."""
is_vacant = Op(
    "is_vacant",
    lambda table, record, field: _infer_fetch(table, record, field=field) and scalar(BOOL),
    lambda table, record, field: table[FIRST_COLUMN + field][record] is None,
    derivative=ZERO,
    effects=Effect.READ,
    emit=lambda code, node, table, record: _field(node, table).block(record).equals(None),
)
"""(table, record) -> whether nothing has been placed in this field."""


def _infer_place(table: Type, record: Type, value: Type, *, field: int) -> Type:
    expect(_infer_fetch(table, record, field=field) == value, "the value does not fit the field")
    return UNIT


def _place_reference(table: Any, record: Any, value: Any, *, field: int) -> tuple[()]:
    table[FIRST_COLUMN + field][record] = value
    return ()


def _emit_place(code: Code, node: Apply, table: Value, record: Value, value: Any) -> None:
    field = _field(node, table)
    displaced = field.block(record)
    runtime.retain(*blocks_of(value))
    field.write(record, value)
    with code.when(displaced.differs(None)):
        runtime.release(displaced)


place = Op(
    "place",
    _infer_place,
    _place_reference,
    derivative=STRUCTURAL,
    effects=Effect.WRITE,
    writes=(0,),
    emit=_emit_place,
)
"""(table, record, value): puts a reference or a table in this field."""


def _infer_same(first: Type, second: Type) -> Type:
    expect(isinstance(first, Table) and first == second, "needs two tables of one type")
    return scalar(BOOL)


is_same_table = Op(
    "is_same_table",
    _infer_same,
    lambda first, second: first is second,
    derivative=STRUCTURAL,
    emit=lambda code, node, first, second: first.equals(second),
)


def read_field(table: Node, record: Node, field: int) -> Node:
    """Reads a field of any type, by `fetch` or through its column."""
    if isinstance(table.type.fields[field], POINTERS):
        return fetch(table, record, field=field)
    return load(element_at(column(table, field=field), [record]))


def write_field(table: Node, record: Node, field: int, value: Node) -> None:
    """Writes a field of any type, by `place` or through its column."""
    if isinstance(value.type, POINTERS):
        place(table, record, value, field=field)
    else:
        store(element_at(column(table, field=field), [record]), value)


# For derivatives

no_table = Op(
    "no_table",
    lambda type: _infer_new(scalar(INT), type=type),
    lambda type: None,
    derivative=STRUCTURAL,
    cost=FREE,
    emit=lambda code, node: runtime.context(code),  # Its header is never counted down to zero.
)
"""Stands for a table on a path that never looks at it."""

_EPOCHS = itertools.count(1)


def _emit_epoch(code: Code, _: Apply) -> Value:
    epoch = code.load(I64, runtime.context(code), runtime.CONTEXT_EPOCH) + 1
    code.store(runtime.context(code), epoch, runtime.CONTEXT_EPOCH)
    return epoch


new_epoch = Op(
    "new_epoch",
    lambda: scalar(INT),
    lambda: next(_EPOCHS),
    derivative=ZERO,
    effects=Effect.ALLOCATE,
    emit=_emit_epoch,
)
"""A number that no earlier run of this op gave. It identifies one run of a derivative."""


def _infer_companion(table: Any, epoch: Type, *, level: int, width: int = 1) -> Type:
    expect(isinstance(table, Table) and epoch == scalar(INT), "needs a table and an i64")
    if width == 1:
        return table  # type: ignore[no-any-return]
    arrays = [x for x in table.fields if isinstance(x, Ref)]
    expect(all(x.contiguous for x in arrays), "a strided array would need another register")
    return Table(
        tuple(replace(x, shape=(*x.shape, width)) if x in arrays else x for x in table.fields)
    )


def _companion_reference(table: list[Any], epoch: Any, *, level: int, width: int = 1) -> Any:
    known = table[SCRATCH] = table[SCRATCH] or {}
    if known.get(level, (None,))[0] != epoch:
        columns = (
            np.zeros(len(items) * width, items.dtype)
            if isinstance(items, np.ndarray)
            else [None] * len(items)
            for items in table[FIRST_COLUMN:]
        )
        known[level] = epoch, [table[CAPACITY] * width, None, *columns]
    return known[level][1]


def _emit_companion(code: Code, node: Apply, table: Value, epoch: Value) -> Value:
    """It is nearly always the table's first, which takes no call to find."""
    level, done = node.attrs["level"], code.label()
    with code.accessing(tables.PREAMBLE):
        found = code.spill(first := code.load(POINTER, table, tables.COMPANION))
        with code.when(first.differs(None)):
            own_level, own_epoch = (code.load(I64, first, x) for x in (tables.LEVEL, tables.EPOCH))
            with code.when(own_level.equals(level) & own_epoch.equals(epoch)):
                runtime.retain(first)
                code.jump(done)
    operands = table, level, epoch, node.attrs.get("width", 1)
    made = code.call(POINTER, "anfora_companion", runtime.context(code), *operands)
    code.store(found, runtime.checked_block(made, node.position))
    code.start(done)
    return code.load(POINTER, found)


companion = Op(
    "companion",
    _infer_companion,
    _companion_reference,
    derivative=STRUCTURAL,
    effects=Effect.ALLOCATE,
    emit=_emit_companion,
)
"""(table, epoch) -> the table's shadow: a table of the same type, fresh for each epoch.

The table itself points to it, so tables made before the derivative began have one too. Nested
derivatives differ in their `level`. With a `width`, its columns are that many times as long, and
its arrays have a last axis of that size: see Note [Directions].
"""
