"""Generated code's access to one record of a table, and to the functions that convert tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from anfora.ir.types import POINTERS, Table, Tuple
from anfora.llvm import tables
from anfora.llvm.code import I1, POINTER, Code, Integer, Value
from anfora.llvm.values import View, block_registers, to_registers
from anfora.native.cpython.objects import Objects

MOST_OPTIMISED_LINES = 3000


def columns_of(type_: Table) -> tuple[int, int]:
    """How many columns a table has, and how many of those point to blocks."""
    blocks = block_registers(Tuple(type_.fields))
    return len(blocks), sum(blocks)


class Row:
    """The record at `position` in a table. By default, the table has only that one."""

    def __init__(
        self, table: Value, type_: Table, position: Integer = 0, capacity: Integer = 1
    ) -> None:
        self.table, self.type = table, type_
        self.position, self.capacity = map(table.code.integer, (position, capacity))

    def _field(self, n: int) -> tables.Field:
        return tables.Field(self.table, self.type, n, self.capacity)

    def _element(self, n: int) -> View:
        column = self._field(n).view()
        return replace(column, data=column.moved(self.position))

    def __getitem__(self, n: int) -> Any:
        if isinstance(self.type.fields[n], POINTERS):
            return self._field(n).read(self.position)
        return self._element(n).read()

    def __setitem__(self, n: int, value: Any) -> None:
        """Fill a field that is vacant, and so has no block to release."""
        if isinstance(self.type.fields[n], POINTERS):
            self._field(n).write(self.position, value)
        else:
            self._element(n).write(value)

    def _bits(self, n: int) -> list[Value]:
        code, type_ = self.table.code, self.type.fields[n]
        if isinstance(type_, POINTERS):
            return to_registers(code, type_, self[n])
        element = self._element(n)
        return [code.load(f"i{8 * element.dtype.itemsize}", element.data)]

    def differs(self, other: Row, fields: Sequence[int]) -> Value:
        """Whether any of these fields has other bits, as -0.0 has than 0.0."""
        result = self.table.code.constant(I1, False)
        for n in fields:
            for ours, theirs in zip(self._bits(n), other._bits(n), strict=True):
                result |= ours.differs(theirs)
        return result


class Converters:
    """Generates one function for each layout, whose first parameters are the objects and a ledger.

    They are compiled apart, so their speed does not depend on the effort that the entry gets.
    """

    def __init__(self, name: str, result: str, parameters: Sequence[str]) -> None:
        self._name, self._result, self._parameters = name, result, parameters
        self._functions: dict[int, str] = {}

    def call(
        self, layout: object, define: Callable[..., None], objects: Objects, *args: Value
    ) -> Value:
        """Call the layout's function on a ledger and the other `args`.

        The first time, `define(layout, objects, *parameters)` writes its body.
        """
        caller, module = objects.code, objects.code.module
        if id(layout) not in self._functions:
            self._functions[id(layout)] = name = f"{self._name}{next(module.serial_numbers)}"
            code = Code(module, name, self._result, [POINTER, POINTER, *self._parameters], "apart")
            define(layout, objects.within(code), *code.parameters[1:])
            code.is_cold = code.length > MOST_OPTIMISED_LINES
        return caller.call(self._result, self._functions[id(layout)], caller.parameters[0], *args)
