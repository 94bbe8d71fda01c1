"""Saving and restoring a loop's state.

Memory is restored in place, so references that alias keep doing so, and buffers that the loop swaps
need nothing special: a checkpoint has the carried references themselves, and their contents.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from anfora.autodiff.budgets.sizes import WORD, bytes_of
from anfora.autodiff.budgets.state import Place, State
from anfora.ir import Apply, Constant, Node, integer
from anfora.ir.types import Ref, Table, Tensor, has_axes
from anfora.llvm.values import register_types
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.memory import accumulate, load, placeholder, ref, store
from anfora.ops.arrays.views import with_type
from anfora.ops.callback import journal
from anfora.ops.control import if_else, when
from anfora.ops.tables import (
    capacity_of,
    column,
    companion,
    fetch,
    is_vacant,
    new_table,
    place,
    read_field,
    write_field,
)

Pointers = dict[Place, Node]
"""What is found in each place, at one time."""


class Snapshot(NamedTuple):
    """A loop's state before some trip."""

    carries: list[Node]
    slots: list[Node]
    """What each place within a table holds."""
    contents: list[Node]
    marks: list[Node]
    """The position in the journal, if the loop has callbacks or draws."""

    @property
    def values(self) -> list[Node]:
        return [x for part in self for x in part]

    def with_values(self, values: Sequence[Node]) -> Snapshot:
        rest = iter(values)
        return Snapshot(*([next(rest) for _ in part] for part in self))


@dataclass
class Snapshots:
    """Builds the code that saves and restores a state."""

    state: State
    cursors: list[Node]
    """Further references that are state."""
    is_journalled: bool
    at_hand: Mapping[Node, Node]
    """What stands for the values from around the loop that are not visible here."""

    def _get(self, value: Node) -> Node:
        return self.at_hand.get(value, value)

    def locate(
        self, carries: Sequence[Node], slots: Sequence[Node] | None = None, *, fills: bool = False
    ) -> Pointers:
        """Follow the places from these carries, unless it is known what their `slots` held.

        Nothing can make a slot vacant again, so before the loop this `fills` those that it writes.
        """
        roots: dict[Node, Node] = dict(zip(self.state.carries, carries, strict=False))
        found: Pointers = {}
        known = iter(slots or ())
        for own in self.state.places:
            if own.parent is None:
                assert isinstance(own.source, Node)
                found[own] = roots.get(own.source) or self._get(own.source)
            elif slots is not None:
                found[own] = next(known)
            elif isinstance(model := own.source, Apply):
                found[own] = companion(found[own.parent], self._get(model.args[1]), **model.attrs)
            else:
                if fills and own.is_replaced:
                    _fill(found[own.parent], own)
                found[own] = _held(found[own.parent], own)
        return found

    def _memory(self, pointers: Pointers) -> list[Node]:
        parts = ((x, n) for own, x in pointers.items() for n in own.saved)
        memory = (x if n is None else column(x, field=n) for x, n in parts)
        return [*memory, *map(self._get, self.cursors)]

    def save(self, carries: Sequence[Node], *, fills: bool = False) -> Snapshot:
        pointers = self.locate(carries, fills=fills)
        slots = [x for own, x in pointers.items() if own.parent]
        marks = [journal(0, action="mark")] if self.is_journalled else []
        return Snapshot(list(carries), slots, list(map(load, self._memory(pointers))), marks)

    def restore(self, snapshot: Snapshot) -> list[Node]:
        """Gives the position in the journal that this leaves, for `resume`."""
        pointers = self.locate(snapshot.carries, snapshot.slots)
        self.put_back(
            pointers, [*snapshot.contents, *(x for own, x in pointers.items() if own.is_replaced)]
        )
        return [journal(mark, action="seek") for mark in snapshot.marks]

    def resume(self, marks: Sequence[Node]) -> None:
        for mark in marks:
            journal(mark, action="seek")

    def set_aside(self, pointers: Pointers) -> list[Node]:
        """What the memory and the slots that these pointers reach hold now, for `put_back`."""
        slots = [_held(pointers[x.parent], x) for x in pointers if x.is_replaced and x.parent]
        return [*map(load, self._memory(pointers)), *slots]

    def put_back(self, pointers: Pointers, values: Sequence[Node]) -> None:
        rest = iter(values)
        for memory in self._memory(pointers):
            store(memory, next(rest))
        for own in pointers:
            if own.is_replaced and own.parent:
                _replace(pointers[own.parent], own, next(rest))

    def size(self, carries: Sequence[Node]) -> Node:
        """The bytes that a snapshot at this point would take or keep alive."""
        pointers = self.locate(carries)
        arrays = [x for x in carries if isinstance(x.type, Tensor) and x.shape]
        arrays += [*self._memory(pointers), *(x for own, x in pointers.items() if own.is_fresh)]
        words = 1 + sum(len(register_types(_boxed(x))) for x in (*carries, *pointers.values()))
        return sum(map(bytes_of, arrays), integer(WORD * words))


def fresh_shadows(pointers: Pointers) -> list[Node]:
    """The shadows that the state holds, and that differ from one run to the next."""
    return [x for own, x in pointers.items() if own.is_shadow and own.is_fresh]


def move_cotangent(old: Node, new: Node) -> None:
    """Move what has added up in one shadow to another, which may be the same."""
    cotangent = load(old)
    store(old, Constant(0, old.dtype))
    accumulate(new, cotangent)


def _slot(own: Place) -> tuple[Node, int]:
    assert isinstance(own.source, tuple)
    return integer(own.source[0]), own.source[1]


def _held(table: Node, own: Place) -> Node:
    """What a slot holds, or a placeholder if it holds nothing."""
    record, n = _slot(own)
    (is_empty,) = if_else(
        record < capacity_of(table),
        lambda: [is_vacant(table, record, field=n)],
        lambda: [Constant(True)],
    )
    nothing, something = (
        lambda: [placeholder(table.type.fields[n])],
        lambda: [fetch(table, record, field=n)],
    )
    return if_else(is_empty, nothing, something)[0]


def _replace(table: Node, own: Place, value: Node) -> None:
    record, n = _slot(own)
    when(record < capacity_of(table), lambda: place(table, record, value, field=n))


def _fill(table: Node, own: Place) -> None:
    """Put a placeholder in a vacant slot, or in a companion's the zeros that a fetch would."""
    record, n = _slot(own)
    type_ = table.type.fields[n]

    def filler() -> Node:
        if isinstance(table, Apply) and table.op is companion and isinstance(type_, Ref):
            return with_type(ref(zeros_like(_held(table.args[0], own))), type_)
        return placeholder(type_)

    def fill() -> None:
        when(is_vacant(table, record, field=n), lambda: place(table, record, filler(), field=n))

    when(record < capacity_of(table), fill)


def _boxed(value: Node) -> Ref | Tensor | Table:
    is_array = isinstance(value.type, Tensor) and has_axes(value.type)
    return Ref(value.dtype, value.shape) if is_array else value.type


class Stack:
    """Room for snapshots like `model`, each with the number of the stretch that it precedes."""

    def __init__(self, capacity: Node, model: Snapshot) -> None:
        self._model = model
        fields = tuple(map(_boxed, (capacity, *model.values)))
        self._table = new_table(capacity, type=Table(fields))

    def write(self, level: Node, stretch: Node, snapshot: Snapshot) -> None:
        for n, value in enumerate((stretch, *snapshot.values)):
            write_field(self._table, level, n, value if _boxed(value) == value.type else ref(value))

    def stretch_at(self, level: Node) -> Node:
        return read_field(self._table, level, 0)

    def read(self, level: Node) -> Snapshot:
        models = self._model.values
        boxes = (read_field(self._table, level, 1 + n) for n in range(len(models)))
        pairs = zip(boxes, models, strict=True)
        return self._model.with_values([x if x.type == y.type else load(x) for x, y in pairs])
