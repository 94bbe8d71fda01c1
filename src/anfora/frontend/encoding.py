"""The caller's containers as tables, for one call."""

from __future__ import annotations

import numbers
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from anfora.frontend import kinds
from anfora.frontend.faults import usable
from anfora.frontend.forms import Form, Group, Pointer, Same, Slot, identity, slots
from anfora.frontend.kinds import Kind
from anfora.frontend.models import content_of
from anfora.frontend.native_copies import NativeCopies, is_array, is_writable, native
from anfora.frontend.storage import rows_of
from anfora.frontend.unusual_arrays import oddities_of
from anfora.frontend.values import (
    CONTAINERS,
    KEYED,
    PYTHON_CLASSES,
    UNBOUND,
    UNUSED,
    Choice,
    Conflict,
    MaybeBound,
    number_type,
)
from anfora.ir.types import POINTERS, Ref, Table
from anfora.ops.tables import FIRST_COLUMN

NumberClasses = dict[Slot, set[type]]
"""The classes of the numbers that a call puts in each slot."""


class MismatchError(Exception):
    """An input is not one that the variant was made for."""


def _class_of(slot: Slot) -> type:
    dtype = slot.type.dtype  # type: ignore[attr-defined]
    return PYTHON_CLASSES[dtype] if slot.facts[0] else dtype.type


def _table(type_: Table, columns: Sequence[Any], count: int) -> list[Any]:
    try:
        pairs: Any = zip(type_.fields, columns, strict=True)
        arrays = [list(x) if isinstance(t, POINTERS) else np.array(x, t.dtype) for t, x in pairs]
    except OverflowError:
        raise MismatchError from None
    return [count, None, *arrays]


def _blank(type_: Any) -> Any:
    """Fills the fields of an option that is not taken."""
    if isinstance(type_, Table):
        return _table(type_, [()] * len(type_.fields), 0)
    return np.zeros([n or 0 for n in type_.shape], type_.dtype) if isinstance(type_, Ref) else 0


class Encoder:
    """`expected` is what the call that was compiled had. That call itself passes None."""

    def __init__(self, expected: NumberClasses | None, oddities: Collection[Any]) -> None:
        self._expected, self._oddities = expected, oddities
        self.copies = NativeCopies()
        self.classes: NumberClasses = defaultdict(set)
        self.originals: list[Any] = [None]
        """The caller's containers, by their `IDENTITY`."""
        self.arrays: list[Any] = []
        self._tables: dict[int, tuple[Kind, list[Any]]] = {}
        """By the id of a caller's container."""
        self._listed: dict[Kind, list[Any]] = {}

    def encode(self, container: Any, within: Sequence[Kind], type_: Table) -> list[Any]:
        """One record, which lists the containers of each kind. The first kind is the input's."""
        self._listed = defaultdict(list)
        first = self._container(within[0].root, container)
        lists = [[first], *(self._listed.pop(kind.root, []) for kind in within[1:])]
        pairs: Any = zip(type_.fields, lists, strict=True)
        return _table(type_, [[_table(field, [items], len(items))] for field, items in pairs], 1)

    def has_encoded(self, container: Any) -> bool:
        return id(container) in self._tables

    def require_same_widening(self) -> None:
        """Ints that were compiled beside floats must not become floats when they come alone."""
        for slot, expected in (self._expected or {}).items():
            classes = self.classes[slot]
            if classes and classes != expected and _class_of(slot) not in classes:
                raise MismatchError

    def _container(self, kind: Kind, container: Any) -> list[Any]:
        factory = container.default_factory if isinstance(container, defaultdict) else None
        if type(container) is not kind.cls or factory is not kind.factory:
            raise MismatchError
        if id(container) not in self._tables:
            table = (self._header if kind.is_resizable else self._record)(kind, container)
            table[FIRST_COLUMN + kinds.IDENTITY][0] = len(self.originals)
            self.originals.append(container)
            self._tables[id(container)] = kind, table
            self._listed[kind].append(table)
        known, table = self._tables[id(container)]
        if known.root is not kind:
            if self._expected is not None:
                raise MismatchError
            usable(kind.meet(known.root))
        return table

    def _record(self, kind: Kind, container: Any) -> list[Any]:
        content, form, fields = content_of(container), kind.layout.form, [0]
        if kind.cls not in CONTAINERS:
            names = [name for _, name in form.tag[1]]  # type: ignore[union-attr]
            if content is None or not content.keys() <= set(names):
                raise MismatchError
            content = {name: content.get(name, UNBOUND) for name in names}
        self._flatten(form, tuple(content) if kind.cls is list else dict(content), fields)
        return _table(kind.layout.type, [[x] for x in fields], 1)

    def _header(self, kind: Kind, container: Any) -> list[Any]:
        layout, rows = kind.layout, rows_of(content_of(container), kind.cls)
        form, count = layout.form, len(rows)
        if type(form) is Slot and layout.records.fields == (form.type,) and not form.type.shape:  # type: ignore[attr-defined]
            self._accept(form, set(map(type, rows)))
            columns: list[Any] = [rows]
        else:
            flat: list[Any] = []
            for row in rows:
                self._flatten(form, row, flat)
            width = len(layout.records.fields)
            columns = [flat[n::width] for n in range(width)]
        limit = getattr(container, "maxlen", None)
        fields = [0, _table(layout.records, columns, count), 0, count, count, 0]
        fields += [-1 if limit is None else limit, *[np.zeros(0, int)] * (kind.cls in KEYED)]
        return _table(layout.type, [[x] for x in fields], 1)

    def _accept(self, slot: Slot, classes: set[type]) -> None:
        if self._expected is None:
            fits = all(issubclass(cls, (numbers.Number, np.bool_)) for cls in classes)
        else:
            fits = classes <= {_class_of(slot), *self._expected.get(slot, ())}
        if not fits:
            raise MismatchError
        self.classes[slot] |= classes

    def _flatten(self, form: Form, value: Any, fields: list[Any]) -> None:
        if isinstance(form, Same):
            is_opaque = isinstance(form.value, Conflict) and value is not UNBOUND
            fits = is_opaque or (
                form.value is not UNUSED and identity(form.value) == identity(value)
            )
        elif isinstance(form, Pointer):
            fits = True
            fields.append(self._container(form.kind.root, value))
        elif isinstance(form, Slot):
            fits = self._flatten_slot(form, value, fields)
        else:
            assert isinstance(form, Group)
            fits = self._flatten_group(form, value, fields)
        if not fits:
            raise MismatchError

    def _flatten_slot(self, slot: Slot, value: Any, fields: list[Any]) -> bool:
        type_ = slot.type
        if not isinstance(type_, Ref):
            if number_type(value) is None:
                return False
            self._accept(slot, {type(value)})
            fields += (value.real, value.imag) if kinds.is_complex(slot) else (value,)
            return True
        if not is_array(value) or not oddities_of(value).issubset(self._oddities):
            return False
        if (native(value.dtype), value.ndim) != (type_.dtype, len(type_.shape)):
            return False
        may_write, is_c_ordered, _ = slot.facts
        needs_order = type_.contiguous or (is_c_ordered and value.ndim > 1)
        if may_write not in (None, is_writable(value)) or needs_order > value.flags.c_contiguous:
            return False
        if any(n not in (None, size) for n, size in zip(type_.shape, value.shape, strict=True)):
            return False
        fields.append(self.copies.usable(value))
        self.arrays.append(value)
        return True

    def _flatten_group(self, form: Group, value: Any, fields: list[Any]) -> bool:
        cls, parts = form.tag[0], form.parts
        if cls is MaybeBound:
            self._flatten(parts[0], value is not UNBOUND, fields)
            return self._option(parts[1], value, fields) or value is UNBOUND
        if cls is Choice:
            is_found = False
            for flag, option in zip(parts[::2], parts[1::2], strict=True):
                taken: list[Any] = []
                is_taken = self._option(option, UNUSED if is_found else value, taken)
                self._flatten(flag, is_taken, fields)
                fields += taken
                is_found |= is_taken
            return is_found
        if (
            type(value) is not cls
            or not isinstance(value, (tuple, dict))
            or len(value) != len(parts)
        ):
            return False
        if isinstance(value, dict) and tuple((type(key), key) for key in value) != form.tag[1]:
            return False
        for pair in zip(parts, value.values() if isinstance(value, dict) else value, strict=True):
            self._flatten(*pair, fields)
        return True

    def _option(self, form: Form, value: Any, fields: list[Any]) -> bool:
        start = len(fields)
        try:
            self._flatten(form, value, fields)
        except MismatchError:
            blanks = ([_blank(x.type)] * (1 + kinds.is_complex(x)) for x in slots([form]))
            fields[start:] = [blank for group in blanks for blank in group]
            return False
        return True
