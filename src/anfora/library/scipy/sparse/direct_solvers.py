"""`spsolve`, `splu`, `factorized` and `spsolve_triangular`.

SuperLU factorises the matrix once, as a constant. Its factors then serve every derivative, in the
matrix too: see Note [Solutions].
"""

from __future__ import annotations

import warnings
from types import NoneType
from typing import Any

import numpy as np

from anfora.library.core.array_likes import (
    ArrayLike,
    Expected,
    adopts,
    ask,
    expecting,
    is_computed,
    makes_array_likes,
)
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, refuse, require, require_supported
from anfora.library.core.matrices import LinAlgError
from anfora.library.core.registry import Array
from anfora.library.core.solutions import derivative_order, implicit, is_varied, scipys
from anfora.library.scipy.sparse import entries, factors
from anfora.library.scipy.sparse.arithmetic import is_sparse
from anfora.library.scipy.sparse.constructors import as_sparse
from anfora.library.scipy.sparse.entries import Entries
from anfora.library.scipy.sparse.factors import Factors, Triangle, expected_factors, factors_of
from anfora.library.scipy.sparse.formats import BY_ITEM
from anfora.library.scipy.sparse.indices import pointers

LINALG = "scipy.sparse.linalg"


def for_scipy(given: Any, a: Any) -> Any:
    """The constant that SciPy's solver gets for the matrix `given`, whose sparse form is `a`."""
    if is_sparse(given) and not is_computed(given):
        return given
    return stop_gradient(a.tocoo() if a._format in BY_ITEM else a)


def _right_side(b: Any, size: int) -> Array:
    if is_sparse(b):
        refuse("a sparse right-hand side cannot be compiled", "Use .toarray() on it.")
    b = np.asarray(b)
    require(b.ndim in (1, 2), ValueError, "the right-hand side must have one or two axes")
    require(len(b) == size, ValueError, "matrix - rhs dimension mismatch ({} - {})", size, len(b))
    return b


def with_slopes_of_system(x: Array, a: Entries, b: Array, solve: Any) -> Array:
    """The constant solution of `a @ x == b`, with its derivatives. `solve` inverts `a`."""
    return implicit(x, lambda at: (entries.times_dense(a, at) - b).astype(x.dtype), solve)


def _solution(a: Any, b: Any, permc_spec: Any, is_transposed: bool, with_factors: bool) -> Any:
    """CPython runs it. As in `spsolve`, the factors of a CSR matrix are those of its transpose."""
    sparse, linalg = scipys("sparse"), scipys("sparse.linalg")
    if not with_factors:
        return linalg.spsolve(a, b, permc_spec, use_umfpack=False).reshape(b.shape).copy(), None
    if a.format in ("csr", "csc"):
        a.sum_duplicates()
    else:
        warnings.warn(
            "spsolve requires A be CSC or CSR", sparse.SparseEfficiencyWarning, stacklevel=2
        )
    by_columns = (a.tocsr().T if is_transposed else a.tocsc()).astype(b.dtype, copy=False)
    try:
        lu = linalg.splu(by_columns, permc_spec)
    except RuntimeError:
        warnings.warn("Matrix is exactly singular", linalg.MatrixRankWarning, stacklevel=2)
        return np.full_like(b, np.nan), factors.factors_of_nan(len(b), b.dtype)
    return lu.solve(b, "T" if is_transposed else "N"), factors_of(lu)


@makes_array_likes(LINALG)
def spsolve(A: Any, b: Any, permc_spec: Any = None, use_umfpack: bool = True) -> Array:
    a = as_sparse(A)
    require(a._shape[0] == a._shape[1], ValueError, "matrix must be square")
    b, listed = _right_side(b, a._shape[0]), a._listed()
    b = np.asarray(b, np.result_type(a._dtype, np.float32, b))
    is_transposed, with_factors = a._format == "csr", derivative_order() > 0
    of_factors = expected_factors(len(b), b.dtype) if with_factors else NoneType
    model, system = (Expected(b.dtype, b.shape), of_factors), (for_scipy(A, a), stop_gradient(b))
    x, lu = expecting(model, _solution, *system, permc_spec, is_transposed, with_factors)
    x = with_slopes_of_system(
        x, listed, b, lambda r: factors.solve(lu, r, is_transposed=is_transposed)
    )
    return x[:, 0].copy() if x.ndim == 2 and constant(x.shape[1] == 1, "the shape of b") else x


@adopts(f"{LINALG}:SuperLU", "builtins.SuperLU")
class SuperLU(ArrayLike):
    """`_matrix` is what was factorised, or None if no derivative can pass through that."""

    def __init__(self, real: Any, lu: Factors, matrix: Entries | None) -> None:
        self._object, self._factors, self._matrix = real, lu, matrix

    @staticmethod
    def _adopt(real: Any) -> Any:
        return SuperLU(real, ask(factors_of, real), None)

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        return fields["_object"]

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return ()

    def _plain(self) -> Array:
        refuse("a factorisation is not an array")

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        refuse("a factorisation has no arithmetic")

    _apply = _operate

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        refuse("a factorisation is not an array")

    @property
    def shape(self) -> tuple[int, int]:
        return (len(self._factors.pivots),) * 2

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        trans, lu = constant(trans, "trans"), self._factors
        require(trans in ("N", "T", "H"), ValueError, "trans must be N, T, or H")
        b, dtype = _right_side(rhs, len(lu.pivots)), lu.pivots.dtype
        require(np.can_cast(b.dtype, dtype), TypeError, "the right-hand side has a wider dtype")
        if trans == "H" and dtype.kind == "c":
            return self.solve(b.conj(), "T").conj()

        def inverse(r: Array) -> Array:
            return factors.solve(lu, np.asarray(r, dtype), is_transposed=trans != "N")

        if self._matrix is None or not is_varied(self._matrix.values):
            return inverse(b)
        matrix = self._matrix if trans == "N" else entries.transposed(self._matrix)
        return with_slopes_of_system(stop_gradient(inverse(stop_gradient(b))), matrix, b, inverse)


def _factorised(a: Any, *args: Any, **options: Any) -> Any:
    """CPython runs it."""
    linalg = scipys("sparse.linalg")
    lu = linalg.splu(a, *args, **options)
    return lu, factors_of(lu)


@makes_array_likes(LINALG)
def splu(A: Any, *args: Any, **options: Any) -> Any:
    a = as_sparse(A)
    dtype = np.result_type(a._dtype, np.float32)
    model = scipys("sparse.linalg:SuperLU"), expected_factors(a._shape[0], dtype)
    real, lu = expecting(model, _factorised, for_scipy(A, a), *args, **options)
    listed = a._listed()
    return SuperLU(real, lu, entries.with_values(listed, listed.values.copy(), listed.keeps_zeros))


@makes_array_likes(LINALG)
def factorized(A: Any) -> Any:
    return splu(A).solve


@makes_array_likes(LINALG)
def spsolve_triangular(
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    a, lower = as_sparse(A), bool(constant(lower, "lower"))
    require(a._shape[0] == a._shape[1], ValueError, "A must be a square matrix")
    b, is_by_rows = _right_side(b, a._shape[0]), a._format == "csr"
    listed = entries.transposed(a._listed()) if is_by_rows else a._converted("csc")
    is_lower = lower != is_by_rows
    is_outside = listed.rows < listed.columns if is_lower else listed.rows > listed.columns
    message = "in compiled code, spsolve_triangular needs zeros outside the triangle"
    require_supported(not np.any(is_outside & (listed.values != 0)), message)
    listed = entries.taken(listed, np.flatnonzero(~is_outside))
    dtype = np.result_type(a._dtype, np.float32, b)
    pivots = None if constant(unit_diagonal, "unit_diagonal") else entries.diagonal_of(listed, 0)
    if pivots is not None:
        require(np.all(pivots != 0), LinAlgError, "A is singular: zero entry on diagonal.")
        dtype = np.result_type(1 / pivots, dtype)
    triangle = Triangle(listed.values, listed.rows, pointers(listed.columns, len(b)))

    def solve_vector(vector: Array) -> Array:
        substitute = factors.substitute_transposed if is_by_rows else factors.substitute
        substitute(triangle, pivots, x := vector.copy(), is_lower=is_lower)
        return x

    return factors.by_columns(solve_vector, np.asarray(b, dtype))
