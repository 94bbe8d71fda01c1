"""Passes values from one function to the task that it gives to the thread pool."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from anfora.llvm import runtime
from anfora.llvm.code import I64, Code, Value
from anfora.llvm.values import View, with_registers


class Handover:
    """The task `take`s values, and then the outer function `give`s them all in one row."""

    def __init__(self, task: Code, row: Value) -> None:
        self._task, self._row = task, row
        self._taken: list[Value] = []
        # Counts are not atomic, and the outer function keeps the memory alive anyway.
        self._uncounted = task.spill(task.integer(runtime.ENDLESS_COUNT))

    def take(self, value: Any) -> Any:
        """An outer value as the task sees it, with each register loaded from the row."""
        if isinstance(value, tuple):
            return tuple(map(self.take, value))
        if isinstance(value, View):
            data, shape, strides = self.take((value.data, value.shape, value.strides))
            return replace(value, block=self._uncounted, data=data, shape=shape, strides=strides)
        return with_registers(value, self._task, self._take_register)

    def _take_register(self, value: Value) -> Value:
        self._taken.append(value)
        return self._task.load(value.type, self._row, 8 * (len(self._taken) - 1))

    def give(self, code: Code) -> Value:
        """Store all that was taken in a row on the outer function's stack, and give its address."""
        row = code.slot(f"[{len(self._taken)} x {I64}]")
        for n, value in enumerate(self._taken):
            code.store(row, value, 8 * n)
        return row
