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
