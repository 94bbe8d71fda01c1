"""The parts of `contextlib` whose own source cannot be compiled."""

from __future__ import annotations

import contextlib
from typing import Any

from anfora.library.core.registry import implements


@implements(contextlib._GeneratorContextManager.__init__)
def start_manager(self: Any, func: Any, args: Any, kwds: Any) -> None:
    """It leaves out the copy of the docstring, which a local function does not have here."""
    self.gen = func(*args, **kwds)
    self.func, self.args, self.kwds = func, args, kwds
