import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    EMPTY,
    F32,
    I8,
    LONG,
    NANS,
    SCALARS,
    U8,
    WIDE,
    ZERO_D,
    M,
    V,
    nan,
    refused,
    same,
    smooth,
)

smooth(
    lambda a: (np.asarray(a), np.asanyarray(a, float), np.array(a), np.copy(a), np.array([a, a])),
    *(WIDE, I8, F32.T, EMPTY, *SCALARS, [[1, 2.5], [True, 4]], [], [[1], [2, 3]]),
)
same(lambda a: (a.copy(), a.astype(int), np.astype(a, bool), a.astype("f4")), M, U8.T, *SCALARS[:2])
same(lambda a: (a.astype(None), a.fill(1), np.squeeze(a, 0)), I8[:1], np.float32(2), ZERO_D)
same(lambda a: np.transpose(a, (0,)), V, np.float32(2))
same(lambda a: a.item(), ZERO_D, I8[:1, :1], np.True_, V)
same(
    lambda n: (np.zeros(n), np.ones(n, int), np.full(n, 2, "f4"), np.empty(n, bool).shape),
    *(3, -1, ((4, 5),), ((),), np.int32(2), np.array([2, 3]), 2.0, True),
)
smooth(lambda x: (np.full((2, 3), x), np.full_like(M, x)), 1.5, V, True, LONG)
same(lambda x: np.full(2, x, np.uint8), 300, 2.7, np.int64(300))
same(lambda x: np.full(2, x, int), 2.7, nan)
same(
    lambda a: (
        np.zeros_like(a),
        np.ones_like(a, bool),
        np.full_like(a, 2.5),
        np.empty_like(a).shape,
    ),
    *(F32.T, I8, EMPTY, *SCALARS),
)
same(lambda a, x: a.fill(x), (WIDE.T, 2), (I8, 2.7), (I8, 300), (M, V), (M, ZERO_D))
same(lambda x: np.array(x, "i1"), 300, np.int64(300), np.float64(300), nan, [np.int64(300)])
same(lambda x: np.array([x], "u1"), -1, np.int64(300), np.float64(3.5), np.float64(300))
same(lambda x: (np.int8(x), np.float32(x)), 300, 2.7, np.int64(300), ZERO_D, [1, 2], M)
same(lambda x: np.int64(x), nan, np.float64(nan), np.float32(2.5))
same(lambda a: (a.astype(int), a.astype("i4"), a.astype("u1")), NANS, M * 100)
same(
    lambda a: (np.array(a, ndmin=3), np.array(a, copy=None), np.asarray(a, copy=True)), M, [1], 2.0
)
same(lambda a: np.array(a, float, copy=False), M, I8, [1.0])
smooth(
    lambda a: (
        np.ascontiguousarray(a),
        np.asfortranarray(a) + 0,
        np.array(a, order="F"),
        np.copy(a, "C"),
    ),
    M,
    2.0,
    COMPLEX,
)
same(lambda a: (np.zeros((2, 3), order="F"), a.copy("F"), np.ones_like(a, shape=4, order="C")), I8)
same(lambda a: np.zeros(3, order="K"), M)
same(lambda a: (np.asarray_chkfinite(a), np.fromiter((2 * x for x in a[0]), "f4")), M, NANS)
same(
    lambda a, b, mask: (np.copyto(a[0], b), np.copyto(a, 7, where=mask)),
    (M, V, V > 0),
    (I8, V, True),
    (I8, 300, True),
    (M, 2, V),
    (F32, WIDE[0], False),
)
same(lambda n: (np.fromiter((i * i for i in range(300)), int, n), np.ndarray(n).shape), 290, 301)

refused(lambda a: np.array(a, copy=False, order="C"), lambda a: np.zeros(2, like=a))
