"""Whether the caller has asked NumPy to act on floating-point errors, which machine code cannot."""

from __future__ import annotations

import sys

import numpy as np

from anfora.errors import CompileError, Position

_STATE = getattr(sys.modules.get("numpy._core.umath"), "_extobj_contextvar", None)

current = _STATE.get if _STATE else np.geterr
"""Gives NumPy's present error state, as an object that never changes. `np.geterr` is slower."""
passive: object = None
"""The last state that was found to ask for no action, so that most calls need only compare."""


def active_modes() -> dict[str, str]:
    """The kinds of error for which the present state does more than warn, each with its mode."""
    global passive
    modes = {kind: str(x) for kind, x in np.geterr().items() if x not in ("ignore", "warn")}
    if not modes:
        passive = current()
    return modes


def refusal(position: Position | None) -> CompileError:
    """The error for a call under the present state, of a function that CPython may not run."""
    modes = active_modes()
    asked = ", ".join(f'{kind}="{mode}"' for kind, mode in modes.items())
    quiet = ", ".join(f'{kind}="warn"' for kind in modes)
    return CompileError(
        f"NumPy's error state has {asked}, but compiled code cannot detect floating-point errors",
        position,
        f"Make the call within `with np.errstate({quiet})`, and test the result with np.isfinite.",
    )
