"""Products and powers of matrices, and what `np.linalg` repeats from the rest of NumPy."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from anfora.library.core.axes import flatten, packed
from anfora.library.core.intrinsics import as_array, as_index, c_ordered_copy, is_known, require
from anfora.library.core.matrices import LinAlgError, as_squares
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, folded, implements
from anfora.library.numpy.einsum import assumed_size, contracted
from anfora.ops.linalg import products
from anfora.ops.linalg.stacks import stacked_matmul


@implements(np.linalg.matmul)
def matmul(a: Array, b: Array, /) -> Array:
    dtype = np.result_type(as_array(a), as_array(b))
    a, b = as_array(a, dtype), as_array(b, dtype)
    require(a.ndim and b.ndim, ValueError, "matmul: an operand does not have enough dimensions")
    left, right = a.shape[-1], b.shape[-min(b.ndim, 2)]
    require(left == right, ValueError, "matmul: the inner sizes {} and {} differ", left, right)
    if a.ndim == 1 and b.ndim == 1:
        return np.sum(a * b, dtype=dtype)
    if a.ndim == 1:
        return matmul(a[None, :], b)[..., 0, :]
    if b.ndim == 1:
        return matmul(a, b[:, None])[..., 0]
    if a.ndim == 2 and b.ndim == 2:
        return products.matmul(a, b)
    if b.ndim == 2:
        rows = packed(a, (math.prod(a.shape[:-1]), left))
        return packed(products.matmul(rows, b), (*a.shape[:-1], b.shape[1]))
    if is_known(a.shape[:-2]) and is_known(b.shape[:-2]) and a.shape[:-2] == b.shape[:-2]:
        return stacked_matmul(a, b)
    terms = [(a, (*range(2 - a.ndim, 0), 0, 1)), (b, (*range(2 - b.ndim, 0), 1, 2))]
    return c_ordered_copy(contracted(terms, (*range(2 - max(a.ndim, b.ndim), 0), 0, 2), dtype))


@implements(np.dot, method=True)
@with_out(2)
def dot(a: Array, b: Array) -> Array:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return as_array(a) * as_array(b)
    if np.ndim(b) > 2:
        return np.tensordot(a, b, (-1, -2))
    return matmul(a, b)


@implements(np.outer)
@with_out(2)
def outer(a: Array, b: Array) -> Array:
    return flatten(a)[:, None] * flatten(b)[None, :]


@implements(np.linalg.multi_dot)
@with_out()
def multi_dot(arrays: Any) -> Array:
    factors = [as_array(a) for a in arrays]
    require(len(factors) > 1, ValueError, "Expecting at least two arrays.")
    if len(factors) == 2:
        return dot(*factors)
    ends = [a.ndim in (1, 2) for a in (factors[0], factors[-1])]
    are_matrices = all(ends) and all(a.ndim == 2 for a in factors[1:-1])
    require(are_matrices, LinAlgError, "Array must be two-dimensional")
    return _chained(factors)


def _chained(factors: list[Array]) -> Array:
    """The product of the factors, grouped so as to take the fewest multiplications, as in NumPy."""
    if len(factors) < 3:
        return matmul(*factors) if len(factors) == 2 else factors[0]
    rows = 1 if factors[0].ndim == 1 else factors[0].shape[0]
    columns = 1 if factors[-1].ndim == 1 else factors[-1].shape[1]
    sizes = (rows, *[a.shape[0] for a in factors[1:]], columns)
    if len(factors) == 3:
        a, b, c = factors
        is_left = rows * sizes[2] * (sizes[1] + columns) < sizes[1] * columns * (rows + sizes[2])
        return matmul(matmul(a, b), c) if is_left else matmul(a, matmul(b, c))
    split = _cheapest_split(tuple(map(assumed_size, sizes)))
    return matmul(_chained(factors[:split]), _chained(factors[split:]))


@folded
def _cheapest_split(sizes: tuple[int, ...]) -> int:
    """How many factors lie left of the last product. Factor `n` has shape `sizes[n : n + 2]`."""

    @cache
    def best(first: int, end: int) -> tuple[int, int]:
        ways = (
            (best(first, n)[0] + best(n, end)[0] + sizes[first] * sizes[n] * sizes[end], n)
            for n in range(first + 1, end)
        )
        return min(ways, default=(0, end))

    return best(0, len(sizes) - 1)[1]


@implements(np.linalg.matrix_power)
def matrix_power(a: Array, n: int) -> Array:
    a, n = as_squares(a), as_index(n)
    if n < 0:
        a, n = np.linalg.inv(a), -n
    if n == 0:
        return np.zeros_like(a) + np.eye(a.shape[-1], dtype=a.dtype)
    if n <= 3:
        return a if n == 1 else a @ a if n == 2 else a @ a @ a
    while n % 2 == 0:
        a, n = a @ a, n // 2
    result = a
    while n > 1:
        a, n = a @ a, n // 2
        if n % 2:
            result = result @ a
    return result


# The array API's versions, which work on the last axes and take fewer forms.


@implements(np.linalg.outer)
def _outer(x1: Array, x2: Array, /) -> Array:
    are_vectors = np.ndim(x1) == 1 and np.ndim(x2) == 1
    require(are_vectors, ValueError, "Input arrays must be one-dimensional")
    return outer(x1, x2)


@implements(np.linalg.cross)
def _cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    are_in_space = np.shape(x1)[axis] == 3 and np.shape(x2)[axis] == 3
    require(are_in_space, ValueError, "Both input arrays must be (arrays of) 3-dimensional vectors")
    return np.cross(x1, x2, axis=axis)


@implements(np.linalg.diagonal)
def _diagonal(x: Array, /, *, offset: int = 0) -> Array:
    return np.diagonal(x, offset, -2, -1)


@implements(np.linalg.trace)
def _trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    return np.trace(x, offset, -2, -1, dtype)


@implements(np.linalg.matrix_transpose)
def _matrix_transpose(x: Array, /) -> Array:
    return np.matrix_transpose(x)


@implements(np.linalg.tensordot)
def _tensordot(x1: Array, x2: Array, /, *, axes: Any = 2) -> Array:
    return np.tensordot(x1, x2, axes)


@implements(np.linalg.vecdot)
def _vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return np.vecdot(x1, x2, axis=axis)  # type: ignore[call-overload]
