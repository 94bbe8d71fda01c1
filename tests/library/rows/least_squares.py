import numpy as np

from tests.library.rows.table import (
    EMPTY,
    F32,
    I8,
    LONG,
    WIDE,
    M,
    V,
    complexes,
    nan,
    reals,
    refused,
    same,
    smooth,
)

DEFICIENT = reals(7, 2) @ reals(2, 5)

smooth(
    lambda a: (np.linalg.pinv(a), np.linalg.pinv(a, 0.5), np.linalg.matrix_rank(a)),
    *(WIDE, DEFICIENT.T, reals(2, 3, 2, dtype="f4"), complexes(2, 3), EMPTY, np.full((2, 3), nan)),
)
smooth(lambda a: (np.linalg.pinv(a),), np.eye(3, 2))
smooth(lambda u, v: (np.linalg.pinv(u @ v, rtol=None),), (reals(4, 2), M))
same(
    lambda a: (
        np.linalg.pinv(a, hermitian=True),
        np.linalg.matrix_rank(a, 3.0, True),
        np.linalg.matrix_rank(a, rtol=0.5),
    ),
    reals(4, 4),
)
same(lambda a: np.linalg.matrix_rank(a), V, 0.0)
smooth(
    lambda a, b: np.linalg.lstsq(a, b),
    *((WIDE.T, reals(7, 2)), (DEFICIENT, reals(7)), (F32, F32), (I8.T, complexes(3))),
    *((EMPTY, reals(0)), (M.T, EMPTY.T), (M, V), (V, V)),
)
smooth(
    lambda a, b, cutoff: np.linalg.lstsq(a, b, cutoff)[:1],
    *((WIDE, reals(5), r) for r in (0.5, -1.0)),
)
smooth(
    lambda x, y: (np.polyfit(x, y, 2), *np.polyfit(x, y, 1, w=x * x, cov=True)),
    *((reals(7), WIDE.T), (LONG.astype("f4"), np.arange(21)), (V, LONG)),
)
same(
    lambda x, y: (np.polyfit(x, y, 2, full=True), np.polyfit(x, y, 1, cov="unscaled")),
    (LONG, LONG**3),
)

refused(lambda a: np.linalg.pinv(a[None], a[0, :1]))
