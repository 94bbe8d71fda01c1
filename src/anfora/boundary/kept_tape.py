"""A tape that has outlived the call which wrote it, as Python holds it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from anfora.boundary.journal import JOURNAL, Journal, run_with
from anfora.boundary.strided_copies import copy_with_strides
from anfora.errors import WrongGuessError

_FILLED: ContextVar[KeptTape] = ContextVar("anfora.tape")
"""The tape that the running call is to fill."""
_HAVE_GUESSED_WRONG: WeakSet[Callable[..., Any]] = WeakSet()
"""The entries whose pulls no longer speculate."""


class KeptTape:
    """Owns all that a deferred reverse pass reads, and frees it on being dropped."""

    def __init__(self, unchanging: Iterable[Any] = ()) -> None:
        """The caller sees to it that the `unchanging` arrays are not written, so none is copied."""
        self._unchanging = {id(array): array for array in unchanging}
        self._arrays: list[Any] = []
        self._journal: Journal | None = None
        self._entry: Callable[..., Any]
        """The builtin that runs the reverse pass."""
        self._memory: object
        """The capsule that holds the call's live memory."""
        self._lock = threading.RLock()
        self._is_busy = False

    def fill(self, forward: Callable[..., Any], *args: Any) -> Any:
        """Call a compiled function whose reverse pass is deferred."""
        token = _FILLED.set(self)
        try:
            return forward(*args)
        finally:
            _FILLED.reset(token)

    def pull(self, cotangents: Any, size: int) -> Any:
        """Run the reverse pass on a dense float64 vector, and give the vector of `size` gradients.

        Pulls share the shadows, so they take turns.
        """
        with self._lock:
            if self._is_busy:
                raise RuntimeError("a pullback cannot be called from within itself")
            try:
                self._is_busy = True
                if self._entry not in _HAVE_GUESSED_WRONG:
                    with suppress(WrongGuessError):
                        return self._run(cotangents, size, True)
                    _HAVE_GUESSED_WRONG.add(self._entry)
                return self._run(cotangents, size, False)
            finally:
                self._is_busy = False

    def _run(self, cotangents: Any, size: int, may_guess: bool) -> Any:
        journal = self._journal and self._journal.fork()
        return run_with(journal, self._entry, self._memory, cotangents, size, may_guess)


# Native code calls these two as it ends.


def copy_input(array: Any) -> Any:
    """Copy an array that Python could still change, and have the tape keep the copy."""
    if id(array) in (tape := _FILLED.get())._unchanging:
        return array
    tape._arrays.append(copy := copy_with_strides(array))
    return copy


def receive(entry: Callable[..., Any], memory: object) -> None:
    """Give the tape the entry of the reverse pass, and the memory that it reads."""
    tape = _FILLED.get()
    tape._entry, tape._memory, tape._journal = entry, memory, JOURNAL.get()
