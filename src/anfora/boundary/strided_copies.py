"""Copies of arrays that lie in memory as the originals did: with their strides, and overlapping."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

_ALIGNMENT = 64


class Placed(NamedTuple):
    """An array's contents, and where they lay in memory."""

    contents: Any
    address: int
    strides: tuple[int, ...]
    bounds: tuple[int, int]
    """The address of the lowest byte, and the address just past the highest."""
    is_writable: bool

    @classmethod
    def like(cls, array: Any, contents: Any) -> Placed:
        """`contents`, placed where `array` is."""
        facts = array.ctypes.data, array.strides, byte_bounds(array), array.flags.writeable
        return cls(contents, *facts)


def copy_with_strides(array: Any) -> Any:
    """A copy that has the original's strides, gaps included."""
    if array.flags.c_contiguous:
        return np.array(array, order="C")
    return next(_laid_out([Placed.like(array, np.asarray(array))]))


def copies_of(arrays: Sequence[Placed]) -> dict[int, Any]:
    """New arrays that overlap as the originals did, each by the id of its `contents`."""
    pairs = (zip(group, _laid_out(group), strict=True) for group in _overlapping(arrays))
    return {id(array.contents): copy for group in pairs for array, copy in group}


def _overlapping(arrays: Sequence[Placed]) -> Iterator[list[Placed]]:
    """The arrays, in groups whose ranges of addresses overlap."""
    group: list[Placed] = []
    end = 0
    for array in sorted(arrays, key=lambda x: x.bounds):
        if group and array.bounds[0] >= end:
            yield group
            group = []
        group.append(array)
        end = max(end, array.bounds[1])
    if group:
        yield group


def _laid_out(group: Sequence[Placed]) -> Iterator[Any]:
    """Copies in one new block of memory, with their old strides and distances from each other."""
    start = group[0].bounds[0] // _ALIGNMENT * _ALIGNMENT
    memory = np.empty(max(x.bounds[1] for x in group) - start, np.uint8)
    for contents, address, strides, _, is_writable in group:
        array = np.ndarray(contents.shape, contents.dtype, memory, address - start, strides)
        array[...] = contents
        array.flags.writeable = is_writable
        yield array.view(type(contents))
