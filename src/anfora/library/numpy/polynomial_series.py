"""`numpy.polynomial`: series in powers or in orthogonal polynomials, the lowest degree first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

from anfora.library.core.intrinsics import as_array, as_size, constant, require
from anfora.library.core.registry import Array, folded, implements
from anfora.library.numpy.reductions import inexact

Basis: TypeAlias = Callable[[int, Array], tuple[Array, float]]
"""For a degree n and points x, the a and b in p[n + 1] = a * p[n] - b * p[n - 1], with p[0] = 1."""

# The nodes and weights of Gaussian quadrature depend on nothing but their number.
folded(legendre.leggauss)
folded(hermite.hermgauss)
folded(hermite_e.hermegauss)
folded(laguerre.laggauss)
folded(chebyshev.chebgauss)


def _chebyshev(n: int, x: Array) -> tuple[Array, float]:
    return x * (2.0 if n else 1.0), 1.0


def _legendre(n: int, x: Array) -> tuple[Array, float]:
    return x * ((2 * n + 1) / (n + 1)), n / (n + 1)


def _laguerre(n: int, x: Array) -> tuple[Array, float]:
    return (2.0 * n + 1 - x) / (n + 1), n / (n + 1)


def _hermite(n: int, x: Array) -> tuple[Array, float]:
    return 2.0 * x, 2.0 * n


def _hermite_e(n: int, x: Array) -> tuple[Array, float]:
    return x, float(n)


def _operands(x: Array, c: Array, tensor: bool) -> tuple[Array, Array, Array]:
    """The points and the coefficients in their common dtype, and zeros for the sum."""
    c, x = np.atleast_1d(inexact(c)), as_array(x) if isinstance(x, (tuple, list)) else x
    require(len(c) > 0, IndexError, "there are no coefficients")
    if constant(tensor, "`tensor`"):
        c = c[(..., *[None] * np.ndim(x))]
    dtype, sizes = np.result_type(c, x), np.broadcast_shapes(c.shape[1:], np.shape(x))
    return as_array(x, dtype), c, np.zeros(sizes, dtype)[()]


@implements(polynomial.polyval)
def polyval(x: Array, c: Array, tensor: bool = True) -> Array:
    x, c, total = _operands(x, c, tensor)
    for coefficient in c[::-1]:
        total = total * x + coefficient
    return total


def _implement_family(basis: Basis, value: Any, vander: Any) -> None:
    @implements(value)
    def by_clenshaw(x: Array, c: Array, tensor: bool = True) -> Array:
        x, c, total = _operands(x, c, tensor)
        carried = total
        for n in range(len(c) - 1, -1, -1):
            a, b = basis(n, x)
            total, carried = c[n] + a * total - carried, b * total
        return total

    @implements(vander)
    def by_recurrence(x: Array, deg: int) -> Array:
        require(deg >= 0, ValueError, "deg must be non-negative")
        x = np.atleast_1d(x) + 0.0
        values = np.ones((as_size(deg) + 1, *x.shape), x.dtype)
        for n in range(deg):
            a, b = basis(n, x)
            values[n + 1] = a * values[n] - b * values[n - 1] if n else a
        return np.moveaxis(values, 0, -1)


_implement_family(_chebyshev, chebyshev.chebval, chebyshev.chebvander)
_implement_family(_legendre, legendre.legval, legendre.legvander)
_implement_family(_laguerre, laguerre.lagval, laguerre.lagvander)
_implement_family(_hermite, hermite.hermval, hermite.hermvander)
_implement_family(_hermite_e, hermite_e.hermeval, hermite_e.hermevander)
