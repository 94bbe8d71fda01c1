"""Calls from the device back into Python, for `print`, warnings and `pure_callback`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import io_callback

from anfora.ir import Apply
from anfora.ops.callback import callback
from anfora.xla.faults import Faults
from anfora.xla.memory import Heap

# JAX narrows 64-bit arrays wherever its x64 setting is off, as on the thread that runs callbacks.
# Bytes get through.


def host_bytes(array: Any) -> Any:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def to_bytes(array: Any) -> Any:
    plain = array.astype(np.uint8) if array.dtype == bool else array
    return lax.bitcast_convert_type(plain, np.uint8).reshape(-1)


def from_bytes(data: Any, shape: Sequence[int], dtype: Any) -> Any:
    return (data != 0 if dtype.kind == "b" else data.view(dtype)).reshape(shape)


class Host:
    def __init__(self, faults: Faults) -> None:
        self._faults, self._tickets = faults, itertools.count(1)
        self._raised: dict[int, BaseException] = {}
        """What the calls have raised, until the run that made them ends."""
        self.is_replaying = False
        """As `IS_REPLAYING`, which XLA's threads do not see."""

    def call(self, heap: Heap, node: Apply, values: Sequence[Any], *, is_again: bool) -> Any:
        """Each call reads and writes the fault, which keeps them in order."""
        if is_again and node.op is not callback:
            return ()
        reference, attrs = node.op.reference, node.attrs
        types = [(value.shape, value.dtype) for value in values]
        returned = types[: len(node.type.items)]
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in returned]

        def run(is_running: Any, *data: Any) -> tuple[Any, list[Any]]:
            ticket = 0
            if is_running and (node.op is callback or not self.is_replaying):
                pairs = zip(map(np.array, data), types, strict=True)
                try:
                    results = reference(*(from_bytes(x, *type_)[()] for x, type_ in pairs), **attrs)
                    return np.int32(0), list(map(host_bytes, results))
                except BaseException as error:
                    self._raised[ticket := next(self._tickets)] = error
            return np.int32(ticket), [np.zeros(size, np.uint8) for size in sizes]

        outputs = [jax.ShapeDtypeStruct((size,), np.uint8) for size in sizes]
        given = self._faults.is_running(heap), *(to_bytes(jnp.asarray(x)) for x in values)
        ticket, data = io_callback(run, (jax.ShapeDtypeStruct((), np.int32), outputs), *given)
        self._faults.fail_unless(
            heap, ticket == 0, [ticket.astype(np.int64)], lambda x: self._raised.pop(int(x[0]))
        )
        return tuple(from_bytes(x, *type_) for x, type_ in zip(data, returned, strict=True))
