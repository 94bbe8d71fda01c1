import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    F32,
    I8,
    LONG,
    WIDE,
    M,
    V,
    smooth,
)

smooth(
    lambda p, x: (np.polyval(p, x), np.polynomial.polynomial.polyval(x, p)),
    (V, WIDE),
    ([1, 2], 3),
    (F32[0], 2.0),
    (V, COMPLEX),
    (M, V),
)
smooth(
    lambda p: (np.polyder(p), np.polyder(p, 2), np.polyint(p), np.polyint(p, 2, [1, 2])),
    V,
    I8[0],
    F32[0, :1],
)
smooth(
    lambda p, q: (np.polyadd(p, q), np.polysub(p, q), np.polymul(p, q)), (V, LONG), ([0, 1, 2], [0])
)
smooth(lambda x: (np.vander(x), np.vander(x, 6, True)), V, I8[0], F32[0], V[:0], M)
