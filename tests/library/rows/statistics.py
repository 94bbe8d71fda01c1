import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    FLAGS,
    I8,
    LONG,
    MATRICES,
    WIDE,
    M,
    V,
    reals,
    refused,
    same,
    smooth,
)

smooth(lambda a: (np.mean(a), a.mean(0), np.mean(a, 1, keepdims=True)), *MATRICES)
smooth(lambda a: (np.var(a), a.var(0, ddof=1), np.std(a, 1), a.std(ddof=7.5)), WIDE, I8, F32, EMPTY)
smooth(
    lambda a, mask: (
        np.mean(a, 0, where=mask),
        np.var(a, 1, where=mask),
        np.std(a, where=mask, correction=1),
        np.var(a, 0, mean=a[:1]),
        a.mean(dtype=np.result_type(a, 1.0)),
    ),
    (WIDE, WIDE > -3),
    (F32, FLAGS),
    (I8, False),
    (COMPLEX, True),
)
same(
    lambda a: (
        np.mean(a, dtype="f4"),
        np.var(a, 0, float),
        np.mean(a, 0, int),
        np.ptp(a),
        np.ptp(a, 1, keepdims=True),
    ),
    F32,
    I8,
)
smooth(
    lambda a, w: (
        np.average(a),
        np.average(a, 1, w),
        *np.average(a, (-1,), w, True, keepdims=True),
        *np.average(a, 0, returned=True),
    ),
    (M, abs(V)),
    (I8, I8),
    (F32, F32[0]),
    (M, V * 0),
    (M, LONG),
)
same(
    lambda a, w: (np.average(a, (2, 0), w), np.average(a, weights=w)),
    (CUBE, reals(4, 2)),
    (CUBE, CUBE),
)
same(lambda a, w: np.average(a, (2, 0), w), (CUBE, reals(4, 2)))
smooth(
    lambda a: (
        np.cov(a),
        np.cov(a, rowvar=False, bias=True),
        np.cov(a[0]),
        np.cov(a[0], a[1], ddof=0),
    ),
    WIDE,
    I8,
    COMPLEX,
    CUBE,
)
smooth(
    lambda a, w: (np.cov(a, aweights=w), np.cov(a, fweights=[1, 2, 3], aweights=w)),
    (M, abs(V)),
    (M, -abs(V)),
)
smooth(lambda a: (np.corrcoef(a, rowvar=False), np.corrcoef(a[0])), WIDE)
same(lambda a: np.corrcoef(a[0], a[1]), COMPLEX)

refused(lambda a: np.var(a, dtype=int), lambda a: np.quantile(a, 0.5, method="inverted_cdf"))
