import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    CUBE,
    EMPTY,
    F32,
    FLAGS,
    I8,
    LONG,
    U8,
    WIDE,
    M,
    V,
    reals,
    same,
    smooth,
)

for subscripts, *cases in (
    (
        "ij,jk->ik",
        (WIDE, WIDE.T),
        (I8, U8[:3]),
        (FLAGS, FLAGS.T),
        (COMPLEX, F32.T),
        (M[:, :1], WIDE),
        (M, M),
    ),
    ("ij,kj", (WIDE, -WIDE), (EMPTY.T, EMPTY.T)),
    ("bij,bkj->kbi", (CUBE, reals(2, 5, 4))),
    ("...i,...i->...", (CUBE, reals(3, 4)), (V, V)),
    ("...ij,...j", (CUBE, reals(2, 4)), (M, V)),
    ("i,j->ji", (V, LONG)),
    ("i, ij, j", (V[:2], M, V)),
    ("abc,cd,be,a->de", (CUBE, reals(4, 5), reals(3, 2), V[:2])),
    ("iij,j->i", (reals(5, 5, 3), V), (CUBE, V)),
    ("ij,->", (M, 2.0)),
):
    smooth(lambda *args: (np.einsum(*args),), *[(subscripts, *args) for args in cases])
same(
    lambda a: (
        np.einsum("ii->i", a),
        np.einsum("ji", a),
        np.einsum("ii", a),
        np.einsum("ij->j", a),
    ),
    WIDE[:, :5].copy(),
    I8[:, :2].copy(),
)
same(lambda a: np.einsum("ij->k", a), M)
same(lambda a: np.einsum("ii->i", a).fill(0), reals(5, 5))
same(
    lambda a: (
        np.einsum(a, [0, 30], a, [2, 30]),
        np.einsum(a, [..., 1], [1, ...]),
        np.einsum("ij,ij->i", a, a, dtype=float, optimize=True),
    ),
    I8,
)
same(lambda a, out: np.einsum("ij->j", a, out=out), (M, V))
smooth(
    lambda a, b, axes: (np.tensordot(a, b, axes),),
    (CUBE, reals(3, 4, 5), 2),
    (CUBE, M.T, ([0, 1], [1, 0])),
    (I8, V, 0),
    (V, V, 1),
    (COMPLEX, WIDE, (-1, 1)),
    (M, M, 1),
)
smooth(
    lambda a, b: (np.inner(a, b), np.kron(a, b)),
    (M, V),
    (V, V),
    (I8, I8),
    (2, COMPLEX),
    (2.0, 3),
    (M, WIDE),
)
smooth(
    lambda a, b: (np.vdot(a, b), np.vecdot(a, b), np.vecdot(a, b, axis=0)),
    (WIDE, -WIDE),
    (COMPLEX, COMPLEX),
    (I8, I8),
    (M, V),
)
smooth(
    lambda a, b: (np.matvec(a, b), np.vecmat(b, a.mT)),
    (CUBE, reals(2, 4)),
    (COMPLEX, COMPLEX[0]),
    (M, LONG),
)
smooth(
    lambda a, b: (np.cross(a, b), np.cross(a.T, b, axisa=0, axisc=0)), (M, V), (V, I8[0]), (WIDE, V)
)
same(lambda a, b: np.cross(a, b, axis=0), (M.T, -M.T[::-1]), (V[:2], V), (M, I8))

smooth(
    lambda a: (
        np.apply_along_axis(np.max, 0, a),
        np.apply_along_axis(lambda v, w: np.outer(v, v[:2] * w), 0, a, 2),
        np.apply_over_axes(np.sum, a, [0, -1]),
    ),
    CUBE,
    I8[0],
    EMPTY.T,
)
smooth(
    lambda a: (
        np.vectorize(lambda x, y: x if x > y else y * 0.5)(a, a[0]),
        np.vectorize(abs, "f")(a[0, 0] > 0),
    ),
    WIDE,
    EMPTY,
)
