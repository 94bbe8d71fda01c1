import numpy as np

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
    inf,
    reals,
    same,
    smooth,
)

smooth(
    lambda a: (np.linalg.norm(a), np.linalg.norm(a, 2, 0, True), np.linalg.norm(a, "fro")),
    *(WIDE, I8, F32, EMPTY, COMPLEX, V),
)
smooth(
    lambda a: (*[np.linalg.norm(a, order) for order in (0, 1, 3, 0.5, -1, inf, -inf)],),
    *(LONG, I8[0], complexes(3, dtype="c8"), reals(0)),
)
same(lambda a, order: np.linalg.norm(a, order), *((LONG, order) for order in (2.0, 2.5, inf)))
same(lambda a: np.linalg.norm(a, np.inf), reals(0), CUBE)
same(lambda a: np.linalg.norm(a, keepdims=True), CUBE, 2.0)
smooth(
    lambda a: (*[np.linalg.norm(a, order) for order in (1, -1, 2, -2, inf, -inf, "nuc")],),
    *(WIDE, complexes(2, 3)),
)
same(lambda a: np.linalg.norm(a, 3), M)
smooth(
    lambda a: (
        np.linalg.norm(a, 1, (2, 0), True),
        np.linalg.matrix_norm(a, ord=2, keepdims=True),
        np.linalg.vector_norm(a, axis=(2, 0), ord=3),
        np.linalg.vector_norm(a, keepdims=True),
    ),
    CUBE,
)
smooth(
    lambda a: (np.linalg.cond(a), np.linalg.cond(a, -2), np.linalg.cond(a, 1)),
    *(reals(5, 5), np.zeros((5, 5)), complexes(2, 2, 2, dtype="c8"), M, reals(0, 0)),
)
