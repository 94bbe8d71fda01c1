"""`scipy.linalg`. Its `overwrite_` keywords only permit things, so they need not be acted on."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    as_matrices,
    as_squares,
    for_each,
    from_pairs,
    hermitian,
    in_double,
    inexact_dtype,
    is_complex,
    real_dtype,
    to_pairs,
)
from anfora.library.core.registry import Array
from anfora.library.core.solutions import implicit
from anfora.library.linalg import decompositions, least_squares, linear_systems
from anfora.library.linalg.linear_systems import cholesky_factor, solution, solve_each, substituted
from anfora.ops.linalg import lu
from anfora.ops.linalg.complex_lu import complex_lu

_linalg = implements_in("scipy.linalg")
_complex_factors: Any = complex_lu
_FIRST_STRUCTURES = (None, "gen", "sym", "her", "pos")


def validated(a: Array, check_finite: bool = True) -> Array:
    """`a` as an array. With `check_finite`, an infinity or a NaN raises."""
    a = as_array(a)
    if check_finite:
        require(np.all(np.isfinite(a)), ValueError, "array must not contain infs or NaNs")
    return a


def require_stacks_taken(*arrays: Array) -> None:
    if not releases.linalg_takes_stacks() and any(np.ndim(x) > 2 for x in arrays):
        releases.refuse_older("this function of a stack of matrices")


def squares(a: Array, check_finite: bool = True) -> Array:
    require_stacks_taken(a)
    return as_squares(validated(a, check_finite), ValueError)


def lapack_dtype(*arrays: Array) -> Any:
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
    (a, is_flipped), b = _oriented(squares(a, check_finite), trans), validated(b, check_finite)
    flags = flag(lower) != is_flipped, flag(unit_diagonal)
    return solve_each(lambda x, y: _checked_substitution(x, y, *flags), a, b, lapack_dtype(a, b))


def flag(value: Any) -> bool:
    return bool(constant(value, "a choice such as `lower`"))


@_linalg
def cholesky(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    a = squares(a, check_finite)
    output = (lapack_dtype(a), *a.shape[-2:])
    return for_each(lambda x: (cholesky_factor(x, flag(lower)),), (a,), output)[0]


@_linalg
def cho_factor(
    a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Any]:
    if np.ndim(a) > 2:
        refuse("cho_factor of a stack of matrices is not supported", "Use cholesky.")
    factor = cholesky(a, lower, check_finite=check_finite)
    if releases.cho_factor_clears_other_triangle():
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
    c, b = squares(c, check_finite), validated(b, check_finite)
    return solve_each(solved, c, b, lapack_dtype(c, b))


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
    a, b = squares(np.atleast_2d(a), check_finite), validated(np.atleast_1d(b), check_finite)
    facts = constant(assume_a, "assume_a"), flag(lower)
    require_stacks_taken(b)
    if not (facts[0] in _FIRST_STRUCTURES or releases.solve_takes_more_structures()):
        releases.refuse_older("this structure")
    is_widened = releases.solve_takes_short_ints_as_doubles()
    dtype = inexact_dtype(a.dtype, b.dtype) if is_widened else lapack_dtype(a, b)
    return solve_each(lambda x, y: _structured_solution(x, y, *facts), a, b, dtype)


@_linalg
def inv(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    a = squares(a, check_finite)
    return solve_each(solution, a, np.eye(a.shape[-1]), lapack_dtype(a))


@_linalg
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.det(in_double(as_squares(validated(a, check_finite), ValueError)))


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


def _real_lu(a: Array) -> tuple[Array, Array]:
    factors, order, _ = linear_systems.factorise(a)
    # Replay the swaps that give this order, keeping track of where each row is.
    rows, places = np.arange(len(a)), np.arange(len(a))
    pivots = np.empty(len(a), np.int32)
    for k in range(len(a)):
        pivot = places[order[k]]
        pivots[k], rows[pivot], places[rows[k]] = pivot, rows[k], pivot
    return lu.lu_factors(a, factors, order), pivots


def _order_after(pivots: Array, size: int) -> Array:
    order = np.arange(size)
    for k in range(size):
        order[k], order[pivots[k]] = order[pivots[k]], order[k]
    return order


def _complex_lu(a: Array) -> tuple[Array, Array]:
    def lower(x: Array) -> Array:
        return np.tril(x, -1) + np.eye(len(x))

    def solve(change: Array) -> Array:
        """The change of the factors that changes their product so."""
        x = substituted(factors.T, substituted(factors, change, True, True).T, True).T
        return lower(factors) @ np.tril(x, -1) + np.triu(x) @ np.triu(factors)

    pairs, pivots = _complex_factors(to_pairs(a), np.zeros(len(a), np.int64))
    factors, pivots = from_pairs(pairs, rank=2), (pivots - 1).astype(np.int32)
    ordered = a[_order_after(pivots, len(a))]
    return implicit(factors, lambda x: lower(x) @ np.triu(x) - ordered, solve), pivots


@_linalg
def lu_factor(
    a: Array, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    a = as_matrices(validated(a, check_finite), ValueError)
    if a.ndim > 2 or a.shape[0] != a.shape[1]:
        refuse("lu_factor is only supported for one square matrix")
    factors, pivots = (_complex_lu if is_complex(a) else _real_lu)(in_double(a))
    return as_array(factors, lapack_dtype(a)), pivots


@_linalg
def lu_solve(
    lu_and_piv: Any, b: Array, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    factors, pivots = lu_and_piv
    if np.ndim(factors) > 2:
        refuse("lu_solve with a stack of factors is not supported", "Use solve.")
    factors, is_flipped = _oriented(as_squares(factors, ValueError), trans)
    order = _order_after(pivots, len(factors))

    def solved(a: Array, columns: Array) -> Array:
        if not is_flipped:
            return substituted(a, substituted(a, columns[order], True, True), False)
        x = substituted(a, substituted(a, columns, True), False, True)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return x[places]

    b = validated(b, check_finite)
    return solve_each(solved, factors, b, lapack_dtype(factors, b))


@_linalg
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> Any:
    a = as_matrices(validated(a, check_finite), ValueError)
    result = decompositions.svd(as_array(a, lapack_dtype(a)), full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


@_linalg
def svdvals(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return svd(a, compute_uv=False, check_finite=check_finite)


def _rank(a: Array, values: Array, rcond: Any) -> Any:
    if a.ndim > 2:
        refuse("the bases of a stack of matrices are not supported")
    cutoff = np.finfo(values.dtype).eps * max(a.shape) if rcond is None else rcond
    return np.sum(values > np.max(values, initial=0) * cutoff)


@_linalg
def orth(A: Array, rcond: Any = None) -> Array:
    u, values, _ = svd(A, full_matrices=False)
    return u[:, : _rank(as_array(A), values, rcond)]


@_linalg
def null_space(
    A: Array, rcond: Any = None, *, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    _, values, vh = svd(A, check_finite=check_finite)
    return adjoint(vh[_rank(as_array(A), values, rcond) :])


@_linalg
def qr(
    a: Array, overwrite_a: bool = False, *, mode: str = "full", check_finite: bool = True
) -> tuple[Array, ...]:
    if constant(mode, "the mode") == "raw":
        refuse("qr with mode='raw' is not supported")
    require(mode in ("full", "qr", "r", "economic"), ValueError, "unknown mode")
    a = as_matrices(validated(a, check_finite), ValueError)
    shape = "reduced" if mode == "economic" else "complete"
    q, r = decompositions.qr(as_array(a, lapack_dtype(a)), shape)
    return (r,) if mode == "r" else (q, r)


@_linalg
def pinv(a: Array, *, rtol: Any = None, check_finite: bool = True) -> Array:
    a = as_matrices(validated(a, check_finite), ValueError)
    require(rtol is None or rtol >= 0, ValueError, "atol and rtol values must be positive.")
    return least_squares.pinv(as_array(a, lapack_dtype(a)), rtol=rtol)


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
