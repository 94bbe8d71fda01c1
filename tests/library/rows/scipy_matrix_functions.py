"""Functions of a matrix, and matrix equations. `tests/library/scipy/` has their derivatives."""

import numpy as np
from scipy import linalg

from tests.library.rows.table import WIDE, M, complexes, definite, nan, reals, refused, same

TURNING, STABLE = reals(5, 5) + 12 * np.eye(5), reals(5, 5) / 16 - 0.1 * np.eye(5)
JORDAN = 2 * np.eye(5) + np.eye(5, k=-1)

same(lambda a: linalg.sqrtm(a), TURNING, JORDAN, reals(5, 5))
same(lambda a: linalg.logm(a), TURNING, JORDAN, TURNING * nan)
same(
    lambda a, t: linalg.fractional_matrix_power(a, t),
    *((definite(5), 0.3), (JORDAN, -1.5), (JORDAN, 3.0), (np.diag([4.0, 0, 1, 0, 9]), 0.5)),
)
same(lambda a: (*linalg.polar(a), *linalg.polar(a, "left")), WIDE, complexes(2, 3, 2))
same(lambda a, e: linalg.expm_frechet(a, e), (reals(5, 5), TURNING))
same(
    lambda a, b, q: (linalg.solve_sylvester(a, b, q), linalg.solve_lyapunov(a, q @ q.T)),
    *((STABLE, reals(7, 7), WIDE), (STABLE, M, WIDE)),
)
same(
    lambda a, q: linalg.solve_discrete_lyapunov(a, q),
    *((STABLE, TURNING), (np.eye(5), TURNING), (np.diag([-1.0, 0, 0, 0, 0]), TURNING)),
)

RICCATI = [
    (TURNING / 8, reals(5, 2), definite(5), definite(2)),
    (np.eye(5, k=1), np.eye(5)[:, 3:].copy(), np.eye(5), np.eye(2)),
    (2 * np.eye(5), np.eye(5, 2), np.eye(5), np.eye(2)),
    (STABLE, reals(5, 2), TURNING, np.eye(2)),
    (STABLE, reals(5, 2), np.eye(5), np.zeros((2, 2))),
]
same(lambda a, b, q, r: linalg.solve_continuous_are(a, b, q, r), *RICCATI)
same(lambda a, b, q, r: linalg.solve_discrete_are(a, b, q, r), *RICCATI)

refused(
    lambda a: linalg.sqrtm(a[0, 0]),
    lambda a: linalg.fractional_matrix_power(a[:, :2], 1j),
    lambda a: linalg.solve_lyapunov(a[:, :2], a[:, :2] * 1j),
)
