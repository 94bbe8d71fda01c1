"""The stand-ins that `anfora.overload` has registered."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_RUNNING: ContextVar[frozenset[int]] = ContextVar("anfora.stand_ins", default=frozenset())
"""The ids of the functions whose stand-ins are being interpreted."""


class Overloads:
    by_id: dict[int, tuple[Any, Any]] = {}  # noqa: RUF012
    """Each function, with its stand-in. A registration makes a new dict, which dispatch notices."""


def register(function: Any, stand_in: Any) -> None:
    Overloads.by_id = {**Overloads.by_id, id(function): (function, stand_in)}


def is_overloaded(function: Any) -> bool:
    return id(function) in Overloads.by_id


def is_replaced(function: Any) -> bool:
    """Whether a function has a stand-in, and the present code does not lie within that."""
    return is_overloaded(function) and id(function) not in _RUNNING.get()


@contextmanager
def within_stand_in(function: Any) -> Iterator[Any]:
    """Gives the stand-in for a function, which meanwhile means the original."""
    token = _RUNNING.set(_RUNNING.get() | {id(function)})
    try:
        yield Overloads.by_id[id(function)][1]
    finally:
        _RUNNING.reset(token)
