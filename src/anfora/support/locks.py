"""Locks that a forked child can take."""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager
from typing import Any


def fork_safe_lock() -> AbstractContextManager[object]:
    """A reentrant lock that no other thread holds in the child of a `fork`."""
    hold_across_fork(lock := threading.RLock())
    return lock


def hold_across_fork(lock: AbstractContextManager[Any]) -> None:
    """Make `fork` wait for the lock, or the child would inherit half of another thread's work.

    `fork` takes such locks in the reverse of the order in which they were given here.
    """

    def release() -> None:
        lock.__exit__(None, None, None)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.__enter__, after_in_parent=release, after_in_child=release)
