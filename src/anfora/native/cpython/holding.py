"""How an entry keeps alive the objects that it takes out of its inputs.

While the GIL is held and no Python code runs, nothing can free them, so they are only borrowed.
Otherwise another thread may replace an item at any time. The entry then owns a reference to each
lookup, and reads each list or dict from a copy that CPython makes in one step.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType

from anfora.boundary.signature import MISSING, Lookup
from anfora.llvm.code import I32, I64, POINTER, VOID, Value
from anfora.native.cpython import offsets
from anfora.native.cpython.objects import Objects
from anfora.support.gil import HAS_GIL


class Borrower:
    """Takes objects out of containers. What is absent, or cannot be had, becomes `MISSING`."""

    def __init__(self, objects: Objects) -> None:
        self._objects, self._code = objects, objects.code

    def take(self, new: Value) -> Value:
        """An object, given a new reference to it or null with an exception set."""
        with self._code.when(new.equals(None), rarely=True):
            self._code.call(VOID, "PyErr_Clear")
        self._dispose_of(new)
        return self._or_missing(new)

    def _dispose_of(self, new: Value) -> None:
        self._objects.decref(new)

    def _or_missing(self, found: Value) -> Value:
        return self._code.select(found.equals(None), self._objects[MISSING], found)

    def value_at(self, table: Value, key: Value) -> Value:
        return self._or_missing(self._objects.call("PyDict_GetItem", table, key))

    def list_items(self, items: Value, count: int) -> tuple[Value, Iterator[Value]]:
        """A list's length, and its items, which may be read once that is known to be `count`."""
        each = (self._objects.call("PyList_GetItem", items, n) for n in range(count))
        return self._code.call(I64, "PyList_Size", items), each

    def dict_items(self, table: Value, count: int) -> tuple[Value, Iterator[tuple[Value, Value]]]:
        """As `list_items`, for the keys and values of a dict."""
        code = self._code
        cursor, key, value = code.spill(code.integer(0)), code.slot(POINTER), code.slot(POINTER)

        def next_pair() -> tuple[Value, Value]:
            code.call(I32, "PyDict_Next", table, cursor, key, value)
            return code.load(POINTER, key), code.load(POINTER, value)

        return code.call(I64, "PyDict_Size", table), (next_pair() for _ in range(count))

    def release(self) -> None:
        """Let go of all that has been taken. This comes last in the entry."""


class Owner(Borrower):
    """As `Borrower`, but what it gives stays alive until `release`, whatever other threads do."""

    def __init__(self, objects: Objects) -> None:
        super().__init__(objects)
        self._slots: list[Value] = []

    def _dispose_of(self, new: Value) -> None:
        self._slots.append(slot := self._code.slot(POINTER))
        self._code.prologue.append(f"store ptr null, {slot}")  # The entry may end before this.
        self._code.store(slot, new)

    def value_at(self, table: Value, key: Value) -> Value:
        if HAS_GIL:
            return self.take(self._objects.increfed(super().value_at(table, key)))
        self._code.call(I32, "PyDict_GetItemRef", table, key, found := self._code.slot(POINTER))
        return self.take(self._code.load(POINTER, found))

    def list_items(self, items: Value, count: int) -> tuple[Value, Iterator[Value]]:
        copy, length = self._copy("PyList_AsTuple", items)
        return length, (self._objects.tuple_item(copy, n) for n in range(count))

    def dict_items(self, table: Value, count: int) -> tuple[Value, Iterator[tuple[Value, Value]]]:
        (copy, length), objects = self._copy("PyDict_Items", table), self._objects
        pairs = (objects.call("PyList_GetItem", copy, n) for n in range(count))
        return length, ((objects.tuple_item(x, 0), objects.tuple_item(x, 1)) for x in pairs)

    def _copy(self, function: str, container: Value) -> tuple[Value, Value]:
        """What a function of CPython's makes of a container, and its length, or -1 on failure."""
        code, copy = self._code, self.take(new := self._objects.call(function, container))
        length = code.spill(code.integer(-1))
        with code.when(new.differs(None)):
            code.store(length, code.load(I64, new, offsets.SIZE))
        return copy, code.load(I64, length)

    def release(self) -> None:
        self._objects.decref(*(self._code.load(POINTER, slot) for slot in self._slots))


def holder_for(objects: Objects, lookups: Iterable[Lookup]) -> Borrower:
    """The cheaper of the two that is safe. A mapping written in Python may let go of the GIL."""
    classes = {type(x.holder) for x in lookups if isinstance(x.holder, Mapping)}
    return Borrower(objects) if HAS_GIL and classes <= {dict, MappingProxyType} else Owner(objects)
