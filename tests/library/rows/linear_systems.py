import numpy as np

from tests.library.rows.table import (
    EMPTY,
    F32,
    I8,
    LONG,
    WIDE,
    M,
    V,
    complexes,
    definite,
    nan,
    reals,
    same,
    smooth,
)

smooth(lambda a: (np.linalg.cholesky(a + a.T),), definite(6), definite(2, "f4"))
same(lambda a: np.linalg.cholesky(a), definite(3, int), -definite(6), reals(0, 0), M, V)
same(lambda a: np.linalg.cholesky(a), np.ones((2, 2)), -np.eye(2), np.full((2, 2), nan))
same(
    lambda a: (np.linalg.cholesky(a), np.linalg.cholesky(a, upper=True)),
    *(definite(3) + complexes(3, 3) / 3, definite(2) + reals(3, 2, 2) / 3),
)
smooth(
    lambda a, b: (np.linalg.solve(a, b), np.linalg.inv(a), *np.linalg.slogdet(a), np.linalg.det(a)),
    *(
        (reals(5, 5) / 3, WIDE),
        (reals(3, 3), V),
        (np.ones((3, 3)), V),
        (reals(5, 5, dtype="f4"), F32),
    ),
    *((definite(2, int), I8), (reals(0, 0), EMPTY), (M, V), (reals(3, 3), LONG)),
    *((complexes(3, 3, dtype="c8"), V), (reals(5, 5), complexes(5, 2)), (reals(0, 3, 3), V)),
)
smooth(
    lambda a, b: (np.linalg.solve(a, b), np.linalg.det(a)), (reals(2, 1, 5, 5) / 3, reals(3, 5, 2))
)
smooth(
    lambda x, y: (np.linalg.inv(z := x + 1j * y).imag, np.linalg.det(z).real),
    (reals(3, 3), definite(3) / 9),
)
same(
    lambda a: (np.linalg.slogdet(a), np.linalg.det(a)),
    *(np.ones((3, 3)), np.ones((6, 6)), np.full((3, 3), nan), np.ones((2, 2), complex)),
)
# A determinant has a slope where there is no inverse.
smooth(lambda a: (np.linalg.det(a),), np.array([[1.0, 2.0], [2.0, 4.0]]))
smooth(lambda a: (np.linalg.det(a),), 2 * np.eye(5, k=1))
smooth(
    lambda a, b: (np.linalg.tensorinv(a, 1), np.linalg.tensorsolve(a, b)),
    (definite(6).reshape(6, 2, 3), reals(6)),
    (reals(5, 2, 3), reals(5)),
)
