import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    FLAGS,
    I8,
    INTS,
    LONG,
    U8,
    WIDE,
    M,
    V,
    reals,
    same,
    smooth,
)

smooth(
    lambda a, b: (np.matmul(a, b), np.dot(a, b), a.dot(b)),
    *((WIDE, reals(7, 4)), (M, V), (V, I8.T), (LONG, LONG), (F32.T, F32), (INTS, U8.T)),
    *((FLAGS, FLAGS.T), (EMPTY.T, EMPTY), (CUBE, reals(4)), (M, M), (V, 2.0)),
)
smooth(lambda a, b: (a @ b,), (CUBE, reals(3, 1, 4, 2)), (V, CUBE), (CUBE, reals(3, 4, 2)))
smooth(lambda a, b: (np.dot(a, b), np.outer(a, b)), (V, -V), (F32, 2.0), (2, 3), (I8, V))
same(lambda a, b: np.linalg.matmul(a, b), (COMPLEX, WIDE.T), (V, 2.0))
smooth(
    lambda *factors: (np.linalg.multi_dot(factors),),
    *((WIDE, WIDE.T, reals(5, 2)), (V, M.T, M, V), (M.T, M, V), (M, V), (M, V, V), (M,)),
)
smooth(
    lambda a: (*[np.linalg.matrix_power(a, n) for n in (0, 1, 3, 6, -2)],),
    *(reals(5, 5) / 9, reals(2, 2, 2, dtype=int), M),
)
same(lambda a, n: np.linalg.matrix_power(a, n), *((reals(3, 3), n) for n in (-5, 0, 1, 2, 13, 2.0)))

same(lambda a, b: (np.dot(a, b), np.dot(a, a.T, out=np.empty((2, 2)))), (M, CUBE))
smooth(
    lambda a, v: (
        *(
            np.linalg.outer(v, v),
            np.linalg.cross(a, v[:, None], axis=-2),
            np.linalg.vecdot(a, a, axis=-2),
        ),
        *(np.linalg.diagonal(a, offset=1), np.linalg.trace(a), np.linalg.matrix_transpose(a)),
        np.linalg.tensordot(a, a, axes=(0, 0)),
    ),
    (reals(2, 3, 3), V),
)
same(lambda a: np.linalg.outer(a, a), M)
same(lambda a: np.linalg.cross(a, a), M.T)
