"""Cuts a very long graph into parts, each of which is emitted as a function of its own.

LLVM's time is quadratic in the loops of one function, and in the values that are live at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from anfora.analysis.nesting import captured_by, regions_of
from anfora.errors import Position
from anfora.ir import Apply, Graph, Node
from anfora.llvm import runtime
from anfora.llvm.code import I32, POINTER, Code, Value, offsets_of
from anfora.llvm.values import with_registers
from anfora.ops.control import arms_of

_PART_NODES, _LEAST_PARTS = 500, 8


def is_long(nodes: int) -> bool:
    return nodes > _PART_NODES * (_LEAST_PARTS - 1)


def parts_of(graph: Graph, size_of: Callable[[Apply], int]) -> list[list[Apply]]:
    """Runs of statements of about equal size. There are none if the graph is best left whole."""
    parts: list[list[Apply]] = []
    room = 0
    for node in graph.statements():
        if room <= 0:
            parts.append([])
            room = _PART_NODES
        parts[-1].append(node)
        room -= size_of(node)
    return parts if len(parts) >= _LEAST_PARTS else []


def read_by(part: list[Apply]) -> Iterator[Node]:
    """The nodes that a part reads.

    A branch reads the condition of its `switch`, which may lie in an earlier part.
    """
    for node in part:
        yield from arms_of(node) or node.args
        for region in regions_of(node):
            yield from captured_by(region)


class Relay:
    """Runs parts in turn. Values pass between them in a row, which a stack might not hold."""

    def __init__(self, outer: Code, position: Position | None) -> None:
        self._outer, self._position = outer, position
        self._parts: list[Code] = []
        self._places: dict[tuple[Code, str, str], int] = {}
        self._size = 0

    def new_part(self) -> Code:
        """Begin the function of the next part, which takes (context, row of passed values)."""
        module = self._outer.module
        part = Code(module, f"part{next(module.serial_numbers)}", I32, [POINTER, POINTER], "apart")
        part.is_serial, part.is_cold = self._outer.is_serial, self._outer.is_cold
        self._parts.append(part)
        return part

    def take(self, value: Any) -> Any:
        """Brings a value of the outer function, or of an earlier part, into the latest part."""
        part = self._parts[-1]
        return self._read(value, part.parameters[1])

    def finish(self, results: Any) -> Any:
        """Calls the parts, and brings these values of the last into the outer function."""
        outer = self._outer
        # Every passed register needs its place before the row is sized. Each part then ends by
        # storing those that it defines.
        with_registers(results, outer, self._place)
        block = runtime.allocate(outer, self._size, self._position)
        row = outer.offset(block, runtime.HEADER_BYTES)
        for (code, type_, text), place in self._places.items():
            own_row = row if code is outer else code.parameters[1]
            code.store(own_row, Value(code, type_, text), place)
        for part in self._parts:
            part.finish(part.constant(I32, 0))
            runtime.pass_on(outer.call(I32, part.name, runtime.context(outer), row))
        results = self._read(results, row)
        runtime.release(block)
        return results

    def _read(self, value: Any, row: Value) -> Any:
        return with_registers(value, row.code, lambda x: row.code.load(x.type, row, self._place(x)))

    def _place(self, register: Value) -> int:
        key = register.code, register.type, register.text
        if key not in self._places:
            self._places[key] = self._size
            self._size += offsets_of([register.type])[-1]
        return self._places[key]
