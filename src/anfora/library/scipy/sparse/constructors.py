"""Calls of the classes of `scipy.sparse`, such as `csr_array((data, (rows, columns)))`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, is_computed, is_filled_later, makes_array_likes
from anfora.library.core.intrinsics import as_index, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.scipy.sparse import entries
from anfora.library.scipy.sparse.arithmetic import is_number, is_sparse
from anfora.library.scipy.sparse.entries import Entries
from anfora.library.scipy.sparse.formats import BY_ITEM, COMPRESSED, class_for, made


def checked_shape(shape: Any) -> tuple[int, int]:
    if len(shape) != 2:
        refuse("only sparse arrays with two axes can be compiled")
    height, width = as_index(shape[0]), as_index(shape[1])
    require(height >= 0 and width >= 0, ValueError, "'shape' elements cannot be negative")
    require_supported(max(height, width) < 2**31, "this sparse matrix is too large to compile")
    return height, width


def _keys(given: Any) -> Array:
    keys = np.asarray(given)
    require(keys.ndim == 1, ValueError, "the indices of a sparse matrix must be vectors")
    return keys if keys.dtype == np.int32 else keys.astype(int)


def _extent(keys: Array) -> int:
    require(len(keys) > 0, ValueError, "cannot infer dimensions from zero sized index arrays")
    return int(np.max(keys)) + 1


def _triplets(values: Array, rows: Array, columns: Array, shape: Any, is_matrix: bool) -> Entries:
    require(values.ndim == 1, ValueError, "the data of a sparse matrix must be a vector")
    fits = len(values) == len(rows) == len(columns)
    require(fits, ValueError, "all index and data arrays must have the same length")
    shape = checked_shape((_extent(rows), _extent(columns)) if shape is None else shape)
    for keys, size in ((rows, shape[0]), (columns, shape[1])):
        is_inside = np.all((keys >= 0) & (keys < size))
        require(is_inside, ValueError, "an index is outside the matrix dimension {}", size)
    dtype = np.int32 if is_matrix else np.result_type(rows, columns)
    return Entries(values, rows.astype(dtype), columns.astype(dtype), shape)


def _compressed(values: Array, minor: Array, starts: Array, shape: Any, is_matrix: bool) -> Entries:
    """The entries of a CSR matrix."""
    shape = checked_shape((len(starts) - 1, _extent(minor)) if shape is None else shape)
    require(len(starts) == shape[0] + 1, ValueError, "the index pointer has the wrong size")
    require(starts[0] == 0, ValueError, "index pointer should start with 0")
    fits = len(minor) == len(values) >= starts[-1]
    require(fits, ValueError, "the indices, the data and the index pointer do not fit together")
    major = np.repeat(np.arange(shape[0], dtype=starts.dtype), np.diff(starts))
    return _triplets(values[: len(major)], major, minor[: len(major)], shape, is_matrix)


def of_diagonals(values: Array, offsets: Any, shape: Any, is_matrix: bool) -> Any:
    require(shape is not None, ValueError, "expected a shape argument")
    values, offsets = np.atleast_2d(values), np.atleast_1d(np.asarray(offsets)).astype(np.int32)
    require(offsets.ndim == 1 and values.ndim == 2, ValueError, "the diagonals must be rows")
    require(len(values) == len(offsets), ValueError, "there must be one offset for each diagonal")
    are_distinct = np.sum(offsets[:, None] == offsets) == len(offsets)
    require(are_distinct, ValueError, "offset array contains duplicate values")
    return class_for("dia", is_matrix)(values, offsets, checked_shape(shape))


def as_sparse(value: Any, is_matrix: bool = True, dtype: Any = None) -> Any:
    """A sparse matrix as it is, or else the COO form of a dense one."""
    if is_sparse(value):
        return adopted(value)
    array = np.asarray(value, dtype)
    array = np.atleast_2d(array) if is_matrix else array
    checked_shape(array.shape)
    return made("coo", is_matrix, entries.from_dense(array))


def as_kind(a: Any, is_matrix: bool) -> Any:
    """The same storage, as a sparse matrix or as a sparse array."""
    if a._format == "dia":
        return class_for("dia", is_matrix)(a._values, a._offsets, a._shape)
    if a._format not in BY_ITEM:
        return made(a._format, is_matrix, a._entries)
    same = class_for(a._format, is_matrix)(a._shape, a._dtype)
    same._items = a._items
    return same


def _empty(format: str, is_matrix: bool, shape: Any, dtype: Any) -> Any:
    shape, dtype = checked_shape(shape), np.dtype(float if dtype is None else dtype)
    if format in BY_ITEM:
        return class_for(format, is_matrix)(shape, dtype)
    none = np.zeros(0, np.int32)
    return made(format, is_matrix, Entries(np.zeros(0, dtype), none, none, shape))


def _of_arrays(format: str, is_matrix: bool, values: Array, indices: Any, shape: Any) -> Any:
    if format == "dia" and len(indices) == 1:
        return of_diagonals(values, indices[0], shape, is_matrix)
    if format in COMPRESSED and len(indices) == 2:
        shape = shape if shape is None or format == "csr" else shape[::-1]
        listed = _compressed(values, _keys(indices[0]), _keys(indices[1]), shape, is_matrix)
        return made(format, is_matrix, listed if format == "csr" else entries.transposed(listed))
    if format in BY_ITEM or len(indices) != 1 or len(indices[0]) != 2:
        refuse("this form of a sparse matrix's constructor cannot be compiled")
    listed = _triplets(values, _keys(indices[0][0]), _keys(indices[0][1]), shape, is_matrix)
    return made("coo", is_matrix, listed).asformat(format)


def _define(format: str, kind: str) -> None:
    is_matrix = kind == "matrix"

    @makes_array_likes("scipy.sparse", f"{format}_{kind}")
    def construct(arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False) -> Any:
        if isinstance(arg1, tuple) and is_number(arg1[0]):
            return _empty(format, is_matrix, arg1, dtype)
        if isinstance(arg1, tuple):
            values = np.array(arg1[0], dtype) if copy else np.asarray(arg1[0], dtype)
            return _of_arrays(format, is_matrix, values, arg1[1:], shape)
        given = as_sparse(arg1, is_matrix, dtype)
        if format == given._format and format in BY_ITEM and not (copy or is_computed(arg1)):
            refuse("this would share the items of a matrix that CPython holds", "Pass copy=True.")
        if shape is not None:
            message = "in compiled code, a sparse matrix must have the shape of its source"
            require_supported(checked_shape(shape) == given._shape, message)
        given = as_kind(given.asformat(format, copy), is_matrix)
        return given if dtype is None else given.astype(dtype, copy=False)

    if format in BY_ITEM:
        is_filled_later(construct)


for _format in ("coo", "dia", *COMPRESSED, *BY_ITEM):
    _define(_format, "array")
    _define(_format, "matrix")
