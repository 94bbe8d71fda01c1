import numpy as np

from tests.library.rows.table import COMPLEX, refused, same

same(
    lambda z: (
        *(np.emath.sqrt(z), np.emath.log(z), np.emath.log2(z), np.emath.log10(z)),
        *(np.emath.arcsin(z), np.emath.arccos(z), np.emath.arctanh(z)),
    ),
    COMPLEX[0],
)
same(lambda z: np.emath.sqrt(z), -4 + 0j, [1, 2j])
refused(lambda a: np.emath.sqrt(a))
