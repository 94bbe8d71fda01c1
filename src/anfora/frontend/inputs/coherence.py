"""Keeps a callback and the compiled code that calls it agreed on the caller's objects.

Compiled code works on copies. So before a callback, what was assigned is written back to the
objects that the callback can reach. One that changes what compiled code uses is an error.
"""

from __future__ import annotations

import functools
import itertools
import operator
import zlib
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from anfora.boundary.fields import ITEMS, container_base
from anfora.boundary.signature import MISSING, Lookup
from anfora.frontend.inputs.input_kinds import OuterVariable, content_of
from anfora.frontend.inputs.reach import Reach, memory_key
from anfora.frontend.inputs.watching import Watch
from anfora.frontend.state.values import CONTAINERS, LENGTH, WHOLE

_MOST_UNASKED, _MOST_UNASKED_ITEMS = 100, 50
"""How often in a run, and up to what size, an input is written back although nothing may see it."""


class Written(NamedTuple):
    """The containers of one input that the program writes, and how to bring them up to date."""

    containers: Sequence[Any]
    write_back: Callable[[], list[Any]]
    """Gives the arrays and containers that Python did not have before."""
    holds_host_values: bool


class Used(NamedTuple):
    """An input that the program uses, and which a callback must therefore not change."""

    name: str
    """A phrase for the error's message."""
    key: Hashable
    """The input's key in a `Reach`, or None if any callback may reach it."""
    state: Callable[[], Sequence[Any]]
    """Gives items that stay the same, by `compare`, for as long as the input does."""
    compare: Callable[[Any, Any], Any] = operator.is_


def key_of(container: Any) -> Hashable:
    """The key by which a `Reach` knows a container."""
    return container.key if isinstance(container, OuterVariable) else id(container)


def used_container(container: Any, keys: Collection[Any]) -> Used:
    """Watch the `keys` of a container that the program reads, which may be `WHOLE` or `LENGTH`."""
    lengths: dict[int, object] = {}  # Equal ints need not be one object.

    def state() -> list[Any]:
        content: Any = content_of(container) or ()
        if container_base(type(container)):  # Its `ITEMS` are a new copy each time.
            items = content.pop(ITEMS)
            return [*_all_of(content), *_all_of(items)]
        if WHOLE in keys:
            return _all_of(content)
        named = [content.get(key, MISSING) for key in keys] if isinstance(content, dict) else []
        return [*named, lengths.setdefault(len(content), object()) if LENGTH in keys else None]

    name = "a variable" if isinstance(container, OuterVariable) else f"a {type(container).__name__}"
    return Used(name, key_of(container), state)


def _all_of(content: Any) -> list[Any]:
    return [*content, *(content.values() if isinstance(content, dict) else ())]


def used_variable(lookup: Lookup) -> Used:
    """Watch which object a lookup gives."""
    return Used(f"`{lookup.key}`", None, lambda: [lookup.get()])


def used_array(array: Any) -> Used:
    """Watch an array's contents, by a checksum."""

    def state() -> list[int]:
        return [zlib.crc32(np.ascontiguousarray(array).data)]

    return Used("an array", memory_key(array), state, operator.eq)


class Copies:
    """The inputs that one running call has copied: those that it writes, and those that it uses.

    If the call may trap, `undo` takes what would undo each write-back.
    """

    def __init__(
        self,
        written: Sequence[Written],
        used: Callable[[], Iterable[Used]],
        undo: list[Callable[[], object]] | None,
    ) -> None:
        self.written, self.used = written, functools.cache(lambda: list(used()))
        self._undo = undo
        self._reaches: dict[int, Reach] = {}
        self._unasked = itertools.count()

    def write_back_for(self, function: Any) -> None:
        """Bring up to date the written containers that the callback `function` can reach."""
        self.write_back_within(functools.partial(self._reach_of, function))

    def _reach_of(self, function: Any) -> Reach:
        if id(function) not in self._reaches:
            self._reaches[id(function)] = Reach(function)
        return self._reaches[id(function)]

    def write_back_within(self, reach: Callable[[], Reach]) -> list[Any]:
        new = []
        for containers, write_back, _ in self.written:
            if self._is_cheap(containers) or any(map(reach().has, map(key_of, containers))):
                watch = Watch()
                for container in containers if self._undo is not None else ():
                    watch.add_container(container)
                new += write_back()
                if self._undo is not None:
                    self._undo += (change.undo for change in watch.changes())
        return new

    def _is_cheap(self, containers: Sequence[Any]) -> bool:
        """Whether to write back without the search, which in a package takes milliseconds."""
        sizes = (len(x) for x in containers if type(x) in CONTAINERS)
        is_small = len(containers) <= _MOST_UNASKED_ITEMS and sum(sizes) <= _MOST_UNASKED_ITEMS
        return is_small and next(self._unasked) < _MOST_UNASKED


COPIES: ContextVar[Copies | None] = ContextVar("anfora.copies", default=None)
"""The copies of the running call, if its program has callbacks."""


@contextmanager
def in_python(function: Any) -> Iterator[None]:
    """Enclose a callback: write back what it can reach, and raise if it changes what is in use."""
    if (copies := COPIES.get()) is None:
        yield
        return
    copies.write_back_for(function)
    states, token = [each.state() for each in copies.used()], COPIES.set(None)
    try:
        yield
    finally:
        COPIES.reset(token)
    for (name, key, state, compare), old in zip(copies.used(), states, strict=True):
        has_changed = len(new := state()) != len(old) or not all(map(compare, old, new))
        # What the callback cannot reach was changed by another thread.
        if has_changed and (key is None or Reach(function).may_name(key)):
            raise RuntimeError(
                f"a callback has changed {name} that the compiled function uses, and may have a "
                "copy of. Return the new value from the callback, and assign it in compiled code."
            )
