import numpy as np
from scipy import integrate

from tests.library.rows.table import LONG, WIDE, refused, same, smooth

UNEVEN = np.cumsum(abs(LONG) + 1) / 9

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
