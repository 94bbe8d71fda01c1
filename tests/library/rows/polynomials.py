import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    F32,
    I8,
    LONG,
    WIDE,
    M,
    V,
    same,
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
smooth(
    lambda p: ((found := np.roots(p)).real * 2, found.imag * 2),
    np.array([1.0, -0.5, 2.0, 3.0]),
    ([2, -6, 4],),
    np.array([0.0, 0.0, 1.0, -3.0, 2.0, 0.0]),
    np.array([0.0, 4.0, 0.0]),
    np.zeros(3),
    np.array([1.0, np.nan, 2.0]),
    F32[0],
    COMPLEX[0],
    M,
)
same(lambda p: np.roots(p), np.array([1.0, -3.0, 2.0]), np.array([1.0, 0.0, 4.0]), 2.0)
smooth(lambda z: (np.poly(z),), V, I8[0], F32[0], COMPLEX[0], np.array([1 + 2j, 3, 1 - 2j]), M)
smooth(lambda a: (np.poly(a),), WIDE[:3, :3], np.diag(V))
smooth(
    lambda z: (
        c := np.polynomial.polynomial.polyfromroots(z),
        np.polynomial.polynomial.polyroots(c),
    ),
    V,
    I8[0],
)
