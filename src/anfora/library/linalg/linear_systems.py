"""Solving, inverses, determinants and Cholesky factors.

A complex system is solved as a real one of twice the size.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, require
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    as_squares,
    for_each,
    from_pairs,
    in_double,
    inexact_dtype,
    is_complex,
    real_dtype,
    to_pairs,
)
from anfora.library.core.registry import Array, implements, staged
from anfora.ops.linalg import complex_parts, determinants, lu, products, triangular

factorise: Any = lu.lu
diagonal = staged(products.diagonal)
_embedded, _stacked_rows, _unstacked_rows = map(
    staged, (complex_parts.embedded, complex_parts.stacked_rows, complex_parts.unstacked_rows)
)
_complex_det: Any = determinants.complex_det
_complex_slogdet: Any = determinants.complex_slogdet
_SlogdetResult = type(np.linalg.slogdet(np.eye(0)))


def _real_matrix(a: Array) -> Array:
    return _embedded(to_pairs(a)) if is_complex(a) else a


def _real_columns(b: Array) -> Array:
    return _stacked_rows(to_pairs(b)) if is_complex(b) else b


def _columns_like(x: Array, model: Array) -> Array:
    return from_pairs(_unstacked_rows(x), rank=2) if is_complex(model) else x


def cholesky_factor(a: Array, lower: bool) -> Array:
    """The lower or the upper factor of one matrix, which is read from the same triangle."""
    a = in_double(a if lower else adjoint(a))
    if is_complex(a):
        a = np.where(np.eye(len(a), dtype=bool), a.real, a)
    factor: Array = triangular.cholesky(_real_matrix(a))
    require(not np.any(diagonal(factor) <= 0), LinAlgError, "Matrix is not positive definite")
    if is_complex(a):
        factor = _columns_like(factor[:, ::2], a)
        factor = np.where(np.eye(len(a), dtype=bool), factor.real, factor)
    return factor if lower else adjoint(factor).copy()


@implements(np.linalg.cholesky)
def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    a = as_squares(a)
    output = (inexact_dtype(a.dtype), *a.shape[-2:])
    return for_each(lambda x: (cholesky_factor(x, not upper),), (a,), output)[0]


def try_to_solve(a: Array, b: Array) -> tuple[Array, Any]:
    """The `x` with `a @ x == b` for two matrices, and whether `a` is regular."""
    a, b = in_double(a, b), in_double(b, a)
    matrix = _real_matrix(a)
    factors, order, _ = factorise(matrix)
    x = lu.solve(matrix, factors, order, _real_columns(b), flip=False)
    return _columns_like(x, b), lu.is_regular(matrix, factors)


def solution(a: Array, b: Array) -> Array:
    """The `x` with `a @ x == b` for two matrices. Raises if `a` is singular."""
    x, is_solved = try_to_solve(a, b)
    require(is_solved, LinAlgError, "Singular matrix")
    return x


def substituted(a: Array, b: Array, lower: bool, unit: bool = False) -> Array:
    """Solves with one triangle of `a`, by substitution. A zero on its diagonal gives infinities."""
    a, b = in_double(a, b), in_double(b, a)
    if not is_complex(a):
        return triangular.solve_triangular(a, b, lower=lower, unit=unit)
    if not unit:  # The real matrix is triangular only if the diagonal is real.
        pivots = diagonal(a)[:, None]
        a, b = a / pivots, b / pivots
    matrix = _real_matrix(np.where(np.eye(len(a), dtype=bool), 1, a))
    return _columns_like(
        triangular.solve_triangular(matrix, _real_columns(b), lower=lower, unit=True), b
    )


def solve_each(solver: Any, a: Array, b: Array, dtype: Any) -> Array:
    """Extend `solver(matrix, columns)` to stacks, and to a vector on the right."""
    require(b.ndim > 0, ValueError, "the right side must have at least one dimension")
    columns = b[:, None] if b.ndim == 1 else b
    fits = columns.shape[-2] == a.shape[-1]
    require(fits, ValueError, "the right side does not have one row per equation")
    (x,) = for_each(lambda *pair: (solver(*pair),), (a, columns), (dtype, *columns.shape[-2:]))
    return x[..., 0] if b.ndim == 1 else x


@implements(np.linalg.solve)
def solve(a: Array, b: Array) -> Array:
    a, b = as_squares(a), as_array(b)
    return solve_each(solution, a, b, inexact_dtype(a.dtype, b.dtype))


@implements(np.linalg.inv)
def inv(a: Array) -> Array:
    a = as_squares(a)
    return solve_each(solution, a, np.eye(a.shape[-1]), inexact_dtype(a.dtype))


def _det(a: Array) -> tuple[Array]:
    if is_complex(a):
        return (from_pairs(_complex_det(to_pairs(a))[0], rank=0),)
    return (determinants.det(a, *factorise(a)[:2]),)


@implements(np.linalg.det)
def det(a: Array) -> Array:
    a = as_squares(a)
    return for_each(_det, (in_double(a),), (inexact_dtype(a.dtype),))[0]


def _slogdet(a: Array) -> tuple[Array, Array]:
    if is_complex(a):
        sign, logarithm = _complex_slogdet(to_pairs(a))
        return from_pairs(sign, rank=0), logarithm
    factors, order, swaps = factorise(a)
    return lu.det_sign(a, factors, swaps), lu.log_det(a, factors, order)


@implements(np.linalg.slogdet)
def slogdet(a: Array) -> Any:
    a = as_squares(a)
    outputs = (inexact_dtype(a.dtype),), (real_dtype(a.dtype),)
    return _SlogdetResult(*for_each(_slogdet, (in_double(a),), *outputs))


@implements(np.linalg.tensorinv)
def tensorinv(a: Array, ind: int = 2) -> Array:
    a = as_array(a)
    require(ind > 0, ValueError, "Invalid ind argument.")
    inverse = np.linalg.inv(a.reshape(-1, math.prod(a.shape[ind:])))
    return inverse.reshape(a.shape[ind:] + a.shape[:ind])


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Array, b: Array) -> Array:
    a, b = as_array(a), as_array(b)
    sizes = a.shape[b.ndim - a.ndim :]
    count = math.prod(sizes)
    require(a.size == count * count, LinAlgError, "the operator must be square")
    return np.linalg.solve(a.reshape(count, count), b.ravel()).reshape(sizes)
