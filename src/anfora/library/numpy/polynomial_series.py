"""`numpy.polynomial`: series in powers or in orthogonal polynomials, the lowest degree first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

from anfora.library.core.intrinsics import (
    as_array,
    as_size,
    constant,
    refuse,
    require,
    require_supported,
)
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


def _powers(n: int, x: Array) -> tuple[Array, float]:
    return x, 0.0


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


def _implement_clenshaw(basis: Basis, value: Any) -> None:
    @implements(value)
    def by_clenshaw(x: Array, c: Array, tensor: bool = True) -> Array:
        x, c, total = _operands(x, c, tensor)
        carried = total
        for n in range(len(c) - 1, -1, -1):
            a, b = basis(n, x)
            total, carried = c[n] + a * total - carried, b * total
        return total


def _implement_vander(basis: Basis, vander: Any) -> None:
    @implements(vander)
    def by_recurrence(x: Array, deg: int) -> Array:
        require(deg >= 0, ValueError, "deg must be non-negative")
        x = np.atleast_1d(x) + 0.0
        values = np.ones((as_size(deg) + 1, *x.shape), x.dtype)
        for n in range(deg):
            a, b = basis(n, x)
            values[n + 1] = a * values[n] - b * values[n - 1] if n and b else a * values[n]
        return np.moveaxis(values, 0, -1)


def _implement_several_variables(value: Any, value2d: Any, value3d: Any, grid2d: Any) -> None:
    def at_points(c: Array, x: Array, *others: Array) -> Array:
        total = value(as_array(x), c)
        for other in others:
            require(np.shape(other) == np.shape(x), ValueError, "the ordinates are incompatible")
            total = value(as_array(other), total, tensor=False)
        return total

    implements(value2d)(lambda x, y, c: at_points(c, x, y))
    implements(value3d)(lambda x, y, z, c: at_points(c, x, y, z))
    implements(grid2d)(lambda x, y, c: value(y, value(x, c)))


@folded
def _matrix_of(linear: Any, length: int, m: int) -> Array:
    return linear(np.eye(length), m)


def _mapped(linear: Any, c: Array, m: int, scl: Array, axis: int) -> Array:
    """A derivative or an integral, either of which is linear in the coefficients."""
    c = np.moveaxis(np.atleast_1d(inexact(c)), axis, -1)
    require(m >= 0, ValueError, "The order must be non-negative")
    matrix = _matrix_of(linear, constant(c.shape[-1], "the length"), constant(m, "the order"))
    terms = np.where(matrix == 0, 0, matrix * c[..., None, :])
    return np.moveaxis((np.sum(terms, -1) * scl**m).astype(c.dtype), -1, axis)


def _implement_calculus(derivative: Any, integral: Any) -> None:
    @implements(derivative)
    def differentiate(c: Array, m: int = 1, scl: Array = 1, axis: int = 0) -> Array:
        return _mapped(derivative, c, m, scl, axis)

    @implements(integral)
    def integrate(c: Array, m: int = 1, *, scl: Array = 1, axis: int = 0) -> Array:
        # NumPy gives that series one coefficient, and all others one more than they had.
        is_lone_zero = np.atleast_1d(c).shape[axis] == 1 and not np.any(c)
        require_supported(not is_lone_zero, "compiled code cannot integrate the series [0]")
        return _mapped(integral, c, m, scl, axis)


def _implement_fit(vander: Any, fit: Any) -> None:
    @implements(fit)
    def least_squares(x: Array, y: Array, deg: int, *, w: Array = None) -> Array:
        x, y = as_array(x) + 0.0, as_array(y) + 0.0
        if np.ndim(deg):
            refuse("a fit can only be compiled for all the degrees up to one")
        require(x.ndim == 1 and len(x) > 0, TypeError, "expected non-empty 1D vector for x")
        require(y.ndim in (1, 2) and len(y) == len(x), TypeError, "expected a y for each x")
        terms = vander(x, deg)
        if w is not None:
            require(np.shape(w) == x.shape, TypeError, "expected one weight for each point")
            terms, y = (terms.T * w).T, (y.T * w).T
        lengths = np.linalg.norm(terms, axis=0)
        lengths = np.where(lengths == 0, 1, lengths)
        scaled = np.linalg.lstsq(terms / lengths, y, len(x) * np.finfo(x.dtype).eps)[0]
        return (scaled.T / lengths).T


def _implement_family(module: Any, prefix: str, basis: Basis) -> None:
    def named(*suffixes: str) -> list[Any]:
        return [getattr(module, prefix + suffix) for suffix in suffixes]

    if basis is not _powers:
        _implement_clenshaw(basis, *named("val"))
    _implement_vander(basis, *named("vander"))
    _implement_several_variables(*named("val", "val2d", "val3d", "grid2d"))
    _implement_calculus(*named("der", "int"))
    _implement_fit(*named("vander", "fit"))


_implement_family(polynomial, "poly", _powers)
_implement_family(chebyshev, "cheb", _chebyshev)
_implement_family(legendre, "leg", _legendre)
_implement_family(laguerre, "lag", _laguerre)
_implement_family(hermite, "herm", _hermite)
_implement_family(hermite_e, "herme", _hermite_e)
