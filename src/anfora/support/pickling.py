"""Pickling for what a decorator puts in a function's place. Machine code stays behind."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any


def is_found_by_name(value: object, module: str, name: str) -> bool:
    """Whether the dotted `name` in `module` leads to this very object, as `pickle` requires."""
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


class Wrapper:
    """Base class of callables that wrap a function and can be pickled.

    One is pickled by name where a plain function would be. Otherwise it is constructed again.
    """

    __wrapped__: Any

    def _arguments(self) -> tuple[Any, ...]:
        """The arguments with which unpickling calls the constructor."""
        return (self.__wrapped__,)

    @cached_property
    def _identity(self) -> bytes:
        """A random token that all the unpickled copies of this object share."""
        return os.urandom(16)

    @cached_property
    def _recipe(self) -> Callable[[], tuple[Any, ...]]:
        """The pickled state of a wrapper in the main script, which a worker may not have imported.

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
        """Construct the copy.

        A worker gets a new copy with each task, so copies of one function share what is compiled.
        """
        identity, arguments = state() if callable(state) else state
        type(self).__init__(self, *arguments)
        self._identity, latest = identity, _latest_copy(identity)
        if latest and _innermost(latest[0]) is _innermost(self):
            self.__dict__ = vars(latest[0])
        latest[:] = [self]


@lru_cache(maxsize=32)
def _latest_copy(_identity: bytes) -> list[Wrapper]:
    """A list that holds the copy that was last unpickled with this identity, if any."""
    return []


def _innermost(function: Any) -> Any:
    while isinstance(function, Wrapper):
        function = function.__wrapped__
    return function
