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
refused(lambda a: ndimage.convolve(a > 0, a), lambda a: ndimage.convolve(a, a, origin=1))
