"""Diagonals and triangles."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import as_sizes, flatten, one_axis, other_axes, positions
from anfora.library.core.intrinsics import as_array, as_index, as_size, read_only, refuse, require
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, implements
from anfora.library.numpy.creation import copied
from anfora.ops.arrays.diagonal import diagonal_view


def writable_diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """`np.diagonal`, as a view that can be written."""
    require(a.ndim >= 2, ValueError, "diag requires an array of at least two dimensions")
    pair, offset = (one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)), as_index(offset)
    require(pair[0] != pair[1], ValueError, "axis1 and axis2 cannot be the same")
    a = np.transpose(a, other_axes(pair, a.ndim) + pair)[..., max(-offset, 0) :, max(offset, 0) :]
    size = min(a.shape[-2], a.shape[-1])
    return diagonal_view(a[..., :size, :size], axis=a.ndim - 2)


@implements(np.diagonal, method=True)
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return read_only(writable_diagonal(as_array(a), offset, axis1, axis2))


@implements(np.trace, method=True)
@with_out(5)
def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return np.sum(diagonal(a, offset, axis1, axis2), -1, dtype)


def _offsets(rows: int, columns: int) -> Array:
    """For each element of a matrix, the diagonal that it lies on."""
    return positions(columns, 1, 2) - positions(rows, 0, 2)


@implements(np.diag)
def diag(v: Array, k: int = 0) -> Array:
    v = as_array(v)
    require(v.ndim in (1, 2), ValueError, "Input must be 1- or 2-d.")
    if v.ndim == 2:
        return diagonal(v, k)
    k = as_size(k)
    padded = np.concatenate([v, np.zeros(abs(k), v.dtype)]) if k else v
    spread = padded[:, None] if k >= 0 else padded[None, :]
    return np.where(_offsets(len(padded), len(padded)) == k, spread, v.dtype.type(0))


@implements(np.diagflat)
def diagflat(v: Array, k: int = 0) -> Array:
    return diag(flatten(v), k)


@implements(np.fill_diagonal)
def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    require(a.ndim >= 2, ValueError, "array must be at least 2-d")
    is_cube = a.ndim == 2 or a.shape == (len(a),) * a.ndim
    require(is_cube, ValueError, "All dimensions of input must be of equal length")
    if wrap:
        refuse("fill_diagonal with wrap=True is not supported")
    for _ in tuple(range(a.ndim - 1)):
        a = writable_diagonal(a)
    values = as_array(val, a.dtype)
    if values.size:
        a[...] = np.resize(values, a.shape) if values.ndim else values


@implements(np.eye)
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float, order: str = "C") -> Array:
    rows, columns = as_sizes((N, N if M is None else M))
    return copied(as_array(_offsets(rows, columns) == k, np.dtype(dtype)), order)


@implements(np.identity)
def identity(n: int, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Array:
    rows, columns = max(as_size(N), 0), max(as_size(N if M is None else M), 0)
    return as_array(_offsets(rows, columns) <= k, np.dtype(dtype))


def _offsets_in(m: Array) -> Array:
    """`_offsets` for the last two axes of `m`. A vector stands for each row of a square matrix."""
    require(m.ndim > 0, TypeError, "a triangle needs at least one dimension")
    return _offsets(m.shape[-2:][0], m.shape[-1])


@implements(np.tril)
def tril(m: Array, k: int = 0) -> Array:
    m = as_array(m)
    return np.where(_offsets_in(m) <= k, m, m.dtype.type(0))


@implements(np.triu)
def triu(m: Array, k: int = 0) -> Array:
    m = as_array(m)
    return np.where(_offsets_in(m) >= k, m, m.dtype.type(0))


# Indices


@implements(np.diag_indices)
def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (np.arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr: Array) -> tuple[Array, ...]:
    is_cube = arr.ndim >= 2 and arr.shape == (len(arr),) * arr.ndim
    require(is_cube, ValueError, "the array must have two or more dimensions, of equal length")
    return diag_indices(len(arr), arr.ndim)


def _count_below(rows: int, columns: int, k: int) -> int:
    """How many elements lie on or below a diagonal, so that known sizes give a known count."""

    def triangle(side: int) -> int:
        return max(side, 0) * (max(side, 0) + 1) // 2

    return triangle(rows + k) - triangle(k) - triangle(rows + k - columns) + triangle(k - columns)


@implements(np.tril_indices)
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, Array]:
    mask = tri(n, m, k, bool)
    return _places(mask, _count_below(mask.shape[0], mask.shape[1], as_size(k)))


@implements(np.triu_indices)
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, Array]:
    mask = ~tri(n, m, k - 1, bool)
    return _places(mask, _count_below(mask.shape[1], mask.shape[0], -as_size(k)))


def _places(mask: Array, count: int) -> tuple[Array, Array]:
    flat = np.empty(count, int)
    flat[...] = np.flatnonzero(mask)
    return flat // mask.shape[1], flat % mask.shape[1]


def _of_matrix(find: Any, arr: Array, k: int) -> Any:
    require(arr.ndim == 2, ValueError, "input array must be 2-d")
    return find(arr.shape[0], k, arr.shape[1])


@implements(np.tril_indices_from)
def tril_indices_from(arr: Array, k: int = 0) -> Any:
    return _of_matrix(tril_indices, arr, k)


@implements(np.triu_indices_from)
def triu_indices_from(arr: Array, k: int = 0) -> Any:
    return _of_matrix(triu_indices, arr, k)
