"""Numba takes a function's globals as constants, so it goes on using their old values."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from anfora.boundary.signature import Lookup
from anfora.frontend.state.refusals import refuse
from anfora.frontend.state.trace import current
from anfora.library.numba.members import is_any

_SCALARS = (int, float, complex, str, np.generic, enum.Enum)


def guard_frozen_globals(function: FunctionType, compiled: Iterable[Any]) -> None:
    """Refuse a function whose globals are no longer those in what Numba has `compiled` of it."""
    for name in function.__code__.co_names:
        if isinstance(function.__globals__.get(name), _SCALARS):
            current().outside.guard(function.__globals__, name, owner=function.__globals__)
    # What came from Numba's disk cache has no IR.
    bodies = (getattr(result.type_annotation, "blocks", {}) for result in compiled)
    for name, then in (pair for blocks in bodies for pair in _globals_in(blocks)):
        now = Lookup(function.__globals__, name).get()
        is_comparable = isinstance(then, _SCALARS) and isinstance(now, _SCALARS)
        # A function that was inlined brings globals of its own, perhaps from another module.
        if is_comparable and name in function.__code__.co_names and repr(now) != repr(then):
            refuse(
                f"`{name}` is {now!r}, but Numba compiled {function.__name__} when it was {then!r}",
                f"Pass it as an argument, or call {function.__name__}.recompile().",
            )


def _globals_in(blocks: dict[int, Any]) -> Iterator[tuple[str, Any]]:
    """The globals in Numba's IR of a function, and of its parallel loops."""
    for statement in (x for block in blocks.values() for x in block.body):
        if is_any(statement, "parfors.parfor:Parfor"):
            yield from _globals_in(statement.loop_body)
        elif is_any(statement, "core.ir:Assign") and is_any(statement.value, "core.ir:Global"):
            yield statement.value.name, statement.value.value
