import numpy as np
from scipy import special

import anfora
from tests.library.rows.table import (
    EMPTY,
    F32,
    I8,
    INTS,
    NANS,
    WIDE,
    M,
    V,
    inf,
    nan,
    reals,
    refused,
    same,
    smooth,
)
from tests.support.releases import in_cpython_before, since

smooth(
    lambda a: (special.logsumexp(a), special.logsumexp(a, -1, keepdims=True)),
    *(WIDE, F32.T, I8, NANS, np.array([[-inf, -inf, -inf], [0, -5, -inf]]), 2.0),
    marks=in_cpython_before("scipy", 1, 16),
)
same(lambda a: special.logsumexp(a), reals(0))
KEEPS_DIGITS = since("scipy", 1, 15, "the accuracy of logsumexp beside one large term")
same(
    lambda a: special.logsumexp(a, -1),
    np.array([[0, -50, -inf], [-inf] * 3]),
    np.array([0.0, -50.0]),
    marks=KEEPS_DIGITS,
)
same(lambda a: special.logsumexp(a, b=np.ones(2)), np.array([0.0, -50.0]), marks=KEEPS_DIGITS)
smooth(lambda a: (special.logsumexp(a),), np.zeros(3))
smooth(
    lambda a, b: (special.logsumexp(a, 1, b * b), *special.logsumexp(a, b=b, return_sign=True)),
    *((M, V), (M + [inf, 0, 0], V * [0, 1, 1]), (F32, 2.0)),
    marks=in_cpython_before("scipy", 1, 16),
)
smooth(
    lambda a: (special.softmax(a), special.softmax(a, 0), special.log_softmax(a, axis=-1)),
    *(WIDE, F32.T, INTS, NANS, EMPTY),
)
smooth(
    lambda x: (
        special.polygamma(np.arange(4)[:, None], x),
        special.polygamma(1, x[0]),
        special.zeta(2.5, x),
    ),
    *(abs(V), F32[0]),
)
smooth(
    lambda n: (special.factorial(n), np.i0(n)), M, I8, 5, marks=in_cpython_before("scipy", 1, 15)
)
same(
    lambda n: (special.factorial(n).astype(n.dtype), np.i0(n)),
    F32,
    marks=in_cpython_before("scipy", 1, 15),
)
same(
    lambda n: special.factorial(n),
    np.float32(5),
    np.int8(127),
    np.array([127, 5], "i1"),
    marks=in_cpython_before("scipy", 1, 15),
)
same(lambda n: isinstance(special.factorial(n), np.ndarray), np.array(3.5), 3.5)
smooth(
    lambda n, k: (special.comb(n, k), special.comb(n, k, repetition=True)),
    (V + 9, 2.5),
    (INTS, 3),
    (I8, I8),
    (0, 0),
)
same(
    lambda n, k: (
        (special.factorial(n, exact=True), special.comb(n, k, exact=True)),
        special.comb(n, k, exact=True, repetition=True),
    ),
    *((9, 4), (0, 0), (-1, 2), (3, 5)),
)
X = np.array([0.0, 0.2, 0.9, 1.0, 2.0, nan])
same(lambda x: (special.betainc(0.5, x[:, None], x), special.betainc(x, 2, 0.3)), X, X.astype("f4"))
smooth(
    lambda x: (
        *(special.gammainc(2.5, x), special.gammaincc(0.5, x), special.betainc(2.0, 0.5, x)),
        *(special.jv(1.5, x), special.iv(2, x), special.ive(0.5, x)),
    ),
    X[1:3],
)
same(lambda x: (special.hyp1f1(0.5, x[:, None], x), special.hyp2f1(x, 2, 3.5, x / 2)), X, F32[0])
smooth(
    lambda x: (
        *(special.yv(1.5, x), special.kv(2, x)),
        *(special.hyp1f1(0.5, 1.5, x), special.hyp2f1(1, 2.5, 2, -x)),
    ),
    X[1:3],
)
smooth(lambda m: (special.ellipk(m), special.ellipe(m)), np.array([0.0, -3.0, 1e-12]))
smooth(
    lambda x, y: (special.lambertw(x + 1j * y).imag, special.lambertw(x, -1).real),
    (V, M),
)
smooth(lambda x: (special.lambertw(x).real,), np.array([0.0, -0.3, 50.0]))
same(lambda z, k: special.lambertw(z, k), (NANS, 0), (2, np.arange(3)), (F32[0], 1), (-0.2, -1))
# Points at which the usual formula for a slope has a pole, or cancels.
smooth(
    lambda x: (special.rgamma(x), special.j1(x), special.i1(x), special.i1e(x)),
    np.array([0.0, -2.0]),
)
smooth(lambda n, k: (special.binom(n, k),), (np.array([1.0, 2.0, 5.0]), np.array([3.0, -1.0, 2.0])))
smooth(lambda x: (special.log_ndtr(-x) / 1e3, special.erfcx(x) * x * x), np.array([50.0, 200.0]))

refused(
    lambda a: anfora.grad(lambda x: special.jv(x, 1.0))(a[0, 0]),
    lambda a: special.factorial(a.astype(int), exact=True),
    lambda a: special.rgamma(a * 1j),
    lambda a: special.logsumexp(a * 1j),
)
