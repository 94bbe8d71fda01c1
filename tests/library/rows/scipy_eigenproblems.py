"""Eigenproblems, bases and structured systems. `tests/library/scipy/` has their derivatives."""

import numpy as np
from scipy import linalg

from tests.library.rows.table import WIDE, M, V, definite, reals, refused, same
from tests.support.releases import in_cpython_before

same(lambda a: linalg.eig(a, left=True), definite(5), reals(5, 5))
same(lambda a, b: linalg.eigvals(a, b), (reals(5, 5), definite(5)), (reals(5, 5), np.eye(5, k=1)))
same(
    lambda a, b, last: (
        *linalg.eigh(a, subset_by_index=[1, last]),
        *linalg.eigh(a, b, type=3, lower=False, subset_by_index=(0, last)),
        linalg.eigvalsh(a, b, type=2, subset_by_value=(0, np.inf)),
    ),
    *((reals(5, 5), definite(5), last) for last in (2, 4, 5)),
)
same(
    lambda d, e, low: (
        *linalg.eigh_tridiagonal(d, e),
        *linalg.eigh_tridiagonal(d, e, select="v", select_range=(low, 50.0)),
        linalg.eigvalsh_tridiagonal(d, e, "i", (1, 3)),
    ),
    *((reals(7), reals(6), low) for low in (0.0, -50.0, 49.0)),
    marks=in_cpython_before("scipy", 1, 16),
)
same(lambda a: (linalg.orth(a), linalg.null_space(a)), M, np.outer([1.0, 2.0], V))
same(
    lambda ab, b: (linalg.solveh_banded(ab, b), linalg.solveh_banded(ab[::-1], b, lower=True)),
    *((reals(3, 5) + [[0], [0], [30]], WIDE), (reals(3, 5), WIDE)),
)
same(
    lambda c, r, b: (linalg.solve_toeplitz((c, r), b), linalg.solve_toeplitz(c, b[:, 0])),
    *((reals(5), WIDE[0, :5].copy(), WIDE), (np.ones(5), np.ones(5), WIDE)),
)

refused(
    lambda a: linalg.eig(a[:, :2], a[:, 1:], left=True),
    lambda a: linalg.eigh(a[:, :2], subset_by_value=(0, 1)),
)
