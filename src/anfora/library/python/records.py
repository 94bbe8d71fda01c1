"""`dataclasses`, `copy`, enums, and the methods of namedtuples."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import require
from anfora.library.core.registry import folded, implements


@folded
def field_names(cls: type, needed_for: str = "name") -> tuple[str, ...]:
    """The names of a dataclass's fields for which `needed_for`, such as "compare", is true."""
    return tuple(field.name for field in dataclasses.fields(cls) if getattr(field, needed_for))


def member_with(cls: Any, value: Any) -> Any:
    """`cls(value)` for an enum, and a value that only the running program knows."""
    for member in cls:
        if member.value == value:
            return member
    raise ValueError(f"{value} is not a valid {cls.__name__}")


@implements(dataclasses.replace)
def replace(obj: Any, /, **changes: Any) -> Any:
    given = field_names(type(obj), "init")
    for name in field_names(type(obj)):
        require(name in given or name not in changes, ValueError, "that field has init=False")
    return type(obj)(**{**{name: getattr(obj, name) for name in given}, **changes})


def compared_fields(obj: Any) -> tuple[Any, ...]:
    """The values of the fields by which a dataclass is compared."""
    return tuple([getattr(obj, name) for name in field_names(type(obj), "compare")])


def _converted(value: Any, pack: Any) -> Any:
    if dataclasses.is_dataclass(type(value)):
        return pack({n: _converted(getattr(value, n), pack) for n in field_names(type(value))})
    if isinstance(value, dict):
        return type(value)((key, _converted(item, pack)) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        items = [_converted(item, pack) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return copy.deepcopy(value)


implements(dataclasses.asdict)(lambda obj: _converted(obj, dict))
implements(dataclasses.astuple)(lambda obj: _converted(obj, lambda fields: tuple(fields.values())))


def shallow_copy(x: Any) -> Any:
    """`copy.copy` of anything but an object of a user's class."""
    if isinstance(x, np.ndarray):
        return np.array(x)
    return x.copy() if hasattr(x, "copy") else x


def _replace(self: Any, /, **changes: Any) -> Any:
    require(all(name in self._fields for name in changes), ValueError, "unexpected field names")
    return type(self)(**{**self._asdict(), **changes})


NAMEDTUPLE_METHODS = {
    "_replace": _replace,
    "_asdict": lambda self: dict(zip(self._fields, self)),  # noqa: B905
}


def make_namedtuple(cls: Any, iterable: Any) -> Any:
    return cls(*iterable)
