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
    NANS,
    SCALARS,
    U8,
    WIDE,
    ZERO_D,
    M,
    V,
    inf,
    nan,
    reals,
    refused,
    same,
    smooth,
)

TIES = np.array([2.0, nan, -0.0, 0.0, -inf, 2.0, -nan, 0.0, inf, -1e-320])
smooth(lambda a: (np.sort(a, 0),), WIDE, F32.T, FLAGS, EMPTY, TIES, ZERO_D)
same(
    lambda a: np.argsort(a, kind="stable"),
    TIES,
    reals(1000),
    SCALARS[0],
    INTS.astype("u8"),
    np.array([1 + 1j, nan, 1, complex(0, nan), 0j]),
)
same(lambda a: (np.sort(a, None), a.argsort(0, stable=True), a.sort()), CUBE)
same(lambda a: np.sort(a, kind="unknown"), V)
same(lambda a: np.lexsort((a[0], a[1] > 0)), INTS // 3)
smooth(lambda a, k: (np.partition(a, k)[k], a[np.argpartition(a, k)[k]]), (LONG, 4), (V, 3))
same(lambda a: (a.argpartition(1), a.partition(1)), V)
same(
    lambda a, v: (np.searchsorted(a, v), a.searchsorted(v, "right")),
    (np.sort(LONG), WIDE),
    (np.sort(TIES), TIES),
    (np.arange(5), 2),
    (EMPTY[:, 0], V),
    (np.sort(COMPLEX[0]), COMPLEX),
    (M, 1),
)
same(lambda a, v: np.searchsorted(a, v, sorter=np.argsort(a)), (LONG, [0, 1]))
same(
    lambda x, bins: (np.digitize(x, bins), np.digitize(x, bins, right=True)),
    (INTS, [-2, 0, 0, 3]),
    (NANS, [1.0, 0.0]),
    (0.5, [0, 2, 1]),
)

smooth(lambda a: np.unique(a, True, True, True), WIDE, INTS, TIES, EMPTY)
same(lambda a: np.unique(a, True, True, True, 1), INTS[:2] // 4)
same(lambda a: (np.unique_values(a), np.unique_all(a)), TIES)
same(lambda a: (np.unique_counts(a), np.unique_inverse(a)), U8)
same(
    lambda a, b: np.isin(a, b, invert=len(b) < 4), (INTS, [1, -2, 7]), (NANS, TIES), (2, V), (V, [])
)
same(lambda a, b: (np.union1d(a, b), np.intersect1d(a, b)), (INTS, U8))
same(lambda a, b: (np.setdiff1d(a, b), np.setxor1d(a, b, True)), (np.arange(6), [4, 9, 0]))

same(lambda a: (np.bincount(a), np.bincount(a, minlength=30)), U8[0], INTS[0], INTS[0, :0], V, U8)
smooth(lambda w: (np.bincount([1, 4, 1], w),), V, I8[0], LONG)
same(lambda a: np.histogram(a), F32, INTS, EMPTY, np.ones(3), NANS)
smooth(
    lambda a, w: (
        *np.histogram(a, 4, (-2, 2), weights=w),
        *np.histogram(a, [-3, 0, 1, 4], density=True),
    ),
    (WIDE, WIDE),
    (INTS, U8),
    (NANS, M),
    (M, V),
)
same(lambda a, bins: np.histogram_bin_edges(a, bins), (V, 3), (V, 0), (V, [2, 1]))
same(lambda a, bins: np.histogram2d(a[0], a[1], bins, weights=a[2]), (WIDE, 3), (F32, [-3, 0, 4]))
same(lambda a: np.histogramdd(a, (2, [-9, 0, 9], 3), [(-4, 4), None, None], True), WIDE[:3].T)

refused(lambda a: np.histogram(a, "auto"), lambda a: np.isin(a.astype("u8"), [1]))
