"""Follows active values through CPython, as the host ops run. See Note [Cut derivatives]."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from anfora.boundary.host_state import Exposure, Taint
from anfora.errors import CompileError, Position
from anfora.frontend.host.outlines import FoundArray, FoundGroup

ADVICE = (
    "If no derivative passes this way, wrap what goes in with anfora.stop_gradient. If one does, "
    "give the function a stand-in with anfora.overload, which may have a custom rule."
)
ADVICE_IN_RULE = (
    "A custom rule covers only its function's result. If the call only reads that array, make the "
    "array read-only, or make the call through anfora.pure_callback."
)
_LEAST_SPELLING = 2**31
"""An int of this size is no count or index, and may hold the digits of a float."""
_DECIMAL = re.compile(r"\d[.e][-+]?\d")


def source_of(
    taint: Taint, own: Exposure, time: int, handles: Iterable[int], marks: Mapping[str, Any]
) -> Exposure | None:
    """The op by which an active value has got to this one's operands, if one has."""
    if marks.get("sees"):
        return own
    if marks.get("relays") and time >= taint.floats_since:
        return taint.floats
    return next((taint.handles[x] for x in handles if x in taint.handles), None)


def spread(taint: Taint, source: Exposure, time: int) -> None:
    """Unknown code has been given an active value."""
    if time < taint.state_since:
        taint.state, taint.state_since = source, time


def deliver_floats(
    taint: Taint, source: Exposure, time: int, position: Position | None, marks: Mapping[str, Any]
) -> None:
    """A tainted op gives floats. Raises if they lead to the differentiated result."""
    if marks.get("feeds"):
        raise cut_derivative(source, position, marks)
    if time < taint.floats_since:
        taint.floats, taint.floats_since = source, time


def refuse_escape(held: Exposure, position: Position | None, marks: Mapping[str, Any]) -> None:
    """An op gives floats that may depend on a held value. Raises if no rule covers them."""
    if marks.get("escapes"):
        cause = (
            "a number comes back from CPython here, and may depend on a differentiated value that "
            f"a function with a custom rule left there at {held.position}"
        )
        advice = "Have that function return it, or pass it through anfora.stop_gradient."
        raise CompileError(cause, position, advice)


def may_spell(found: Any) -> bool:
    """Whether a capture's ints, or its keys, which become constants, may hold a float's digits."""
    if type(found) is FoundGroup:
        keys = found.keys or ()
        return any(map(_DECIMAL.search, map(str, keys))) or any(
            map(may_spell, (*keys, *found.parts))
        )
    numbers = found.contents if type(found) is FoundArray else found
    is_int = isinstance(numbers, (int, np.integer)) or (
        type(numbers) is np.ndarray and numbers.dtype.kind in "iu"
    )
    return is_int and bool(np.any(abs(numbers) >= _LEAST_SPELLING))


def cut_derivative(
    source: Exposure, position: Position | None, marks: Mapping[str, Any]
) -> CompileError:
    if source.position == position:
        cause = f"{source.cause}, and the derivative passes through it"
    else:
        cause = (
            f"a number comes back from CPython here, and may depend on the differentiated value "
            f"that went there at {source.position}, where {source.cause}"
        )
    error = CompileError(cause, position, ADVICE)
    others = dict.fromkeys(op.exposure for op in marks.get("cuts", ()))
    error.others = [(x.cause, x.position) for x in others if x.position != position]
    return error
