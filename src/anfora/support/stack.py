"""Room on the stack for the compiler, which recurses as deeply as the user's code is nested."""

from __future__ import annotations

import contextvars
import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from anfora.support.locks import fork_safe_lock

Result = TypeVar("Result")

EXTRA_FRAMES = 20_000
"""By how much Python's recursion limit is raised while compiling."""
_ENOUGH_BYTES, _OWN_BYTES = 7 * 2**20, 64 * 2**20
"""The least stack that will do, and the size that a thread of the compiler's own gets."""
_THIS_THREAD = threading.local()
_RESIZING = fork_safe_lock()
"""The size of new threads' stacks is one setting for the whole process."""


def on_large_stack(work: Callable[[], Result]) -> Result:
    """`work()`, on a thread of its own unless this one's stack is known to be large enough."""
    if not hasattr(_THIS_THREAD, "has_room"):
        _THIS_THREAD.has_room = _stack_bytes() >= _ENOUGH_BYTES
    if _THIS_THREAD.has_room:
        return work()
    outcome, context = Future[Result](), contextvars.copy_context()

    def run() -> None:
        _THIS_THREAD.has_room = True
        try:
            outcome.set_result(context.run(work))
        except BaseException as error:
            outcome.set_exception(error)

    with _RESIZING:
        usual = threading.stack_size(_OWN_BYTES)
        try:
            threading.Thread(target=run, name="anfora compiler", daemon=True).start()
        finally:
            threading.stack_size(usual)
    return outcome.result()


def _stack_bytes() -> int:
    """The size of this thread's stack, or 0 if that is not known, as anywhere but on Linux."""
    size = ctypes.c_size_t()
    if sys.platform == "linux":
        libc, attributes = ctypes.CDLL(None), (ctypes.c_int64 * 32)()
        if not libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes):
            libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
            libc.pthread_attr_destroy(attributes)
    return size.value
