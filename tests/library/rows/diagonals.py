import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    I8,
    LONG,
    MATRICES,
    WIDE,
    M,
    V,
    nan,
    reals,
    refused,
    same,
    smooth,
)

same(lambda n: (np.eye(n), np.eye(n, 4, 1, int), np.eye(5, n, k=-1), np.identity(n)), 3, 0, -1)
smooth(lambda a: (np.diag(a) + 0, np.diag(a, 1) + 0, np.diag(a, -4) + 0), V, WIDE, I8, LONG, CUBE)
smooth(lambda a: (np.trace(a), a.trace(1), np.tril(a), np.triu(a, 1), np.tril(a, -1)), *MATRICES)
same(lambda a, x: np.fill_diagonal(a, x), (WIDE.T, 2), (I8, 2.7), (WIDE, V), (M, []), (I8, 300))
same(lambda a, x: np.fill_diagonal(a, x), (I8, np.int64(300)), (I8, nan), (I8, V), (M.T, V))
smooth(
    lambda a, k: (np.diagonal(a, k), a.diagonal(k, -1, 0), np.trace(a, k, 1, 0, a.dtype)),
    (WIDE, 1),
    (CUBE, -1),
    (COMPLEX.T, 2),
    (M, 5),
    (V, 0),
)
same(lambda a: (np.diag(a), np.diagflat(a, 1), np.tril(a[0]), np.triu(a[0], 1)), M, COMPLEX[:2])
same(lambda a: np.diag(a).fill(0), M)
same(lambda a: np.fill_diagonal(a, 7), reals(3, 3, 3), CUBE, V)


def without_diagonal(a):
    a = a.copy()
    seen = np.diag(a)
    a -= np.diag(seen) / 2
    return a, seen * 1


smooth(without_diagonal, reals(5, 5), reals(2, 2))
same(lambda n, k: (np.tri(n), np.tri(n, 4, k, bool), np.diag_indices(n, 3)), (3, -1), (0, 1))
same(
    lambda n, k: (
        np.tril_indices(n, k),
        np.triu_indices(n, k),
        np.tril_indices(n, k, 3),
        np.triu_indices(2, k, n),
    ),
    (5, 0),
    (5, 1),
    (4, -2),
    (3, 7),
    (0, 0),
)
same(
    lambda a: (np.tril_indices_from(a), np.triu_indices_from(a, 1), np.diag_indices_from(a)),
    M[:, :2],
    M,
)

refused(lambda a: np.fill_diagonal(a, 1, wrap=True))
