import numpy as np

from tests.library.rows.table import COMPLEX, EMPTY, F32, I8, INTS, NANS, M, same, smooth

same(
    lambda z: (
        *(np.emath.sqrt(z), np.emath.log(z), np.emath.log2(z), np.emath.log10(z)),
        *(np.emath.arcsin(z), np.emath.arccos(z), np.emath.arctanh(z)),
    ),
    COMPLEX[0],
)
same(lambda z: np.emath.sqrt(z), -4 + 0j, [1, 2j])
INSIDE = abs(M) / 10


def on_reals(function, *cases):
    same(lambda x: function(x), *cases, INSIDE, M, INSIDE, F32, INTS, NANS, EMPTY, 0.5, -3.0, 0.25)
    for x in (INSIDE, M):
        smooth(lambda x: (function(x).real + 2 * function(x).imag,), x)


for name in ("sqrt", "log", "log2", "log10", "arcsin", "arccos", "arctanh"):
    on_reals(getattr(np.emath, name))
same(lambda x: np.emath.sqrt(x), I8.astype("i2"), -4, [4, -1.0])
same(lambda n, x: np.emath.logn(n, x), (2, INSIDE), (2, M), (-2.0, INSIDE), (-2.0, -8.0))
same(
    lambda x, p: np.emath.power(x, p),
    *((INSIDE, 0.5), (M, 0.5), (M, 2), (M, -2), (abs(INTS) + 1, 2), (abs(INTS) + 1, -1), (2j, 2)),
)
same(lambda x: (np.emath.arcsin(x).conjugate(), np.emath.sqrt(x).item()), 0.5, -3.0, 0.5)
