import math

import numpy as np

from tests.library.rows.table import (
    LONG,
    ZERO_D,
    V,
    inf,
    nan,
    refused,
    same,
    smooth,
)

EDGES = (0.3, 1.7, -2.5, 0.0, -0.0, 1.0, -1.0, 800.0, 1e308, inf, -inf, nan)
for function in (
    *(math.sqrt, math.cbrt, math.exp, math.exp2, math.expm1, math.log, math.log2, math.log10),
    *(math.log1p, math.sin, math.cos, math.tan, math.asin, math.acos, math.atan, math.sinh),
    *(math.cosh, math.tanh, math.asinh, math.acosh, math.atanh, math.erf, math.erfc, math.gamma),
    *(math.lgamma, math.fabs, math.degrees, math.radians, math.isnan, math.isinf, math.isfinite),
):
    smooth((lambda f: lambda x: (f(x),))(function), 1.7 if function is math.acosh else 0.3, *EDGES)
for function in (
    math.pow,
    math.log,
    math.atan2,
    math.hypot,
    math.copysign,
    math.fmod,
    math.remainder,
    math.nextafter,
    divmod,
):
    pairs = [
        (1.3, 0.4),
        (1.7e308, 1.7e308),
        (2.5, 1.0),
        (3.5, -1.0),
        *((x, y) for x in EDGES for y in EDGES),
    ]
    smooth((lambda f: lambda x, y: (np.array(f(x, y)),))(function), *pairs)
for function in (math.floor, math.ceil, math.trunc, round):
    numbers = (2.5, -3.5, nan, inf, 2**62 + 1, True, np.float32(1.5), np.int64(2**62 + 1))
    same((lambda f: lambda x: f(x))(function), *numbers)
same(lambda x: math.sqrt(x), 4, np.float32(2), ZERO_D, "4", None)

smooth(lambda x: (*math.modf(x), *math.frexp(x)), *EDGES, 5e-324)
same(lambda x: math.log2(math.ulp(x)), *EDGES, 5e-324, np.finfo(float).max)
same(lambda x, y: math.nextafter(x, y) - x, (1.0, 2.0), (1.0, 0.0))
smooth(
    lambda x, n: (math.ldexp(x, n),),
    *((x, n) for x in (1.5, 5e-324, inf) for n in (3, -1070, 1100, 2**40, -(2**40))),
    (1.0, 2.0),
)
smooth(lambda x: (math.hypot(*x), math.hypot(x[0]), math.hypot()), V, np.array([nan, 1e308, -inf]))
smooth(lambda p, q: (math.dist(p, q),), (LONG, LONG[::-1]), ((1, 2.0), [3, 5]), (V, LONG))
same(
    lambda x, y, tolerance: (math.isclose(x, y), math.isclose(x, y, rel_tol=0, abs_tol=tolerance)),
    *((1.0, 1 + 1e-10, 1e-11), (0.0, 1e-10, 1e-9), (inf, inf, 0.0), (inf, 1.0, inf)),
    *((nan, nan, 1.0), (1.0, 1.0, -1.0)),
)
smooth(
    lambda x: (math.fsum(x), math.fsum(x) - x[0], math.fsum(t * t for t in x[:0])),
    *(np.array(x) for x in [(0.0, 2.0, -2.0), (1e100, 1.0, -1e100), (1e16, 1.0, 1e-16)]),
    *(np.array(x) for x in [(inf, -inf, 1), (1e308, 1e308, 0), (inf, nan, 1), (inf, 1, inf)]),
    *([0.1] * 10, 2.0 ** np.arange(-1000, 1000, 60), LONG),
)

COUNTS = [
    (0, 0),
    (5, 2),
    (5, 7),
    (20, 20),
    (12, 18),
    (-1, 2),
    (4, -6),
    (np.int8(9), True),
    (5.0, 2),
]
for function in (math.comb, math.perm, math.gcd, math.lcm):
    same((lambda f: lambda n, k: f(n, k))(function), *COUNTS)
same(lambda n: (math.comb(n, n // 2), math.gcd(n, 12, 8), math.lcm(n, 4, 5), math.lcm()), 66, 0)
same(lambda n: (math.factorial(n), math.perm(n)), 0, 7, 20, -1, 2.0)
same(lambda n: math.isqrt(n), 0, 15, 16, 3037000499**2 - 1, 3037000499**2, 2**63 - 1, -1)
same(lambda x: x / math.factorial(30) + x / math.comb(100, 50), 1e30)

refused(lambda a: math.sqrt(a))
