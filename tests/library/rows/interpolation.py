import numpy as np
from scipy import interpolate

from tests.library.rows.table import WIDE, nan, refused, same, smooth

X = np.array([0.0, 0.7, 1.5, 2.1, 3.0, 4.2, 5.0])
POINTS = np.array([0.3, 1.7, 3.9])
TCK = interpolate.splrep(X, np.sin(X))
SURFACE = [*interpolate.RectBivariateSpline(X[:5], X, WIDE, kx=2, ky=1).tck, 2, 1]

smooth(
    lambda x, c, ext: (
        interpolate.splev(x, (TCK[0], c, 3), ext=ext),
        interpolate.splint(x[0], x[1], (TCK[0], c, 3)),
        *interpolate.splder((TCK[0], c, 3))[:2],
        *interpolate.splantider((TCK[0], c, 3))[:2],
    ),
    (POINTS, TCK[1], 0),
    *((np.array([-1.0, 7.0, nan]), TCK[1], ext) for ext in range(5)),
)
same(lambda x: interpolate.bisplev(x, 2.0, SURFACE), POINTS, POINTS[::-1].copy())
same(lambda y: interpolate.pchip_interpolate(X, y, POINTS), WIDE[0], X.round(), X * nan)
smooth(
    lambda x, values: (interpolate.interpn((X[:5], -X), values, x),),
    *((np.array([x]), WIDE) for x in ([0.3, -1.7], [3.0, 0.0], [0.3, 1.0], [nan, 0.0])),
)
refused(
    lambda a: interpolate.splint(0.0, a[0, 0], TCK, full_output=1),
    lambda a: interpolate.interpn((X[:2], X[:3]), a, [0.1, 0.2], "pchip"),
)
