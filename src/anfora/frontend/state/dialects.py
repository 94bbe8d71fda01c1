"""Functions that are written as Python, but whose operators and calls have other semantics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import FunctionType
from typing import Any, Protocol

from anfora.frontend.state.values import Value

_MARK = "anfora dialect"


class Dialect(Protocol):
    def __hash__(self) -> int: ...

    def operate(self, op: Any, operands: Sequence[Value]) -> Value:
        """The result of an `Operator`, or NotImplemented where that is Python's."""

    def call(self, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
        """Interpret a call that is written in this dialect."""

    def display(self, container: Value) -> Value:
        """What stands for a list or dict that has just been written out, as in `[0, x]`."""

    def check_store(self, target: Value, key: Value, value: Value) -> None:
        """Refuse `target[key] = value` if it would not do what it does in Python."""


@lru_cache(maxsize=4096)
def in_dialect(function: FunctionType, dialect: Dialect) -> FunctionType:
    """A copy of a function that is read in a dialect, as are the functions nested in it."""
    parts = function.__name__, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, function.__globals__, *parts)
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy)[_MARK] = dialect
    return copy


def dialect_of(function: FunctionType) -> Dialect | None:
    return vars(function).get(_MARK)
