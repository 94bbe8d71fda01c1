"""Copies of arrays that show whether they were written to, even if no number has changed.

A copy lies in a private mapping of a scratch file. Its pages follow the file until they are written
to, so changing the file afterwards tells which were. The array itself is an ordinary writable one.
"""

from __future__ import annotations

import mmap
import os
import tempfile
import threading
from typing import Any

import numpy as np

_PAGE, _LEAST_BYTES = mmap.PAGESIZE, 2**24


class _Arena:
    """Two mappings of one file. The pages from `start` on are free."""

    def __init__(self, size: int) -> None:
        with tempfile.TemporaryFile() as file:
            file.truncate(size)
            self.shared = np.frombuffer(mmap.mmap(file.fileno(), size), np.uint8)
            self.private = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY)
        self.start, self.process = 0, os.getpid()


_THIS_THREAD = threading.local()


def _arena_for(size: int) -> _Arena:
    arena: _Arena | None = getattr(_THIS_THREAD, "arena", None)
    if not (arena and arena.process == os.getpid() and arena.start + size <= len(arena.shared)):
        arena = _THIS_THREAD.arena = _Arena(max(size, _LEAST_BYTES))
    return arena


class Pages:
    """The memory of one copy, from when it is lent until `release`."""

    def __init__(self, nbytes: int) -> None:
        size = -(-nbytes // _PAGE) * _PAGE
        self._arena = arena = _arena_for(size)
        self._start, arena.start = arena.start, arena.start + size
        self._shared = arena.shared[self._start : arena.start]
        self._private = np.frombuffer(arena.private, np.uint8, size, self._start)

    def copy_of(self, array: Any) -> Any:
        layout = array.shape, array.dtype
        order: Any = "F" if array.flags.fnc else "C"
        np.ndarray(*layout, self._shared, order=order)[...] = array
        return np.ndarray(*layout, self._arena.private, self._start, order=order)

    def were_written(self) -> bool:
        probes, seen = self._shared[::_PAGE], self._private[::_PAGE]
        before = seen.tobytes()
        probes ^= 1
        has_stayed = (seen == np.frombuffer(before, np.uint8)).any()
        probes ^= 1
        return bool(has_stayed)

    def release(self, *, is_spent: bool) -> None:
        """Give the pages back, unless they were written to or the copy lives on."""
        if not is_spent and self._arena.start == self._start + len(self._shared):
            self._arena.start = self._start
