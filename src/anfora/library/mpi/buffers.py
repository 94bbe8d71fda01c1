"""What the library's MPI is made of: buffers as real vectors, and calls of the op `communicate`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Node
from anfora.library.core.intrinsics import (
    as_index,
    has_gaps,
    is_c_ordered,
    refuse,
    require,
    strides_of,
)
from anfora.library.core.registry import Array, folded, staged
from anfora.library.numpy.complex_numbers import from_parts
from anfora.ops.communication import communicate
from anfora.ops.elementwise.arithmetic import cast
from anfora.ranks import loaded_mpi
from anfora.ranks.endpoint import NEW_REQUEST, endpoint_of


@folded
def named(name: str) -> Any:
    """The constant of `mpi4py.MPI` with this name. Its value differs from one MPI to another."""
    return getattr(loaded_mpi(), name)


@staged
def _communicate(comm: Any, blank: Node, sent: Node, *envelope: Any, **options: Any) -> Node:
    fields = (cast(x, dtype=np.dtype(np.int64)) if isinstance(x, Node) else x for x in envelope)
    return communicate(blank, sent, *fields, function=endpoint_of(comm), size=comm.size, **options)


def act(
    comm: Any,
    action: str,
    sent: Array,
    room: int = 0,
    request: int = NEW_REQUEST,
    rank: int = 0,
    tag: int = 0,
    count: int = 0,
    **options: Any,
) -> Any:
    """Does one action of the op `communicate`. Gives (received, request, rank, tag, count).

    `room` is the size of what is received, which has the dtype of `sent`.
    """
    envelope = request, as_index(rank), as_index(tag), count
    return _communicate(comm, np.zeros(room, sent.dtype), sent, *envelope, action=action, **options)


@folded
def _holds(datatype: Any, dtype: Any) -> bool:
    return bool(isinstance(datatype, loaded_mpi().Datatype) and datatype.typestr == dtype.str[1:])


@folded
def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> bool:
    model = np.lib.stride_tricks.as_strided(np.empty(1, f"V{itemsize}"), shape, strides)
    return bool(model.flags.c_contiguous)


class Buffer:
    """A buffer argument of mpi4py, read and written as a vector of real numbers.

    It is an array, `[array, datatype]` or `[array, count, datatype]`. None is an empty one.
    """

    def __init__(self, given: Any) -> None:
        array, *details = given if isinstance(given, (list, tuple)) else (given,)
        array = np.zeros(0, np.uint8) if array is None else array
        require(isinstance(array, np.ndarray), TypeError, "a message's buffer must be an array")
        if len(details) > 2 or (details and not _holds(details[-1], array.dtype)):
            refuse(
                "this form of buffer is not supported", "Pass the array alone, or a slice of it."
            )
        if not is_c_ordered(array):
            refuse("this buffer may not be in C order", "Pass it through np.ascontiguousarray.")
        strides = strides_of(array)
        is_dense = strides is None or _is_dense(array.shape, strides, array.itemsize)
        require(is_dense and not has_gaps(array), ValueError, "ndarray is not contiguous")
        self.array = array.reshape(-1)[: details[0]] if len(details) == 2 else array

    @property
    def size(self) -> Any:
        return self.array.size * (2 if self.array.dtype.kind == "c" else 1)

    def read(self) -> Array:
        flat = self.array.ravel()
        return np.stack((flat.real, flat.imag), 1).ravel() if flat.dtype.kind == "c" else flat

    def write(self, values: Array) -> None:
        if self.array.dtype.kind == "c":
            pairs = values.reshape((*self.array.shape, 2))
            self.array[...] = from_parts(pairs[..., 0], pairs[..., 1])
        else:
            self.array[...] = values.reshape(self.array.shape)
