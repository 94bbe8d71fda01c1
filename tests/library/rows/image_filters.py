import numpy as np
from scipy import ndimage

from tests.library.rows.table import EMPTY, F32, LONG, NANS, WIDE, M, V, refused, same, smooth

smooth(
    lambda a, w: (ndimage.convolve(a, w), ndimage.correlate(a, w, mode="constant", cval=2.5)),
    *((WIDE, M * [1, 0, 1]), (F32[0], [1, 2]), (NANS, np.eye(2)), (EMPTY, M), (M, V)),
)
same(
    lambda a, mode: ndimage.convolve(a, LONG[:6], mode=mode),
    *((V, mode) for mode in ("wrap", "mirror", "nearest", "reflect", "unknown")),
)
smooth(lambda a, sigma: (ndimage.gaussian_filter(a, sigma, (0, 1)),), (WIDE, 1.3))
same(
    lambda a, w: (
        ndimage.correlate1d(a, w, origin=1),
        ndimage.convolve1d(a, w[:2], mode="wrap"),
        ndimage.uniform_filter(a, 4),
        ndimage.uniform_filter1d(a, 3, mode="nearest"),
        ndimage.gaussian_filter1d(a, 0.8),
        ndimage.center_of_mass(a),
    ),
    (LONG, V),
)
same(
    lambda a: (
        *(ndimage.sobel(a), ndimage.prewitt(a), ndimage.laplace(a)),
        *(ndimage.gaussian_laplace(a, 1), ndimage.gaussian_gradient_magnitude(a, 1)),
    ),
    LONG,
)
refused(lambda a: ndimage.convolve(a > 0, a), lambda a: ndimage.laplace(a, a))
