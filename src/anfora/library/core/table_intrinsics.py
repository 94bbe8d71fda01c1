"""The intrinsics behind the library's lists, deques, dicts and sets, and a registry of methods.

A resizable container is a run of rows in memory. A list's row is its item, a dict's is (key,
value), and a set's is (key,).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from anfora.library.core.registry import Function

METHODS: dict[tuple[type, str], Callable[..., Any]] = {}
"""Methods by class and name. One also serves containers of fixed outline, if no intrinsic does."""


def method_of(*classes: type, name: str = "") -> Callable[[Function], Function]:
    """Registers a method of these classes. Its default name is the function's, less a last `_`."""

    def register(function: Function) -> Function:
        METHODS.update({(cls, name or function.__name__.rstrip("_")): function for cls in classes})
        return function

    return register


def is_resizable(value: Any) -> Any:
    """Whether only the running program knows the container's length."""


def empty_like(model: Any, cls: type) -> Any:
    """A new resizable container, for rows like those of `model`, which may be None."""


def row_at(container: Any, position: int) -> Any:
    """The row at a position, which must be in range."""


def set_row(container: Any, position: int, row: Any) -> None:
    """Replaces the row at a position, which must be in range."""


def resize(container: Any, front: int = 0, back: int = 0) -> None:
    """Add this many rows at each end, to be written next. A negative count removes rows."""


def reallocate(container: Any, first: int, room: int) -> None:
    """Move the rows to a new table with this much room, from position `first` on."""


def limit_of(queue: Any) -> Any:
    """A deque's `maxlen`, or -1."""


def set_limit(queue: Any, limit: int) -> None:
    """Sets a deque's `maxlen`."""


def has_floats(key: Any) -> Any:
    """Whether any part of a key may be a float."""


def index_of(keyed: Any) -> Any:
    """The hash table of a dict or set."""


def set_index(keyed: Any, index: Any) -> None:
    """Replaces the hash table."""


def links_of(mapping: Any) -> Any:
    """The links between a dict's rows. There are none while the rows are in order."""


def set_links(mapping: Any, links: Any) -> None:
    """Replaces the links."""


def hash_of(key: Any) -> Any:
    """An int that is equal for equal keys, with all its bits mixed."""


def members(value: Any) -> Any:
    """The iterable, for a use that does not depend on its order. A set can be iterated only so."""


def is_constant(value: Any) -> Any:
    """Whether the value, or every item of a list, is known when compiling."""
