import numpy as np

from tests.library.rows.table import (
    EMPTY,
    I8,
    NANS,
    WIDE,
    nan,
    same,
    smooth,
)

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
