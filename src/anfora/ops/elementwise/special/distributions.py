"""Distribution functions that are incomplete gamma or beta functions of other arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from anfora.ir import Node
from anfora.ops.elementwise.arithmetic import floor
from anfora.ops.elementwise.special.incomplete_beta import betainc
from anfora.ops.elementwise.special.incomplete_gamma import gammainc, gammaincc, gammainccinv
from anfora.ops.elementwise.special.routines import with_slopes_from

_FORMULAS: dict[str, Callable[..., Node]] = {
    "chdtr": lambda df, x: gammainc(0.5 * df, 0.5 * x),
    "chdtrc": lambda df, x: gammaincc(0.5 * df, 0.5 * x),
    "chdtri": lambda df, q: 2 * gammainccinv(0.5 * df, q),
    "fdtr": lambda m, n, x: betainc(0.5 * m, 0.5 * n, m * x / (n + m * x)),
    "fdtrc": lambda m, n, x: betainc(0.5 * n, 0.5 * m, n / (n + m * x)),
    "gdtr": lambda rate, shape, x: gammainc(shape, rate * x),
    "gdtrc": lambda rate, shape, x: gammaincc(shape, rate * x),
    "pdtr": lambda k, mean: gammaincc(floor(k) + 1, mean),
    "pdtrc": lambda k, mean: gammainc(floor(k) + 1, mean),
}
DISTRIBUTIONS = {
    name: with_slopes_from(formula, name, len(inspect.signature(formula).parameters))
    for name, formula in _FORMULAS.items()
}
"""By the name of the ufunc."""
