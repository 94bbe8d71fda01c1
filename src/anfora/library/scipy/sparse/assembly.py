"""The functions of `scipy.sparse` that build a matrix from diagonals, blocks or other matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import each, makes_array_likes
from anfora.library.core.intrinsics import as_index, constant, refuse, require
from anfora.library.core.matrices import inexact_dtype
from anfora.library.core.registry import Array
from anfora.library.scipy.sparse import entries
from anfora.library.scipy.sparse.arithmetic import is_number, is_sparse
from anfora.library.scipy.sparse.constructors import (
    as_kind,
    as_sparse,
    checked_shape,
    of_diagonals,
)
from anfora.library.scipy.sparse.entries import Entries
from anfora.library.scipy.sparse.formats import COMPRESSED, made

_SPARSE = "scipy.sparse"

# Diagonals


@makes_array_likes(_SPARSE)
def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: Any = None,
    format: Any = None,
    dtype: Any = ...,
) -> Any:
    if is_number(offsets):
        offsets, diagonals = (offsets,), (diagonals,)
    vectors = each(lambda x: np.atleast_1d(np.asarray(x)), tuple(diagonals))
    offsets = np.asarray(offsets)
    fits = len(vectors) == len(offsets) and all(x.ndim == 1 for x in vectors)
    require(fits, ValueError, "Different number of diagonals and offsets.")
    size = len(vectors[0]) + abs(int(offsets[0]))
    height, width = checked_shape((size, size) if shape is None else shape)
    if dtype is ...:
        dtype = inexact_dtype(*[x.dtype for x in vectors])
    ends = np.maximum(offsets, 0) + np.minimum(height + offsets, width - offsets)
    reach = int(np.max(ends, initial=0))
    values = np.zeros((len(vectors), reach), np.result_type(*vectors) if dtype is None else dtype)
    for d, vector in enumerate(vectors):
        offset = int(offsets[d])
        start, length = max(offset, 0), min(height + offset, width - offset, height, width)
        require(length >= 0, ValueError, "Offset {} out of bounds", offset)
        values[d, start : start + length] = vector[:length]
    return of_diagonals(values, offsets, (height, width), False).asformat(format)


@makes_array_likes(_SPARSE)
def diags(
    diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = ...
) -> Any:
    array = diags_array(diagonals, offsets=offsets, shape=shape, dtype=dtype)
    return as_kind(array, True).asformat(format)


@makes_array_likes(_SPARSE)
def spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Any:
    values = np.asarray(data)
    shape = (len(values[0]),) * 2 if m is None else m if n is None else (m, n)
    return of_diagonals(values, diags, shape, True).asformat(format)


def _triangle(A: Any, keeps: Any, format: Any) -> Any:
    a = as_sparse(A)
    listed = a._converted("coo")
    part = entries.taken(listed, np.flatnonzero(keeps(listed.columns - listed.rows)))
    return made("coo", a._is_matrix, part).asformat(format)


@makes_array_likes(_SPARSE)
def tril(A: Any, k: int = 0, format: Any = None) -> Any:
    return _triangle(A, lambda offsets: offsets <= as_index(k), format)


@makes_array_likes(_SPARSE)
def triu(A: Any, k: int = 0, format: Any = None) -> Any:
    return _triangle(A, lambda offsets: offsets >= as_index(k), format)


# Kronecker products


def _are_matrices(parts: Any) -> bool:
    return all(x is None or x._is_matrix for x in parts)


def _kronecker(a: Entries, b: Entries) -> Entries:
    shape = checked_shape((a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]))
    rows = (a.rows[:, None] * b.shape[0] + b.rows).ravel()
    columns = (a.columns[:, None] * b.shape[1] + b.columns).ravel()
    hides_none = a.keeps_zeros is True and b.keeps_zeros is True
    are_stored = hides_none or np.outer(entries.stored_mask(a), entries.stored_mask(b)).ravel()
    values = entries.unless_hidden(np.outer(a.values, b.values).ravel(), are_stored)
    return Entries(values, rows, columns, shape, are_stored)


def _filled(a: Entries) -> Entries:
    """With an entry at every place."""
    rows, columns = np.indices(a.shape, a.rows.dtype)
    return Entries(entries.to_dense(a).ravel(), rows.ravel(), columns.ravel(), a.shape)


@makes_array_likes(_SPARSE)
def kron(A: Any, B: Any, format: Any = None) -> Any:
    a, b = each(as_sparse, (A, B))
    left, right, blocks = a._converted("coo"), b._converted("coo"), None
    if constant(format, "a sparse format") is None:
        # SciPy gives the format BSR, with dense blocks, if at least half of B is stored.
        blocks, stored = (0, 0), np.sum(entries.stored_mask(right))
        if 2 * stored >= right.shape[0] * right.shape[1] and stored > 0:
            blocks, right = right.shape, _filled(right)
    listed = entries.with_blocks(_kronecker(left, right), blocks)
    return made("coo", _are_matrices((a, b)), listed).asformat(format)


def _identity(size: int, dtype: Any) -> Entries:
    places = np.arange(size, dtype=np.int32)
    return Entries(np.ones(size, dtype), places, places, (size, size))


@makes_array_likes(_SPARSE)
def kronsum(A: Any, B: Any, format: Any = None) -> Any:
    a, b = each(as_sparse, (A, B))
    require(a._shape[0] == a._shape[1], ValueError, "A is not square")
    require(b._shape[0] == b._shape[1], ValueError, "B is not square")
    dtype = np.result_type(a._dtype, b._dtype)
    left = _kronecker(_identity(b._shape[0], dtype), a._listed())
    right = _kronecker(b._listed(), _identity(a._shape[0], dtype))
    total = entries.merged(entries.joined((left, right), left.shape, False))
    return made("csr", _are_matrices((a, b)), total).asformat(format)


# Blocks


def _block(value: Any) -> Any:
    return None if value is None else as_sparse(value)


def _shifted(a: Entries, down: int, right: int) -> Entries:
    return Entries(a.values, a.rows + down, a.columns + right, a.shape, a.keeps_zeros)


def _starts(lines: Any, axis: int) -> list[int]:
    """Where each row or column of blocks starts, and then where the last one ends."""
    starts = [0]
    for line in lines:
        sizes = [x._shape[axis] for x in line if x is not None] or [0]
        for size in sizes:
            require(size == sizes[0], ValueError, "the blocks have incompatible dimensions")
        starts.append(starts[-1] + sizes[0])
    return starts


def _finished(listed: Entries, is_matrix: bool, format: Any, dtype: Any) -> Any:
    if dtype is not None:
        listed = entries.with_values(listed, listed.values.astype(dtype), listed.keeps_zeros)
    return made("coo", is_matrix, listed).asformat(format)


def _of_grid(blocks: Any, format: Any, dtype: Any, *, may_be_matrix: bool = True) -> Any:
    grid = each(lambda line: each(_block, tuple(line)), tuple(blocks))
    if not all(len(line) == len(grid[0]) for line in grid):
        refuse("the rows of blocks must have one length")
    downs, rights = _starts(grid, 0), _starts(tuple(zip(*grid, strict=True)), 1)
    parts = [
        _shifted(block._converted("coo"), downs[i], rights[j])
        for i, line in enumerate(grid)
        for j, block in enumerate(line)
        if block is not None
    ]
    given = [block for line in grid for block in line]
    for own in COMPRESSED:  # Blocks that all have one of these formats keep it.
        if format is None and all(x is not None and x._format == own for x in given):
            format = own
    listed = entries.joined(parts, checked_shape((downs[-1], rights[-1])))
    return _finished(listed, may_be_matrix and _are_matrices(given), format, dtype)


@makes_array_likes(_SPARSE)
def bmat(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _of_grid(blocks, format, dtype)


@makes_array_likes(_SPARSE)
def block_array(blocks: Any, *, format: Any = None, dtype: Any = None) -> Any:
    return _of_grid(blocks, format, dtype, may_be_matrix=False)


@makes_array_likes(_SPARSE)
def hstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _of_grid((blocks,), format, dtype)


@makes_array_likes(_SPARSE)
def vstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _of_grid([(block,) for block in tuple(blocks)], format, dtype)


@makes_array_likes(_SPARSE)
def block_diag(mats: Any, format: Any = None, dtype: Any = None) -> Any:
    def listed(block: Any) -> tuple[Entries, bool]:
        if is_sparse(block) or is_number(block) or isinstance(block, list):
            a = as_sparse(block)
            return a._converted("coo"), a._is_matrix
        array = np.atleast_2d(np.asarray(block))
        rows, columns = np.indices(array.shape, np.int32)
        return Entries(array.ravel(), rows.ravel(), columns.ravel(), array.shape), True

    blocks, parts, height, width = each(listed, tuple(mats)), [], 0, 0
    for block, _ in blocks:
        parts.append(_shifted(block, height, width))
        height, width = height + block.shape[0], width + block.shape[1]
    is_matrix = all(kind for _, kind in blocks)
    return _finished(
        entries.joined(parts, checked_shape((height, width))), is_matrix, format, dtype
    )


@makes_array_likes("scipy.sparse.linalg")
def norm(x: Any, ord: Any = None) -> Array:
    if not is_sparse(x) or constant(ord, "the order of a norm") not in (None, "fro", "f"):
        refuse("of the norms of a sparse matrix, only Frobenius's can be compiled")
    return np.linalg.norm(entries.merged(as_sparse(x)._listed()).values)
