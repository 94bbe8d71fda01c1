"""Cuts a very long graph into parts, each of which is emitted as a function of its own.

LLVM's time is quadratic in the loops of one function, and in the values that are live at once.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from anfora.analysis.nesting import captured_by, regions_of
from anfora.errors import Position
from anfora.ir import Apply, Graph, Node
from anfora.llvm import runtime
from anfora.llvm.code import I32, POINTER, Code, Value
from anfora.llvm.values import with_registers
from anfora.ops.control import arms_of

_PART_NODES, _LEAST_PARTS = 500, 8


class Cutter:
    """Divides graphs into parts of about equal size, counting the nodes of regions too."""

    def __init__(self) -> None:
        self._sizes: dict[Graph, int] = {}

    def parts(self, graph: Graph) -> list[list[Apply]]:
        """Runs of statements. There are none if the graph is best left whole."""
        parts: list[list[Apply]] = []
        room = 0
        for node in graph.statements():
            if room <= 0:
                parts.append([])
                room = _PART_NODES
            parts[-1].append(node)
            room -= self._size(node)
        return parts if len(parts) >= _LEAST_PARTS else []

    def _size(self, node: Apply) -> int:
        regions = regions_of(node)
        for region in regions:
            if region not in self._sizes:
                self._sizes[region] = sum(map(self._size, region.statements()))
        return 1 + sum(self._sizes[region] for region in regions)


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

    def new_part(self) -> Code:
        """Begin the function of the next part, which takes (context, row of passed values)."""
        module = self._outer.module
        part = Code(module, f"part{len(module.functions)}", I32, [POINTER, POINTER], "noinline")
        part.is_serial = self._outer.is_serial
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
        block = runtime.allocate(outer, 8 * len(self._places), self._position)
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
        return self._places.setdefault(key, 8 * len(self._places))
