"""The stand-ins that `anfora.overload` has registered."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

_RUNNING: ContextVar[frozenset[int]] = ContextVar("anfora.stand_ins", default=frozenset())
"""The ids of the functions whose stand-ins are being interpreted."""


OVERLOADS: dict[int, tuple[Any, Any]] = {}
"""By its id, each function with its stand-in."""
DEPENDENTS: WeakSet[Any] = WeakSet()
"""The compiled functions. Their code may have any function in line, so a registration drops it."""


def register(function: Any, stand_in: Any) -> None:
    OVERLOADS[id(function)] = function, stand_in
    for compiled in list(DEPENDENTS):
        compiled._drop_variants("a function was given a stand-in")


def is_overloaded(function: Any) -> bool:
    return id(function) in OVERLOADS


def is_replaced(function: Any) -> bool:
    """Whether a function has a stand-in, and the present code does not lie within that."""
    return is_overloaded(function) and id(function) not in _RUNNING.get()


@contextmanager
def within_stand_in(function: Any) -> Iterator[Any]:
    """Gives the stand-in for a function, which meanwhile means the original."""
    token = _RUNNING.set(_RUNNING.get() | {id(function)})
    try:
        yield OVERLOADS[id(function)][1]
    finally:
        _RUNNING.reset(token)
