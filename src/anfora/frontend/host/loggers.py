"""A call that would log at a level which is turned off compiles to nothing."""

from __future__ import annotations

import functools
import io
import logging
import sys
from collections.abc import Iterator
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


def handlers_of(callee: Any) -> Iterator[Any]:
    """The handlers and filters that a call would give a record to, if it is one of logging."""
    logger = getattr(callee, "__self__", None)
    if getattr(callee, "__module__", None) != "logging":
        return
    logger = logger if isinstance(logger, logging.Logger) else logging.root
    while logger:
        yield from (*logger.handlers, *logger.filters)
        logger = logger.parent if logger.propagate else None


def _is_users(handler: Any) -> bool:
    module = sys.modules.get(getattr(handler, "__module__", ""))
    return not is_installed(getattr(module, "__file__", None) or "")


def _is_in_memory(handler: Any) -> bool:
    return type(handler).__module__.startswith("logging") and (
        isinstance(getattr(handler, "stream", None), io.StringIO)
        or hasattr(handler, "buffer")
        or hasattr(handler, "queue")
    )


def users_handlers(callee: Any) -> list[Any]:
    """The handlers and filters of the user's own that this call would run."""
    return list(filter(_is_users, handlers_of(callee)))


def keeps_records(callee: Any) -> bool:
    """Whether this is a call of logging whose record the user's own code could get hold of."""
    return any(_is_in_memory(x) or _is_users(x) for x in handlers_of(callee))


def _switch_for(callee: Any) -> _Switch | None:
    if (name := getattr(callee, "__name__", None)) not in LEVELS:
        return None
    if isinstance(callee, MethodType) and callee.__func__ is getattr(logging.Logger, name):
        return _switch_of(callee.__self__, LEVELS[name])
    return _switch_of(None, LEVELS[name]) if callee is getattr(logging, name) else None


def is_turned_off(callee: Any) -> bool:
    """Whether this is a call of logging that would now do nothing."""
    return (switch := _switch_for(callee)) is not None and not switch.is_on


def is_silent(callee: Any) -> bool:
    """Whether this is a call such as `log.debug` that does nothing. Each call checks that again."""
    if (switch := _switch_for(callee)) is None:
        return False
    trace, identity = current(), (id(switch), "is_on")
    if trace.hosting and identity in trace.hosting.experience.host_owned:
        return False
    trace.plan.constants.add((identity,))
    return trace.outside.look_up(switch, "is_on", "a level of logging") is False
