"""Calls from the device back into Python, for `print`, warnings and `pure_callback`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import io_callback

from anfora.boundary.journal import LIVE, Journal
from anfora.ir import Apply
from anfora.ops.callback import callback, request_of
from anfora.xla.failures import Failures
from anfora.xla.memory import Heap, HeapLocation
from anfora.xla.purity import call_checked

NO_JOURNAL = np.array([0, LIVE], np.int32)
"""What the `Host`'s location holds in a run that has no journal."""
_MOST_NUMBERS = 2**31 - 1

_Work = Callable[[Journal | None, int, list[Any]], int]
"""Takes a position and copies of the operands, which it may write. Gives the next position."""

# JAX narrows 64-bit arrays wherever its x64 setting is off, as on the thread that runs callbacks.
# Bytes get through.


def host_bytes(array: Any) -> Any:
    """The bytes of a NumPy array."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def to_bytes(array: Any) -> Any:
    """The bytes of a JAX array."""
    plain = array.astype(np.uint8) if array.dtype == bool else array
    return lax.bitcast_convert_type(plain, np.uint8).reshape(-1)


def from_bytes(data: Any, shape: Sequence[int], dtype: Any) -> Any:
    return (data != 0 if dtype.kind == "b" else data.view(dtype)).reshape(shape)


class Host(HeapLocation):
    """Traces a program's calls into Python, and serves them when it runs.

    Its location in the heap holds the number of the run's journal, and the run's position in it.
    That is because XLA calls Python from threads of its own, which do not see the caller's context
    variables.
    """

    def __init__(self, failures: Failures) -> None:
        self._failures, self._tickets = failures, itertools.count(1)
        self._raised: dict[int, BaseException] = {}
        """What the calls have raised, until the run that made them ends."""
        self._journals: dict[int, Journal] = {}
        self.is_replaying = False
        """The caller's `IS_REPLAYING`: whether this call has already printed what it prints."""

    @contextmanager
    def serving(self, book: Journal | None) -> Iterator[Any]:
        """Make a journal available for one run. Gives what the run starts with in the heap."""
        if book is None:
            yield NO_JOURNAL
            return
        number = next(self._tickets) % _MOST_NUMBERS + 1
        self._journals[number] = book
        try:
            yield np.array([number, book.position], np.int32)
        finally:
            del self._journals[number]

    def call(self, heap: Heap, node: Apply, values: Sequence[Any], *, is_again: bool) -> Any:
        """Trace a `print`, a warning or a callback. A second run makes only the callbacks."""
        if is_again and node.op is not callback:
            return ()

        def run(book: Journal | None, position: int, arrays: list[Any]) -> int:
            if node.op is callback:
                request = request_of(node.position, **node.attrs)
                if book is not None:
                    return book.call(position, request, arrays)
                call_checked(request, arrays, is_again=is_again)
            elif not self.is_replaying:
                node.op.reference(*(array[()] for array in arrays), **node.attrs)
            return position

        return self._in_python(heap, run, values, len(node.type.items))

    def act(self, heap: Heap, action: str, operand: Any) -> Any:
        """Trace the op `journal`.

        The action "close" is dropped, since XLA could run it before a tape's ring is filled again.
        """

        def run(book: Journal | None, position: int, arrays: list[Any]) -> int:
            if book is not None:
                position, arrays[0][()] = book.act(position, action, int(arrays[0]))
            return position

        return operand if action == "close" else self._in_python(heap, run, [operand], 1)[0]

    def for_second_run(self, heap: Heap) -> Any:
        """What this location must hold for a second run to repeat the callbacks from here on."""
        start = self.act(heap, "mark", np.int64(0))
        return jnp.asarray(heap[self]).at[1].set(start.astype(np.int32))

    def _in_python(self, heap: Heap, work: _Work, values: Sequence[Any], outputs: int) -> Any:
        """Trace a call of `work`, and give the first `outputs` values as it leaves them.

        Each call reads and writes the run's failure, which keeps the calls in order. If `work`
        raises, the exception waits in `_raised` under a *ticket*, and the failure carries that
        number.
        """
        types = [(value.shape, value.dtype) for value in values]
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in types[:outputs]]

        def run(is_running: Any, place: Any, *data: Any) -> tuple[Any, Any, list[Any]]:
            (number, position), ticket = map(int, np.array(place)), 0
            if is_running:
                pairs = zip(map(np.array, data), types, strict=True)
                arrays = [from_bytes(x, *type_) for x, type_ in pairs]
                try:
                    position = work(self._journals.get(number), position, arrays)
                    results = list(map(host_bytes, arrays[:outputs]))
                    return np.int32(0), np.array([number, position], np.int32), results
                except BaseException as error:
                    self._raised[ticket := next(self._tickets)] = error
            return np.int32(ticket), place, [np.zeros(size, np.uint8) for size in sizes]

        words = (jax.ShapeDtypeStruct(shape, np.int32) for shape in ((), (2,)))
        answer = *words, [jax.ShapeDtypeStruct((size,), np.uint8) for size in sizes]
        operands = (to_bytes(jnp.asarray(x)) for x in values)
        is_running = self._failures.is_running(heap)
        ticket, heap[self], data = io_callback(run, answer, is_running, heap[self], *operands)
        self._failures.fail_unless(
            heap, ticket == 0, [ticket.astype(np.int64)], lambda x: self._raised.pop(int(x[0]))
        )
        return tuple(from_bytes(x, *type_) for x, type_ in zip(data, types, strict=False))
