from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

from tests.library.rows.table import COMPLEX, CUBE, F32, WIDE, M, V, same, smooth

same(lambda n: legendre.leggauss(n), 5, 0)
smooth(
    lambda x, c: (
        chebyshev.chebval(x, c),
        laguerre.lagval(x, c),
        hermite.hermval(x, c),
        hermite_e.hermeval(x, c),
    ),
    (V / 9, WIDE[0]),
)
smooth(
    lambda x, c: (legendre.legval(x, c),),
    (V, WIDE),
    (2, [1, 0, 3]),
    (0.5, F32[0]),
    (COMPLEX, 2.0),
    (V, V[:0]),
)
smooth(
    lambda x: (
        chebyshev.chebvander(x, 4),
        laguerre.lagvander(x, 4),
        hermite.hermvander(x, 4),
        hermite_e.hermevander(x, 4),
    ),
    V / 9,
)
same(lambda x, degree: legendre.legvander(x, degree), (M, 4), (2, 0), (F32[0], 1), (V, -1))
smooth(lambda x: (polynomial.polyvander(x, 3),), V, 2, F32[0])
smooth(
    lambda x, y, c: (
        polynomial.polyval2d(x, y, c),
        polynomial.polygrid2d(x, y, c),
        chebyshev.chebval2d(x, y, c),
        chebyshev.chebgrid2d(x, y, c),
        legendre.legval2d(x, y, c),
        legendre.leggrid2d(x, y, c),
        laguerre.lagval2d(x, y, c),
        laguerre.laggrid2d(x, y, c),
        hermite.hermval2d(x, y, c),
        hermite.hermgrid2d(x, y, c),
        hermite_e.hermeval2d(x, y, c),
        hermite_e.hermegrid2d(x, y, c),
    ),
    (V / 9, V[::-1] / 7, M),
    (0.5, 2, M),
    (V, V[:2], M),
)
smooth(
    lambda x, c: (
        polynomial.polyval3d(x, -x, x * x, c),
        chebyshev.chebval3d(x, -x, x * x, c),
        legendre.legval3d(x, -x, x * x, c),
        laguerre.lagval3d(x, -x, x * x, c),
        hermite.hermval3d(x, -x, x * x, c),
        hermite_e.hermeval3d(x, -x, x * x, c),
    ),
    (V / 9, CUBE / 9),
)
smooth(
    lambda c: (
        polynomial.polyder(c),
        polynomial.polyint(c, 2, scl=0.5),
        chebyshev.chebder(c),
        chebyshev.chebint(c, 2, scl=0.5),
        legendre.legder(c),
        legendre.legint(c, 2, scl=0.5),
        laguerre.lagder(c),
        laguerre.lagint(c, 2, scl=0.5),
        hermite.hermder(c),
        hermite.hermint(c, 2, scl=0.5),
        hermite_e.hermeder(c),
        hermite_e.hermeint(c, 2, scl=0.5),
    ),
    WIDE[0],
    M,
    F32[0],
    V[:1],
    ([1, 2],),
)
same(lambda c, m: chebyshev.chebder(c, m, 2.0, -1), (WIDE, 2), (V, 0), (V, 5), (V, -1))
smooth(
    lambda x, y: (
        polynomial.polyfit(x, y, 2),
        chebyshev.chebfit(x, y, 2),
        legendre.legfit(x, y, 2),
        laguerre.lagfit(x, y, 2),
        hermite.hermfit(x, y, 2),
        hermite_e.hermefit(x, y, 2),
    ),
    (WIDE[0] / 9, WIDE[1]),
    (WIDE[0], WIDE.T),
    (V, WIDE[0]),
)
smooth(lambda x, y, w: (legendre.legfit(x, y, 1, w=w),), (WIDE[0], WIDE.T, WIDE[2]))
