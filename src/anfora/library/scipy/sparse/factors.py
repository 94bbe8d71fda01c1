"""Substitution with triangular factors, which for constant factors is linear and needs no tape."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.array_likes import Expected, only_reads
from anfora.library.core.registry import Array
from anfora.library.scipy.sparse.indices import picked, totals
from anfora.ops.arrays import views


class Triangle(NamedTuple):
    """A triangular matrix by columns, as in CSC. The diagonal is among the values too."""

    values: Array
    rows: Array
    starts: Array


class Factors(NamedTuple):
    """`A[i, j] == (lower @ upper)[row_places[i], column_places[j]]`."""

    lower: Triangle
    upper: Triangle
    pivots: Array
    """The diagonal of `upper`. That of `lower` is all ones."""
    row_places: Array
    column_places: Array


@only_reads
def factors_of(lu: Any) -> Factors:
    """Those of a `SuperLU`. CPython runs it."""
    lower, upper = (
        Triangle(x.data.copy(), x.indices.copy(), x.indptr.copy()) for x in (lu.L, lu.U)
    )
    return Factors(lower, upper, lu.U.diagonal(), lu.perm_r.copy(), lu.perm_c.copy())


def expected_factors(size: int, dtype: Any) -> Factors:
    """The number of entries depends on the pivots."""
    places = Expected(np.intc, (size,))
    triangle = Triangle(Expected(dtype), Expected(np.intc), Expected(np.intc, (size + 1,)))
    return Factors(triangle, triangle, Expected(dtype, (size,)), places, places)


def factors_of_nan(size: int, dtype: Any) -> Factors:
    """Factors whose solutions are all NaN. CPython runs it."""

    def blank() -> Triangle:
        return Triangle(np.zeros(0, dtype), np.zeros(0, np.intc), np.zeros(size + 1, np.intc))

    rows, columns = np.arange(size, dtype=np.intc), np.arange(size, dtype=np.intc)
    return Factors(blank(), blank(), np.full(size, np.nan, dtype), rows, columns)


def _cell(vector: Array, place: Any) -> Array:
    """A view of one element. With no check, a solve whose result is not used can be dropped."""
    return views.index(vector, int(place), axes=(0,))


def _at(vector: Array, place: Any) -> Any:
    return _cell(vector, place)[()]


def substitute(a: Triangle, pivots: Array | None, x: Array, *, is_lower: bool) -> None:
    """Replace the vector `x` by the solution for it. Without `pivots`, the diagonal is ones."""
    for step in range(len(x)):
        j = step if is_lower else len(x) - 1 - step
        known = _at(x, j) if pivots is None else _at(x, j) / _at(pivots, j)
        for k in range(_at(a.starts, j), _at(a.starts, j + 1)):
            _cell(x, _at(a.rows, k))[()] -= _at(a.values, k) * known
        _cell(x, j)[()] = known  # Last, since the diagonal's own entry has changed it.


def substitute_transposed(a: Triangle, pivots: Array | None, x: Array, *, is_lower: bool) -> None:
    """`substitute` for the transpose of `a`."""
    for step in range(len(x)):
        j = len(x) - 1 - step if is_lower else step
        rest = _at(x, j)
        _cell(x, j)[()] = 0  # This leaves out the diagonal's own entry.
        for k in range(_at(a.starts, j), _at(a.starts, j + 1)):
            rest -= _at(a.values, k) * _at(x, _at(a.rows, k))
        _cell(x, j)[()] = rest if pivots is None else rest / _at(pivots, j)


def by_columns(solve_vector: Any, b: Array) -> Array:
    """The solution for a vector, or for each column of a matrix."""
    if b.ndim == 1:
        return solve_vector(b)
    solutions = np.empty(b.shape[::-1], b.dtype)
    for n in range(len(solutions)):
        solutions[n] = solve_vector(b[:, n])
    return solutions.T


def solve(lu: Factors, b: Array, *, is_transposed: bool = False) -> Array:
    """`b` has the length and the dtype of the factors."""

    def solve_vector(vector: Array) -> Array:
        x = totals(vector, lu.column_places if is_transposed else lu.row_places, len(vector))
        if is_transposed:
            substitute_transposed(lu.upper, lu.pivots, x, is_lower=False)
            substitute_transposed(lu.lower, None, x, is_lower=True)
            return picked(x, lu.row_places)
        substitute(lu.lower, None, x, is_lower=True)
        substitute(lu.upper, lu.pivots, x, is_lower=False)
        return picked(x, lu.column_places)

    return by_columns(solve_vector, b)
