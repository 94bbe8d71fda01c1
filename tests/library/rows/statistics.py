import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    FLAGS,
    I8,
    INTS,
    LONG,
    MATRICES,
    NANS,
    WIDE,
    M,
    V,
    nan,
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

GAPS = np.where(WIDE > 2, nan, WIDE)
HOLES = np.array([[1.0, nan, 4.0], [nan, nan, nan]], "f4")
smooth(
    lambda a: (
        np.nansum(a),
        np.nanprod(a, 0),
        np.nancumsum(a, 1),
        np.nancumprod(a[0]),
        np.nanmax(a, 1),
        np.nanmin(a),
        np.nanmax(a, 0, initial=0),
    ),
    WIDE,
    HOLES,
    NANS,
    I8,
    EMPTY,
)
smooth(
    lambda a: (
        np.nanmean(a),
        np.nanmean(a, 1, keepdims=True),
        np.nanvar(a, 1, ddof=2),
        np.nanstd(a, 0),
    ),
    WIDE,
    HOLES,
    I8,
    EMPTY,
)
smooth(
    lambda a: (np.nanstd(a + GAPS * 0), np.nanmax(a + GAPS * 0), np.nanmedian(a + GAPS * 0)), WIDE
)
same(lambda a: (np.nanargmax(a), np.nanargmin(a, 1)), GAPS, HOLES, NANS, I8, EMPTY)

smooth(lambda a: (np.median(a, 0, keepdims=True),), WIDE, I8, NANS, EMPTY)
same(lambda a: np.nanmedian(a, 1), HOLES)
smooth(
    lambda a, q: (np.quantile(a, q, (0,), keepdims=True),),
    (WIDE, [0.1, 0.4]),
    (F32, 0.75),
    (INTS, 1),
    (NANS, 0.5),
    (M, 1.5),
    (EMPTY, 0.5),
)
same(
    lambda a: (np.percentile(a[0, ::2], [30]), np.nanquantile(a, 0.3, 1), np.nanpercentile(a, 30)),
    HOLES,
)
same(
    lambda a, method: np.quantile(a, [0.0, 0.125, 0.3, 0.5, 1.0], 0, method=method),
    *[(INTS, method) for method in ("lower", "nearest", "midpoint")],
    *[(V, method) for method in ("hazen", "weibull", "median_unbiased", "")],
)

refused(lambda a: np.var(a, dtype=int), lambda a: np.quantile(a, 0.5, method="inverted_cdf"))
