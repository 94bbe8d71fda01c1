from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre

from tests.library.rows.table import COMPLEX, F32, WIDE, M, V, same, smooth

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
