import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    I8,
    LONG,
    SCALARS,
    WIDE,
    ZERO_D,
    M,
    V,
    reals,
    refused,
    same,
    smooth,
)
from tests.support.releases import since

same(lambda a: (np.shape(a), np.ndim(a), np.size(a), np.transpose(a), np.squeeze(a)), M, *SCALARS)
smooth(
    lambda a: (a.T, a.size, a.transpose(1, 0, 2), a.transpose((2, 0, 1)), np.swapaxes(a, 0, -1)),
    *(CUBE, M),
)
same(lambda a: (np.permute_dims(a, [1, 0]), a.swapaxes(1, 1), a.transpose()), F32, EMPTY, V)
smooth(lambda a: (np.expand_dims(a, 0), np.expand_dims(a, (-1, 1))), M, 2.0)
smooth(lambda a: (a.squeeze(), np.squeeze(a, 1), a.squeeze((0, -2))), reals(1, 1, 20), CUBE)
smooth(lambda a: (np.reshape(a, (-1, 3)), a.reshape(3, -1), a.ravel()), CUBE, I8, EMPTY, WIDE)
same(lambda a, n: a.reshape(n), (M, np.array([3, 2])), (M, ((-1, -1))), (M, 6.0), (M, np.int8(6)))
same(lambda a: (np.reshape(a, ()), np.reshape(a, 1), np.ravel(a)), *SCALARS)
smooth(lambda a: (a.flatten(), a.T.ravel() + 0, a[:, ::2].reshape(-1) + 0), WIDE, I8, EMPTY)
same(lambda a: (a.ravel(), a.reshape(-1), a[1:].reshape(1, -1), a.T.flatten()), WIDE, LONG)
same(lambda a: a.reshape(), ZERO_D)
smooth(
    lambda a: (
        np.moveaxis(a, 0, -1),
        np.moveaxis(a, [0, 1], (2, 0)),
        np.rollaxis(a, 2),
        a.mT,
        np.matrix_transpose(a),
        np.size(a, 1),
    ),
    CUBE,
    M,
)
same(lambda a: (np.atleast_1d(a), np.atleast_2d(a, a), np.atleast_3d(a)), V, M, CUBE, *SCALARS)
smooth(
    lambda a: (
        a.reshape(-1, 2, order="F") + 0,
        a.ravel("F") + 0,
        a.flatten("F"),
        a.ravel("K"),
    ),
    CUBE,
    I8,
)
smooth(lambda a: (np.reshape(a, -1, copy=True),), CUBE, I8, marks=since("numpy", 2, 1, "`copy`"))
same(lambda a: (a[:, 0].reshape(-1, 1), a.T.reshape(1, 7, 5), a[::2, None].reshape(3, 7)), WIDE)
smooth(
    lambda a, b: (np.broadcast_to(a, (2, 4, 3)) + 0, *[x + 0 for x in np.broadcast_arrays(a, b)]),
    (V, M),
    (1.5, I8),
    (M, V),
    (V, LONG),
    (COMPLEX[:1, :3], 2),
)
same(lambda a: (np.broadcast_to(a, a.shape), np.broadcast_arrays(a, a)), M)
same(lambda a: np.broadcast_to(a, (2, 2, 3)).fill(1), M)
same(lambda a, b: (np.broadcast(a, b).shape, np.broadcast(a, 1).size), (M, V), (M, LONG))
same(lambda a, n: np.broadcast_shapes(a[:n].shape, (3, 1, 1), 7), (WIDE, np.int64(1)), (M, 1))


def relaxed_interior(u):
    u = u.copy()
    before = u[1:-1, 1:-1].ravel()
    u[1:-1, 1:-1] *= 2
    return before, u


smooth(relaxed_interior, WIDE)
same(
    lambda a: (a.T.ravel(), a[:, ::-2].reshape(-1), a[:, 1].ravel(), np.ascontiguousarray(a.T)),
    WIDE,
)

refused(
    lambda a: a[:, ::-1][::-1].reshape(-1),
    lambda a: a.T.ravel("K"),
    lambda a: np.broadcast(a, a).iters,
    lambda a: a.reshape(6, copy=False),
    lambda a: np.broadcast_to(a, (2, 2, 3)),
    lambda a: np.broadcast_to(a, (2, 2, 3)).ravel().fill(0),
    lambda a: ((b := a + a).T.ravel().fill(0.0), b),
)
