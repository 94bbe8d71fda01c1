import numpy as np

from tests.library.rows.table import (
    CUBE,
    EMPTY,
    F32,
    I8,
    WIDE,
    M,
    V,
    complexes,
    definite,
    nan,
    reals,
    refused,
    same,
    smooth,
)

NAN = np.full((3, 3), nan)

smooth(
    lambda a: (*np.linalg.eigh(a), *np.linalg.eigh(a, "u"), np.linalg.eigvalsh(a, UPLO="U")),
    *(reals(5, 5), reals(2, 2, 2, dtype="f4"), complexes(3, 3), reals(0, 0), NAN, M),
)
smooth(lambda a: (np.linalg.eigh(a).eigenvalues ** 2, np.linalg.eigvalsh(a) ** 2), np.eye(3) * 2)
same(lambda a: np.linalg.eigh(a, "X"), NAN)
same(
    lambda a: (np.linalg.eig(a), np.linalg.eigvals(a)),
    complexes(4, 4),
    complexes(2, 1, 1),
    NAN * 1j,
)
REAL_SPECTRUM, ROTATION = definite(4) + np.triu(reals(4, 4)) / 9, reals(4, 4) - 2 * reals(4, 4).T
smooth(
    lambda a: (*np.linalg.eig(a), np.linalg.eigvals(a)),
    *(REAL_SPECTRUM, ROTATION, REAL_SPECTRUM, ROTATION.astype("f4"), REAL_SPECTRUM.astype("f4")),
    *(np.stack([REAL_SPECTRUM, ROTATION]), np.array([[2, 1], [0, 3]]), NAN),
)
smooth(lambda a: (*[x.real + 2 * x.imag for x in np.linalg.eig(a)],), ROTATION)
smooth(lambda a: (np.abs(np.linalg.eigvals(a.astype(complex))).max(),), reals(4, 4))
smooth(
    lambda a: (*np.linalg.svd(a, False), np.linalg.svd(a, compute_uv=False), np.linalg.svdvals(a)),
    *(WIDE, F32.T, CUBE, complexes(3, 2), EMPTY, NAN, V),
)
smooth(lambda a: (*np.linalg.svd(a),), M, WIDE.T, I8, EMPTY)
same(
    lambda a: [np.linalg.svd(a, compute_uv=uv, hermitian=True) for uv in (False, True)], reals(3, 3)
)
smooth(
    lambda a: (*np.linalg.qr(a), *np.linalg.qr(a, "complete"), np.linalg.qr(a, mode="r")),
    *(reals(6, 5), F32, complexes(2, 4, 2), EMPTY, EMPTY.T, V),
)

refused(
    lambda a: np.linalg.qr(a, "raw"),
)
