"""Builders of loops over the records of a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from anfora.ir import Node, active_builder
from anfora.ir.types import Table
from anfora.ops.arrays.memory import placeholder
from anfora.ops.control import counted_loop, if_else, when
from anfora.ops.tables import capacity_of, fetch, is_vacant, new_table, place, read_field


def item_at(table: Node, field: int, record: Node) -> list[Node]:
    return [fetch(table, record, field=field)]


def record_at(table: Node, position: Node) -> list[Node]:
    return [read_field(table, position, n) for n in range(len(table.type.fields))]


def for_each(table: Node, field: int, build: Callable[[Node], object]) -> None:
    """Build `build(record)` for each record in which a field is not vacant."""

    def trip(record: Node) -> list[Node]:
        when(~is_vacant(table, record, field=field), partial(build, record))
        return []

    counted_loop(capacity_of(table), [], trip)


def map_records(table: Node, field: int, build: Callable[[Node], Sequence[Node]]) -> Node:
    """A new table, with the record `build(position)` wherever a field is not vacant."""
    before, capacity, made = active_builder(), capacity_of(table), []

    def write(position: Node) -> None:
        values = build(position)
        type_ = Table(tuple(x.type for x in values))  # Only now known, with the loop half built.
        made.append(before.insert(new_table, [capacity], {"type": type_}))
        for n, value in enumerate(values):
            place(made[0], position, value, field=n)

    for_each(table, field, write)
    return made[0]


def restore_field(table: Node, field: int, copy: Node) -> None:
    """Put back the items of a field from a table that has only those.

    A record that was vacant gets a placeholder, in place of the item of a later trip.
    """

    def restore(record: Node) -> None:
        (item,) = if_else(
            is_vacant(copy, record, field=0),
            lambda: [placeholder(table.type.fields[field])],
            partial(item_at, copy, 0, record),
        )
        place(table, record, item, field=field)

    for_each(table, field, restore)
