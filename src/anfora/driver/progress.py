"""Shows what a long compilation is doing, on one line of a terminal or a notebook."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anfora.driver.settings import config

_QUIET_SECONDS, _SECONDS_BETWEEN = 3.0, 0.25


class Progress:
    """Of all the compilations that one call needs."""

    def __init__(self) -> None:
        self.activity: Callable[[], str] = str
        """Says what is being done now. Another thread calls it."""
        self._seconds = 0.0

    @contextmanager
    def shown(self, title: str) -> Iterator[None]:
        """Encloses a compilation. The line is gone by the time that the user's code runs."""
        is_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
        if not (config.progress and sys.stderr and (is_notebook or sys.stderr.isatty())):
            yield
            return
        began, is_done = time.perf_counter() - self._seconds, threading.Event()
        thread = threading.Thread(target=self._show, args=(title, began, is_done), daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_done.set()
            thread.join()
            self._seconds = time.perf_counter() - began

    def _show(self, title: str, began: float, is_done: threading.Event) -> None:
        width, wait = 0, max(began + _QUIET_SECONDS - time.perf_counter(), 0)
        while not is_done.wait(wait):
            line = (
                f"anfora: compiling {title}, {time.perf_counter() - began:.0f} s: {self.activity()}"
            )
            line = "".join(filter(str.isprintable, line))[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)
            width, wait = len(line), _SECONDS_BETWEEN
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
