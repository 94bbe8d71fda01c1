import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    FLAGS,
    I8,
    LONG,
    U8,
    WIDE,
    M,
    V,
    reals,
    same,
    smooth,
)
from tests.support.releases import since

smooth(
    lambda a, b: (np.concatenate((a, b)), np.concatenate([b, a], None), np.vstack((a, b))),
    *((M, reals(7, 3)), (I8, EMPTY), (FLAGS, F32), (M, WIDE), (V, M), (1.0, 2.0)),
)
smooth(
    lambda a, b: (
        np.stack([a, b]),
        np.stack((a, b), -1),
        np.hstack([a, b]),
        np.column_stack((a, b)),
    ),
    *((LONG, -LONG), (M, I8), (1, 2.5), (V, LONG)),
)
same(lambda a: np.concatenate(x for x in (a, a)), V)
same(lambda a: np.hstack(x for x in (a, a)), V)
same(lambda a: np.stack(x for x in (a, a)), V)
same(lambda a: np.concatenate([a[:0].T, 1.0], None), F32)
same(lambda a: (np.stack(a), np.hstack(a), np.vstack(a)), M)
smooth(
    lambda a: (
        np.concatenate(a),
        np.concat(a, -1),
        np.stack(a, 1),
        np.dstack(a),
        np.column_stack(a[0]),
    ),
    CUBE,
    EMPTY,
    V,
)
same(lambda a: (np.concatenate([a, a], dtype="f4"), np.vstack([a, a], dtype="i2")), I8, M)
same(lambda a: np.concatenate([a.astype("i2"), a.astype("u2"), a.astype("f4")]), U8)
same(lambda a, out: np.concatenate([a, a], 0, out), (V, np.zeros(6)), (V, np.zeros(5)))
smooth(
    lambda a, b: (np.block([[a, b], [b, a]]), np.block([a, b]), np.block(a), np.dstack((a, b))),
    (M, -M),
    (1.0, 2),
    (V, I8[0]),
    (M, WIDE),
)
same(lambda a: np.block([[a], a]), V)
same(lambda a: (np.vstack(a[a[:, 0] > 0]), np.concatenate(a[a[:, 0] > 0])), WIDE)
smooth(lambda a, b: (np.append(a, b), np.append(a, b, 0)), (M, M), (F32[0], [1.0]), (V, 1.0))
smooth(
    lambda a, i: (np.delete(a, i), np.delete(a, i, 1)),
    (WIDE, 2),
    (I8, -1),
    (COMPLEX, [0, 3, 3]),
    (M, 3),
    (M, []),
    (M[:1], V > 0),
)
smooth(
    lambda a, i, x: (np.insert(a, i, x, 0), np.insert(a, i, x, -1)),
    (M, 1, 2.5),
    (LONG, [4, -1, 4], V),
    (I8[:, :2], -1, [7, 8]),
    (V, [3], V),
    (V, 4, 0.0),
)
same(lambda a: (np.delete(a, slice(1, None, 2), 0), np.insert(a, slice(1, 3), 0)), WIDE)
smooth(
    lambda a, n: (*np.array_split(a, n, 1), *np.split(a, n, -1), *np.hsplit(a, n)),
    (CUBE[0], 2),
    (I8, [1, 5]),
    (WIDE, np.array([2, -1])),
    (M, 2),
    (M, 0),
)
same(lambda a: (np.array_split(a[0], 2), np.vsplit(a, 2), np.dsplit(a, [1])), CUBE, M)
same(lambda a: np.unstack(a, axis=1), CUBE, M, marks=since("numpy", 2, 1, "unstack"))
