import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    EMPTY,
    F32,
    I8,
    INTS,
    LONG,
    NANS,
    U8,
    WIDE,
    M,
    V,
    inf,
    nan,
    refused,
    same,
    smooth,
)

smooth(
    lambda a, low, high: (np.clip(a, low, high), a.clip(low), np.clip(a, None, high)),
    *((M, -1.0, V), (F32, 2, 1), (I8, -0.5, 3), (NANS, 0.0, 1.0), (U8, -1, 300), (2, 0.5, 1)),
)
same(lambda a: (a.clip(min=0), a.clip(max=1), a.clip()), M, U8)
same(lambda a: (np.round(a), a.round(1), np.around(a, 3)), WIDE, F32, I8, NANS, np.float64(2.5))
same(lambda a: np.round(a * 100, -1), M, 1.25)
same(
    lambda a: (np.clip(a, min=0), np.clip(a, max=1), np.clip(a, -1, 1, out=a), a.clip(0, 2, a)),
    M,
    U8,
)
same(lambda a: np.clip(a, 0), M)
same(lambda a, n: np.round(a, n[0]), (M * 99, np.array([1])), (INTS * 7, np.array([-1])))
same(lambda a: (np.round(a, -1), np.round(a, 1, a)), INTS * 5, COMPLEX * 9)
same(lambda a: (np.fix(a), np.isposinf(a), np.isneginf(a)), NANS, F32, 2.5)
smooth(
    lambda a: (np.nan_to_num(a), np.nan_to_num(a, nan=1, posinf=2, neginf=-3)),
    M,
    NANS,
    NANS.astype("f4"),
    NANS * (1 + 1j),
    I8,
    nan,
)
same(lambda a: np.nan_to_num(a, False), NANS)
smooth(lambda a: (np.sinc(a),), np.append(V, 0), F32, I8, 0, NANS, COMPLEX)
same(
    lambda a, b: (
        np.isclose(a, b),
        np.isclose(a, b, 0.1, 1, True),
        np.allclose(a, b),
        np.allclose(a, b, equal_nan=True),
    ),
    (M, M + 1e-9),
    (NANS, NANS),
    (F32, 2),
    (I8, V),
    (1.0, 1),
    (COMPLEX, WIDE),
    (EMPTY, inf),
    (M, LONG),
)
same(
    lambda a, b: (np.array_equal(a, b), np.array_equal(a, b, True), np.array_equiv(a, b)),
    (M, M),
    (NANS, NANS),
    (np.ones((2, 3)), [1, 1, 1]),
    (M, WIDE),
    (2, 2.0),
)

refused(lambda a: np.round(a, 400))
