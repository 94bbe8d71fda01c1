import numpy as np
from scipy import ndimage

from tests.library.rows.table import F32, LONG, WIDE, nan, reals, refused, same, smooth

EDGES = np.array([[0.0, 4.0, -0.1, 4.0, nan, 2.5], [0.0, 6.0, 3.0, 6.1, 1.0, 2.0]])

smooth(
    lambda a, x: (ndimage.map_coordinates(a, x, order=1, cval=2.5),),
    *((WIDE, abs(reals(2, 6))), (WIDE, EDGES)),
)
same(
    lambda a: (
        ndimage.shift(a, (0.5, -2), order=0, mode="reflect"),
        ndimage.zoom(a, 1.5, order=1),
        ndimage.affine_transform(a, [[0.9, 0.1], [-0.2, 1.0]], 0.3, (3, 4), order=1),
    ),
    F32,
)
same(lambda a: (ndimage.spline_filter(a), ndimage.spline_filter1d(a, 2, mode="reflect")), LONG[:4])
refused(
    lambda a: ndimage.shift(a > 0, 0.5),
    lambda a: ndimage.shift(a * 1j, 0.5),
    lambda a: ndimage.zoom(a, 1.0, output=a),
)
