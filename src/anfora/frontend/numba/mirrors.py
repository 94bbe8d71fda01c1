"""Typed containers and jitclass instances among the arguments.

Their contents are in Numba's memory. Each call copies them into *mirrors*, which are instances of
the library's classes for them, and afterwards copies back what has changed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from anfora.library.core.by_name import real_class
from anfora.library.numba import members, typed_containers
from anfora.library.numba.jitclasses import plain_class_for, slot_of
from anfora.library.numba.members import as_type, dtype_of, is_any, member

_MIRRORED = members.LIST, members.DICT, members.JITCLASS_INSTANCE


def needs_mirrors(values: Iterable[Any]) -> bool:
    return any(needs_mirrors(x) if type(x) is tuple else is_any(x, *_MIRRORED) for x in values)


def through_mirrors(variant: Callable[..., Any]) -> Callable[..., Any]:
    """A variant that was compiled for mirrors, as a function of Numba's own objects."""

    def mirrored(*args: Any) -> Any:
        mirrors = Mirrors()
        given = mirrors.of(args)
        try:
            return variant(*given)
        finally:
            mirrors.copy_back()

    return mirrored


class Mirrors:
    """Those of one call."""

    def __init__(self) -> None:
        self._by_address: dict[int, Any] = {}
        self._made: dict[int, tuple[Any, Any, Any]] = {}
        """By the id of a mirror: itself, the real object, and the contents that it began with."""

    def of(self, value: Any, type_: Any = None) -> Any:
        """The value with mirrors in place of Numba's objects. `type_` is that of its place."""
        if is_any(type_, "core.types:Optional"):
            return None if value is None else self.of(value, type_.type)
        if (dtype := dtype_of(type_)) is not None:
            return dtype.type(value)
        if type(value) is tuple:
            return tuple(map(self.of, value, type_ or [None] * len(value)))
        if not is_any(value, *_MIRRORED):
            return value
        if (address := _address_of(value)) not in self._by_address:
            mirror = self._by_address[address] = _empty_mirror(value)
            self._fill(mirror, value)
            self._made[id(mirror)] = mirror, value, _contents(mirror)
        return self._by_address[address]

    def _fill(self, mirror: Any, real: Any) -> None:
        if isinstance(mirror, typed_containers.List):
            mirror._items += [self.of(item, mirror._item_type) for item in real]
        elif isinstance(mirror, typed_containers.Dict):
            for key, item in real.items():
                mirror._entries[self.of(key, mirror._key_type)] = self.of(item, mirror._value_type)
        else:
            for name, type_ in real._numba_type_.struct.items():
                setattr(mirror, slot_of(name), self.of(getattr(real, name), type_))

    def copy_back(self) -> None:
        for mirror, real, before in list(self._made.values()):
            after = _contents(mirror)
            if len(after) != len(before) or not all(map(_is_same, after, before)):
                self._store(mirror, real)

    def _store(self, mirror: Any, real: Any) -> None:
        items = [self._real(x) for x in _contents(mirror)]
        if isinstance(mirror, typed_containers.List):
            while real:
                real.pop()
            for item in items:
                real.append(item)
        elif isinstance(mirror, typed_containers.Dict):
            while real:
                real.popitem()
            for key, item in items:
                real[key] = item
        else:
            for name, item in zip(real._numba_type_.struct, items, strict=True):
                setattr(real, name, item)

    def _real(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._real, value))
        if real_class(type(value)) and id(value) not in self._made:
            self._made[id(value)] = value, _empty_real(value), None
            self._store(value, self._made[id(value)][1])
        return self._made[id(value)][1] if id(value) in self._made else value


def _address_of(real: Any) -> int:
    """Numba makes a new Python object each time it hands one over, so `id` would not do."""
    if is_any(real, members.JITCLASS_INSTANCE):
        return int(member("experimental.jitclass._box:box_get_dataptr")(real))
    return int(real._opaque.data) if real._typed else id(real)


def _empty_mirror(real: Any) -> Any:
    if is_any(real, members.LIST):
        return typed_containers.List(real._list_type.item_type if real._typed else None, [])
    if is_any(real, members.DICT):
        type_ = real._dict_type
        key, value = (type_.key_type, type_.value_type) if real._typed else (None, None)
        return typed_containers.Dict(key, value, {})
    return object.__new__(plain_class_for(real._numba_type_.class_type))


def _empty_real(mirror: Any) -> Any:
    """Numba's own object for one that compiled code has made, and stored in an argument."""
    cls = real_class(type(mirror))
    if isinstance(mirror, typed_containers.List):
        return cls() if mirror._item_type is None else cls.empty_list(as_type(mirror._item_type))
    if isinstance(mirror, typed_containers.Dict):
        types = mirror._key_type, mirror._value_type
        return cls() if mirror._key_type is None else cls.empty(*map(as_type, types))
    raise TypeError(f"compiled code cannot store a new {cls.__name__} in one of Numba's objects")


def _contents(mirror: Any) -> list[Any]:
    if isinstance(mirror, typed_containers.List):
        return list(mirror._items)
    if isinstance(mirror, typed_containers.Dict):
        return list(mirror._entries.items())
    return [getattr(mirror, slot) for slot in mirror.__slots__]


def _is_same(first: Any, second: Any) -> bool:
    if type(first) is tuple and type(second) is tuple:
        return all(map(_is_same, first, second))
    return first is second
