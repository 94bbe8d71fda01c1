import numpy as np
from scipy import sparse

from tests.library.rows.table import (
    COMPLEX,
    EMPTY,
    F32,
    I8,
    SCALARS,
    WIDE,
    ZERO_D,
    M,
    V,
    refused,
    same,
    smooth,
)

same(lambda a: (a.astype(float, copy=False), np.astype(a, "f4", copy=False), a.view()), M, F32)
same(lambda a: a.astype("f4", order="F", casting="safe"), I8, M)
same(
    lambda a: (a.tolist(), a.item(1), a.item(-1, 1), a.item((0, 0)), a.itemsize, a.nbytes),
    M,
    I8.T,
    COMPLEX[:2, :3],
)
same(lambda a: (a.tolist(), a.item(0)), ZERO_D, np.True_, EMPTY)
smooth(lambda a: (a.flat[3], a.flat[-1], a.flat[1::2], a.flat[[0, 4]], len(a.flat)), WIDE, I8.T, V)


def through_flat(a, x):
    a.flat[:: a.shape[1] + 1] += 2
    a.flat[1:4] = x
    a.flat[-1] = 9


same(through_flat, (WIDE, 2.5), (WIDE.T, [1, 2]), (I8, []))
same(
    lambda a: (
        np.isscalar(a),
        np.iterable(a),
        np.iscomplexobj(a),
        np.isrealobj(a),
        np.iscomplex(a),
        np.isreal(a),
    ),
    M,
    COMPLEX,
    *SCALARS,
    [1j, 2],
)
same(lambda a: (np.isdtype(a.dtype, "integral"), np.zeros(1, np.promote_types(a.dtype, "u1"))), I8)

refused(lambda a: np.astype([1.0], int), lambda a: a.view(int), lambda a: a.flat.copy())
same(lambda a: sparse.issparse(a), M, 2.0, [1])
same(lambda a: (a.view(np.ndarray), a.view(type=np.ndarray), a.__array__(), a.__array__("f4")), M)
smooth(lambda a: (np.real_if_close(a + 0j), np.real_if_close(a)), M, F32)
same(lambda a: np.real_if_close(a, 0.5) * 2, COMPLEX, M + 0.1j)
