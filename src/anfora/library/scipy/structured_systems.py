"""Systems whose matrix is a positive definite band, or is constant along each diagonal."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import refuse, require
from anfora.library.core.matrices import LinAlgError, in_double
from anfora.library.core.registry import Array
from anfora.library.scipy.linalg import flag, lapack_dtype, validated

_linalg = implements_in("scipy.linalg")


def _by_columns(diagonals: Array, lower: bool) -> Array:
    """The lower triangle, with element (j + k, j) at [j, k]."""
    width, size = diagonals.shape
    band = np.zeros((size, width), diagonals.dtype)
    for j in range(size):
        for k in range(min(width, size - j)):
            band[j, k] = diagonals[k, j] if lower else np.conj(diagonals[width - 1 - k, j + k])
    return band


@_linalg
def solveh_banded(
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Array:
    ab, b = validated(ab, check_finite), validated(b, check_finite)
    if ab.ndim != 2 or b.ndim not in (1, 2):
        refuse("solveh_banded is only supported for one matrix, with a vector or a matrix")
    fits = ab.shape[1] == len(b) and len(ab) > 0
    require(fits, ValueError, "shapes of ab and b are not compatible.")
    band, x = _by_columns(in_double(ab, b), flag(lower)), np.array(in_double(b, ab))
    size, width = band.shape
    for j in range(size):  # Elimination needs no pivoting, and keeps the matrix Hermitian.
        pivot, reach = band[j, 0].real, min(width, size - j)
        require(not pivot <= 0, LinAlgError, "{}th leading minor not positive definite", j + 1)
        for k in range(1, reach):
            x[j + k] -= band[j, k] / pivot * x[j]
            for i in range(k, reach):
                band[j + k, i - k] -= band[j, i] * (np.conj(band[j, k]) / pivot)
    for j in range(size - 1, -1, -1):
        for k in range(1, min(width, size - j)):
            x[j] -= np.conj(band[j, k]) * x[j + k]
        x[j] /= band[j, 0].real
    return x.astype(lapack_dtype(ab, b))


def _levinson(column: Array, row: Array, b: Array) -> Array:
    """Grows the solution an equation at a time, with the first and last columns of the inverse.

    `last` is stored at the end of its array, so that a new element goes in front of it.
    """
    size = len(b)
    first, last, x = np.zeros(size, b.dtype), np.zeros(size, b.dtype), np.zeros_like(b)
    for m in range(size):
        start, below, above = size - 1 - m, b.dtype.type(0), b.dtype.type(0)
        for i in range(m):
            below += column[m - i] * first[i]
            above += row[i + 1] * last[start + 1 + i]
        divisor = 1 - below * above if m else column[0]
        require(divisor != 0, LinAlgError, "Singular principal minor")
        if m == 0:
            first[0] = last[start] = 1
        for i in range(m + 1):
            f, g = first[i], last[start + i]
            first[i], last[start + i] = (f - below * g) / divisor, (g - above * f) / divisor
        for j in range(b.shape[1]):
            missing = b[m, j]
            for i in range(m):
                missing -= column[m - i] * x[i, j]
            for i in range(m + 1):
                x[i, j] += missing * last[start + i]
    return x


@_linalg
def solve_toeplitz(c_or_cr: Any, b: Array, check_finite: bool = True) -> Array:
    pair = c_or_cr if isinstance(c_or_cr, tuple) else (c_or_cr, np.conj(c_or_cr))
    column, row, b = [validated(x, check_finite) for x in (*pair, b)]
    if column.ndim != 1 or row.ndim != 1 or b.ndim not in (1, 2):
        refuse("solve_toeplitz is only supported for one matrix, with a vector or a matrix")
    require(len(column) == len(row) == len(b), ValueError, "Incompatible dimensions.")
    b = in_double(b, column, row)
    x = _levinson(in_double(column, b), in_double(row, b), b[:, None] if b.ndim == 1 else b)
    return x[:, 0] if b.ndim == 1 else x
