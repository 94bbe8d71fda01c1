import numpy as np

from tests.library.rows.table import (
    F32,
    LONG,
    M,
    V,
    inf,
    nan,
    refused,
    same,
    smooth,
)

same(lambda n: (np.arange(n), np.arange(n, dtype="f4")), 5, 0, -2, 20.5, nan, inf, np.int8(3))
same(
    lambda a, b, step: np.arange(a, b, step),
    *((9, 1, -3), (1, 2, 0), (0.0, 1.0, 0.1), (1.0, 0.0, 0.5), (0.0, 1.0, 0.0), (0.0, 1.0, inf)),
    *((np.float32(1), np.float32(2), np.float32(0.1)), (np.uint8(1), np.uint8(9), np.uint8(2))),
)
smooth(
    lambda a, b, n: (np.linspace(a, b, n), np.linspace(a, b, n, endpoint=False)),
    *((0.5, 2.0, 20), (0.5, 2.0, 1), (0.5, 2.0, 0), (0.5, 2.0, -1), (np.float32(1), 3, 4)),
)
smooth(lambda a, step: (np.arange(a, 3.0, step),), (0.25, 0.5), (np.float64(1), 0))
same(lambda a, b: np.arange(a, b, dtype="i1"), (120, 140), (200, 210), (200, 200), (127, 128))
same(lambda a, b: np.arange(a, b, 0.1, "f4"), (1000.0, 1100.0))
same(lambda n: (np.arange(stop=n), np.arange(1, n, dtype=complex)), 4)
smooth(
    lambda a, b: (np.linspace(a, b, 4, axis=-1), *np.linspace(a, b, 5, retstep=True)),
    (V, M),
    (F32[0], 2),
    (1j, 2.0),
    (V, LONG),
)
same(lambda a, n: np.linspace(a, 5, n, retstep=True, dtype=int), (-3.5, 6), (1, 2))
smooth(
    lambda a, b: (np.logspace(a, b, 20), np.logspace(a, b, 3, False, 2.0), np.geomspace(a, b, 5)),
    (0.5, 2.0),
    (-1, -8),
    (abs(V), 2),
    (np.float32(1), np.float32(3)),
    (0, 1),
)
same(lambda a: (np.logspace(0, 1, 4, base=a, axis=1), np.geomspace(1, a, 1, dtype="f4")), abs(V))

refused(lambda a: np.arange(2, dtype=bool))
