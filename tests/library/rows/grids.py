import numpy as np

from tests.library.rows.table import (
    EMPTY,
    F32,
    I8,
    INTS,
    LONG,
    U8,
    WIDE,
    M,
    V,
    refused,
    same,
    smooth,
)

smooth(
    lambda x, y: (
        *np.meshgrid(x, y),
        *np.meshgrid(x, y, x, indexing="ij"),
        *np.meshgrid(x, y, sparse=True),
    ),
    (V, LONG),
    (I8, 2.0),
    (EMPTY, V),
)
same(lambda x: (np.meshgrid(x), np.meshgrid(x, x, copy=False)[0] + 0), V)
same(lambda n: (np.indices((n, 3)), np.indices((2, n), "f4", sparse=True)), 7, 0)
smooth(lambda x: (np.fromfunction(lambda i, j, w: i * w + j, (5, 4), w=x),), 1.5)
smooth(lambda a, i, j: (a[np.ix_(i, j)], *np.ix_(i, [])), (WIDE, [0, 2], WIDE[0] > 0), (M, M, V))
same(lambda n: (np.mgrid[:n, 1:4], np.ogrid[:n, -1:1:5j], np.mgrid[1:n], np.ogrid[0:n:3j]), 5, 2.5)
smooth(lambda h: (np.mgrid[0:1:h, h:2:4j], np.r_[h:2:3j, 0:1:h]), 0.3)
smooth(
    lambda a: (np.r_[0, a, 1:3], np.r_[a], np.c_[a, 2 * a], np.c_[a[:, None], a]), V, I8[0], F32[0]
)
same(lambda a: (np.r_[a, a], np.c_[a, a[:, 0]], a[np.s_[1:, ::2]], a[np.index_exp[0]]), WIDE)
same(lambda i: (np.unravel_index(i, (3, 4, 5)), np.unravel_index(i, (6, 10), "F")), 17, U8, 60, V)
same(
    lambda i, j, mode: (
        np.ravel_multi_index((i, j), (3, 4), mode),
        np.ravel_multi_index((j, i), (4, 3), mode, "F"),
    ),
    (2, np.array([0, 3]), "raise"),
    (-1, 0, "raise"),
    (INTS, 5, "wrap"),
    (INTS, -2, "clip"),
)
smooth(
    lambda a: (
        sum(a[i] * i[0] for i in np.ndindex(a.shape)),
        sum(x * i[1] for i, x in np.ndenumerate(a)),
    ),
    WIDE,
    I8,
)

refused(lambda a: np.r_["0,2", a, a])
