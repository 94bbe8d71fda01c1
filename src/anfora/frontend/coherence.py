"""Keeps a callback and the compiled code that calls it agreed on the caller's containers.

Compiled code works on copies. So what it has assigned is written back before each callback, and a
callback that changes what compiled code has a copy of, and reads, is an error.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from anfora.frontend.models import content_of
from anfora.frontend.values import LENGTH, WHOLE
from anfora.layout import MISSING, Lookup


class Copies:
    """What one call has copied. `reads` gives each container with the keys that the code reads."""

    def __init__(
        self,
        write_back: Callable[[], None],
        reads: Callable[[], Sequence[tuple[Any, Collection[Any]]]],
        lookups: Sequence[Lookup],
    ) -> None:
        self.write_back, self._reads, self._lookups = write_back, reads, lookups

    def watch(self) -> Callable[[], None]:
        """Gives a function that raises if any of it has changed since."""
        reads = self._reads()
        before = [_parts(*pair) for pair in reads], [x.get() for x in self._lookups]

        def verify() -> None:
            for (container, keys), old in zip(reads, before[0], strict=True):
                if not _are_same(old, _parts(container, keys)):
                    _object(f"a {type(container).__name__}")
            for lookup, old in zip(self._lookups, before[1], strict=True):
                if lookup.get() is not old:
                    _object(f"`{lookup.key}`")

        return verify


COPIES: ContextVar[Copies | None] = ContextVar("anfora.copies", default=None)
"""Those of the running call."""


@contextmanager
def in_python() -> Iterator[None]:
    """Encloses a callback."""
    if (copies := COPIES.get()) is None:
        yield
        return
    copies.write_back()
    verify, token = copies.watch(), COPIES.set(None)
    try:
        yield
    finally:
        COPIES.reset(token)
    verify()


def _parts(container: Any, keys: Collection[Any]) -> tuple[int, list[Any]]:
    content = content_of(container) or ()
    if WHOLE in keys:
        return len(content), [*content, *(content.values() if isinstance(content, dict) else ())]
    named = [content.get(key, MISSING) for key in keys] if isinstance(content, dict) else []
    return len(content) * (LENGTH in keys), named


def _are_same(old: tuple[int, list[Any]], new: tuple[int, list[Any]]) -> bool:
    return old[0] == new[0] and all(map(operator.is_, old[1], new[1]))


def _object(what: str) -> None:
    raise RuntimeError(
        f"a callback has changed {what} that the compiled function reads, and has a copy of. "
        "Return the new value from the callback, and assign it in compiled code."
    )
