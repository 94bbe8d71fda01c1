"""Value classes that are quick to define.

A frozen dataclass compiles six methods from text, in about a millisecond. The front end has dozens
of them, and `import anfora` would pay for each.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

Instance = TypeVar("Instance")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[Instance]) -> type[Instance]:
    """As `dataclass(frozen=True)`, except that mypy alone forbids assigning to a field."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or else `dataclass` works out a signature.
    made: Any = dataclass(repr=False, eq=False)(cls)
    compared = attrgetter("__class__", *(item.name for item in fields(made) if item.compare))

    def equals(self: object, other: object) -> Any:
        if other.__class__ is not self.__class__:
            return NotImplemented
        return compared(self) == compared(other)

    methods = {"__eq__": equals, "__hash__": lambda self: hash(compared(self)), "__repr__": _text}
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _text(value: Any) -> str:
    """The repr that a dataclass would have."""
    shown = (f"{item.name}={getattr(value, item.name)!r}" for item in fields(value) if item.repr)
    return f"{type(value).__qualname__}({', '.join(shown)})"
