import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    I8,
    LONG,
    NANS,
    U8,
    WIDE,
    M,
    V,
    same,
    smooth,
)

smooth(
    lambda a, v: (
        np.convolve(a, v),
        np.convolve(a, v, "same"),
        np.correlate(a, v),
        np.correlate(a, v, "same"),
    ),
    (LONG, WIDE[0, :4]),
    (I8[0, :2], U8[0]),
    (COMPLEX[0, :4], COMPLEX[1]),
    (V, NANS[1]),
    (V, V[:0]),
    (M, V),
)
same(lambda n: (np.hanning(n), np.hamming(n), np.blackman(n), np.bartlett(n)), 20, 5, 1, 0)
