"""Generates an entry's steps for the containers that cross in native code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from anfora.boundary.contents import Container
from anfora.boundary.signature import MISMATCH, Collection, Layout, Translation
from anfora.errors import TrapError
from anfora.llvm.code import I32, POINTER, VOID, Value
from anfora.native.cpython.making import Maker
from anfora.native.cpython.objects import Objects
from anfora.native.cpython.reading import Reader
from anfora.native.cpython.writing import Writer
from anfora.native.runtime import ledger as ledgers


def _containers_of(result: Layout) -> Iterator[Container]:
    if isinstance(result, Container):
        yield result
    elif isinstance(result, Collection):
        yield from (x for item in result.items for x in _containers_of(item))


def has_containers(translation: Translation) -> bool:
    """Whether the entry reads or makes any container that has a table."""
    return bool(translation.tables.given) or any(_containers_of(translation.result))


class Containers:
    """Those of one call, with its ledger. See Note [Crossing in native code]."""

    def __init__(
        self, translation: Translation, objects: Objects, context: Value, *, is_kept: bool
    ) -> None:
        self._translation, self._objects, self._context = translation, objects, context
        self.ledger, self._maker = ledgers.new_ledger(context, is_kept=is_kept), Maker()
        given = translation.tables.given
        self._writer = Writer(objects.code, given, translation.program, self._maker)

    def read(self, met: Mapping[tuple[int, ...], Value]) -> list[Value]:
        """The tables of the inputs, given the object at each path. A misfit ends the call."""
        translation, objects, code = self._translation, self._objects, self._objects.code
        if not translation.tables.given:
            return []
        types = tuple(given.container.type for given in translation.tables.given)
        assert translation.program.entry.type.parameters[-len(types) :] == types
        are_used_later = bool(self._writer.layouts) or any(_containers_of(translation.result))
        reader = Reader(translation.tables, self._writer, owns_containers=are_used_later)
        miss, done = code.label(), code.label()
        tables = reader.read_inputs(objects, self.ledger, met, miss)
        code.jump(done)
        code.start(miss)
        code.call(VOID, "anfora_end_call", self._context)
        self.close()
        with code.when(objects.call("PyErr_Occurred").differs(None)):
            code.finish(code.null)
        code.finish(objects.increfed(objects[MISMATCH]))
        code.start(done)
        return tables

    def make(self, table: Value, layout: Container) -> Value:
        """The container for a table among the results."""
        return self._maker.container(layout, self._objects, self.ledger, table)

    def write_back(self, result: Value) -> None:
        """Update the inputs, even after a failure. If that fails, the `result` becomes null.

        After a trap they stay as they were, since the call starts over.
        """
        objects, code = self._objects, self._objects.code
        if not self._writer.layouts:
            return
        raised = objects.call("PyErr_Occurred")
        is_trap = code.call(I32, "PyErr_GivenExceptionMatches", raised, objects[TrapError])
        with code.when(is_trap.equals(0)), objects.exception_set_aside():
            with code.when(~self._writer.write_back(objects, self.ledger), rarely=True):
                objects.decref(code.load(POINTER, result))
                code.store(result, code.null)

    def close(self) -> None:
        ledgers.call(VOID, "close", self.ledger)
