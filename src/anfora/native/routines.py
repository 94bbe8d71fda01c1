"""Loops and tasks as functions of their own, of which equal ones are compiled once.

A helper that is called in fifty places gives fifty copies of each of its loops. They differ only in
what they capture, in a few constants, and in the numbers of their failures. So a *routine* takes
what it captures in a row, and with that a table of its constants. Of those, it reads only the ones
that differ between its users, and so a routine with one user loses nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anfora.llvm import runtime
from anfora.llvm.code import I32, I64, POINTER, Code, Module, Value, offsets_of
from anfora.llvm.values import View, with_registers


class Routine:
    """A function of (context, row, *more). It `take`s values, and its caller then `give`s them."""

    def __init__(self, module: Module, more: Sequence[str]) -> None:
        name = f"routine{next(module.serial_numbers)}"
        self.code = Code(module, name, I32, [POINTER, POINTER, *more], "apart")
        self.code.constants = []
        self._taken: list[tuple[Value, int]] = []
        """Each register with its place in the row, whose first word is the table of constants."""
        self._size = 8
        self._uncounted: Value | None = None

    def take(self, value: Any) -> Any:
        """An outer value as the routine sees it, with each register loaded from the row."""
        return with_registers(value, self.code, self._take_register)

    def borrow(self, value: Any) -> Any:
        """The same for another thread. Counts are not atomic, so it gets none of an array's."""
        if isinstance(value, tuple):
            return tuple(map(self.borrow, value))
        if not isinstance(value, View):
            return self.take(value)
        code = self.code
        self._uncounted = self._uncounted or code.spill(code.integer(runtime.ENDLESS_COUNT))
        data, shape, strides = self.take((value.data, value.shape, value.strides))
        return replace(value, block=self._uncounted, data=data, shape=shape, strides=strides)

    def _take_register(self, value: Value) -> Value:
        self._taken.append((value, self._size))
        self._size += offsets_of([value.type])[-1]
        return self.code.load(value.type, self.code.parameters[1], self._taken[-1][1])

    def give(self, caller: Code) -> Value:
        """Store all that was taken in a row on the caller's stack, and give its address."""
        row = caller.slot(f"[{self._size // 8} x {I64}]")
        if constants := self.code.constants:
            caller.store(row, _table_of(constants, caller))
        for value, offset in self._taken:
            caller.store(row, value, offset)
        return row


def _table_of(constants: Sequence[Value], code: Code) -> Value:
    """The address of these constants in memory."""
    contents = f"{_type_of(constants)} {{{', '.join(map(str, constants))}}}"
    name = code.module.tables.setdefault(contents, f"constants{len(code.module.tables)}")
    code.module.externals[name] = f"@{name} = private constant {contents}"
    return code.address_of(name)


def _type_of(constants: Sequence[Value]) -> str:
    return f"{{{', '.join(x.type for x in constants)}}}"


class Routines:
    """The distinct routines of one module, each with the constants of all its users."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Code, list[list[Value]]]] = {}

    def share(self, routine: Routine) -> str:
        """Finish a routine, and give the name of the one that does its work."""
        code = routine.code
        code.finish(code.constant(I32, 0))
        first, users = self._known.setdefault(code.body, (code, []))
        users.append(code.constants or [])
        if first is not code:
            del code.module.functions[code.name]
        return first.name

    def define_constants(self) -> None:
        """To be called once all the users are known."""
        for code, users in self._known.values():
            lines, table = [f"%constants = load ptr, {code.parameters[1]}"], _type_of(users[0])
            for n, (first, *others) in enumerate(zip(*users, strict=True)):
                if all(other.text == first.text for other in others):
                    lines.append(f"%k{n} = bitcast {first} to {first.type}")
                else:
                    lines.append(f"%at{n} = getelementptr {table}, ptr %constants, i32 0, i32 {n}")
                    lines.append(f"%k{n} = load {first.type}, ptr %at{n}")
            code.prologue += lines
