"""Joining and splitting arrays.

A sequence of arrays is only measured, indexed and looped over, so its length need not be known.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import (
    along,
    flatten,
    key_along,
    one_axis,
    packed,
    positions,
    replaced,
    taken,
    with_one_axis,
)
from anfora.library.core.intrinsics import (
    as_array,
    as_index,
    constant,
    ordered_like,
    require,
    with_dtype_of,
    zero_like,
)
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, implements
from anfora.library.numpy.shapes import with_rank


def _sequence(arrays: Any) -> Any:
    is_sequence = isinstance(arrays, (tuple, list, range, np.ndarray))
    require(is_sequence, TypeError, "the arrays to join must be in a sequence, such as a list")
    require(len(arrays) > 0, ValueError, "need at least one array to join")
    return arrays


def _is_python_number(value: Any) -> bool:
    return type(value) in (bool, int, float, complex)


def common_dtype(arrays: Any) -> Any:
    """The dtype that NumPy gives the joined arrays.

    Promotion is not associative. NumPy takes floats first, and Python's weak numbers last.
    """
    zero = np.False_ if _is_python_number(arrays[0]) else zero_like(arrays[0])
    for x in arrays:
        if not _is_python_number(x) and isinstance(zero_like(x), np.inexact):
            zero = zero + zero_like(x)
    for x in arrays:
        zero = zero if _is_python_number(x) else zero + zero_like(x)
    for x in arrays:
        zero = zero + type(x)(0) if _is_python_number(x) else zero
    return with_dtype_of(zero, lambda dtype: dtype)


def _joined_dtype(arrays: Any, dtype: Any, casting: Any) -> Any:
    dtype = common_dtype(arrays) if dtype is None else np.dtype(dtype)
    for x in arrays:
        fits = _is_python_number(x) or np.can_cast(np.result_type(x), dtype, casting)
        require(fits, TypeError, "cannot cast an array to the joined dtype under this rule")
    return dtype


@implements(np.concatenate, np.concat)
@with_out(2)
def concatenate(
    arrays: Any, axis: int | None = 0, *, dtype: Any = None, casting: str = "same_kind"
) -> Array:
    dtype = _joined_dtype(_sequence(arrays), dtype, casting)
    if isinstance(arrays, np.ndarray):
        return _merged_rows(as_array(arrays, dtype), axis)
    parts = [flatten(x) if axis is None else as_array(x) for x in arrays]
    first = parts[0]
    require(first.ndim > 0, ValueError, "zero-dimensional arrays cannot be concatenated")
    axis, total = one_axis(0 if axis is None else axis, first.ndim), 0
    for part in parts:
        fits = part.ndim == first.ndim and replaced(part.shape, axis) == replaced(first.shape, axis)
        require(fits, ValueError, "the arrays' shapes must match except along the joined axis")
        total += part.shape[axis]
    result, start = np.empty(replaced(first.shape, axis, total), dtype), 0
    for part in parts:
        result[key_along(axis, slice(start, start + part.shape[axis]))] = part
        result = ordered_like(result, [part])
        start += part.shape[axis]
    return result


def _merged_rows(a: Array, axis: int | None) -> Array:
    if axis is None:
        return flatten(a)
    require(a.ndim > 1, ValueError, "zero-dimensional arrays cannot be concatenated")
    axis, sizes = one_axis(axis, a.ndim - 1), a.shape[1:]
    merged = packed(np.moveaxis(a, 0, axis), replaced(sizes, axis, len(a) * sizes[axis]))
    return ordered_like(merged, [a])


def _each(change: Any, arrays: Any) -> Any:
    """`change` of each array. An array's rows stay one array, whose length need not be known."""
    if isinstance(_sequence(arrays), np.ndarray):
        return packed(arrays, (len(arrays), *change(arrays[0]).shape))
    return [change(x) for x in arrays]


@implements(np.stack)
@with_out(2)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None, casting: str = "same_kind") -> Array:
    parts = _each(lambda x: np.expand_dims(x, axis), arrays)
    return concatenate(parts, axis, dtype=dtype, casting=casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Array:
    parts = _each(np.atleast_1d, tup)
    return concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Array:
    return concatenate(_each(np.atleast_2d, tup), dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Any) -> Array:
    return concatenate(_each(np.atleast_3d, tup), 2)


def as_columns(a: Array) -> Array:
    """The array with at least two axes, where a scalar or a vector becomes a column."""
    return with_rank(a, 1)[:, None] if np.ndim(a) < 2 else as_array(a)


@implements(np.column_stack)
def column_stack(tup: Any) -> Array:
    return concatenate(_each(as_columns, tup), 1)


@implements(np.block)
def block(arrays: Any) -> Array:
    depth, rank = _depth_and_rank(arrays)
    return _assembled(arrays, depth, max(depth, rank)) if depth else np.array(arrays)


def _depth_and_rank(blocks: Any) -> tuple[int, int]:
    require(not isinstance(blocks, tuple), TypeError, "only lists can be used to arrange blocks")
    if not isinstance(blocks, list):
        return 0, np.ndim(blocks)
    require(len(blocks) > 0, ValueError, "a list of blocks cannot be empty")
    depth, rank = _depth_and_rank(blocks[0])
    for item in blocks:
        own_depth, own_rank = _depth_and_rank(item)
        require(own_depth == depth, ValueError, "list depths are mismatched")
        rank = max(rank, own_rank)
    return depth + 1, rank


def _assembled(blocks: Any, depth: int, rank: int) -> Array:
    if not depth:
        return with_rank(blocks, rank)
    return concatenate([_assembled(item, depth - 1, rank) for item in blocks], -depth)


# Adding and removing elements


@implements(np.append)
def append(arr: Array, values: Array, axis: int | None = None) -> Array:
    return concatenate((as_array(arr), as_array(values)), axis)


def _as_indices(obj: Any, size: int) -> Array:
    if isinstance(obj, slice):
        return positions(size)[obj]
    indices = as_array(obj, int) if isinstance(obj, (list, tuple)) and not obj else as_array(obj)
    require(indices.dtype.kind in "iub", IndexError, "indices must be integers or bools")
    return indices


def _wrapped(indices: Array, size: int, *, last: int) -> Array:
    indices = as_array(indices, int)
    is_within = np.all((indices >= -size) & (indices <= last))
    require(is_within, IndexError, "an index is out of bounds for an axis with size {}", size)
    return np.where(indices < 0, indices + size, indices)


@implements(np.delete)
def delete(arr: Array, obj: Any, axis: int | None = None) -> Array:
    arr, axis = with_one_axis(arr, axis)
    size = arr.shape[axis]
    indices = _as_indices(obj, size)
    if indices.dtype.kind == "b":
        require(indices.shape == (size,), ValueError, "a mask must have the length of the axis")
        return taken(arr, np.flatnonzero(~indices), axis)
    indices = _wrapped(indices, size, last=size - 1)
    if indices.ndim == 0:
        return taken(arr, positions(size - 1) + (positions(size - 1) >= indices), axis)
    is_kept = np.ones(size, bool)
    is_kept[indices] = False
    return taken(arr, np.flatnonzero(is_kept), axis)


@implements(np.insert)
def insert(arr: Array, obj: Any, values: Array, axis: int | None = None) -> Array:
    arr, axis = with_one_axis(arr, axis)
    size, values = arr.shape[axis], as_array(values, arr.dtype)
    indices = _as_indices(obj, size)
    require(indices.ndim <= 1, ValueError, "the index to insert at must be a scalar or a vector")
    indices = np.flatnonzero(indices) if indices.dtype.kind == "b" else indices
    indices = _wrapped(indices, size, last=size)
    if indices.ndim == 0:
        return _spliced(arr, indices, np.moveaxis(with_rank(values, arr.ndim), 0, axis), axis)
    if len(indices) == 1:
        return _spliced(arr, indices[0], with_rank(values, arr.ndim), axis)
    indices[np.argsort(indices)] += positions(len(indices))
    is_old = np.ones(size + len(indices), bool)
    is_old[indices] = False
    result = np.empty(replaced(arr.shape, axis, len(is_old)), arr.dtype)
    result[key_along(axis, indices)] = values
    result[key_along(axis, is_old)] = arr
    return ordered_like(result, [arr])


def _spliced(a: Array, index: Any, values: Array, axis: int) -> Array:
    start, count = as_index(index), values.shape[axis]
    result = np.empty(replaced(a.shape, axis, a.shape[axis] + count), a.dtype)
    result[key_along(axis, slice(start))] = along(a, axis, slice(start))
    result[key_along(axis, slice(start, start + count))] = values
    result[key_along(axis, slice(start + count, None))] = along(a, axis, slice(start, None))
    return ordered_like(result, [a])


# Splitting


@implements(np.array_split)
def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    ary = as_array(ary)
    size, axis = ary.shape[constant(axis, "an axis")], one_axis(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, size]
    else:
        count = int(indices_or_sections)
        require(count > 0, ValueError, "number sections must be larger than 0.")
        cuts = [n * (size // count) + min(n, size % count) for n in range(count + 1)]
    return [along(ary, axis, slice(cuts[n], cuts[n + 1])) for n in range(len(cuts) - 1)]


@implements(np.split)
def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    if np.ndim(indices_or_sections) == 0:
        is_even = ary.shape[constant(axis, "an axis")] % indices_or_sections == 0
        require(is_even, ValueError, "array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def _split_with_rank(ary: Array, sections: Any, axis: int, rank: int) -> list[Array]:
    require(np.ndim(ary) >= rank, ValueError, "this split needs at least {} dimensions", rank)
    return split(ary, sections, axis)


@implements(np.hsplit)
def hsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    return _split_with_rank(ary, indices_or_sections, int(np.ndim(ary) > 1), 1)


@implements(np.vsplit)
def vsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    return _split_with_rank(ary, indices_or_sections, 0, 2)


@implements(np.dsplit)
def dsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    return _split_with_rank(ary, indices_or_sections, 2, 3)


@implements(*releases.if_in_numpy("unstack"))
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    require(x.ndim > 0, ValueError, "Input array must be at least 1-d.")
    return tuple(np.moveaxis(x, axis, 0))
