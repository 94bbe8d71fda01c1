"""`scipy.linalg`. Its `overwrite_` keywords only permit things, so they need not be acted on."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    as_matrices,
    as_squares,
    for_each,
    hermitian,
    in_double,
    inexact_dtype,
    is_complex,
    real_dtype,
)
from anfora.library.core.registry import Array
from anfora.library.core.releases import is_at_least
from anfora.library.linalg import decompositions, least_squares, linear_systems
from anfora.library.linalg.decompositions import factorised
from anfora.library.linalg.linear_systems import cholesky_factor, solution, solve_each, substituted
from anfora.ops.linalg import factorisations, lu
from anfora.ops.linalg.robust_eigh import robust_eigh

_linalg = implements_in("scipy.linalg")


def validated(a: Array, check_finite: bool) -> Array:
    """`a` as an array. With `check_finite`, an infinity or a NaN raises."""
    a = as_array(a)
    if check_finite:
        require(np.all(np.isfinite(a)), ValueError, "array must not contain infs or NaNs")
    return a


def _squares(a: Array, check_finite: bool) -> Array:
    return as_squares(validated(a, check_finite), ValueError)


def _lapack_dtype(*arrays: Array) -> Any:
    """The dtype of SciPy's result. Unlike NumPy's, it is single precision for narrow integers."""
    return np.result_type(np.float32, *arrays)


def _oriented(a: Array, trans: Any) -> tuple[Array, bool]:
    """The matrices that `trans` asks to solve with, and whether they are flipped."""
    trans = constant(trans, "trans")
    require(trans in (0, 1, 2, "N", "T", "C"), ValueError, "trans must be 0, 1 or 2")
    if trans in (0, "N"):
        return a, False
    return np.swapaxes(a, -1, -2) if trans in (1, "T") else adjoint(a), True


def _checked_substitution(a: Array, b: Array, lower: bool, unit: bool = False) -> Array:
    is_regular = unit or b.size == 0 or np.all(linear_systems.diagonal(a) != 0)
    require(is_regular, LinAlgError, "singular matrix")
    return substituted(a, b, lower, unit)


@_linalg
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    (a, is_flipped), b = _oriented(_squares(a, check_finite), trans), validated(b, check_finite)
    flags = _flag(lower) != is_flipped, _flag(unit_diagonal)
    return solve_each(lambda x, y: _checked_substitution(x, y, *flags), a, b, _lapack_dtype(a, b))


def _flag(value: Any) -> bool:
    return bool(constant(value, "a choice such as `lower`"))


@_linalg
def cholesky(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    a = _squares(a, check_finite)
    output = (_lapack_dtype(a), *a.shape[-2:])
    return for_each(lambda x: (cholesky_factor(x, _flag(lower)),), (a,), output)[0]


@_linalg
def cho_factor(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Any]:
    if np.ndim(a) > 2:
        refuse("cho_factor of a stack of matrices is not supported", "Use cholesky.")
    factor = cholesky(a, lower, check_finite=check_finite)
    if is_at_least("scipy", 1, 18):
        return factor, np.array(lower)
    rest = np.triu(a, 1) if lower else np.tril(a, -1)  # LAPACK leaves the other triangle as it was.
    return factor + as_array(rest, factor.dtype), lower


@_linalg
def cho_solve(
    c_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    def solved(factor: Array, columns: Array) -> Array:
        left = factor if lower else adjoint(factor)
        return substituted(adjoint(left), substituted(left, columns, True), False)

    c, lower = c_and_lower
    c, b = _squares(c, check_finite), validated(b, check_finite)
    return solve_each(solved, c, b, _lapack_dtype(c, b))


def _structured_solution(a: Array, b: Array, structure: str | None, lower: bool) -> Array:
    if structure in (None, "gen", "general", "banded"):
        return solution(a, b)
    if structure in ("sym", "symmetric"):
        strict = np.tril(a, -1) if lower else np.triu(a, 1)
        return solution(strict + (np.triu(a.T) if lower else np.tril(a.T)), b)
    if structure in ("her", "hermitian"):
        return solution(hermitian(a, lower), b)
    if structure in ("pos", "positive definite"):
        return cho_solve((cholesky_factor(a, lower), lower), b, check_finite=False)
    if structure in ("lower triangular", "upper triangular"):
        return _checked_substitution(a, b, structure == "lower triangular")
    require(structure in ("diagonal", "tridiagonal"), ValueError, "not a recognized structure")
    reach = int(structure == "tridiagonal")
    return solution(np.tril(np.triu(a, -reach), reach), b)


@_linalg
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
) -> Array:
    a, b = _squares(np.atleast_2d(a), check_finite), validated(np.atleast_1d(b), check_finite)
    facts = constant(assume_a, "assume_a"), _flag(lower)
    dtype = inexact_dtype(a.dtype, b.dtype)
    return solve_each(lambda x, y: _structured_solution(x, y, *facts), a, b, dtype)


@_linalg
def inv(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = _squares(a, check_finite)
    return solve_each(solution, a, np.eye(a.shape[-1]), _lapack_dtype(a))


@_linalg
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.det(in_double(_squares(a, check_finite)))


@_linalg
def norm(
    a: Array, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Array:
    a = validated(a, check_finite)
    is_plain = axis is None and not constant(keepdims, "keepdims") and a.dtype.kind in "fc"
    if is_plain and a.ndim == 1 and constant(ord, "the order of a norm") in (None, 2):
        # BLAS scales as it sums, so that no square overflows. A power of two changes no digit.
        peak = np.linalg.norm(in_double(a), np.inf)
        unit = 2.0**600 if peak > 1e150 else 2.0**-600 if peak < 1e-150 else 1.0
        return float((np.linalg.norm(in_double(a) / unit) * unit).astype(real_dtype(a.dtype)))
    return np.linalg.norm(a, ord, axis, keepdims)


@_linalg
def lu_factor(
    a: Array, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    a = as_matrices(validated(a, check_finite), ValueError)
    if a.ndim > 2 or is_complex(a) or a.shape[0] != a.shape[1]:
        refuse("lu_factor is only supported for one real, square matrix")
    matrix = in_double(a)
    factors, order, _ = linear_systems.factorise(matrix)
    # Replay the swaps that give this order, keeping track of where each row is.
    rows, places = np.arange(len(a)), np.arange(len(a))
    pivots = np.empty(len(a), np.int32)
    for k in range(len(a)):
        pivot = places[order[k]]
        pivots[k], rows[pivot], places[rows[k]] = pivot, rows[k], pivot
    return as_array(lu.lu_factors(matrix, factors, order), _lapack_dtype(a)), pivots


@_linalg
def lu_solve(
    lu_and_piv: Any, b: Array, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    factors, pivots = lu_and_piv
    if np.ndim(factors) > 2:
        refuse("lu_solve with a stack of factors is not supported", "Use solve.")
    factors, is_flipped = _oriented(as_squares(factors, ValueError), trans)
    order = np.arange(len(factors))
    for k in range(len(order)):
        order[k], order[pivots[k]] = order[pivots[k]], order[k]

    def solved(a: Array, columns: Array) -> Array:
        if not is_flipped:
            return substituted(a, substituted(a, columns[order], True, True), False)
        x = substituted(a, substituted(a, columns, True), False, True)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return x[places]

    b = validated(b, check_finite)
    return solve_each(solved, factors, b, _lapack_dtype(factors, b))


def _standard_form(a: Array, b: Array, lower: bool) -> tuple[Array, Array]:
    """inv(L) @ a @ inv(L).H, which has the eigenvalues of the pair, and the factor L of `b`."""
    require(a.shape == b.shape, ValueError, "wrong b dimensions")
    factor = cholesky_factor(b if lower else adjoint(b), True)
    half = substituted(factor, hermitian(a, lower), True)
    return substituted(factor, adjoint(half), True), factor


@_linalg
def eigh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
) -> Any:
    a, lower, factor = _squares(a, check_finite), _flag(lower), None
    dtype, size, triangle = _lapack_dtype(a), a.shape[-1], "L" if lower else "U"
    if b is not None:
        b = _squares(b, check_finite)
        if a.ndim > 2 or b.ndim > 2:
            refuse("a stack of generalised eigenproblems is not supported")
        dtype = _lapack_dtype(a, b)
        a, factor = _standard_form(a, b, lower)
    if _flag(eigvals_only):
        values = as_array(decompositions.eigvalsh(a, triangle), real_dtype(dtype))
        if subset_by_index is None:
            return values
        first, last = subset_by_index
        require(0 <= first <= last < size, ValueError, "Requested eigenvalue indices are not valid")
        return values[..., first : last + 1]
    if subset_by_index is not None:
        refuse("a subset of eigenvectors is not supported", "Slice the result.")
    if factor is None:
        outputs = (real_dtype(dtype), size), (dtype, size, size)
        return factorised(robust_eigh, a, *outputs, lower=lower)
    values, vectors = decompositions.eigh(a, triangle)
    vectors = substituted(adjoint(factor), vectors, False)
    return as_array(values, real_dtype(dtype)), as_array(vectors, dtype)


@_linalg
def eigvalsh(a: Array, b: Array = None, *, lower: bool = True, check_finite: bool = True) -> Array:
    return eigh(a, b, lower=lower, eigvals_only=True, check_finite=check_finite)


@_linalg
def eigvals(a: Array, *, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = _squares(a, check_finite)
    dtype = np.result_type(_lapack_dtype(a), 1j)
    return factorised(factorisations.eigvals, a, (dtype, a.shape[-1]))[0]


@_linalg
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> Any:
    a = as_matrices(validated(a, check_finite), ValueError)
    result = decompositions.svd(as_array(a, _lapack_dtype(a)), full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


@_linalg
def svdvals(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return svd(a, compute_uv=False, check_finite=check_finite)


@_linalg
def qr(
    a: Array, overwrite_a: bool = False, *, mode: str = "full", check_finite: bool = True
) -> tuple[Array, ...]:
    if constant(mode, "the mode") == "raw":
        refuse("qr with mode='raw' is not supported")
    require(mode in ("full", "qr", "r", "economic"), ValueError, "unknown mode")
    a = as_matrices(validated(a, check_finite), ValueError)
    shape = "reduced" if mode == "economic" else "complete"
    q, r = decompositions.qr(as_array(a, _lapack_dtype(a)), shape)
    return (r,) if mode == "r" else (q, r)


@_linalg
def pinv(a: Array, *, rtol: Any = None, check_finite: bool = True) -> Array:
    a = as_matrices(validated(a, check_finite), ValueError)
    require(rtol is None or rtol >= 0, ValueError, "atol and rtol values must be positive.")
    return least_squares.pinv(as_array(a, _lapack_dtype(a)), rtol=rtol)


@_linalg
def hankel(c: Array, r: Array = None) -> Array:
    if np.ndim(c) != 1 or (r is not None and np.ndim(r) != 1):
        refuse("hankel is only supported for vectors")
    column = as_array(c)
    row = np.zeros_like(column) if r is None else as_array(r)
    values = np.concatenate([column, row[1:]])
    return values[np.arange(len(column))[:, None] + np.arange(len(row))]


@_linalg
def toeplitz(c: Array, r: Array = None) -> Array:
    if np.ndim(c) != 1 or (r is not None and np.ndim(r) != 1):
        refuse("toeplitz is only supported for vectors")
    column = as_array(c)
    row = column.conjugate() if r is None else as_array(r)
    values = np.concatenate([column[::-1], row[1:]])
    return values[np.arange(len(column))[::-1, None] + np.arange(len(row))]


@_linalg
def block_diag(*arrs: Array) -> Array:
    blocks = [np.atleast_2d(a) for a in arrs or (np.zeros(0),)]
    if any(block.ndim > 2 for block in blocks):
        refuse("block_diag of stacks of matrices is not supported")
    shape = sum([len(block) for block in blocks]), sum([block.shape[1] for block in blocks])
    result, row, column = np.zeros(shape, np.result_type(*blocks)), 0, 0
    for block in blocks:
        result[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return result
