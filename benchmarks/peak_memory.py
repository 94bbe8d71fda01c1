"""How far a process's resident memory rises above a mark. This needs Linux and glibc."""

import ctypes
import gc
import re
import time
from pathlib import Path

_PROCESS = Path("/proc/self")


def _megabytes(field):
    status = (_PROCESS / "status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024 / 1e6


class PeakMemory:
    def __init__(self):
        self._start = None
        self.seconds_spent = 0.0
        """In `mark`, which a timing around it should leave out."""

    def mark(self):
        """Free memory goes back to the system first, or its reuse would not show."""
        began = time.perf_counter()
        try:
            gc.collect()
            ctypes.CDLL("libc.so.6").malloc_trim(0)
            (_PROCESS / "clear_refs").write_text("5")  # Resets the high-water mark.
            self._start = _megabytes("VmRSS")
        except OSError:
            self._start = None
        self.seconds_spent += time.perf_counter() - began

    def megabytes(self):
        """None if there is no mark."""
        return self._start and max(_megabytes("VmHWM") - self._start, 0.0)
