import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    EMPTY,
    F32,
    FLAGS,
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

smooth(lambda a: (np.diff(a), np.diff(a, 2, 0), np.diff(a, 0)), WIDE, I8, FLAGS, EMPTY, ZERO_D)
same(lambda a: np.diff(a, 0), 2.0)
smooth(
    lambda a, x: (np.diff(a, prepend=x), np.diff(a, 2, 0, append=a[:1]), np.ediff1d(a, x, [1, 2])),
    (WIDE, 1.5),
    (INTS, 0),
    (I8, 0.5),
)
smooth(
    lambda a, h: (*np.gradient(a, h, 2.0), np.gradient(a[:, 0], edge_order=2)),
    (WIDE, 0.5),
    (F32, 2),
    (U8, 1),
    (M, 1.0),
)
smooth(
    lambda a, x: (np.gradient(a, x, axis=1), np.gradient(a[0], x, edge_order=2)),
    (WIDE, np.sort(WIDE[1])),
    (np.array([[1, nan, 2, 4, 8]]), np.arange(5)),
    (M, LONG),
)
smooth(
    lambda a, x: (
        np.trapezoid(a),
        np.trapezoid(a, x),
        np.trapezoid(a, dx=0.5, axis=0),
        np.trapezoid(a, a),
    ),
    (WIDE, WIDE[0]),
    (F32, F32[0]),
    (I8, V),
    (EMPTY, V),
    (M, LONG),
)
smooth(
    lambda x, xp, fp: (np.interp(x, xp, fp, right=2),),
    (WIDE, np.sort(LONG) / 2, LONG),
    (1, [0, 1, 1, 2], [3, 4, 5, 6]),
    (2, [0, 2, 2], V),
    (NANS, [1], [2]),
    (np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, nan]), [0, 1, 2, 3], [1, inf, inf, 2]),
    (F32, np.sort(V), COMPLEX[0, :3]),
    (V, V, LONG),
)
smooth(lambda x, xp, fp: (np.interp(x, xp, fp, period=4),), (WIDE, LONG, LONG))
smooth(lambda a: (np.unwrap(a), np.unwrap(a, 3.0, 0, period=4)), WIDE, F32, INTS, EMPTY)
