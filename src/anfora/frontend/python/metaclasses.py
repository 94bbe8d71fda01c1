"""What a class's metaclass adds: attributes of the class, and its say in `isinstance`."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import suppress
from types import UnionType
from typing import Any

from anfora.frontend.python.objects import bound, class_attribute, is_data_descriptor
from anfora.frontend.state.classes import is_of_opaque_package, is_users_class
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import UNBOUND, Value


def _is_users(meta: type, name: str) -> bool:
    """Whether a metaclass has this member from the user's code."""
    owner = next((base for base in meta.__mro__ if name in vars(base)), type)
    return not is_of_opaque_package(owner.__module__) and name not in ("__module__", "__doc__")


def attribute_of_class(cls: type, name: str) -> Value:
    """`cls.name`, from the class, its bases or the user's metaclass. UNBOUND if none has it."""
    own, meta = class_attribute(cls, name), type(cls)
    if _is_users(meta, name):
        member = class_attribute(meta, name)
        if own is UNBOUND or is_data_descriptor(member):
            return bound(member, cls, meta)
    return own if own is UNBOUND else bound(own, None, cls)


class _Relation:
    """The holder of a guard, by which each call sees what an abstract class has registered."""

    def __init__(self, cls: type, base: type) -> None:
        self._cls, self._base = cls, base

    @property
    def is_subclass(self) -> bool:
        return issubclass(self._cls, self._base)


_relation = functools.lru_cache(maxsize=256)(_Relation)


def _each_class(classes: Any) -> Iterator[type]:
    if isinstance(classes, (tuple, UnionType)):
        for item in classes if isinstance(classes, tuple) else classes.__args__:
            yield from _each_class(item)
    elif isinstance(classes, type):
        yield classes


def _has_data_members(protocol: type) -> bool:
    """Whether this is a runtime protocol that only an instance, and not its class, can meet."""
    if getattr(protocol, "_is_runtime_protocol", False):
        with suppress(TypeError):
            issubclass(object, protocol)
            return False
        return True
    return False


def guard_instance_test(cls: type, classes: Any) -> None:
    """Make sure that `issubclass(cls, classes)`, as it is now, can stand for `isinstance`."""
    for base in _each_class(classes):
        if _is_users(type(base), "__instancecheck__") or _has_data_members(base):
            refuse(f"isinstance() is not supported for {base.__name__}, whose metaclass decides it")
        is_open = type(base) is not type and base not in cls.__mro__
        if is_open and (is_users_class(cls) or not is_of_opaque_package(base.__module__)):
            current().outside.guard(holder := _relation(cls, base), "is_subclass", owner=holder)
