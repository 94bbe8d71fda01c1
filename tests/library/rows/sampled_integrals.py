import numpy as np
from scipy import integrate

from tests.library.rows.table import F32, I8, LONG, WIDE, M, V, refused, same, smooth

UNEVEN = np.cumsum(abs(LONG) + 1) / 9

smooth(
    lambda y, x: (
        integrate.trapezoid(y, x),
        integrate.cumulative_trapezoid(y, x, initial=0),
        integrate.cumulative_trapezoid(y, dx=0.5, axis=0),
    ),
    *((M, V), (I8, M), (F32[0], F32[1]), (V, V[:2])),
)
smooth(lambda y, x: (integrate.simpson(y, x), integrate.simpson(y[1:], x=x[1:])), (LONG, UNEVEN))
same(
    lambda y, h: (
        integrate.simpson(y[:4], dx=h, axis=0),
        integrate.cumulative_simpson(y, dx=h, initial=1),
        integrate.romb(y, h, 0),
        integrate.fixed_quad(lambda t, k: np.exp(k * t), -1, h, (2,)),
    ),
    (WIDE, 0.5),
)
refused(lambda a: integrate.romb(a, show=True), lambda a: integrate.simpson(a, dx=a[:, 0]))
