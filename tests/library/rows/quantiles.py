import numpy as np

from tests.library.rows.nan_reductions import HOLES
from tests.library.rows.table import (
    EMPTY,
    F32,
    I8,
    INTS,
    NANS,
    WIDE,
    M,
    V,
    same,
    smooth,
)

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
