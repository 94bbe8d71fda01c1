"""The interpreter's way to leave an operation to CPython. `host/calls.py` implements it."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from anfora.boundary.journal import JOURNAL
from anfora.frontend.state.experience import Experience
from anfora.frontend.state.refusal_error import Reason
from anfora.frontend.state.values import Cell, Host, Value
from anfora.ir.failure import Existing
from anfora.support.frozen import frozen


class Conduct(enum.Enum):
    """What a host op is known to do, besides giving its result."""

    PURE = "nothing, and its result follows from its operands"
    OBSERVER = "it has effects, but hands nothing on to later ops, as logging does"
    DRAW = "it steps a source of random numbers, whose state has no derivative"
    GATHER = "it puts its other operands into the first, which is new"
    UNKNOWN = "anything"


@frozen
class ByName:
    """The function of a `Method` that CPython looks up, and calls, in one host op."""

    name: str

    def __call__(self, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(receiver, self.name)(*args, **kwargs)


def _exception_of(handle: Any) -> BaseException:
    journal = JOURNAL.get()
    assert journal is not None
    return journal.host.object_of(int(handle))  # type: ignore[no-any-return]


EXISTING = Existing(_exception_of)
"""Stands in a failure for the exception that its one run-time value is the handle of."""


def join_fields(*fields: Any) -> str:
    """An f-string, in CPython."""
    triples = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    return "".join(f"{{{how}:{{}}}}".format(value, spec) for value, how, spec in triples)


class Cursor:
    """An iteration in CPython. Asking twice for one item does not step it twice."""

    END: Any = object()

    def __init__(self, iterable: Any) -> None:
        self._items = iter(iterable)
        self._given: list[Any] = []

    def at(self, position: int) -> Any:
        while len(self._given) <= position:
            self._given.append(next(self._items, Cursor.END))
        return self._given[position]

    def step(self, _position: int) -> Any:
        """The same for an iteration with effects, which the journal keeps from being repeated."""
        return next(self._items, Cursor.END)


class Hosting(Protocol):
    experience: Experience

    def call(
        self,
        callee: Value,
        args: Sequence[Value],
        kwargs: Mapping[str, Value] | None = None,
        *,
        reason: Reason | None = None,
        conduct: Conduct | None = None,
        gives: Any = None,
    ) -> Value:
        """Emit a host op that makes this call, and give its result.

        `reason` says why it is not compiled. Without a `conduct`, that follows from the callee.
        `gives` is the class of the result, or a marker that it may be, if that is known. It
        may also be a model, as `expecting` takes in `library/core/array_likes.py`.
        """

    def member(self, value: Host, key: Value, *, is_item: bool) -> Value:
        """An attribute or an item as a lookup, or `UNBOUND`. `NotImplemented` if it cannot be."""

    def require_originals(self, operands: Sequence[Value]) -> None:
        """Code that may write to an array must get the host's own, and not a copy of it."""

    def take_over(self, cell: Cell, reason: Reason) -> Value:
        """Replace a new container by a host value, for good."""

    def array_of(self, value: Host, use: Callable[[Value], Value]) -> Value:
        """`use` of a host value's present contents, as an array."""
