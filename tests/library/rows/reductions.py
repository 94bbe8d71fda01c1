import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    EMPTY,
    FLAGS,
    I8,
    LONG,
    MATRICES,
    SCALARS,
    U8,
    WIDE,
    ZERO_D,
    M,
    V,
    refused,
    same,
    smooth,
)
from tests.support.releases import since

smooth(
    lambda a: (np.sum(a), a.sum(0), np.sum(a, (-1, 0), keepdims=True), a.sum(1, np.float64)),
    *(*MATRICES, U8, V),
)
smooth(lambda a: (np.prod(a / 3), a.prod(0), np.prod(a, 1, keepdims=True)), *MATRICES)
smooth(
    lambda a: (np.max(a), a.max(0), np.amax(a, 1, keepdims=True), np.min(a), a.min(1), np.amin(a)),
    *MATRICES,
)
same(lambda a: (np.any(a), a.any(0), np.all(a), a.all(1), np.count_nonzero(a)), *MATRICES)
same(lambda a: (np.argmax(a), a.argmax(0), np.argmin(a, -1), a.argmin()), *MATRICES)
smooth(lambda a: (np.cumsum(a), a.cumsum(1), np.cumprod(a, 0), a[:1].cumprod()), *MATRICES)
same(
    lambda a: (np.sum(a), np.prod(a), np.max(a, keepdims=True), np.argmin(a), np.var(a), np.all(a)),
    *(*SCALARS, [1, 2.5]),
)
same(lambda a: (np.sum(a, 0), np.max(a, -1), np.any(a, 0), np.argmax(a, 0), np.cumsum(a, 0)), 2.0)
same(lambda a: np.mean(a, 0), 2.0)
same(lambda a: (a.sum(dtype=bool), a.prod(dtype=bool), a.sum(dtype="i1"), a.cumsum(0, bool)), I8)
same(lambda a, axis: np.sum(a, axis), (M, 2), (M, (0, 0)), (M, ()), (M, [0]), (M, True))
same(lambda a, axis: np.argmax(a, axis), (M, ()), (M, True))

same(lambda a, n: (np.sum(a[:n]), np.cumsum(a[:n], 0), np.mean(a[:n], 0)), (WIDE, np.int64(0)))
smooth(
    lambda a: (np.max(a[a > 0]), np.argmax(a[a > 0]), np.var(a[a > 0]), np.diff(a[a > 0])),
    *(WIDE, -abs(WIDE)),
)
smooth(lambda a: (np.outer(a[a > 0], a), np.diag(a[a > 0]), np.hstack([a[a > 0], a[a < 0]])), LONG)
smooth(lambda a: (a[a > 0].reshape(-1, 1) @ a[None], np.tril(a[a > 0][:, None] * a)), LONG)
smooth(lambda a: (np.linalg.inv(np.diag(a[a > 0]) + 1), a[a > 0] @ a[a > 0]), LONG, -abs(LONG))
smooth(
    lambda a, mask: (
        np.sum(a, 0, where=mask, initial=2),
        a.prod(1, where=mask, initial=2),
        np.max(a, 1, where=mask, initial=0),
        a.min(initial=1),
        np.any(a, where=mask),
        a.all(0, where=mask),
    ),
    (WIDE, FLAGS),
    (I8, V > 0),
    (EMPTY, False),
    (M, FLAGS),
    (M, V),
)
same(lambda a: np.max(a, where=a > 0), M)
same(
    lambda a: (np.prod(a, 0), np.max(a), a.min(1), np.argmax(a), np.cumsum(a, 1), a.cumprod(0)),
    COMPLEX,
)
same(lambda a: (np.argmax(a, keepdims=True), a.argmin(0, keepdims=True)), M, ZERO_D)
same(
    lambda a, out: (np.sum(a, 0, None, out), a.max(0, out=out), np.cumsum(a[0], out=out)),
    (M, V),
    (M, LONG),
    (M, 2.0),
)
smooth(
    lambda a: (
        np.cumulative_sum(a[0], include_initial=True),
        np.cumulative_prod(a, axis=1, include_initial=True),
        np.cumulative_sum(a, axis=0),
    ),
    WIDE,
    I8,
    marks=since("numpy", 2, 1, "cumulative_sum"),
)
same(lambda a: np.cumulative_sum(a), M, ZERO_D, marks=since("numpy", 2, 1, "cumulative_sum"))

refused(lambda a: np.sum(a, 0, out=np.zeros(3, "f4")))
