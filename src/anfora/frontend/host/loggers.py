"""A call that would log at a level which is turned off compiles to nothing."""

from __future__ import annotations

import functools
import io
import logging
import sys
from types import MethodType
from typing import Any

from anfora.errors import is_installed
from anfora.frontend.state.trace import current

LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "critical": logging.CRITICAL,
}


class _Switch:
    """A lookup's holder, which says whether a logger takes records of one level."""

    def __init__(self, logger: logging.Logger | None, level: int) -> None:
        self._logger, self._level = logger, level

    @property
    def is_on(self) -> bool:
        if self._logger is None and not logging.root.handlers:
            return True  # The module's own functions then set one up.
        return bool((self._logger or logging.root).isEnabledFor(self._level))

    @is_on.setter
    def is_on(self, _: bool) -> None:
        """A trap need not undo a change: from then on the logger is always called."""


_switch_of = functools.cache(_Switch)


def keeps_records(callee: Any) -> bool:
    """Whether this is a call of logging whose record the user's own code could get hold of."""
    logger = getattr(callee, "__self__", None)
    if getattr(callee, "__module__", None) != "logging":
        return False
    logger = logger if isinstance(logger, logging.Logger) else logging.root
    while logger:
        for handler in (*logger.handlers, *logger.filters):
            is_in_memory = type(handler).__module__.startswith("logging") and (
                isinstance(getattr(handler, "stream", None), io.StringIO)
                or hasattr(handler, "buffer")
                or hasattr(handler, "queue")
            )
            module = sys.modules.get(getattr(handler, "__module__", ""))
            if is_in_memory or not is_installed(getattr(module, "__file__", None) or ""):
                return True
        logger = logger.parent if logger.propagate else None
    return False


def is_silent(callee: Any) -> bool:
    """Whether this is a call such as `log.debug` that does nothing. Each call checks that again."""
    name, trace = getattr(callee, "__name__", None), current()
    if name not in LEVELS:
        return False
    if isinstance(callee, MethodType) and callee.__func__ is getattr(logging.Logger, name):
        logger: Any = callee.__self__
    elif callee is getattr(logging, name):
        logger = None
    else:
        return False
    switch = _switch_of(logger, LEVELS[name])
    identity = id(switch), "is_on"
    if trace.hosting and identity in trace.hosting.experience.host_owned:
        return False
    trace.plan.constants.add((identity,))
    return trace.outside.look_up(switch, "is_on", "a level of logging") is False
