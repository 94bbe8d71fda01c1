"""Where a table's fields lie in its block. `native/runtime/core.ll` knows this layout too.

After a preamble come the columns: one for each register of a record, of 8 bytes per record. Those
that point to blocks come first, so that the runtime can release them.
"""

from __future__ import annotations

import functools
from typing import Any

from anfora.errors import Position
from anfora.ir.types import Table, Tuple, Type
from anfora.llvm import runtime
from anfora.llvm.code import I64, POINTER, Value
from anfora.llvm.values import (
    View,
    block_registers,
    from_registers,
    register_types,
    storage_order,
    to_registers,
)

CAPACITY = runtime.HEADER_BYTES
"""The number of records. Like the constants below, it is an offset in bytes within the block."""
BLOCKS = CAPACITY + 16
"""How many of the columns point to blocks."""
COMPANION, LEVEL, EPOCH = CAPACITY + 24, CAPACITY + 40, CAPACITY + 48
"""The first of its companions, and for a companion the derivative that it belongs to."""
BOXED = CAPACITY + 56
"""The Python object that the table was made of, or has been turned into."""
COLUMNS = CAPACITY + 64
"""Where the first column starts."""
PREAMBLE = "preambles"
"""The alias class of a capacity, and of what finds a companion. Only the runtime writes those."""


def allocate(type_: Table, capacity: Value, position: Position | None) -> Value:
    """A new table of `capacity` records, filled with zeros."""
    code, blocks = capacity.code, block_registers(Tuple(type_.fields))
    facts = capacity, len(blocks), sum(blocks)
    table = code.call(POINTER, "anfora_new_table", runtime.context(code), *facts)
    return runtime.checked_block(table, position)


@functools.lru_cache(maxsize=1024)
def _columns_of(fields: tuple[Type, ...], field: int) -> list[int]:
    order = storage_order(Tuple(fields))
    first = len(register_types(Tuple(fields[:field])))
    return [order.index(first + n) for n in range(len(register_types(fields[field])))]


def column_offsets(fields: tuple[Type, ...], field: int, capacity: int) -> list[int]:
    """The offset in bytes, from the table's address, of the column for each register of a field."""
    return [COLUMNS + 8 * capacity * column for column in _columns_of(fields, field)]


class Field:
    """One field of all the records of a table."""

    def __init__(
        self, table: Value, type_: Table, field: int, capacity: Value | None = None
    ) -> None:
        self._table, self._code, self._type = table, table.code, type_.fields[field]
        with self._code.accessing(PREAMBLE):
            self._capacity = capacity or self._code.load(I64, table, CAPACITY)
        self._columns = _columns_of(type_.fields, field)

    def _address(self, register: int, record: Value | int) -> Value:
        columns = self._code.offset(self._table, COLUMNS)
        return self._code.offset(columns, self._capacity * self._columns[register] + record, I64)

    def view(self) -> View:
        """A scalar field, as an array."""
        dtype = self._type.dtype  # type: ignore[attr-defined]
        return View(dtype, self._table, self._address(0, 0), (self._capacity,), (1,))

    def block(self, record: Value) -> Value:
        """What a reference or table points to, or null if none was ever put here."""
        return self._code.load(POINTER, self._address(0, record))

    def read(self, record: Value) -> Any:
        kinds = enumerate(register_types(self._type))
        registers = [self._code.load(kind, self._address(n, record)) for n, kind in kinds]
        return from_registers(self._type, iter(registers))

    def write(self, record: Value, value: Any) -> None:
        for n, register in enumerate(to_registers(self._code, self._type, value)):
            self._code.store(self._address(n, record), register)
