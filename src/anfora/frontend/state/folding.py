"""Running the user's own code while compiling, as a property of an enum makes necessary.

Such code may read anything. So each call runs it again, and the function is compiled again if it
gives something else.
"""

from __future__ import annotations

import enum
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any

from anfora.frontend.state.classes import is_of_opaque_package, is_users_class


class _Rerun:
    """The holder of a guard: `state` is one object for as long as a call gives the same."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._call = call
        self._state = [self._outcome()]

    def _outcome(self) -> str:
        try:
            return repr(self._call())
        except Exception as error:
            return repr(error)

    @property
    def state(self) -> list[str]:
        if [now := self._outcome()] != self._state:
            self._state = [now]
        return self._state


GUARD: ContextVar[Callable[..., None]] = ContextVar("anfora.guard")
"""`Outside.guard` of the attempt in progress."""


def guard_outcome(call: Callable[[], Any]) -> None:
    GUARD.get()(holder := _Rerun(call), "state", owner=holder)


def run_guarded(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function on constants, with a guard on the outcome if it runs the user's code."""
    if not _has_hooks((function, *args)):
        return function(*args, **kwargs)
    modules: set[str] = set()
    try:
        with _noting_users_code() as modules:
            return function(*args, **kwargs)
    finally:
        if modules:
            guard_outcome(partial(function, *args, **kwargs))


def _has_hooks(value: Any) -> bool:
    """Whether Python's operations on this constant might run the user's code."""
    if type(value) is tuple:
        return any(map(_has_hooks, value))
    return isinstance(value, (enum.Enum, type)) and is_users_class(
        value if isinstance(value, enum.EnumType) else type(value)
    )


@contextmanager
def _noting_users_code() -> Iterator[set[str]]:
    """Gives the set of the user's modules whose code runs within the block."""
    modules, tracer = set[str](), sys.gettrace()

    def on_call(frame: FrameType, *_: object) -> None:
        module = str(frame.f_globals.get("__name__"))
        if not (is_of_opaque_package(module) or module.startswith("anfora.")):
            modules.add(module)

    sys.settrace(on_call)
    try:
        yield modules
    finally:
        sys.settrace(tracer)
