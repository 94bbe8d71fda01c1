"""Generated code's access to Python objects."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from anfora.llvm.code import POINTER, VOID, Code, Integer, Value
from anfora.native.cpython import offsets


class Objects:
    """The Python objects that an entry refers to. Its first parameter is a tuple of them."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.table: list[Any] = []
        self._places: dict[int, int] = {}

    def __getitem__(self, value: Any) -> Value:
        """A borrowed reference to a given object."""
        if id(value) not in self._places:
            self._places[id(value)] = len(self.table)
            self.table.append(value)
        return self.tuple_item(self.code.parameters[0], self._places[id(value)])

    def within(self, code: Code) -> Objects:
        """The same objects, for use in the code of another entry."""
        twin = Objects(code)
        twin.table, twin._places = self.table, self._places
        return twin

    def tuple_item(self, items: Value, position: int) -> Value:
        return self.code.load(POINTER, items, offsets.TUPLE_ITEMS + 8 * position)

    def call(self, function: str, *args: Integer) -> Value:
        """Call a C function that returns a pointer, as most of CPython's do."""
        return self.code.call(POINTER, function, *args)

    @contextmanager
    def exception_set_aside(self) -> Iterator[None]:
        """Clear any exception while the body calls CPython. A new one wins over the old."""
        code = self.code
        slots = [code.slot(POINTER) for _ in range(3)]
        code.call(VOID, "PyErr_Fetch", *slots)
        yield
        with code.when(self.call("PyErr_Occurred").equals(None)):
            code.call(VOID, "PyErr_Restore", *(code.load(POINTER, slot) for slot in slots))

    def increfed(self, value: Value) -> Value:
        """The same object, as a new reference."""
        self.code.call(VOID, "Py_IncRef", value)
        return value

    def decref(self, *values: Value) -> None:
        """Drop a reference to each object that is not null."""
        for value in values:
            self.code.call(VOID, "Py_DecRef", value)
