"""Describes kinds as the layouts of `boundary/contents.py`, where those can express them."""

from __future__ import annotations

import enum
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from types import CellType, MemberDescriptorType, NoneType
from typing import Any

import numpy as np

from anfora.boundary.contents import (
    ArrayIn,
    Container,
    Either,
    Exactly,
    Header,
    Item,
    NumberIn,
    Opaque,
    Option,
    Record,
    Resizable,
    TableIn,
    TupleOf,
    as_lowered,
)
from anfora.boundary.fields import container_base, is_behind_descriptor, slot_names
from anfora.boundary.signature import MISSING, Lookup
from anfora.frontend.inputs.input_kinds import OuterVariable, made_kinds
from anfora.frontend.state import kinds
from anfora.frontend.state.classes import has_known_fields, overrides
from anfora.frontend.state.forms import IN_WIDE, Compound, Form, Pointer, Same, Slot, Tagged, slots
from anfora.frontend.state.kinds import Kind
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import (
    LENGTH,
    ORDER,
    PYTHON_CLASSES,
    TAGS,
    UNBOUND,
    UNUSED,
    WHOLE,
    Choice,
    Conflict,
    MaybeBound,
    Unordered,
    is_static,
)
from anfora.ir.types import DType, Ref, Table

_HEADER = Header(kinds.ROWS, kinds.START, kinds.LENGTH, kinds.CAPACITY, kinds.LIMIT)
_DICTS = dict, Counter
_NOTHING = Either(())
"""The row of a container that is always empty."""


class _InexpressibleError(Exception):
    """Only the adapter can convert this."""


def layouts_of(
    outermost: Iterable[Kind], variables: Mapping[Kind, Lookup] | None = None
) -> list[Container] | None:
    """The layouts by which the entry can read, write and make these kinds, or else None.

    `variables` has the kinds that stand for a variable which the program assigns.
    """
    layouts = _Layouts(variables or {})
    try:
        return [layouts.of(kind.root) for kind in outermost]
    except _InexpressibleError:
        return None


def _require(is_expressible: object) -> None:
    if not is_expressible:
        raise _InexpressibleError


class _Layouts:
    """Makes one layout for each kind."""

    def __init__(self, variables: Mapping[Kind, Lookup]) -> None:
        self._variables, self._numbers = variables, itertools.count(1)
        self._known: dict[Kind, Container] = {}
        self._made = made_kinds()

    def of(self, kind: Kind) -> Container:
        if kind not in self._known:
            _require(kind.cls and kind.factory is None)
            fields = (places.start for _, places in kind.table_shape.places())
            describe = self._resizable if kind.is_resizable else self._record
            self._known[kind] = describe(kind, fields)
        return self._known[kind]

    def _facts(self, kind: Kind) -> tuple[Any, Table, int, bool, bool]:
        """The first fields of a layout, which `Record` and `Resizable` share."""
        changes = bool(kind.writes), kind in self._made
        return kind.cls, as_lowered(kind.table_shape.type), next(self._numbers), *changes

    def _resizable(self, kind: Kind, fields: Iterator[int]) -> Resizable:
        row = self._item(kind.table_shape.form, fields)
        if kind.cls is list:
            return Resizable(*self._facts(kind), (row,), _HEADER)
        _require(kind.cls in (set, *_DICTS) and not (kind.writes or kind in self._made))
        _require(isinstance(row, TupleOf) or row == _NOTHING)
        items = row.items if isinstance(row, TupleOf) else (row,) * (1 + (kind.cls in _DICTS))
        return Resizable(*self._facts(kind), items, _HEADER)

    def _record(self, kind: Kind, fields: Iterator[int]) -> Record:
        cls: Any = kind.cls
        form: Any = kind.table_shape.form
        _require(isinstance(form, Compound) and issubclass(form.tag[0], (tuple, dict)))
        if cls is list:
            items = tuple(self._item(part, fields) for part in form.parts)
            return Record(*self._facts(kind), items, None, (None,) * len(items), True, ())
        keys = tuple(key for _, key in form.tag[1])
        _require(all(map(_is_plain_key, keys)))
        used = {key for site in kind.sites for key in current().usage.used_keys.get(site, ())}
        is_all_used = WHOLE in used or LENGTH in used or cls is OuterVariable
        unused = tuple(n for n, key in enumerate(keys) if not (is_all_used or key in used))
        items = tuple(
            _ignored(part, fields)
            if n in unused and kind not in self._made
            else self._item(part, fields)
            for n, part in enumerate(form.parts)
        )
        if cls in _DICTS:
            is_ordered = form.tag[0] is not Unordered
            return Record(*self._facts(kind), items, keys, (None,) * len(keys), is_ordered, unused)
        if lookup := self._variables.get(kind):
            _require(type(lookup.holder) in (dict, CellType) and len(items) == 1)
            return Record(
                *self._facts(kind), items, (lookup.key,), (None,), False, (), lookup.holder
            )
        _require(has_known_fields(cls) and not container_base(cls))
        if kind.writes or kind in self._made:
            _require(not any(is_behind_descriptor(cls, key) for key in keys))
        unset = tuple(name for name in slot_names(cls) if name not in keys)
        keys, items = keys + unset, items + (Exactly(MISSING),) * len(unset)
        descriptors = tuple(_descriptor(cls, key) for key in keys)
        return Record(*self._facts(kind), items, keys, descriptors, ORDER in used, unused)

    def _item(self, form: Form, fields: Iterator[int]) -> Item:
        """`fields` gives the first field of each of the form's slots in turn."""
        if isinstance(form, Same):
            return _constant(form.value)
        if isinstance(form, Pointer):
            return TableIn(self.of(form.kind.root), next(fields))
        if isinstance(form, Slot):
            return _slot(form, next(fields))
        if isinstance(form, Tagged):
            return _mixed_number(form, fields)
        assert isinstance(form, Compound)
        cls, parts = form.tag[0], form.parts
        if issubclass(cls, tuple):
            return TupleOf(cls, tuple(self._item(part, fields) for part in parts))
        _require(cls in (Choice, MaybeBound))
        options = []
        for flag, option in zip(parts[::2], parts[1::2], strict=True):
            _require(isinstance(flag, Slot))
            field = next(fields)
            options.append(Option(self._item(option, fields), field))
        if cls is MaybeBound:  # What is absent must be tried first, as `Opaque` fits anything.
            options.insert(0, Option(Exactly(MISSING), options[0].field, 0))
        return Either(tuple(options))


def _ignored(form: Form, fields: Iterator[int]) -> Item:
    return Opaque(tuple(next(fields) for _ in slots([form])))


def _constant(value: Any) -> Item:
    if value is UNUSED:
        return _NOTHING
    if isinstance(value, Conflict) and value.is_opaque:
        return Opaque()
    _require(value is UNBOUND or is_static(value))
    return Exactly(MISSING if value is UNBOUND else value)


def _class_of(dtype: DType, is_python: bool) -> type:
    return PYTHON_CLASSES[dtype] if is_python else dtype.type


def _slot(slot: Slot, field: int) -> Item:
    type_: Any = slot.type
    if not isinstance(type_, Ref):
        return NumberIn(_class_of(type_.dtype, slot.traits[0]), type_.dtype, field)
    writable, is_c_ordered, _ = slot.traits
    needs_order = type_.contiguous or (is_c_ordered and len(type_.shape) > 1)
    return ArrayIn(type_, writable, needs_order, field)


def _mixed_number(form: Tagged, fields: Iterator[int]) -> Item:
    _require(kinds.holds_real_numbers(form))
    wide, tag, options = next(fields), next(fields), []
    for type_, own in zip(form.types, form.parts[2:], strict=True):
        _require(own is IN_WIDE or isinstance(own, Slot))
        places = (wide, None) if own is IN_WIDE else (next(fields), wide)
        number = NumberIn(_class_of(*type_), type_[0], *places)
        options.append(Option(number, tag, int(TAGS[type_])))
    return Either(tuple(options))


def _is_plain_key(key: Any) -> bool:
    """Whether comparing a key with another of its class runs no Python code, and is exact."""
    if isinstance(key, enum.Enum):
        return type(key).__eq__ in (str.__eq__, int.__eq__) or not overrides(type(key), "__eq__")
    return type(key) in (str, int, bool, NoneType) or type(key) is np.int64


def _descriptor(cls: type, name: str) -> Any:
    """The descriptor that `__slots__` made for this name, or None if it lies in `__dict__`."""
    if name not in slot_names(cls):
        _require(cls.__dictoffset__)
        return None
    owner = next(base for base in cls.__mro__ if name in vars(base))
    member = vars(owner)[name]
    _require(isinstance(member, MemberDescriptorType) and "__slots__" in vars(owner))
    _require(member.__objclass__ is owner)
    return member
