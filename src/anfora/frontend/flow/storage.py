"""Putting containers in memory, and the rows of the resizable ones. See Note [Kinds]."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from anfora.frontend.flow.branches import branch, nothing
from anfora.frontend.state import kinds
from anfora.frontend.state.checks import throw
from anfora.frontend.state.forms import Tagged
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.kinds import Kind, holds_real_numbers
from anfora.frontend.state.mixed_numbers import by_type
from anfora.frontend.state.numbers import node_of
from anfora.frontend.state.refusals import constant, refuse, storage_for
from anfora.frontend.state.trace import (
    call,
    contents,
    current,
    new_cell,
    note_use,
    refuse_if_frozen,
)
from anfora.frontend.state.values import (
    KEYED,
    LENGTH,
    MAPPINGS,
    UNUSED,
    WHOLE,
    Array,
    Cell,
    NumberType,
    Site,
    Stored,
    Value,
    class_of,
    is_resizable,
    python_number,
)
from anfora.ir import Node, integer
from anfora.ir.types import POINTERS, DType, is_scalar
from anfora.library.core import table_intrinsics as library
from anfora.library.python import hash_tables, sequences
from anfora.ops.arrays.memory import load, placeholder, store
from anfora.ops.arrays.views import sliced, with_type
from anfora.ops.control import counted_loop
from anfora.ops.tables import column, fetch, new_table, place, read_field, write_field

MOST_FIXED_ITEMS = 16
"""A longer list of like items is resizable, so that its length is not part of any type."""
_SPARE_QUEUE_ROWS = 32
"""A short queue slides along its rows, and would otherwise move every few steps."""


def kind_at(site: Site, cls: type | None) -> Kind:
    """The kind of the containers that a site makes, which is created on first use."""
    plan = current().plan
    if site not in plan.kinds:
        plan.kinds[site] = Kind(cls, site in plan.resizable, {site})
        if site in plan.resizable and plan.seeds.get(site):
            plan.kinds[site].admit(*plan.seeds[site])
    return plan.kinds[site].root


def settle(cell: Cell) -> Cell:
    """Move a new cell into memory, if the plan says so."""
    plan, (site,) = current().plan, cell.sites
    if not (plan.shared or plan.resizable) or not (site in plan.shared or site in plan.resizable):
        return cell
    kind = kind_at(site, cell.cls)
    kind.factory, cell.frozen = cell.factory, None
    if kind.is_resizable:
        node = _new_header(kind, rows_of(contents(cell), cell.cls))
    else:
        kind.admit(cell.value)
        node = new_table(1, type=kind.root.table_shape.type)
        kind.root.save(node, cell.value, None)
    plan.tables[node], cell.value = kind, Stored(node, kind)
    return cell


def rows_of(content: Any, cls: type | None) -> list[Value]:
    """A container's contents as rows. A dict's are pairs, and a set's are tuples of one key."""
    if cls in KEYED:
        return list(content.items()) if cls in MAPPINGS else [(key,) for key in content]
    return list(content)


def _new_header(kind: Kind, rows: Sequence[Value]) -> Node:
    if rows:
        kind.admit(*rows)
    shape = kind.root.table_shape
    header = new_table(1, type=shape.type)
    capacity = max(len(rows), hash_tables.FEW_ROWS if kind.cls in KEYED else 0)
    records = new_table(capacity, type=shape.records)
    for position, row in enumerate(rows):
        kind.root.write(records, integer(position), row)
    fields = {kinds.ROWS: records, kinds.LIMIT: integer(-1)}
    fields |= {kinds.LENGTH: integer(len(rows)), kinds.CAPACITY: integer(capacity)}
    if kind.cls in KEYED:
        fields |= {n: placeholder(shape.type.fields[n]) for n in (kinds.INDEX, kinds.LINKS)}
    for n, value in fields.items():
        write_field(header, integer(0), n, value)
    return header


def new_resizable(content: Value, cls: type, like: Value = None) -> Cell:
    """A new container, which is resizable unless the plan has fixed it.

    `like` is a container whose rows will go into it.
    """
    cell = new_cell(content, cls)
    current().plan.make_resizable(cell.sites[0])
    if like is not None and cell.sites[0] in current().plan.resizable:
        rows = [like.value.kind.root.model] if is_resizable(like) else rows_of(contents(like), cls)
        kind_at(cell.sites[0], cls).admit(*rows or [UNUSED])
    return settle(cell)


def require_resizable(cell: Cell, cause: str, advice: str = "", blame: Any = ()) -> None:
    """Refuse a container that is not resizable, and ask the plan to make it so."""
    if not is_resizable(cell):
        refuse(cause, advice, {*storage_for(cell, is_resizable=True), *blame})


def header(cell: Cell, field: int) -> Node:
    """Read a field of a resizable container's header. `state/kinds.py` lists the fields."""
    current().plan.tables[cell.value.node] = cell.value.kind
    return read_field(cell.value.node, integer(0), field)


def set_header(cell: Cell, field: int, value: Node) -> None:
    write_field(cell.value.node, integer(0), field, value)


def length_of(cell: Cell) -> Value:
    """The length of a resizable container."""
    note_use(cell, LENGTH)
    return python_number(header(cell, kinds.LENGTH))


@intrinsic(library.row_at)
def row_at(cell: Cell, position: Value) -> Value:
    """Read a row of a resizable container. The caller has checked that the position is in range."""
    note_use(cell, WHOLE)
    at = header(cell, kinds.START) + node_of(position)
    row = cell.value.kind.root.read(header(cell, kinds.ROWS), at)
    if row is UNUSED:
        throw(IndexError, "the container is always empty")
    return row


def _note_write(cell: Cell) -> None:
    require_resizable(
        cell, f"this use of a {class_of(cell).__name__} of unlike items is not supported"
    )
    refuse_if_frozen(cell)
    cell.value.kind.root.writes += 1


@intrinsic(library.set_row, takes_choices=True)
def set_row(cell: Cell, position: Value, row: Value) -> None:
    """Write a row of a resizable container. The caller has checked the position."""
    _note_write(cell)
    note_use(cell, WHOLE)
    at = header(cell, kinds.START) + node_of(position)
    cell.value.kind.root.write(header(cell, kinds.ROWS), at, row)


@intrinsic(library.resize)
def resize(cell: Cell, front: Value = 0, back: Value = 0) -> None:
    """Add this many rows at each end, to be written next. A negative count removes rows."""
    _note_write(cell)
    before, after = node_of(front), node_of(back)
    start, length = header(cell, kinds.START), header(cell, kinds.LENGTH)
    if not all(isinstance(count, int) and count <= 0 for count in (front, back)):
        is_full = (start < before) | (start + length + after > header(cell, kinds.CAPACITY))
        # Double the capacity. A container that grows at the front gets spare rows there too.
        room = before + length if front != 0 else integer(0)
        capacity = room + length * 2 + after + (_SPARE_QUEUE_ROWS if cell.cls is deque else 4)
        move = partial(call, sequences.move_rows, cell, *map(python_number, (room, capacity)))
        branch(python_number(is_full), move, nothing)
    if front != 0:
        set_header(cell, kinds.START, header(cell, kinds.START) - before)
    set_header(cell, kinds.LENGTH, length + before + after)
    if cell.cls is not list:
        set_header(cell, kinds.VERSION, header(cell, kinds.VERSION) + 1)


@intrinsic(library.reallocate)
def _reallocate(cell: Cell, first: Value, room: Value) -> None:
    """Move the rows to a new table that has `room` rows, starting at its row `first`."""
    to, capacity = node_of(first), node_of(room)
    old, start, length = (header(cell, n) for n in (kinds.ROWS, kinds.START, kinds.LENGTH))
    new = new_table(capacity, type=old.type, grows=True)
    pointers = [n for n, type_ in enumerate(old.type.fields) if isinstance(type_, POINTERS)]

    def move(i: Node) -> list[Node]:
        for n in pointers:
            place(new, to + i, fetch(old, start + i, field=n), field=n)
        return []

    if pointers:
        counted_loop(length, [], move)
    for n, type_ in enumerate(old.type.fields):
        if is_scalar(type_):
            kept = load(sliced(column(old, field=n), 0, start, length))
            store(sliced(column(new, field=n), 0, to, length), kept)
    for n, value in {kinds.ROWS: new, kinds.START: to, kinds.CAPACITY: capacity}.items():
        set_header(cell, n, value)


class NumberColumns(NamedTuple):
    """The rows of a container of real numbers, as tensors."""

    wide: Node
    """The numbers, in their common dtype."""
    types: tuple[NumberType, ...]
    tags: Node | None
    """The tag of each number, or None if they are not mixed."""

    @property
    def dtypes(self) -> set[DType]:
        return {dtype for dtype, _ in self.types}


def number_columns(cell: Cell) -> NumberColumns | None:
    """The rows of a resizable container as tensors, or None unless they are real numbers."""
    kind = cell.value.kind.root
    kind.require_current()
    model, form = kind.table_shape.model, kind.table_shape.form
    if not holds_real_numbers(form):
        return None
    note_use(cell, WHOLE)

    def values(field: int) -> Node:
        whole = column(header(cell, kinds.ROWS), field=field)
        return load(sliced(whole, 0, header(cell, kinds.START), header(cell, kinds.LENGTH)))

    return NumberColumns(
        values(0), tuple(by_type(model)), values(1) if isinstance(form, Tagged) else None
    )


def is_always_empty(cell: Cell) -> bool:
    """Whether no row is ever put in any container of this one's kind."""
    cell.value.kind.root.require_current()
    return cell.value.kind.root.table_shape.model is UNUSED


intrinsic(library.is_resizable, takes_choices=True)(is_resizable)
intrinsic(library.empty_like)(
    lambda cell, cls: new_resizable({} if cls in KEYED else (), cls, cell)
)
intrinsic(library.index_of)(lambda cell: Array(header(cell, kinds.INDEX)))
intrinsic(library.links_of)(lambda cell: Array(header(cell, kinds.LINKS)))


@intrinsic(library.limit_of)
def _limit_of(queue: Cell) -> Value:
    if is_resizable(queue):
        return python_number(header(queue, kinds.LIMIT))
    return -1 if queue.factory is None else queue.factory


@intrinsic(library.set_limit)
def _set_limit(queue: Cell, limit: Value) -> None:
    if is_resizable(queue):
        set_header(queue, kinds.LIMIT, node_of(limit))
    elif constant(limit, "the maxlen of a deque of unlike items") >= 0:
        queue.factory = limit


def _set_array(field: int, cell: Cell, array: Array) -> None:
    set_header(cell, field, with_type(array.node, cell.value.node.type.fields[field]))


intrinsic(library.set_index)(partial(_set_array, kinds.INDEX))
intrinsic(library.set_links)(partial(_set_array, kinds.LINKS))
