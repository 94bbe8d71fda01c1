"""Where a real object keeps its state, read and written without running its class's code.

An instance of a subclass of `dict` or `list` counts as an object with one more field, `ITEMS`,
which is a plain dict or list. A mapping proxy has only that field, which is its mapping.
"""

from __future__ import annotations

import functools
import gc
from types import FunctionType, MappingProxyType, MemberDescriptorType
from typing import Any

ITEMS = "<items>"


def container_base(cls: Any) -> Any:
    """`dict` or `list` for a class that is written in Python on top of one. Otherwise None."""
    bases = [base for base in cls.__mro__[:-1] if base.__module__ in ("builtins", "collections")]
    return bases[0] if bases in ([dict], [list]) and bases[0] is not cls else None


def blank_instance(cls: Any) -> Any:
    """An instance without fields, made by the first `__new__` that is not written in Python."""
    makers = (base.__new__ for base in cls.__mro__)
    return next(new for new in makers if not isinstance(new, FunctionType))(cls)


@functools.lru_cache(maxsize=256)
def slot_names(cls: Any) -> tuple[str, ...]:
    """The attributes that instances keep outside their `__dict__`."""
    members = (item for base in cls.__mro__ for item in vars(base).values())
    slots = (item.__name__ for item in members if isinstance(item, MemberDescriptorType))
    return tuple(dict.fromkeys(name for name in slots if name != "__dict__"))


def _is_in_dict(cls: type, name: str) -> bool:
    return bool(cls.__dictoffset__) and name not in slot_names(cls)


def is_behind_descriptor(cls: type, name: str) -> bool:
    """Whether assigning this field as an attribute would run a `__set__` instead."""
    members = (vars(base).get(name) for base in cls.__mro__)
    return _is_in_dict(cls, name) and any(hasattr(type(x), "__set__") for x in members)


def read_field(instance: Any, name: str) -> Any:
    """A field's value. A subclass's `ITEMS` are a copy."""
    if type(instance) is MappingProxyType:
        return gc.get_referents(instance)[0]
    if name == ITEMS:
        return dict(dict.items(instance)) if isinstance(instance, dict) else list.copy(instance)
    if _is_in_dict(type(instance), name) and name in vars(instance):
        return vars(instance)[name]
    return object.__getattribute__(instance, name)


def write_field(instance: Any, name: str, value: Any) -> None:
    """Assign a field. `ITEMS` can only be added to."""
    if name == ITEMS:
        (dict.update if isinstance(instance, dict) else list.extend)(instance, value)
    elif _is_in_dict(type(instance), name):
        vars(instance)[name] = value
    else:
        object.__setattr__(instance, name, value)


def remove_field(instance: Any, name: str) -> None:
    if _is_in_dict(type(instance), name):
        vars(instance).pop(name, None)
    else:
        object.__delattr__(instance, name)
