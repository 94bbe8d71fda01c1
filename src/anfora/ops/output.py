"""Ops that talk to the world outside the program."""

from __future__ import annotations

import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from anfora.boundary.journal import JOURNAL
from anfora.boundary.signature import IS_REPLAYING
from anfora.ir import Apply, Effect, Failure, Op
from anfora.ir.attributes import expect_fillable
from anfora.ir.failure import Template
from anfora.ir.types import UNIT, Type, expect, is_real_scalar
from anfora.llvm import runtime
from anfora.llvm.code import Code, Value
from anfora.ops.derivative_rules import ZERO


def _outside(name: str, act: Callable[..., None], message_of: Callable[..., Sequence[Any]]) -> Op:
    """Declares an op that calls `act(scalars, **attributes)` in Python, except in a replay.

    `message_of(**attributes)` gives the templates that the scalars fill.
    """

    def infer(*values: Type, **attrs: Any) -> Type:
        expect(all(map(is_real_scalar, values)), "needs real scalars")
        expect(len(values) <= runtime.MOST_REPORTED_VALUES, "too many values for one text")
        expect_fillable(message_of(**attrs), values)
        return UNIT

    def reference(*values: Any, **attrs: Any) -> tuple[()]:
        journal = JOURNAL.get()
        if not (IS_REPLAYING.get() or (journal and journal.has_printed())):
            act(values, **attrs)
        return ()

    def emit(code: Code, node: Apply, *values: Value) -> None:
        typed = [(value, arg.dtype) for value, arg in zip(values, node.args, strict=True)]
        runtime.call_python(code, partial(reference, **node.attrs), typed)

    return Op(name, infer, reference, derivative=ZERO, effects=Effect.OUTSIDE, emit=emit)


def _print(values: Sequence[Any], *, text: Template, flush: bool = False) -> None:
    print(text.filled(values), end="", file=sys.stdout, flush=flush)


def _warn(values: Sequence[Any], *, error: Failure) -> None:
    warning: Any = error.exception(values)
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    own = takewhile(lambda x: x.f_globals.get("__name__", "").startswith("anfora."), frames)
    warnings.warn(warning, stacklevel=len(list(own)) + 1)


print_ = _outside("print", _print, lambda text, flush=False: [text])
"""Writes a text, filled with scalars, to `sys.stdout`."""
warn = _outside("warn", _warn, lambda error: error.arguments)
"""Issues a warning."""
