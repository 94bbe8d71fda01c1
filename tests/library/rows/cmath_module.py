import cmath

from tests.library.rows.table import inf, nan, same, smooth

PARTS = (0.0, 0.4, -1.0, 2.5, -800.0)
FINITE = [complex(x, y) for x in PARTS for y in PARTS]
SPECIAL = [complex(x, y) for x in (0.0, 1.0, inf, -inf, nan) for y in (0.0, 1.0, inf, nan)]

for function in (
    *(cmath.sqrt, cmath.exp, cmath.log, cmath.log10, cmath.sin, cmath.cos, cmath.tan, cmath.sinh),
    *(cmath.cosh, cmath.tanh),
):
    same((lambda f: lambda z: f(z))(function), *FINITE, complex(1.0, inf), complex(inf, 1.0))
for function in (cmath.asin, cmath.acos, cmath.atan, cmath.asinh, cmath.acosh, cmath.atanh):
    same((lambda f: lambda z: f(z))(function), *FINITE)
smooth(lambda x, y: cmath.polar(cmath.sqrt(x) + cmath.exp(complex(x, y))), (0.3, 1.2), (-4, 2))
same(lambda z, base: cmath.log(z, base), (1 + 2j, 2j), (1j, 1 + 0j), (1j, 0j))
same(
    lambda z: (cmath.isnan(z), cmath.isinf(z), cmath.isfinite(z), cmath.phase(z), cmath.polar(z)),
    *(*SPECIAL, complex(1.7e308, 1.7e308), -2, "1"),
)
same(lambda r, phi: cmath.rect(r, phi), *((z.real, z.imag) for z in SPECIAL))
same(
    lambda a, b: (cmath.isclose(a, b), cmath.isclose(a, b, abs_tol=0.1)),
    *((1j, 1j + 1e-10), (0j, 0.05j), (complex(inf, 1), complex(inf, 1)), (complex(inf, 1), 1j)),
)
