"""Tables and slots as Python objects: the result of one call, and its writes to the caller's."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anfora.frontend import kinds
from anfora.frontend.forms import Box, Form, Pointer, Same, Slot, slots
from anfora.frontend.kinds import Kind
from anfora.frontend.models import content_of
from anfora.frontend.native_copies import NativeCopies, is_writable, memory_of
from anfora.frontend.values import (
    CONTAINERS,
    MAPPINGS,
    UNBOUND,
    Choice,
    Conflict,
    MaybeBound,
    Text,
    number_type,
)
from anfora.ir.types import POINTERS, Ref
from anfora.ops.tables import FIRST_COLUMN


class Decoder:
    """`originals` are the caller's containers by their `IDENTITY`, and `arrays` those in them."""

    def __init__(self, originals: Sequence[Any], arrays: list[Any], copies: NativeCopies) -> None:
        self._originals, self._arrays, self._copies = originals, arrays, copies
        self._arrays_by_memory: dict[object, Any] = {}
        self._made: dict[int, Any] = {}

    def write_back(self, within: Sequence[Kind], table: list[Any]) -> None:
        for kind, (listed,) in zip(within, table[FIRST_COLUMN:], strict=True):
            for item in listed[FIRST_COLUMN] if kind.root.writes else ():
                self._fill(self._original(item), kind.root, item)

    def _original(self, table: list[Any]) -> Any:
        return self._originals[_first(table, kinds.IDENTITY)]

    def decode(self, form: Form, values: Iterator[Any], *, is_taken: bool = True) -> Any:
        """An option that is not taken is only skipped."""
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
        cls, parts = form.tag[0], form.parts
        if cls in (Choice, MaybeBound):
            chosen = UNBOUND
            for flag, option in zip(parts[::2], parts[1::2], strict=True):
                is_it = self.decode(flag, values)
                found = self.decode(option, values, is_taken=is_it)
                chosen = found if is_it else chosen
            return chosen
        items = [self.decode(part, values) for part in parts]
        if cls is Text:
            return form.tag[1].format(*items[0])
        if cls is dict:
            return {key: item for (_, key), item in zip(form.tag[1], items, strict=True)}
        return tuple.__new__(cls, items)

    def _box(self, box: Box, values: Iterator[Any]) -> Any:
        if id(box) not in self._made:
            self._made[id(box)] = made = _empty(box.model.cls, box.model.factory)
            _set_content(made, self.decode(box.content, values))
        return self._made[id(box)]

    def _array(self, array: Any, slot: Slot) -> Any:
        """The same memory is the same object, and the caller's own if it was theirs."""
        while self._arrays:
            given = self._arrays.pop()
            self._arrays_by_memory[memory_of(given)] = given
        array = self._copies.as_callers(array)
        found = self._arrays_by_memory.setdefault(memory_of(array), array)
        if not slot.facts[0] and is_writable(found):
            found = found.view()
            found.flags.writeable = False
        return found

    def _object(self, kind: Kind, table: list[Any]) -> Any:
        if (original := self._original(table)) is not None:
            return original
        if kind.cls is tuple:
            self._fill(items := list[Any](), kind, table)
            return tuple(items)
        if id(table) not in self._made:
            limit = _first(table, kinds.LIMIT) if kind.is_resizable else -1
            self._made[id(table)] = _empty(kind.cls, kind.factory if limit < 0 else limit)
            self._fill(self._made[id(table)], kind, table)
        return self._made[id(table)]

    def _fill(self, container: Any, kind: Kind, table: list[Any]) -> None:
        layout, span = kind.layout, slice(0, 1)
        if kind.is_resizable:
            start = _first(table, kinds.START)
            span = slice(start, start + _first(table, kinds.LENGTH))
            table = table[FIRST_COLUMN + kinds.ROWS][0]
        columns = [
            _column(slot, [table[FIRST_COLUMN + n] for n in fields], span)
            for slot, fields in layout.places()
        ]
        if type(layout.form) is Slot and not isinstance(layout.form.type, Ref):
            rows = columns[0]
        else:
            count = span.stop - span.start
            records = zip(*columns, strict=True) if columns else [()] * count
            rows = [self.decode(layout.form, iter(record)) for record in records]
        if not kind.is_resizable:
            _set_content(container, rows[0])
        elif kind.cls in MAPPINGS:
            _set_content(container, dict(rows))
        else:
            _set_content(container, [key for (key,) in rows] if kind.cls is set else rows)


def _first(table: list[Any], field_: int) -> int:
    return int(np.frombuffer(table[FIRST_COLUMN + field_], np.int64)[0])


def _column(slot: Slot, parts: list[Any], span: slice) -> list[Any]:
    type_: Any = slot.type
    if isinstance(type_, POINTERS):
        return list(parts[0][span])
    numbers = np.empty(span.stop - span.start, type_.dtype)
    for target, part in zip((numbers.real, numbers.imag), parts, strict=False):
        target[...] = np.frombuffer(part, target.dtype)[span]
    return numbers.tolist() if slot.facts[0] else list(numbers)


def _empty(cls: Any, factory: Any) -> Any:
    if cls is deque:
        return deque(maxlen=factory)
    if cls in CONTAINERS:
        return defaultdict(factory) if cls is defaultdict else cls()
    return cls.__new__(cls)


def _unwidened(old: Any, new: Any) -> Any:
    """A number that only took a common type stays as the caller gave it."""
    is_number = type(old) is not type(new) and number_type(old) and number_type(new)
    return old if is_number and old == new else new


def _set_content(container: Any, content: Any) -> None:
    if isinstance(container, (list, deque)):
        items = [*map(_unwidened, container, content), *content[len(container) :]]
        container.clear()
        container.extend(items)
    elif isinstance(container, (dict, set)):
        keys = {key: key for key in container}  # Equal keys may have taken a common type too.
        if isinstance(container, dict):
            content = {keys.get(k, k): _unwidened(container.get(k), x) for k, x in content.items()}
        else:
            content = [keys.get(key, key) for key in content]
        container.clear()
        container.update(content)
    else:
        old = content_of(container) or {}
        for name, value in content.items():
            if value is not UNBOUND and not isinstance(value, Conflict):
                object.__setattr__(container, name, _unwidened(old.get(name), value))
