import numpy as np

from tests.library.rows.table import COMPLEX, I8, WIDE, ZERO_D, M, same, smooth

same(
    lambda z: (np.real(z), np.imag(z), z.real, z.imag, z.conjugate(), np.angle(z, deg=True)),
    *(COMPLEX, COMPLEX.T.astype("c8"), np.array(1j), np.complex64(2 - 1j), 1 + 2j, 1.5, True),
    *(WIDE, ZERO_D, I8.astype(int)),
)
smooth(lambda x: (np.angle((x + 2j).conj()), (x * 1j).imag), M)
