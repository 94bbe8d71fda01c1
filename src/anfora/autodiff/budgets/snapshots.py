"""Saving and restoring a loop's state.

Memory is restored in place, so references that alias keep doing so, and buffers that the loop swaps
need nothing special: a checkpoint has the carried references themselves, and their contents.

A table of the state is followed record by record. What is saved of its items goes into a table with
as many records, so a snapshot is always the same row of values. The functions here take those from
an iterator, in the order in which they walk a `Part`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from anfora.autodiff.budgets.records import for_each, item_at, map_records, record_at, restore_field
from anfora.autodiff.budgets.sizes import WORD, bytes_of
from anfora.autodiff.budgets.state import Part
from anfora.ir import Constant, Node, integer
from anfora.ir.types import Ref, Table, Tensor, Type, has_axes
from anfora.llvm.values import register_types
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.memory import accumulate, load, ref, store
from anfora.ops.arrays.views import with_type
from anfora.ops.callback import journal
from anfora.ops.control import counted_loop, if_else, when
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

Roots = list[tuple[Part, Node]]
"""References and tables, each with what is needed of it."""


class Layout(NamedTuple):
    """Which memory makes up a loop's state before some trip."""

    carries: list[Node]
    items: list[Node]
    """A table for each field of the state. A record has an item, and then that item's `items`."""


class Snapshot(NamedTuple):
    """A `Layout`, with all that a rerun needs to start there."""

    carries: list[Node]
    items: list[Node]
    contents: list[Node]
    marks: list[Node]
    """The position in the journal, if the loop has callbacks or draws."""

    @property
    def layout(self) -> Layout:
        return Layout(self.carries, self.items)

    @property
    def values(self) -> list[Node]:
        return [x for row in self for x in row]

    def with_values(self, values: Sequence[Node]) -> Snapshot:
        rest = iter(values)
        return Snapshot(*([next(rest) for _ in row] for row in self))


@dataclass
class Snapshots:
    """Builds the code that saves and restores a state."""

    carries: Sequence[Node]
    """The parameters of the loop's body that are carries."""
    parts: Mapping[Node, Part]
    at_hand: Mapping[Node, Node]
    """What stands for the values from around the loop that are not visible here."""
    is_journalled: bool = False

    def _roots(self, carries: Sequence[Node]) -> Roots:
        known = {**self.at_hand, **dict(zip(self.carries, carries, strict=False))}
        pairs = ((part, known.get(root, root)) for root, part in self.parts.items())
        return [x for pair in pairs for x in self._tables(*pair)]

    def _tables(self, part: Part, pointer: Node) -> Roots:
        """A reference, or else a table and its companions."""
        found = [(part, pointer)]
        for (epoch, level), shadow in part.companions.items():
            table = companion(pointer, self.at_hand.get(epoch, epoch), level=level)
            found += self._tables(shadow, table)
        return found

    def _item(self, part: Part, items: Node, record: Node) -> tuple[Roots, Iterator[Node]]:
        """An item in one of a layout's tables, and that item's own tables."""
        item, *within = record_at(items, record)
        return self._tables(part, item), iter(within)

    # Saving

    def layout(self, carries: Sequence[Node]) -> Layout:
        return Layout(list(carries), self._items(self._roots(carries)))

    def _items(self, roots: Roots) -> list[Node]:
        def record(part: Part, table: Node, n: int, position: Node) -> list[Node]:
            item = fetch(table, position, field=n)
            return [item, *self._items(self._tables(part, item))]

        fields = ((x, table, n) for part, table in roots for n, x in part.fields.items())
        return [map_records(table, n, partial(record, x, table, n)) for x, table, n in fields]

    def contents(self, layout: Layout) -> list[Node]:
        """Copies of what the memory of a layout holds now."""
        return self._contents(self._roots(layout.carries), iter(layout.items))

    def _contents(self, roots: Roots, items: Iterator[Node]) -> list[Node]:
        def record(part: Part, table: Node, position: Node) -> list[Node]:
            return self._contents(*self._item(part, table, position))

        copies = []
        for part, pointer in roots:
            copies += [ref(load(_array(pointer, n))) for n in part.saved]
            for n, inner in part.fields.items():
                table = next(items)
                if n in part.replaced:
                    copies.append(map_records(pointer, n, partial(item_at, pointer, n)))
                if _has_contents(inner):
                    copies.append(map_records(table, 0, partial(record, inner, table)))
        return copies

    def save(self, carries: Sequence[Node]) -> Snapshot:
        layout = self.layout(carries)
        marks = [journal(0, action="mark")] if self.is_journalled else []
        return Snapshot(*layout, self.contents(layout), marks)

    def fill_shadows(self, carries: Sequence[Node]) -> None:
        """Give their shadows now to the arrays that would get them when they are first fetched.

        Nothing can make a record vacant again, so a rerun would otherwise find a later shadow.
        """
        self._fill(self._roots(carries))

    def _fill(self, roots: Roots) -> None:
        def fill(table: Node, shadows: Node, n: int, record: Node) -> None:
            def place_zeros() -> None:
                array = fetch(table, record, field=n)
                place(shadows, record, with_type(ref(zeros_like(array)), array.type), field=n)

            when(is_vacant(shadows, record, field=n), place_zeros)

        def descend(part: Part, table: Node, n: int, record: Node) -> None:
            self._fill(self._tables(part, fetch(table, record, field=n)))

        for part, table in roots:
            for (epoch, level), shadow in part.companions.items():
                shadows = companion(table, epoch, level=level)
                for n in shadow.replaced:
                    for_each(table, n, partial(fill, table, shadows, n))
            for n, inner in part.fields.items():
                if inner.fields or inner.companions:
                    for_each(table, n, partial(descend, inner, table, n))

    # Restoring

    def restore(self, snapshot: Snapshot) -> list[Node]:
        """Gives the position in the journal that this leaves, for `resume`."""
        self.put_back(snapshot.layout, snapshot.contents)
        return [journal(mark, action="seek") for mark in snapshot.marks]

    def resume(self, marks: Sequence[Node]) -> None:
        for mark in marks:
            journal(mark, action="seek")

    def put_back(self, layout: Layout, contents: Sequence[Node]) -> None:
        self._put_back(iter(contents), self._roots(layout.carries), iter(layout.items))

    def _put_back(self, copies: Iterator[Node], roots: Roots, items: Iterator[Node]) -> None:
        def descend(part: Part, table: Node, contents: Node, record: Node) -> None:
            self._put_back(iter(record_at(contents, record)), *self._item(part, table, record))

        for part, pointer in roots:
            for column_ in part.saved:
                store(_array(pointer, column_), load(next(copies)))
            for n, inner in part.fields.items():
                table = next(items)
                if n in part.replaced:
                    restore_field(pointer, n, next(copies))
                if _has_contents(inner):
                    for_each(table, 0, partial(descend, inner, table, next(copies)))

    def move_cotangents(self, old: Layout, new: Layout) -> None:
        """Move them between the shadows that two runs have at the same trip."""
        self._move(
            self._roots(old.carries), iter(old.items), self._roots(new.carries), iter(new.items)
        )

    def _move(
        self, old: Roots, old_items: Iterator[Node], new: Roots, new_items: Iterator[Node]
    ) -> None:
        def descend(part: Part, table: Node, other: Node, record: Node) -> None:
            def move() -> None:
                self._move(*self._item(part, table, record), *self._item(part, other, record))

            when(~is_vacant(other, record, field=0), move)

        for (part, source), (_, target) in zip(old, new, strict=True):
            for column_ in part.moved:
                move_cotangent(_array(source, column_), _array(target, column_))
            for inner in part.fields.values():
                table, other = next(old_items), next(new_items)
                if _has_moves(inner):
                    for_each(table, 0, partial(descend, inner, table, other))

    # Measuring

    def size(self, carries: Sequence[Node]) -> Node:
        """The bytes that a snapshot at this point would take, or keep alive."""
        tensors = [x for x in carries if isinstance(x.type, Tensor) and x.shape]
        words = 1 + sum(len(register_types(_boxed(x))) for x in carries)
        return sum(map(bytes_of, tensors), self.size_in_memory(carries) + WORD * words)

    def size_in_memory(self, carries: Sequence[Node]) -> Node:
        """The same, without the carries themselves."""
        return self._size(self._roots(carries))

    def _size(self, roots: Roots) -> Node:
        def add(part: Part, table: Node, n: int, record: Node, total: Node) -> list[Node]:
            def of_item() -> list[Node]:
                item = fetch(table, record, field=n)
                return [self._size(self._tables(part, item))]

            (size,) = if_else(is_vacant(table, record, field=n), lambda: [integer(0)], of_item)
            return [total + size + 3 * WORD * len(register_types(table.type.fields[n]))]

        total: Node = integer(0)
        for part, pointer in roots:
            arrays = [_array(pointer, n) for n in part.saved] + [pointer] * part.is_fresh
            total = sum(map(bytes_of, arrays), total)
            for n, inner in part.fields.items():
                (total,) = counted_loop(
                    capacity_of(pointer), [total], partial(add, inner, pointer, n)
                )
        return total


def move_cotangent(old: Node, new: Node) -> None:
    """Move what has added up in one shadow to another, which may be the same."""
    cotangent = load(old)
    store(old, Constant(0, old.dtype))
    accumulate(new, cotangent)


def _has_contents(part: Part) -> bool:
    within = (*part.fields.values(), *part.companions.values())
    return bool(part.saved or part.replaced) or any(map(_has_contents, within))


def _has_moves(part: Part) -> bool:
    within = (*part.fields.values(), *part.companions.values())
    return bool(part.moved) or any(map(_has_moves, within))


def _array(pointer: Node, field: int | None) -> Node:
    return pointer if field is None else column(pointer, field=field)


def _boxed(value: Node) -> Type:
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
        pairs = zip(record_at(self._table, level)[1:], self._model.values, strict=True)
        return self._model.with_values([x if x.type == y.type else load(x) for x, y in pairs])
