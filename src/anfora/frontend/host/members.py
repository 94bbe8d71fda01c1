"""A plain attribute or an item of a host value that a global leads to needs no host op.

It is a lookup, like the global itself: `sys.modules.get("x")`, `TABLE["iron"]`, `LOCAL.scale`.
Unknown code could leave a differentiated value there, so once it has had one they are host ops.
"""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from typing import Any

from anfora.boundary.signature import MISSING
from anfora.frontend.inputs.encoding import MismatchError
from anfora.frontend.inputs.marshal import Route


class Member:
    """A lookup's holder, whose `value` is an attribute of the object at the end of a route."""

    def __init__(self, cls: type, route: Route, key: Any) -> None:
        self._cls, self._route, self._key = cls, route, key

    @property
    def value(self) -> Any:
        try:
            owner = self._route.follow(())
        except MismatchError:  # The entry finds that for itself, as it does another class.
            return MISSING
        return self._read(owner) if type(owner) is self._cls else MISSING

    @value.setter
    def value(self, value: Any) -> None:
        self._write(value)

    @value.deleter
    def value(self) -> None:
        self._remove()

    def _read(self, owner: Any) -> Any:
        return getattr(owner, self._key, MISSING)

    def _write(self, value: Any) -> None:
        setattr(self._route.follow(()), self._key, value)

    def _remove(self) -> None:
        delattr(self._route.follow(()), self._key)


class Item(Member):
    """The same for an item of a dict."""

    def _read(self, owner: Any) -> Any:
        return owner.get(self._key, MISSING)

    def _write(self, value: Any) -> None:
        self._route.follow(())[self._key] = value

    def _remove(self) -> None:
        del self._route.follow(())[self._key]


def holder_for(cls: type, route: Route, key: Hashable, *, is_item: bool) -> Member | None:
    """None unless the member is the object's own, and reading it runs no code."""
    if is_item:
        return Item(cls, route, key) if cls is dict and type(key) in (str, int) else None
    is_of_class = any(key in vars(base) for base in cls.__mro__)
    has_hook = hasattr(cls, "__getattr__") or inspect.isfunction(cls.__getattribute__)
    return None if is_of_class or has_hook else Member(cls, route, key)
