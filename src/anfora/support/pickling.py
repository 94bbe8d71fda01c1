"""Pickling for what a decorator puts in a function's place. Machine code stays behind."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any


def is_found_by_name(value: object, module: str, name: str) -> bool:
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


class Wrapper:
    """Goes by its name where a plain function would, and is otherwise made again."""

    __wrapped__: Any

    def _arguments(self) -> tuple[Any, ...]:
        """For the constructor."""
        return (self.__wrapped__,)

    @cached_property
    def _identity(self) -> bytes:
        return os.urandom(16)

    @cached_property
    def _recipe(self) -> Callable[[], tuple[Any, ...]]:
        """For a name in the main script, which a worker may or may not have imported.

        This is a real function, so `pickle` sends its name and joblib's `cloudpickle` its contents.
        """
        state = self._identity, self._arguments()

        def recipe() -> tuple[Any, ...]:
            return state

        recipe.__module__, recipe.__qualname__ = "__main__", f"{self._name()}._recipe"
        return recipe

    def _name(self) -> str:
        return getattr(self, "__qualname__", "")

    def __reduce__(self) -> str | tuple[Any, ...]:
        if not is_found_by_name(self, self.__module__, self._name()):
            return object.__new__, (type(self),), (self._identity, self._arguments())
        if self.__module__ == "__main__":
            return object.__new__, (type(self),), self._recipe
        return self._name()

    def __setstate__(self, state: Any) -> None:
        """A worker gets a copy with each task. Those of one function share what is compiled."""
        identity, arguments = state() if callable(state) else state
        type(self).__init__(self, *arguments)
        self._identity, latest = identity, _latest_copy(identity)
        if latest and _innermost(latest[0]) is _innermost(self):
            self.__dict__ = vars(latest[0])
        latest[:] = [self]


@lru_cache(maxsize=32)
def _latest_copy(_identity: bytes) -> list[Wrapper]:
    return []


def _innermost(function: Any) -> Any:
    while isinstance(function, Wrapper):
        function = function.__wrapped__
    return function
