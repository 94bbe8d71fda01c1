import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    I8,
    INTS,
    LONG,
    NANS,
    U8,
    WIDE,
    ZERO_D,
    M,
    V,
    inf,
    nan,
    same,
    smooth,
)

smooth(
    lambda a, b: (np.where(a > 0, a, b), np.where(a, 1, b), np.where(True, a, 2.5)),
    *((M, V), (F32, 2), (I8, True), (1.5, 2), (M, LONG)),
)
same(lambda a, n: np.where(a > 1, a, n), (U8, 300), (U8, -1))
same(lambda a: (np.where(a), np.nonzero(a > 0), a.nonzero()), U8, NANS, EMPTY, CUBE, V, ZERO_D)
same(lambda a: (np.max(a, 1), np.min(a, 1), np.argmax(a, 1), np.argmin(a, 1)), EMPTY)
same(lambda a: (np.round(a), np.tril(a), np.trace(a), np.diag(a[0])), [[1, 2], [3, 4]])


def stored(a, x, key):
    a[key] = x


for dtype in ("i1", "u1"):
    same(
        stored,
        *[
            (np.zeros(2, dtype), x, key)
            for x in (300, np.int64(300), np.float64(nan))
            for key in (0, [0], M[0, :2] < inf)
        ],
    )


smooth(
    lambda a, x: (
        np.select([a < 0, a < 2], [-a, x]),
        np.select([a > 1], [2], x),
        np.piecewise(a, [a < 0, a > 2], [lambda t: t * x, 1, abs]),
    ),
    (WIDE, 1.5),
    (I8, 2),
    (F32, 2.0),
    (ZERO_D, 1),
)
same(lambda a: np.select([a], [a]), V)
smooth(
    lambda a, i, mode: (np.choose(i, [a, 2 * a, 1], mode=mode), np.asarray(i).choose(a, mode=mode)),
    (M, [0, 1, 1], "raise"),
    (I8, [-1, 4, 0], "wrap"),
    (M, 7, "clip"),
    (M, -1, "raise"),
)
same(lambda a: (np.argwhere(a), np.flatnonzero(a)), U8, COMPLEX, EMPTY, ZERO_D)
smooth(
    lambda a: (np.compress([1, 0, 1], a, 1), a.compress([0, 1]), np.extract(a > 0, a)), WIDE, M.T
)
same(lambda a: (np.trim_zeros(a), np.trim_zeros(a, "b")), np.array([0, 0, 1, 0, 2, 0]), np.zeros(2))
smooth(
    lambda a, i, mode: (np.take(a, i, mode=mode), a.take(i, 1, mode=mode)),
    (WIDE, [[0, -1], [2, 2]], "raise"),
    (I8, 1, "raise"),
    (M, INTS, "wrap"),
    (COMPLEX, INTS, "clip"),
    (M, 3, "raise"),
    (M, V, "raise"),
    (EMPTY, 0, "clip"),
)
smooth(
    lambda a, i: (np.take_along_axis(a, i, 1), np.take_along_axis(a, i[0], None)),
    (WIDE, U8 % 7),
    (M, U8[:1] % 3),
    (M, U8),
    (M, M),
)
same(
    lambda a, i, x: np.put_along_axis(a, i, x, 1),
    (WIDE, U8[:, :1] % 7, 2.0),
    (I8, U8[:2, :3] % 3, V),
)
same(
    lambda a, i, x: (np.put(a, i, x), a.put(-1, 5, "clip")), (WIDE.T, [0, -2, 9], [1, 2]), (V, 3, 1)
)
same(
    lambda a, x: (np.place(a, a > 0, x), np.putmask(a, a < 0, x)),
    (WIDE, V),
    (I8.T, 2),
    (I8, V),
    (M, []),
)
smooth(
    lambda a, flag: (a[flag], a[0, flag], a[..., flag, [0]]),
    (M, True),
    (I8, np.False_),
    (V, np.array(True)),
)
same(stored, (V, 2, True), (V, V[::-1], np.True_), (V, 2, False), (ZERO_D, 3, np.array(True)))
same(lambda x: (x[()], x[None], x[..., None], np.sum(x)[x > 0]), np.float32(2), ZERO_D, 2.0)
