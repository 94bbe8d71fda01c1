"""A tape that has outlived the call which wrote it, as Python holds it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from anfora.boundary.journal import JOURNAL, Journal, run_with
from anfora.boundary.strided_copies import copy_with_strides

_FILLED: ContextVar[KeptTape] = ContextVar("anfora.tape")
"""The tape that the running call is to fill."""


class KeptTape:
    """Owns all that a deferred reverse pass reads, and frees it on being dropped."""

    def __init__(self, unchanging: Iterable[Any] = ()) -> None:
        """The caller sees to it that the `unchanging` arrays are not written, so none is copied."""
        self._unchanging = {id(array): array for array in unchanging}
        self._arrays: list[Any] = []
        self._journal: Journal | None = None
        self._entry: Callable[..., None]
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

    def pull(self, cotangents: Any, gradients: Any) -> None:
        """Run the reverse pass, from the dense float64 vector `cotangents` into `gradients`.

        Pulls share the shadows, so they take turns.
        """
        with self._lock:
            if self._is_busy:
                raise RuntimeError("a pullback cannot be called from within itself")
            try:
                self._is_busy = True
                journal = self._journal and self._journal.fork()
                run_with(journal, self._entry, self._memory, cotangents, gradients)
            finally:
                self._is_busy = False


# Native code calls these two as it ends.


def copy_input(array: Any) -> Any:
    """Copy an array that Python could still change, and have the tape keep the copy."""
    if id(array) in (tape := _FILLED.get())._unchanging:
        return array
    tape._arrays.append(copy := copy_with_strides(array))
    return copy


def receive(entry: Callable[..., None], memory: object) -> None:
    """Give the tape the entry of the reverse pass, and the memory that it reads."""
    tape = _FILLED.get()
    tape._entry, tape._memory, tape._journal = entry, memory, JOURNAL.get()
