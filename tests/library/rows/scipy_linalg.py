import numpy as np
from scipy import linalg

from tests.library.rows.table import (
    COMPLEX,
    F32,
    I8,
    LONG,
    WIDE,
    M,
    V,
    complexes,
    definite,
    inf,
    nan,
    reals,
    refused,
    same,
    smooth,
)
from tests.support.releases import in_cpython_before, since

SQUARE, HERMITIAN = definite(5) + reals(5, 5), definite(3) + complexes(3, 3) * (1 - np.eye(3)) / 3

smooth(
    lambda a, b: (
        linalg.solve_triangular(a, b),
        linalg.solve_triangular(a, b, "C", lower=True),
        linalg.solve_triangular(a / 9, b, trans=1, unit_diagonal=True, check_finite=False),
    ),
    *((SQUARE, WIDE), (SQUARE * 0, WIDE), (SQUARE * nan, WIDE), (complexes(3, 3), V), (M, V)),
)
smooth(
    lambda a, b: (
        *linalg.cho_factor(a),
        linalg.cho_solve(linalg.cho_factor(a), b),
        linalg.cho_solve((linalg.cholesky(a, lower=True), True), b),
    ),
    *((SQUARE, WIDE), (-SQUARE, WIDE), (HERMITIAN, V), (np.eye(2, dtype="i1"), I8)),
)
smooth(
    lambda a, b: (linalg.solve(a, b), linalg.inv(a), linalg.det(a)),
    *(
        (SQUARE / 30, WIDE),
        (np.eye(2, dtype="i1"), I8),
        (complexes(2, 5, 5), WIDE[:, 0]),
    ),
    marks=in_cpython_before("scipy", 1, 16),
)
same(
    lambda a, b: [
        linalg.solve(a, b, assume_a=kind)
        for kind in ("sym", "her", "pos", "tridiagonal", "lower triangular")
    ],
    (HERMITIAN, V),
    marks=in_cpython_before("scipy", 1, 17),
)
smooth(
    lambda a, b: (*(f := linalg.lu_factor(a)), linalg.lu_solve(f, b), linalg.lu_solve(f, b, 1)),
    *((reals(5, 5), WIDE), (reals(3, 3, dtype="f4"), F32[:3, 0])),
)
smooth(
    lambda ab, b: (linalg.solve_banded((len(ab) - 2, 1), ab, b),),
    *(
        (reals(4, 7), reals(7)),
        (np.zeros((4, 7)), reals(7)),
        (reals(3, 5), COMPLEX),
        (I8, V),
        (WIDE, V),
    ),
)
smooth(
    lambda a: (linalg.expm(a),),
    *(
        reals(5, 5) - 8 * np.eye(5),
        np.zeros((5, 5)),
        np.eye(5, k=1) * 1e3 - np.eye(5),
        complexes(2, 2, 2),
        2,
        M,
    ),
)
smooth(lambda a: (linalg.norm(a), linalg.norm(a, 1)), LONG, LONG * 1e200, LONG * inf, I8)
same(lambda a: np.float32(linalg.norm(a)), F32[0])
smooth(lambda a: (linalg.eigh(a)[1] ** 2,), reals(5, 5))
same(
    lambda a: (*linalg.eigh(a), *linalg.eigh(a, lower=False), linalg.eigvalsh(a)),
    *(reals(5, 5), complexes(3, 3)),
)
same(
    lambda a: (*linalg.eigh(a), linalg.eigvalsh(a)),
    reals(0, 0),
    marks=since("scipy", 1, 14, "eigh of an empty matrix"),
)
smooth(
    lambda a, b: (
        *linalg.eigh(a, b),
        linalg.eigh(a, b, lower=False, eigvals_only=True, subset_by_index=[1, 2]),
    ),
    *((reals(5, 5), SQUARE), (reals(3, 3), HERMITIAN)),
)
smooth(
    lambda a: (abs(linalg.eigvals(a)), *linalg.svd(a), linalg.svdvals(a)), reals(4, 4), I8[:, :2]
)
smooth(
    lambda c, r: (
        linalg.toeplitz(c),
        linalg.toeplitz(c, r),
        linalg.block_diag(c, M, 2, r[:, None]),
    ),
    *((V, LONG), (complexes(2), I8[0]), (V, reals(0))),
)

refused(
    lambda a: linalg.lu_factor(a),
    lambda a: linalg.solve(a[:, :2], a, transposed=True),
)
smooth(
    lambda a: (*linalg.qr(a, mode="economic"), linalg.pinv(a)), M.T, I8, M * nan, complexes(2, 3)
)
same(lambda a: (linalg.qr(a), linalg.qr(a, mode="r"), linalg.pinv(a, rtol=0.9)), M.T)
smooth(lambda c, r: (linalg.hankel(c), linalg.hankel(c, r)), (V, WIDE[0]), (I8[0], [1.5]))
