"""Tables and slots as Python objects: the result of one call, and its writes to the caller's."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anfora.boundary.fields import blank_instance
from anfora.frontend.flow.storage import rows_of
from anfora.frontend.inputs.encoding import Encoder, Original
from anfora.frontend.inputs.write_back import update_deque, update_keyed, update_list, update_object
from anfora.frontend.numpy.native_copies import is_writable, memory_of
from anfora.frontend.state import kinds
from anfora.frontend.state.forms import IN_WIDE, Box, Form, Pointer, Same, Slot, Tagged, slots
from anfora.frontend.state.kinds import Kind, holds_real_numbers
from anfora.frontend.state.values import (
    CONTAINERS,
    MAPPINGS,
    PYTHON_CLASSES,
    TAGS,
    UNBOUND,
    Choice,
    Host,
    MaybeBound,
    Text,
)
from anfora.ir.types import POINTERS, DType, Ref
from anfora.library.python.hash_tables import positions_in_order
from anfora.native.runtime.live_tables import LiveTables
from anfora.ops.tables import FIRST_COLUMN


class Decoder:
    """Makes Python objects of tables, for the call whose inputs `encoder` has read.

    `live` is given only while that call is still running, as it is before a callback.
    """

    def __init__(self, encoder: Encoder, live: LiveTables | None = None) -> None:
        self._originals, self._copies, self._live = encoder.originals, encoder.copies, live
        self._encoder = encoder
        self._made: dict[int, Any] = {}
        """The object for each table or box that has been decoded, by its id."""
        self.new: list[Any] = []
        """The arrays and containers that Python did not have before."""

    def write_back(self, within: Sequence[Kind], table: list[Any]) -> None:
        """Update the caller's containers from the table of a `Root`, whose kinds are `within`."""
        for kind, (listed,) in zip(within, table[FIRST_COLUMN:], strict=True):
            for item in listed[FIRST_COLUMN] if kind.root.writes else ():
                self._object(kind.root, item)

    def _refresh(self, original: Original, kind: Kind, table: list[Any]) -> None:
        """Bring a caller's container up to date with its table."""
        self._made[id(table)] = original.container
        rows = self._rows(kind, table)
        has_moved = kind.is_resizable and bool(_first(table, kinds.VERSION))
        _update(original.container, original.rows, rows, has_moved=has_moved)
        original.rows = rows

    def decode(self, form: Form, values: Iterator[Any], *, is_taken: bool = True) -> Any:
        """The object of this form, whose slots are the next `values`.

        For an option that is not taken, the values are only skipped.
        """
        if not is_taken:
            return [next(values) for _ in slots([form])]
        if isinstance(form, Same):
            return form.value
        if isinstance(form, Pointer):
            return self._object(form.kind.root, next(values))
        if isinstance(form, Slot):
            return self._array(next(values), form) if isinstance(form.type, Ref) else next(values)
        if isinstance(form, Box):
            return self._box(form, values)
        if isinstance(form, Tagged):
            wide, tag, *own = (self.decode(part, values) for part in form.parts)
            n = [TAGS[type_] for type_ in form.types].index(tag)
            return _class_for(*form.types[n])(wide) if form.parts[2 + n] is IN_WIDE else own[n]
        cls, parts = form.tag[0], form.parts
        if cls in (Choice, MaybeBound):
            chosen = UNBOUND
            for flag, option in zip(parts[::2], parts[1::2], strict=True):
                is_it = self.decode(flag, values)
                found = self.decode(option, values, is_taken=is_it)
                chosen = found if is_it else chosen
            return chosen
        items = [self.decode(part, values) for part in parts]
        if cls is Host:
            assert self._encoder.host is not None
            return self._encoder.host.object_of(items[0])
        if cls is Text:
            return form.tag[1].format(*items[0])
        if cls is dict:
            return {key: item for (_, key), item in zip(form.tag[1], items, strict=True)}
        return tuple.__new__(cls, items)

    def _box(self, box: Box, values: Iterator[Any]) -> Any:
        if id(box) not in self._made:
            self._made[id(box)] = made = _empty(box.model.cls, box.model.factory)
            _fill(made, _as_rows(self.decode(box.content, values), box.model.cls))
        return self._made[id(box)]

    def _array(self, array: Any, slot: Slot) -> Any:
        """The array for a slot. The same memory gives the same object, the caller's if theirs."""
        dtype: Any = slot.type.dtype  # type: ignore[attr-defined]
        if dtype.kind == "c" and array.dtype.kind == "f":  # An input's table has pairs of reals.
            array = array.view(dtype)[..., 0]
        array = self._copies.as_callers(array)
        known, memory = self._encoder.arrays_by_memory, memory_of(array)
        if (found := known.get(memory)) is None:
            known[memory] = found = array
            self.new.append(array)
        if not slot.traits[0] and is_writable(found):
            found = found.view()
            found.flags.writeable = False
        return found

    def _object(self, kind: Kind, table: list[Any]) -> Any:
        """The container that a table stands for: the caller's own, updated, or else a new one."""
        if id(table) in self._made:
            return self._made[id(table)]
        if original := self._originals[_first(table, kinds.IDENTITY)]:
            if kind.writes:
                self._refresh(original, kind, table)
            return original.container
        if kind.cls is tuple:
            return tuple(self._rows(kind, table))
        limit = _first(table, kinds.LIMIT) if kind.is_resizable else -1
        made = Original(_empty(kind.cls, kind.factory if limit < 0 else limit), kind, None)
        self._made[id(table)], made.rows = made.container, self._rows(kind, table)
        _fill(made.container, made.rows)
        if self._live:  # The call goes on, and this is now one of the caller's containers.
            self._live.set_first_word(table, kind.table_shape.type, len(self._originals))
            self._originals.append(made)
            self.new.append(made.container)
        return made.container

    def _rows(self, kind: Kind, table: list[Any]) -> Any:
        """The contents of a table, as `rows_in` gives those of a container."""
        shape, span, header = kind.table_shape, slice(0, 1), table
        if kind.is_resizable:
            start = _first(table, kinds.START)
            span = slice(start, start + _first(table, kinds.LENGTH))
            table = table[FIRST_COLUMN + kinds.ROWS][0]
        columns = [
            _column(slot, [table[FIRST_COLUMN + n] for n in fields], span)
            for slot, fields in shape.places()
        ]
        if holds_real_numbers(form := shape.form):
            rows = _picked(form, *columns) if isinstance(form, Tagged) else columns[0]
        else:
            count = span.stop - span.start
            records = zip(*columns, strict=True) if columns else [()] * count
            rows = [self.decode(form, iter(record)) for record in records]
        if kind.is_resizable and kind.cls in MAPPINGS:
            if len(links := header[FIRST_COLUMN + kinds.LINKS][0]):
                rows = [rows[n] for n in positions_in_order(links, len(rows))]
        return rows if kind.is_resizable else _as_rows(rows[0], kind.cls)


def _class_for(dtype: DType, is_python: bool) -> Any:
    return PYTHON_CLASSES[dtype] if is_python else dtype.type


def _picked(form: Tagged, wide: list[Any], tags: list[Any], *own: list[Any]) -> list[Any]:
    """The same as decoding each row, for many mixed numbers at once."""
    remaining = iter(own)
    options = {
        TAGS[type_]: (_class_for(*type_), wide if option is IN_WIDE else next(remaining))
        for type_, option in zip(form.types, form.parts[2:], strict=True)
    }
    return [cls(column[n]) for n, (cls, column) in enumerate(map(options.__getitem__, tags))]


def _as_rows(content: Any, cls: type | None) -> Any:
    return rows_of(content, cls) if cls in CONTAINERS else content


def _first(table: list[Any], field_: int) -> int:
    """An integer field of a table's first row."""
    return int(np.frombuffer(table[FIRST_COLUMN + field_], np.int64)[0])


def _column(slot: Slot, parts: list[Any], span: slice) -> list[Any]:
    """A slot's value in each row of `span`. A complex slot has two columns in `parts`."""
    type_: Any = slot.type
    if isinstance(type_, POINTERS):
        return list(parts[0][span])
    numbers = np.empty(span.stop - span.start, type_.dtype)
    for target, part in zip((numbers.real, numbers.imag), parts, strict=False):
        target[...] = np.frombuffer(part, target.dtype)[span]
    return numbers.tolist() if slot.traits[0] else list(numbers)


def _empty(cls: Any, factory: Any) -> Any:
    """A new container or object. For a deque, `factory` is its `maxlen`."""
    if cls is deque:
        return deque(maxlen=factory)
    if cls in CONTAINERS:
        return defaultdict(factory) if cls is defaultdict else cls()
    return blank_instance(cls)


def _fill(container: Any, rows: Any) -> None:
    _update(container, type(rows)(), rows, has_moved=True)


def _update(container: Any, old: Any, new: Any, *, has_moved: bool) -> None:
    if type(container) not in CONTAINERS:
        update_object(container, old, new)
    elif isinstance(container, list):
        update_list(container, old, new)
    elif isinstance(container, deque):
        update_deque(container, old, new, has_moved=has_moved)
    else:
        update_keyed(container, old, new)
