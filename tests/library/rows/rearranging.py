import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    I8,
    WIDE,
    M,
    V,
    refused,
    smooth,
)

smooth(lambda a: (np.flip(a), np.flip(a, -1), np.flipud(a), np.fliplr(a)), WIDE, CUBE, EMPTY, V)
smooth(
    lambda a, k: (np.rot90(a, k), np.rot90(a, -k, (-1, 0))), (WIDE, 1), (CUBE, 2), (I8, 4), (V, 1)
)
smooth(
    lambda a, n: (
        np.roll(a, n),
        np.roll(a, -n, 0),
        np.roll(a, (n, 1), (1, 0)),
        np.roll(a, n, (0, 0)),
    ),
    (WIDE, 2),
    (I8, -7),
    (EMPTY, 1),
    (COMPLEX.T, 9),
    (V, 1),
)
smooth(lambda a, n: (np.tile(a, n), np.tile(a, (n, 1, 2))), (M, 3), (I8, 0), (2.5, 2), (V, -1))
smooth(
    lambda a, n: (np.repeat(a, n, 1), a.repeat(n, -1), np.repeat(a[0], n)),
    (M, np.array([2, 0, 9])),
    (I8, 3),
    (M, [2]),
    (EMPTY.T, 2),
    (M, -1),
    (M, [1, 2]),
    (M, V),
)
smooth(lambda a: (np.resize(a, (4, 5)), np.resize(a, 2)), M, EMPTY, 2)
smooth(
    lambda a, n: (sliding_window_view(a, n, 1) + 0, sliding_window_view(a, (2, n)) + 0),
    (WIDE, 3),
    (I8.T, 1),
    (M, 4),
)

refused(lambda a: sliding_window_view(a, 2, 1, writeable=True))
