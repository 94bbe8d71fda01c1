import numpy as np
from scipy import special

import anfora
from tests.library.rows.table import EMPTY, F32, NANS, V, complexes, inf, nan, refused, same, smooth
from tests.support.releases import since

X = np.array([0.0, 0.2, 0.9, 1.0, 2.0, -0.5, inf, nan])
N = np.array([[-3], [-1], [0], [1], [2], [5]])
Z = complexes(3)

same(
    lambda a, x: (
        *(special.betaincc(a, 2, x), special.betaincinv(a, 0.5, x), special.betainccinv(3, a, x)),
        *(special.voigt_profile(0.5, a, x), special.voigt_profile(0, a, x)),
        *(special.elliprf(a, x, 1), special.elliprd(a, x, 1), special.elliprg(a, x, 1)),
        *(special.elliprj(a, 2, 1, x), special.zeta(a + 1, x), special.zeta(-3 * x)),
    ),
    *((X[:, None], X), (F32[0], 0.25)),
)
smooth(
    lambda a, x: (
        *(
            special.fdtr(a, 3, x),
            special.fdtrc(2, a, x),
            special.gdtr(a, a, x),
            special.gdtrc(2, a, x),
        ),
    ),
    *((2.5, X[1:3]), (X[:, None], X)),
)
smooth(lambda a: (special.multigammaln(a, 3),), abs(V) + 2, 4, 0.5, EMPTY)
smooth(lambda a: (special.softplus(a),), V, 4, 0.5, EMPTY, marks=since("scipy", 1, 15, "softplus"))
same(lambda a, d: special.multigammaln(a, d), (2.5, 1), (2.5, 1.5))

smooth(
    lambda v, z: (
        *(special.jvp(2, z), special.yvp(0.5, z, 2), special.ivp(v, z, n=3), special.kvp(v, z)),
        *(special.h1vp(1, z, 0).imag, special.h2vp(1, z).real),
    ),
    (abs(V), 2.5),
)
same(
    lambda v, z: (special.jvp(v, z), special.kvp(v, z, 2), special.h1vp(v, z)),
    *((N, X), (1, F32), (0.5, Z)),
)
same(lambda z: special.jvp(1, z, -1), 1.0)
smooth(
    lambda z, n: (
        *(special.spherical_jn(n, z), special.spherical_yn(n, z, derivative=True)),
        *(special.spherical_in(n, z, True), special.spherical_kn(n, z)),
    ),
    *((np.array([1.5, 2.5]), N[2:5]), (X, N), (Z, N), (3, 1)),
)
smooth(
    lambda z, n: (
        *(special.spherical_jn(n, z), special.spherical_yn(n, z, derivative=True)),
        *(special.spherical_in(n, z, True), special.spherical_kn(n, z)),
    ),
    (np.array([-1.5]), N[2:5]),
    marks=since("scipy", 1, 15, "the reflection of negative arguments"),
)
# These give float64, with only the digits of float32.
same(
    lambda z: [
        (x.dtype == float, x.astype("f4"))
        for x in (
            special.spherical_jn(2, z),
            special.spherical_kn(1, z),
            special.multigammaln(z + 9, 2),
        )
    ],
    F32[0],
)
same(lambda z: (special.spherical_jn(N, z, True), special.spherical_kn(N, z, True)), X)
same(
    lambda n, x: (special.yn(n, x), special.kn(n, x), special.expn(n, x), special.jn(n, x)),
    *((N, X), (2, F32), (np.array([[2.0], [nan]]), X)),
)
same(
    lambda z: (
        *(special.yv(N, z), special.ive(0.5, z), special.hankel2(1, z), special.wofz(z)),
        *(special.erf(z), special.gamma(z), special.hyp1f1(1, 2.5, z), *special.airy(z)),
    ),
    *(Z, Z.astype("c8"), NANS + 0j),
)

same(
    lambda n, x: (
        *(special.eval_legendre(n, x), special.eval_chebyt(n, x), special.eval_chebyu(n, x)),
        *(special.eval_laguerre(n, x), special.eval_genlaguerre(n, 0.5, x)),
        *(special.eval_jacobi(n, 1, 0.5, x), special.eval_gegenbauer(n, 2, x)),
        special.lpmv(1, n, x),
    ),
    *((N, X), (N + 0.5, X), (3, F32), (3, 2)),
)
same(lambda n, x: (special.eval_hermite(n, x), special.eval_hermitenorm(n, x)), (N, X), (3, F32))
same(
    lambda theta, phi: special.sph_harm_y(N[..., None], N, theta, phi),
    (np.array([0.0, 0.4, np.pi, 4.0, -1.0, nan]), 2),
    marks=since("scipy", 1, 15, "sph_harm_y"),
)
same(
    lambda theta, phi: special.sph_harm_y(90, -45, theta, phi),
    (1.0, 0.5),
    marks=since("scipy", 1, 15, "sph_harm_y"),
)

refused(
    lambda a: anfora.grad(lambda v: special.hankel1(v, 1.0).real)(a[0, 0]),
    lambda a: anfora.grad(lambda n: special.eval_legendre(n, 0.5))(a[0, 0]),
    lambda a: special.eval_legendre(2, a * 1j),
)
refused(
    lambda a: special.sph_harm_y(2, 1, a.astype("f4"), 0.5),
    marks=since("scipy", 1, 15, "sph_harm_y"),
)
