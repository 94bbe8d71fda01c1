"""The `unroll` rules of linear algebra: each op written out on object arrays of scalar nodes."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from anfora.ir import Constant, Node, integer
from anfora.ir.types import INT, DType
from anfora.ops.differentiation.transforms import stop_gradient, with_slopes_of
from anfora.ops.elementwise.arithmetic import cast, sign
from anfora.ops.elementwise.logic import equal, not_equal, where
from anfora.ops.elementwise.transcendental import exp, log, sqrt


def _minus_dot(start: Any, left: Any, right: Any) -> Any:
    for x, y in zip(left, right, strict=True):
        start = start - x * y
    return start


def solve_triangular(a: Any, b: Any, *, lower: bool, unit: bool) -> Any:
    if not lower:
        return solve_triangular(a[::-1, ::-1], b[::-1], lower=True, unit=unit)[::-1]
    x = b.copy()
    for row, column in np.ndindex(b.shape):
        rest = _minus_dot(b[row, column], a[row, :row], x[:row, column])
        x[row, column] = rest if unit else rest / a[row, row]
    return x


def cholesky(a: Any) -> Any:
    factor = np.full(a.shape, Constant(0, a[0, 0].dtype), dtype=object)
    for row, column in zip(*np.tril_indices(len(a)), strict=True):
        rest = _minus_dot(a[row, column], factor[row, :column], factor[column, :column])
        if row == column:
            factor[row, row] = where(rest > 0, sqrt(rest), rest)
        else:
            factor[row, column] = rest / factor[column, column]
    return factor


def lu(a: Any) -> tuple[Any, Any, Node]:
    """Elimination with partial pivoting. Rows are swapped by selects, so there is no branch."""
    size = len(a)
    # Each row carries its original position in a last column.
    rows = [[*a[n], integer(n)] for n in range(size)]
    swaps: Node = integer(0)
    for k in range(size):
        pivot: Node = integer(k)
        largest = abs(rows[k][k])
        for n in range(k + 1, size):
            is_larger = abs(rows[n][k]) > largest
            pivot, largest = where(is_larger, n, pivot), where(is_larger, abs(rows[n][k]), largest)
        for n in range(k + 1, size):
            is_pivot, pairs = equal(pivot, n), list(zip(rows[k], rows[n], strict=True))
            rows[k] = [where(is_pivot, lower, upper) for upper, lower in pairs]
            rows[n] = [where(is_pivot, upper, lower) for upper, lower in pairs]
            swaps += cast(is_pivot, dtype=INT)
        for row in rows[k + 1 :]:
            row[k] /= where(equal(rows[k][k], 0), 1, rows[k][k])
            for n in range(k + 1, size):
                row[n] -= row[k] * rows[k][n]
    table = np.array(rows, dtype=object)
    return table[:, :-1], table[:, -1], swaps


def solve(_: Any, factors: Any, order: Any, b: Any, *, flip: bool) -> Any:
    if flip:
        partly = solve_triangular(factors.T, b, lower=True, unit=False)
        x = solve_triangular(factors.T, partly, lower=False, unit=True)
        return _in_order(x, order, inverse=True)
    partly = solve_triangular(factors, _in_order(b, order), lower=True, unit=True)
    return solve_triangular(factors, partly, lower=False, unit=False)


def is_regular(_: Any, factors: Any) -> Any:
    return functools.reduce(operator.and_, [not_equal(x, 0) for x in np.diagonal(factors)])


def sign_after(flips: Node, is_nonzero: Node, dtype: DType) -> Node:
    """`(-1) ** flips`, or zero unless `is_nonzero`."""
    return cast(where(is_nonzero, 1 - 2 * (flips & 1), 0), dtype=dtype)


def det_sign(a: Any, factors: Any, swaps: Any) -> Node:
    flips = sum((cast(x < 0, dtype=INT) for x in np.diagonal(factors)), start=swaps[()])
    return sign_after(flips, is_regular(a, factors), a[0, 0].dtype)


def _by_minors(a: Any) -> Any:
    if len(a) == 1:
        return a[0, 0]
    terms = [x * _by_minors(np.delete(a[1:], n, axis=1)) for n, x in enumerate(a[0])]
    return sum(terms[2::2], terms[0]) - sum(terms[3::2], terms[1])


def _in_order(a: Any, order: Any, *, inverse: bool = False) -> Any:
    """`a[order]` by selects, or with `inverse` the rows moved back again."""
    result = a.copy()
    for row, column, other in np.ndindex(*a.shape, len(a)):
        if other != row:
            is_moved = equal(order[other], row) if inverse else equal(order[row], other)
            result[row, column] = where(is_moved, a[other, column], result[row, column])
    return result


def det(a: Any, factors: Any, order: Any) -> Any:
    pivots = np.diagonal(factors)
    value = math.prod(map(sign, pivots), start=exp(sum(log(abs(x)) for x in pivots)))
    # Elimination has no slope at a singular matrix, but the polynomial has. Subtracting constant
    # multiples of rows leaves that the same, and keeps its terms from cancelling.
    multipliers = np.frompyfunc(stop_gradient, 1, 1)(factors)
    upper = solve_triangular(multipliers, _in_order(a, order), lower=True, unit=True)
    value = with_slopes_of(_by_minors(upper), value)
    for earlier, later in itertools.combinations(order, 2):
        value = where(later < earlier, -value, value)
    return value + 0.0
