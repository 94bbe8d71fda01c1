import numpy as np
import scipy.fft

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    I8,
    LONG,
    WIDE,
    M,
    V,
    complexes,
    reals,
    refused,
    same,
    smooth,
)

same(
    lambda a: (
        np.fft.fft(a),
        np.fft.ifft(a, 4, 0),
        np.fft.irfft(a),
        np.fft.hfft(a, 5, norm="ortho"),
    ),
    *(COMPLEX, F32.T, I8, complexes(4, dtype="c8"), EMPTY, EMPTY.T, reals(1), 2.0),
)
same(lambda a: (np.fft.rfft(a), np.fft.ihfft(a, 8, 0, "forward")), WIDE, F32.T, I8, COMPLEX)
smooth(
    lambda a, n: (np.fft.irfft(np.fft.rfft(a, n) ** 2, n), np.fft.fft(a, n, norm="forward").imag),
    *((M, 6), (M, 1), (M, 0)),
)
smooth(lambda a: (np.fft.irfft(np.fft.rfft(a[a > 0]) ** 2),), LONG, -LONG, abs(LONG))
same(lambda a: np.fft.fft(a, norm="none"), V)
smooth(
    lambda a: (
        np.fft.ifft2(np.fft.fft2(a) ** 2, (2, 5), (0, 2)).real,
        np.fft.irfft2(np.fft.rfft2(a, norm="ortho") ** 2),
    ),
    *(CUBE, V),
)
same(
    lambda a: (
        (np.fft.fftn(a), np.fft.ifftn(a, axes=[1, 1]), np.fft.rfftn(a, (3, -1), (2, 0))),
        np.fft.irfftn(a, (2, 3), (0, 1), "forward"),
    ),
    CUBE,
)
smooth(
    lambda d, n: (np.fft.fftfreq(n, d), np.fft.rfftfreq(n, d)), *((0.5, n) for n in (5, 6, 0, 2.0))
)
smooth(
    lambda a: (np.fft.fftshift(a), np.fft.ifftshift(a), np.fft.fftshift(a, -1)), WIDE, CUBE, EMPTY
)

same(
    lambda x: (
        (scipy.fft.fft(x), scipy.fft.ifft(x, 4, workers=2), scipy.fft.rfft(x, axis=0)),
        (scipy.fft.irfft(x), scipy.fft.hfft(x), scipy.fft.ihfft(x, norm="ortho")),
        (
            scipy.fft.fftshift(x),
            scipy.fft.ifftshift(x),
            scipy.fft.fftfreq(3),
            scipy.fft.rfftfreq(3),
        ),
    ),
    *(F32, I8),
)
same(
    lambda x: (
        (scipy.fft.fft2(x), scipy.fft.ifft2(x), scipy.fft.rfft2(x), scipy.fft.irfft2(x)),
        (scipy.fft.fftn(x, (3,)), scipy.fft.ifftn(x), scipy.fft.rfftn(x), scipy.fft.irfftn(x)),
        (scipy.fft.hfft2(x), scipy.fft.ihfft2(x), scipy.fft.hfftn(x), scipy.fft.ihfftn(x)),
    ),
    WIDE,
)
same(lambda x: scipy.fft.fftn(x, axes=(0, 0)), M)
same(lambda x: scipy.fft.fftn(x, (2, 2, 2)), M)
same(lambda a: np.fft.fft(a, 3, 2), M)

same(lambda a: np.fft.ifft(a, out=a), complexes(4))

refused(lambda a: scipy.fft.fft(a, plan=1))
