"""What depends on the numerical rank: least squares, pseudo-inverses and polynomial fits."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.intrinsics import as_array, as_size, constant, refuse, require
from anfora.library.core.matrices import (
    LinAlgError,
    for_each,
    from_pairs,
    in_double,
    inexact_dtype,
    real_dtype,
    to_pairs,
)
from anfora.library.core.registry import Array, implements
from anfora.library.linalg.decompositions import as_given
from anfora.ops.linalg import least_squares

_pinv: Any = least_squares.pinv
_lstsq: Any = least_squares.lstsq


def _rounding_error(a: Array, dtype: Any) -> Any:
    return max(a.shape[-2:]) * np.finfo(dtype).eps


def _as_cutoff(value: Any) -> Any:
    if np.ndim(value):
        refuse("a tolerance for each matrix of a stack is not supported")
    return np.float64(value)


@implements(np.linalg.pinv)
def pinv(a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = ...) -> Array:
    a = as_given(a, hermitian)
    require(rcond is None or rtol is ..., ValueError, "`rtol` and `rcond` can't be both set.")
    if rcond is None:
        rcond = 1e-15 if rtol is ... else _rounding_error(a, a.dtype) if rtol is None else rtol

    def inverted(matrix: Array) -> tuple[Array]:
        result, failed = _pinv(to_pairs(matrix), _as_cutoff(rcond))
        require(not failed, LinAlgError, "SVD did not converge")
        return (from_pairs(result, rank=2),)

    output = (inexact_dtype(a.dtype), a.shape[-1], a.shape[-2])
    return for_each(inverted, (in_double(a),), output)[0]


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Array, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    require(tol is None or rtol is None, ValueError, "`tol` and `rtol` can't be both set.")
    a = as_array(A)
    if a.ndim < 2:
        return int(np.any(a != 0))
    values = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)
    if tol is None:
        ratio = _rounding_error(a, values.dtype) if rtol is None else rtol
        is_taken = values.shape[-1] > 0 or releases.rank_takes_empty_matrices()
        require(is_taken, ValueError, "an empty matrix has no largest singular value")
        tol = np.max(values, -1, initial=0) * ratio
    return np.count_nonzero(values > as_array(tol)[..., None], axis=-1)


@implements(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: Any = None) -> tuple[Array, ...]:
    a, b = as_array(a), as_array(b)
    require(a.ndim == 2 and b.ndim in (1, 2), LinAlgError, "Array must be two-dimensional")
    require(len(a) == len(b), LinAlgError, "Incompatible dimensions")
    (rows, columns), dtype = a.shape, inexact_dtype(a.dtype, b.dtype)
    count = 1 if b.ndim == 1 else b.shape[1]
    sides = np.zeros((rows, max(count, 1)), np.result_type(float, dtype))  # LAPACK needs a column.
    sides[:, :count] = b[:, None] if b.ndim == 1 else b
    cutoff = _as_cutoff(_rounding_error(a, float) if rcond is None else rcond)
    if cutoff <= 0 or cutoff >= 1:  # LAPACK then takes its default.
        cutoff = np.finfo(float).eps / 2
    x, squares, rank, values, failed = _lstsq(to_pairs(in_double(a, b)), to_pairs(sides), cutoff)
    require(not failed, LinAlgError, "SVD did not converge in Linear Least Squares")
    x = np.where(rows > 0, from_pairs(x, rank=2), 0)
    return (
        (x[:, 0] if b.ndim == 1 else x[:, :count]).astype(dtype),
        squares[: count if rank == columns < rows else 0].astype(real_dtype(dtype)),
        rank,
        values.astype(real_dtype(dtype)),
    )


def _by_rows(factors: Array, model: Array) -> Array:
    return factors[:, None] if model.ndim == 2 else factors


@implements(np.polyfit)
def polyfit(
    x: Array,
    y: Array,
    deg: int,
    rcond: Any = None,
    full: bool = False,
    w: Array = None,
    cov: Any = False,
) -> Any:
    x, y, count = as_array(x) + 0.0, as_array(y) + 0.0, as_size(int(deg)) + 1
    require(count > 0, ValueError, "expected deg >= 0")
    require(x.ndim == 1 and len(x) > 0, TypeError, "expected non-empty 1D vector for x")
    require(y.ndim in (1, 2), TypeError, "expected 1D or 2D array for y")
    require(len(x) == len(y), TypeError, "expected x and y to have same length")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    powers = np.vander(x, count)
    if w is not None:
        w = as_array(w) + 0.0
        require(w.shape == x.shape, TypeError, "expected one weight for each point")
        powers, y = powers * w[:, None], y * _by_rows(w, y)
    lengths = np.sqrt(np.sum(powers * powers, 0))
    powers = powers / lengths
    scaled, squares, rank, values = lstsq(powers, y, rcond)
    coefficients = scaled / _by_rows(lengths, y)
    if constant(full, "full"):
        return coefficients, squares, rank, values, rcond
    if not constant(cov, "cov"):
        return coefficients
    covariance = np.linalg.inv(powers.T @ powers) / np.outer(lengths, lengths)
    if cov == "unscaled":
        return coefficients, covariance if y.ndim == 1 else covariance[:, :, None]
    require(len(x) > count, ValueError, "the covariance needs more points than coefficients")
    variance = squares / (len(x) - count)
    return coefficients, (covariance if y.ndim == 1 else covariance[:, :, None]) * variance
