"""Reads the tables of a call that is waiting for a callback, straight from their memory."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from anfora.ir.types import Ref, Table, part_dtype
from anfora.llvm import tables
from anfora.llvm.values import from_registers
from anfora.native.jit import runtime_address
from anfora.ops.tables import FIRST_COLUMN, SCRATCH

_WORD = ctypes.c_int64


class _Memory:
    """NumPy makes an array of this, which keeps `owner` alive."""

    def __init__(self, owner: Any, **interface: Any) -> None:
        self.owner, self.__array_interface__ = owner, {"version": 3, **interface}


def _in_pairs(type_: Any) -> Any:
    """A field's type in machine code, where a complex array is real and has a last axis of 2."""
    if isinstance(type_, Ref) and type_.dtype.kind == "c":
        return Ref(part_dtype(type_.dtype), (*type_.shape, 2), type_.contiguous)
    return type_


class LiveTables:
    """Reads one call's tables. It must last until the call ends, as it owns the arrays it gave."""

    def __init__(self) -> None:
        self._owners: dict[int, Any] = {}

    def read(self, given: list[Any], type_: Table) -> list[Any]:
        """The present state of a table that the entry was given, with addresses as scratch items.

        One that has no address is being run by the interpreter, which changes it in place.
        """
        if not isinstance(address := given[SCRATCH], int):
            return given
        for block in [x for x in self._owners if _WORD.from_address(x).value == 1]:
            del self._owners[block]  # The call has let go of it.
        return self._table(address, type_, {})

    def _table(self, address: int, type_: Table, known: dict[int, Any]) -> list[Any]:
        if address not in known:
            count = _WORD.from_address(address + tables.CAPACITY).value
            lowered = tuple(map(_in_pairs, type_.fields))
            known[address] = table = [count, address]
            for n, field in enumerate(type_.fields):
                starts = [address + x for x in tables.column_offsets(lowered, n, count)]
                table.append(self._column(starts, count, field, known))
        return known[address]  # type: ignore[no-any-return]

    def set_first_word(self, table: list[Any], type_: Table, value: int) -> None:
        """Write an integer to the first field of the first record of a table that `read` gave."""
        if not isinstance(table[SCRATCH], int):
            table[FIRST_COLUMN][0] = value
            return
        lowered = tuple(map(_in_pairs, type_.fields))
        (offset,) = tables.column_offsets(lowered, 0, table[0])
        _WORD.from_address(table[SCRATCH] + offset).value = value

    def _column(self, starts: list[int], count: int, type_: Any, known: dict[int, Any]) -> Any:
        if not isinstance(type_, (Ref, Table)):
            return ctypes.string_at(starts[0], count * type_.dtype.itemsize)
        records = zip(*((_WORD * count).from_address(start) for start in starts), strict=True)
        if isinstance(type_, Table):
            return [self._table(block, type_, known) if block else None for (block,) in records]
        return [self._array(words, type_) if words[0] else None for words in records]

    def _array(self, words: tuple[Any, ...], type_: Ref) -> Any:
        view, rank = from_registers(_in_pairs(type_), iter(words)), len(type_.shape)
        if view.block not in self._owners:
            _WORD.from_address(view.block).value += 1  # From here on, its owner frees it.
            export = ctypes.PYFUNCTYPE(ctypes.py_object, _WORD)(runtime_address("anfora_export"))
            self._owners[view.block] = export(view.block)
        strides = tuple(step * view.dtype.itemsize for step in view.strides[:rank])
        layout = {"shape": view.shape[:rank], "strides": strides, "typestr": type_.dtype.str}
        return np.asarray(_Memory(self._owners[view.block], data=(view.data, False), **layout))
