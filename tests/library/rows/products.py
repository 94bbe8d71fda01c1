import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    I8,
    LONG,
    WIDE,
    M,
    V,
    reals,
    same,
    smooth,
)
from tests.support.releases import since

smooth(
    lambda a, b, axes: (np.tensordot(a, b, axes),),
    (CUBE, reals(3, 4, 5), 2),
    (CUBE, M.T, ([0, 1], [1, 0])),
    (I8, V, 0),
    (V, V, 1),
    (COMPLEX, WIDE, (-1, 1)),
    (M, M, 1),
)
smooth(
    lambda a, b: (np.inner(a, b), np.kron(a, b)),
    (M, V),
    (V, V),
    (I8, I8),
    (2, COMPLEX),
    (2.0, 3),
    (M, WIDE),
)
smooth(
    lambda a, b: (np.vdot(a, b), np.vecdot(a, b), np.vecdot(a, b, axis=0)),
    (WIDE, -WIDE),
    (COMPLEX, COMPLEX),
    (I8, I8),
    (M, V),
)
smooth(
    lambda a, b: (np.matvec(a, b), np.vecmat(b, a.mT)),
    (CUBE, reals(2, 4)),
    (COMPLEX, COMPLEX[0]),
    (M, LONG),
    marks=since("numpy", 2, 2, "matvec"),
)
smooth(
    lambda a, b: (np.cross(a, b), np.cross(a.T, b, axisa=0, axisc=0)), (M, V), (V, I8[0]), (WIDE, V)
)
same(lambda a, b: np.cross(a, b, axis=0), (M.T, -M.T[::-1]), (V[:2], V), (M, I8))

smooth(
    lambda a: (
        np.apply_along_axis(np.max, 0, a),
        np.apply_along_axis(lambda v, w: np.outer(v, v[:2] * w), 0, a, 2),
        np.apply_over_axes(np.sum, a, [0, -1]),
    ),
    CUBE,
    I8[0],
    EMPTY.T,
)
smooth(
    lambda a: (
        np.vectorize(lambda x, y: x if x > y else y * 0.5)(a, a[0]),
        np.vectorize(abs, "f")(a[0, 0] > 0),
    ),
    WIDE,
    EMPTY,
)
smooth(
    lambda a: (
        *np.vectorize(lambda x, y=1.0: (x * y, x > y), cache=True)(a, y=a[0]),
        np.vectorize(lambda x, p: np.polyval(p, x), [float], excluded={1})(a, a[0]),
        np.vectorize(lambda x, p: x * p[1], excluded=["p"], doc="")(a[0, 0], p=a[0]),
    ),
    M,
    I8,
)
