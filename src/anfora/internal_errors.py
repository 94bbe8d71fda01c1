"""Turns a fault inside the compiler into an error that says where it was working."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anfora.errors import CompileError, Position
from anfora.ir import Apply, InvalidIRError


@contextmanager
def internal_errors_reported(
    part: Callable[[], str], position: Callable[[], Position | None]
) -> Iterator[None]:
    """Turn an unexpected exception in the block into a `CompileError`.

    `part()` names the part of the compiler that was running. `position()` is the place to report if
    the traceback shows no node.
    """
    try:
        yield
    except (CompileError, MemoryError, OSError):
        raise
    except RecursionError as fault:
        cause, advice = "this code is nested too deeply", "Split it into flatter steps."
        raise CompileError(cause, _last_worked_on(fault) or position(), advice) from None
    except Exception as fault:
        raise CompileError(
            f"Anfora has a fault in {part()}, which this code sets off ({type(fault).__name__})",
            _last_worked_on(fault) or position(),
            "Please report it, with the traceback above.",
        ) from fault


def _last_worked_on(fault: Exception) -> Position | None:
    """The position of the node in the innermost frame that has one, so no pass need keep a note."""
    held = [[fault.node]] if isinstance(fault, InvalidIRError) else []
    frames = [frame for frame, _ in traceback.walk_tb(fault.__traceback__)]
    held += ([frame.f_locals.get(name) for name in ("node", "site")] for frame in frames[::-1])
    nodes = (x for values in held for x in values if isinstance(x, Apply))
    return next((node.position for node in nodes if node.position), None)
