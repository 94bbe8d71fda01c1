"""Special functions, by family. The few that C's library has come from there, the rest from SciPy.

`routines.py` calls SciPy for a value. A slope is a formula in other ops where it has one, and
otherwise comes from an algorithm that runs on Taylor series: see Note [Jets].
"""

from anfora.ops.elementwise.special.bessel import i0
from anfora.ops.elementwise.special.error_functions import erf, erfc, log_ndtr, ndtri
from anfora.ops.elementwise.special.gamma_functions import binom, digamma, gamma, gammaln, zeta
from anfora.ops.elementwise.special.logarithms import rel_entr

__all__ = [
    "binom",
    "digamma",
    "erf",
    "erfc",
    "gamma",
    "gammaln",
    "i0",
    "log_ndtr",
    "ndtri",
    "rel_entr",
    "zeta",
]
