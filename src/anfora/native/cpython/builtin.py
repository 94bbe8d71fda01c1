"""Makes a callable CPython builtin of a compiled variant, whether it is new or from the cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anfora.ir.nodes import StepFunctions
from anfora.ir.types import DType
from anfora.native.cpython import offsets
from anfora.native.jit import MachineCode, ObjectCode, Recall

CALL = "call"
"""The name of the generated function that Python calls."""
PULL = "pull"
"""The name of the generated function that runs a deferred reverse pass."""
SECOND_ENTRY: Any = object()
"""Stands among a binary's objects for the builtin of `PULL`."""
DISPATCHER: Any = object()
"""Stands among a binary's objects for the function that runs its callbacks."""

Callbacks: TypeAlias = tuple[tuple[Callable[..., object], tuple[DType, ...] | None], ...]
"""Python functions, each with the dtypes of its scalars, or None if it takes Python ints."""


class Binary(NamedTuple):
    """Object code, and the Python objects and functions that it refers to by number."""

    code: ObjectCode
    objects: tuple[Any, ...]
    callbacks: Callbacks
    step_functions: StepFunctions = ()
    """The comparisons that make a derivative zero, to warn of wherever the code is loaded."""


def load(binary: Binary, recall: Recall, wrap_pull: Callable[[Any], Any]) -> Callable[..., Any]:
    """Link a binary, and give the builtin that calls it. `wrap_pull` wraps its second entry."""
    offsets.verify_offsets()
    machine_code = MachineCode(binary.code, recall)
    objects = [_dispatcher(binary.callbacks) if x is DISPATCHER else x for x in binary.objects]

    def builtin(name: str, objects: list[Any]) -> Callable[..., Any]:
        return offsets.new_builtin(machine_code.address(name), [*objects, machine_code])

    return builtin(
        CALL, [wrap_pull(builtin(PULL, objects)) if x is SECOND_ENTRY else x for x in objects]
    )


def _dispatcher(callbacks: Callbacks) -> Callable[[bytes], BaseException | None]:
    """The function that decodes a report from compiled code, and runs its callback."""

    def dispatch(report: bytes) -> BaseException | None:
        number, *words = memoryview(report).cast("q")
        callback, dtypes = callbacks[number]
        if dtypes is not None:
            words = [np.frombuffer(report, dtype, 1, 8 * n)[0] for n, dtype in enumerate(dtypes, 1)]
        answer = callback(*words)
        return answer if isinstance(answer, BaseException) else None

    return dispatch
