"""Exceptions as values. XLA cannot raise, so the program notes its first failure and runs on.

From then on its loops end early, and it neither writes to the caller's arrays nor calls Python.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import jax.numpy as jnp
import numpy as np

from anfora.ir import Apply, Program
from anfora.ir.failure import located
from anfora.ops.control import check
from anfora.xla.memory import Heap, HeapLocation
from anfora.xla.refusals import is_known

Explain = Callable[[Sequence[Any]], BaseException]
"""Makes the exception of a failure from its `words`."""


class FailureRecord(NamedTuple):
    """A run's first failure, if any, as scalars on the device."""

    code: Any
    """Zero, or the number of the place that failed."""
    words: tuple[Any, ...]
    """The bits of the values that go into its message."""


class Failures(HeapLocation):
    """The places where a program may fail. Its location in the heap holds a `FailureRecord`."""

    def __init__(self, program: Program) -> None:
        width = max([1, *(len(node.args) - 1 for node in program.nodes() if node.op is check)])
        self.none = FailureRecord(np.int32(0), (np.int64(0),) * width)
        """What the heap holds while nothing has failed."""
        self._places: list[Explain] = []
        self._last_words: Sequence[Any] = ()

    @property
    def are_possible(self) -> bool:
        return bool(self._places)

    def is_running(self, heap: Heap) -> Any:
        """The traced condition that nothing has failed so far."""
        return heap[self].code == 0

    def fail_unless(self, heap: Heap, ok: Any, words: Sequence[Any], explain: Explain) -> None:
        """Add a place that fails where `ok` is false, unless an earlier one has failed."""
        self._places.append(explain)
        self._last_words = [word if is_known(word) else np.int64(0) for word in words]
        heap[self] = _noted(heap[self], ok, len(self._places), words)

    def check(self, heap: Heap, node: Apply, ok: Any, *values: Any) -> None:
        """Trace the op `check`."""
        failure, position = node.attrs["error"], node.position
        dtypes = [arg.dtype for arg in node.args[1:]]

        def explain(words: Sequence[Any]) -> BaseException:
            return located(failure.exception(list(map(_from_word, words, dtypes))), position)

        self.fail_unless(heap, ok, list(map(_to_word, values)), explain)

    def after(self, failure: FailureRecord, ok: Any, word: Any, explain: Explain) -> FailureRecord:
        """A run's failure after one more check, which may be traced any number of times."""
        if explain not in self._places:
            self._places.append(explain)
        return _noted(failure, ok, self._places.index(explain) + 1, [word])

    def raise_certain(self) -> NoReturn:
        """Raise the error of the last check, for a program that no run gets through."""
        raise self._places[-1](self._last_words)

    def raise_any(self, failure: FailureRecord) -> None:
        """Raise the failure that a run has left, if there is one. This waits for the device."""
        if self._places and (code := int(failure.code)):
            raise self._places[code - 1](failure.words)


def _noted(old: FailureRecord, ok: Any, code: int, words: Sequence[Any]) -> FailureRecord:
    is_first = (old.code == 0) & ~ok
    noted = [jnp.where(is_first, *pair) for pair in zip(words, old.words, strict=False)]
    return FailureRecord(
        jnp.where(is_first, np.int32(code), old.code), (*noted, *old.words[len(noted) :])
    )


def _to_word(value: Any) -> Any:
    if value.dtype.kind == "f":
        return value.astype(np.float64).view(np.int64)
    return value.astype(np.int64)


def _from_word(word: Any, dtype: Any) -> Any:
    bits = np.asarray(word)
    return (bits.view(np.float64) if dtype.kind == "f" else bits).astype(dtype)[()]
