"""Machine code reads aligned numbers in its own byte order. Other arrays are copied in and back."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from anfora.boundary.signature import overlaps_itself
from anfora.ir.types import DTYPES, DType

_WRITEABLE = 0x400
"""NumPy's `NPY_ARRAY_WRITEABLE` flag."""
_MOST_OVERLAP_WORK = 10_000


def native(dtype: DType) -> DType:
    """The same dtype in this machine's byte order."""
    return dtype if dtype.isnative else np.dtype(dtype.type)


def is_array(value: Any) -> bool:
    """Whether compiled code can take this as an array. Other subclasses compute differently."""
    return type(value) in (np.ndarray, np.memmap) and native(value.dtype) in DTYPES


def is_writable(array: Any) -> bool:
    """As `flags.writeable`, which warns about the results of `np.broadcast_arrays`."""
    return bool(array.flags.num & _WRITEABLE)


def needs_copy(array: Any) -> bool:
    """Whether an array is byte-swapped or unaligned."""
    return not (array.dtype.isnative and array.flags.aligned)


def memory_of(array: Any) -> object:
    """A key that is equal for arrays that view the same memory in the same way."""
    return _address(array), array.shape, array.strides, array.dtype


def _address(array: Any) -> int:
    return int(array.ctypes.data)


class NativeCopies:
    """The aligned copies in native byte order that one call has made of its arrays."""

    def __init__(self) -> None:
        self._copies: dict[object, Any] = {}
        """Each copy, by the `memory_of` the caller's array."""
        self._originals: dict[int, Any] = {}
        """Each of the caller's arrays, by the id of its copy."""

    def usable(self, array: Any) -> Any:
        """The array itself if machine code can read it, or else its copy."""
        if not needs_copy(array):
            return array
        key = memory_of(array)
        if key not in self._copies:
            self._copies[key] = copy = np.array(array, native(array.dtype), order="C")
            self._originals[id(copy)] = array
        return self._copies[key]

    def write_back(self, written: Iterable[Any]) -> None:
        """Update from their copies those of the `written` arrays that have one."""
        for array in filter(needs_copy, written):
            array[...] = self._copies[memory_of(array)]

    def as_callers(self, array: Any) -> Any:
        """Map a copy to the caller's array, and a view of a copy to the same view of that array."""
        if id(array) in self._originals:
            return self._originals[id(array)]
        if id(array.base) in self._originals:
            return _same_view(array, array.base, self._originals[id(array.base)])
        return array


class _Window:
    """Describes memory to `np.asarray`. The array that results keeps `owner` alive."""

    def __init__(self, owner: Any, **interface: Any) -> None:
        self.owner, self.__array_interface__ = owner, {"version": 3, **interface}


def _same_view(view: Any, copy: Any, original: Any) -> Any:
    """The view of `original` that has the elements which `view` has of `copy`."""
    dtype = view.dtype.newbyteorder(original.dtype.byteorder)
    if not view.size:
        return np.empty(view.shape, dtype)

    def moved(offset: int) -> int:
        """From bytes into the copy to bytes into the original."""
        element, within = divmod(offset, copy.itemsize)
        index = map(int, np.unravel_index(element, copy.shape))
        return int(within + sum(map(operator.mul, index, original.strides)))

    start = _address(view) - _address(copy)
    axes = zip(view.shape, view.strides, strict=True)
    strides = tuple(moved(start + step) - moved(start) if size > 1 else 0 for size, step in axes)
    data = _address(original) + moved(start), not (is_writable(view) and is_writable(original))
    window = _Window(original, shape=view.shape, strides=strides, typestr=dtype.str, data=data)
    return np.asarray(window)


class _Extent(NamedTuple):
    low: int
    high: int
    array: Any
    is_written: bool


def would_hide_a_write(arrays: Sequence[Any], written: Sequence[Any]) -> bool:
    """Whether an array that needs a copy shares memory with another, and either is written."""
    if not written:
        return False
    if any(needs_copy(array) and overlaps_itself(array) for array in written):
        return True
    changing, distinct = set(map(memory_of, written)), {memory_of(x): x for x in arrays}
    extents = [_Extent(*byte_bounds(x), x, key in changing) for key, x in distinct.items()]
    # Sweep by address, so that only arrays whose bounds overlap are compared.
    earlier: list[_Extent] = []
    for extent in sorted(extents, key=lambda extent: extent.low):
        earlier = [other for other in earlier if other.high > extent.low]
        rivals = (other.array for other in earlier if other.is_written or extent.is_written)
        if any(_are_parted(extent.array, rival) for rival in rivals):
            return True
        earlier.append(extent)
    return False


def _are_parted(first: Any, second: Any) -> bool:
    """Whether two arrays share memory that a copy of one would separate.

    Bounds cannot tell: the fields of an array of records lie between the same ones, and yet share
    nothing.
    """
    if not (needs_copy(first) or needs_copy(second)):
        return False
    try:
        return bool(np.shares_memory(first, second, max_work=_MOST_OVERLAP_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
