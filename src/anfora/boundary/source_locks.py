"""The locks of NumPy's sources of random numbers, which before NumPy 2.4 are not reentrant."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakKeyDictionary

from anfora.boundary.random_sources import core_of

_PLAIN = type(threading.Lock())
_TURNS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class _WithTurn:
    """A plain lock, and a reentrant one that keeps other compiled calls out while it is let go."""

    def __init__(self, plain: Any) -> None:
        self._plain, self._turn = plain, _TURNS.setdefault(plain, threading.RLock())

    def acquire(self, timeout: float) -> bool:
        if not self._turn.acquire(timeout=timeout):
            return False
        if not (is_acquired := bool(self._plain.acquire(timeout=timeout))):
            self._turn.release()
        return is_acquired

    def release(self) -> None:
        self._plain.release()
        self._turn.release()


def _own_lock(source: Any) -> Any:
    return getattr(core_of(source), "lock", None)


def lock_of(source: Any) -> Any:
    """What a compiled call holds while it draws from a source, or None if that has no lock."""
    lock = _own_lock(source)
    return _WithTurn(lock) if isinstance(lock, _PLAIN) else lock


def call_holding(
    held: Iterable[Any], function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Calls a function that may take the locks of the `held` sources, which this thread has."""
    plain = [lock for lock in map(_own_lock, held) if isinstance(lock, _PLAIN)]
    for lock in plain:
        lock.release()
    try:
        return function(*args, **kwargs)
    finally:
        for lock in plain:
            lock.acquire()


def is_reentrant(source: Any) -> bool:
    return not isinstance(_own_lock(source), _PLAIN)
