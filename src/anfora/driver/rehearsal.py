"""Runs a translation in the interpreter, only to see what its host ops give. See Note [Traps]."""

from __future__ import annotations

import time
from collections.abc import Callable
from operator import getitem
from typing import Any, NoReturn

import numpy as np

from anfora.boundary.fields import read_field
from anfora.boundary.signature import Collection, Layout, Lookup, NDArray, Rows, Scalar, Translation
from anfora.errors import TrapError
from anfora.ir import Apply
from anfora.ir.interpreter import by_reference, run_entry
from anfora.ops.callback import callback
from anfora.ops.control import FIXED_RESULTS, graphs_run_by
from anfora.ops.differentiation.pullbacks import take_cotangents
from anfora.ops.differentiation.transforms import checkpoint, is_differentiated
from anfora.ops.host import call_host

_LEAST_SECONDS = 0.03


def rehearsal_of(translation: Translation, seconds: float) -> Callable[..., Any]:
    """An entry that always traps: at something new, or else after about `seconds` of its own."""

    def entry(*arguments: Any) -> NoReturn:
        given = [*zip(arguments, translation.arguments, strict=True)]
        try:
            for x, layout in translation.lookups:
                lookup = Lookup(arguments[x.holder], x.key) if type(x.holder) is int else x
                given.append((lookup.get(), layout))
            values = [_interpreted(*pair) for pair in given]
            values += translation.tables_for_interpreter(arguments)
            run_entry(translation.program, values, _Steps(max(seconds, _LEAST_SECONDS)))
        except (TrapError, KeyboardInterrupt):
            raise
        except BaseException:  # If it is the program's own, the machine code will raise it again.
            pass
        trap = TrapError()
        trap.translation = translation
        raise trap

    return entry


class _StopError(Exception):
    """Ends a rehearsal that can show no more."""


class _Steps:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __call__(self, node: Apply, operands: list[Any]) -> Any:
        if self._seconds < 0 or node.op in (is_differentiated, take_cotangents):
            raise _StopError
        if node.op in FIXED_RESULTS:
            results = operands[0](*operands[1:])
            if node.op is not checkpoint:
                raise _StopError
            return results
        began = time.perf_counter()
        if node.op in (call_host, callback) or graphs_run_by(node):
            self._seconds -= 1e-5  # CPython's work is not wasted, as the journal keeps it.
            return by_reference(node, operands)
        with np.errstate(all="ignore"):
            value = by_reference(node, operands)
        self._seconds -= time.perf_counter() - began + 3e-6
        return value


def _interpreted(value: Any, layout: Layout) -> Any:
    """An input as the interpreter holds it."""
    if isinstance(layout, Scalar):
        return layout.dtype.type(value)
    if isinstance(layout, (NDArray, Rows)):
        return np.asarray(value) if isinstance(layout, NDArray) else value
    if not isinstance(layout, Collection):
        return ()
    if layout.keys is None:
        return tuple(_interpreted(*pair) for pair in zip(value, layout.items, strict=True))
    read = getitem if layout.cls is dict else getattr if layout.by_attribute else read_field
    parts = (read(value, key) for key in layout.keys)
    return dict(zip(layout.keys, map(_interpreted, parts, layout.items), strict=True))
