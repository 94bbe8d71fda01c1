import numpy as np

from tests.library.rows.table import (
    COMPLEX,
    EMPTY,
    F32,
    FLAGS,
    I8,
    INTS,
    LONG,
    NANS,
    U8,
    WIDE,
    M,
    V,
    refused,
    same,
    smooth,
)
from tests.support.releases import before, since

same(lambda a, b: np.add(a, b, out=a), (M, V), (V, M), (I8, 0.5), (F32, WIDE), (M[:1], M))
same(lambda a, b, out: np.matmul(a, b, out=out), (M, V, V[:2]), (M, V, M.T), (V, V, V))
same(lambda a, n: (a < n, a == n), (U8, -1), (U8.astype("u8"), -1), (I8, 300), (F32, 2**62))
same(lambda a, b: (a < b, b <= a, a != b, a > -1), (INTS.astype("u8"), INTS), (np.uint64(1), I8))
same(
    lambda a, n: a**n,
    *((F32, np.float64(2)), (F32, np.float64(3)), (I8, np.int64(2)), (I8, np.float32(2))),
)
same(lambda a: (a**0.5, np.power(a, 0.5)), NANS)
same(
    lambda a, b: (np.add.at(a, [0], b), np.maximum.at(a, [1], b), np.add.outer(a, b)),
    *((I8, 300), (I8, 3), (U8, -1), (I8, 1.5), (F32, 0.1)),
)
same(lambda a, n: a**n, (I8, -1), (I8[:0], -1), (NANS, 0.5), (FLAGS, 2.0))
same(lambda a: (a**2, a**0.5, a**-1.0, a**0), F32, NANS, I8, np.float64(2))
same(
    lambda a, i, x: np.add.at(a, i, x),
    *((V, [0, 0, -1], 1.0), (LONG, U8, WIDE), (M, [1, 1], V), (I8, (0, [1, 1]), 3)),
    *((V, [0, 3], 1.0), (V, [0, 1], V), (V, V > 0, 2), (F32, 1, WIDE[0])),
)


def scattered(x):
    total, square = np.zeros(4), np.ones((3, 3))
    np.add.at(total, np.array([1, 1, 3]), x)
    np.fill_diagonal(square, x)
    return total, square


smooth(scattered, V)
same(
    lambda a, i, x: np.add.at(a, i, x),
    (I8, [0], 300),
    (U8, [0, 0], INTS[:2]),
    (F32, [0, 0], WIDE[:2]),
    (I8, 0, INTS[0, :3]),
)
same(
    lambda a, b, out: (
        np.divide(a, b, out=out, where=b != 0),
        np.sqrt(a, out, where=a > 0),
        np.negative(a, out=(out,), where=False),
    ),
    (M, V * [1, 0, 1], M * 0),
    (I8.astype(int), 2, M),
    (V, 0.0, M),
    (M, V, I8),
    (M, V, V),
)
smooth(
    lambda a: (np.log(a, out=np.zeros_like(a), where=a > 0), np.exp(a, where=a < 0)[a < 0]), WIDE
)
same(lambda a: np.add(a, 1, where=a), M)
same(
    lambda a: (
        np.add(a, 1, dtype="f4"),
        np.multiply(a, a, dtype=int, casting="unsafe"),
        np.sqrt(a, dtype=float),
        np.less(a, 1, dtype=bool),
    ),
    M,
    I8,
    2,
)
same(lambda a, out: np.add(a, 0.5, out, casting="unsafe"), (M, I8))
same(lambda a: np.add(a, a, dtype=int), M, I8)
same(
    lambda a, b: (
        np.divmod(a, 2, out=(b, None)),
        np.modf(a, b),
        np.ldexp(a, I8),
        np.ldexp(1.5, INTS - 1074),
    ),
    (M, -M),
)
same(
    lambda a: (
        np.frexp(a),
        np.ldexp(a, np.int64(2**40)),
        np.spacing(a) > 0,
        np.nextafter(a, 0) < a,
    ),
    np.array([5e-324, 1e-310, -1e308, 0.0]),
)
smooth(lambda a: (*np.divmod(a, 0.7), *np.modf(a), np.frexp(a)[0], np.ldexp(a, 3)), WIDE)

for ufunc in (np.add, np.maximum, np.logaddexp):
    smooth(
        lambda a, ufunc: (
            ufunc.reduce(a),
            ufunc.reduce(a, None, keepdims=True),
            ufunc.accumulate(a, 1),
            ufunc.outer(a[0], a),
            ufunc.reduceat(a, [0, 2, 1], 1),
        ),
        (WIDE, ufunc),
    )
same(
    lambda a, ufunc: (ufunc.reduce(a), ufunc.accumulate(a)),
    (I8, np.multiply),
    (NANS, np.fmin),
    (I8, np.logical_and),
)
same(
    lambda a, ufunc: (ufunc.reduce(a, 1), ufunc.reduce(a, 0, initial=1)),
    (I8[:, :0], np.bitwise_and),
    (EMPTY.T, np.subtract),
    (I8, np.bitwise_and),
    (U8, np.gcd),
    (I8, np.subtract),
    (FLAGS, np.logical_xor),
    (M, np.hypot),
    (M, np.minimum),
    (M, np.sin),
)
same(
    lambda a: (
        np.subtract.reduce(a, 1),
        np.bitwise_or.reduce(a, None, where=a > 0),
        np.add.reduce(a, 0, "i1", a[0]),
    ),
    I8,
)
same(lambda a: np.subtract.reduce(a, None), M)
same(
    lambda a, ufunc, i, x: ufunc.at(a, i, x),
    (V, np.multiply, [0, 0, 2], V),
    (LONG, np.maximum, U8, WIDE),
    (M, np.subtract, [1, 1], V),
    (I8, np.add, [0, 0], 0.6),
    (V > 0, np.add, [0, 0], True),
    (M, np.minimum, 0, V),
    (U8.astype("u8"), np.add, 0, 1),
    (COMPLEX, np.add, [1, 1], 1j),
)
same(lambda a: np.negative.at(a, [0, 0, 1]), V)


def largest_in_each(x):
    found = np.zeros(4)
    np.maximum.at(found, np.arange(len(x)) % 3, x)
    return (found,)


smooth(largest_in_each, LONG)

same(lambda a: a**2, FLAGS, marks=before("numpy", 2, 3, "the shortcut that is compiled here"))
refused(lambda a: (a > 0) ** 2, marks=since("numpy", 2, 3, "this refusal"))
refused(
    lambda a: np.exp(a > 0),
    lambda a: np.exp(a, signature="d->d"),
    lambda a: np.exp(a, order="F"),
    lambda a: np.hypot.reduce(a, where=a > 0),
)
