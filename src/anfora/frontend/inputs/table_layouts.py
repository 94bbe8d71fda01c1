"""Describes kinds as the layouts of `boundary/contents.py`, where those can express them."""

from __future__ import annotations

import enum
import sys
from collections import Counter
from collections.abc import Iterator
from types import MemberDescriptorType, NoneType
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
)
from anfora.boundary.fields import container_base, slot_names
from anfora.boundary.signature import MISSING
from anfora.frontend.inputs.input_kinds import OuterVariable
from anfora.frontend.state import kinds
from anfora.frontend.state.classes import has_known_fields, overrides
from anfora.frontend.state.forms import IN_WIDE, Compound, Form, Pointer, Same, Slot, Tagged
from anfora.frontend.state.kinds import Kind
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import (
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
from anfora.ir.types import DType, Ref
from anfora.ops.tables import new_table

HAS_GIL = "t" not in getattr(sys, "abiflags", "")
"""Without it, another thread could free a container's items while the entry walks them."""
_HEADER = Header(kinds.ROWS, kinds.START, kinds.LENGTH, kinds.CAPACITY, kinds.LIMIT)
_DICTS = dict, Counter


class _InexpressibleError(Exception):
    """Only the adapter can convert this."""


def layouts_of(*outermost: Kind) -> list[Container] | None:
    """The layouts by which the entry can read, write and make these kinds, or else None."""
    layouts = _Layouts()
    try:
        return [layouts.of(kind.root) for kind in outermost]
    except _InexpressibleError:
        return None


def _require(is_expressible: object) -> None:
    if not is_expressible:
        raise _InexpressibleError


class _Layouts:
    """Makes one layout for each kind."""

    def __init__(self) -> None:
        self._known: dict[Kind, Container] = {}

    def of(self, kind: Kind) -> Container:
        if kind not in self._known:
            _require(kind.cls and kind.factory is None)
            items, cls = self._items(kind), kind.cls or object
            facts = cls, kind.table_shape.type, len(self._known) + 1, bool(kind.writes)
            self._known[kind] = (
                Resizable(*facts, items, _HEADER)
                if kind.is_resizable
                else Record(*facts, *_outline_of(kind, items))
            )
        return self._known[kind]

    def _items(self, kind: Kind) -> tuple[Item, ...]:
        shape = kind.table_shape
        form, fields = shape.form, iter([places.start for _, places in shape.places()])
        if kind.is_resizable:
            if kind.cls is list:
                return (self._item(form, fields),)
            _require(kind.cls in (set, *_DICTS) and not (kind.writes or _is_made(kind)))
            if isinstance(form, Same) and form.value is UNUSED:
                return (Either(()),) * (1 + (kind.cls in _DICTS))
        _require(isinstance(form, Compound) and issubclass(form.tag[0], (tuple, dict)))
        return tuple(self._item(part, fields) for part in form.parts)  # type: ignore[union-attr]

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


def _is_made(kind: Kind) -> bool:
    """Whether the program itself makes containers of this kind."""
    tables = current().plan.tables.items()
    return any(x.root is kind and getattr(node, "op", None) is new_table for node, x in tables)


def _constant(value: Any) -> Item:
    if value is UNUSED:
        return Either(())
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
    _require(type_.dtype.kind != "c")  # A pass changes the types of their tables.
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


def _outline_of(kind: Kind, items: tuple[Item, ...]) -> tuple[Any, ...]:
    """The fields of a `Record`, from its `items` on."""
    cls: Any = kind.cls
    form: Any = kind.table_shape.form
    if cls is list:
        return items, None, (None,) * len(items), True, ()
    keys = tuple(key for _, key in form.tag[1])
    _require(all(map(_is_plain_key, keys)))
    if is_object := cls not in _DICTS:
        _require(cls is not OuterVariable and has_known_fields(cls) and not container_base(cls))
        unset = tuple(name for name in slot_names(cls) if name not in keys)
        keys, items = keys + unset, items + (Exactly(MISSING),) * len(unset)
    slots = tuple(_descriptor(cls, key) if is_object else None for key in keys)
    used = {key for site in kind.sites for key in current().usage.used_keys.get(site, ())}
    unused = () if WHOLE in used else tuple(n for n, key in enumerate(keys) if key not in used)
    return items, keys, slots, not is_object and form.tag[0] is not Unordered, unused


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
