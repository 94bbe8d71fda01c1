"""Spherical harmonics, and the objects that `legendre(n)` and its kin give."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import ArrayLike, Unfit, adopts, ask, operand
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, refuse
from anfora.library.core.registry import Array, staged
from anfora.library.numpy.complex_numbers import from_parts
from anfora.ops.elementwise.special.polynomials import spherical_legendre

_PROBES = (-0.7, 0.3, 1.9)
"""Where a polynomial's factors are held against the real object."""


@staged
def _polar_factor(n: Any, m: Any, cosine: Any, sine: Any) -> Any:
    return spherical_legendre(n, m, cosine, sine)


@implements_in("scipy.special")
def sph_harm_y(n: Array, m: Array, theta: Array, phi: Array) -> Array:
    n, m, theta, phi = np.broadcast_arrays(n, m, theta, phi)
    has_usual_angles = all(x.dtype == float or x.dtype == int for x in (theta, phi))
    if not (has_usual_angles and n.dtype.kind == "i" and m.dtype.kind == "i"):
        refuse("sph_harm_y takes integer degrees and orders, and float64 angles, in compiled code")
    degree, order, sine = as_array(n, float), np.abs(as_array(m, float)), np.sin(theta)
    polar = _polar_factor(degree, order, np.cos(theta), np.where(sine < 0, -sine, sine))
    polar = np.where(order > degree, 0, np.where((m < 0) & (m % 2 == 1), -polar, polar))
    return as_array(from_parts(polar * np.cos(m * phi), polar * np.sin(m * phi)))


def _factors(real: Any) -> Any:
    """The leading coefficient and the roots. CPython runs it."""
    roots = np.array(np.reshape(real.weights, (-1, 3))[:, 0], float)
    # SciPy's own coefficients overflow long before its values do.
    beyond = np.max(roots, initial=0) + 0.5
    leading = float(real(beyond) / np.prod(beyond - roots))
    for x in _PROBES:
        size = abs(leading) * np.prod(np.maximum(abs(x - roots), 0.01))  # Even next to a root.
        if not abs(leading * np.prod(x - roots) - real(x)) <= 1e-11 * size:
            return Unfit("this polynomial is not the product of its factors, to rounding")
    return leading, roots


@adopts("scipy.special._orthogonal:orthopoly1d")
class OrthogonalPolynomial(ArrayLike):
    """It is evaluated from its roots, since its coefficients cancel. See Note [Array-likes]."""

    def __init__(self, leading: float, roots: Array) -> None:
        self._leading, self._roots = leading, roots

    @staticmethod
    def _adopt(real: Any) -> Any:
        return OrthogonalPolynomial(*ask(_factors, real))

    def _plain(self) -> Array:
        refuse("an orthogonal polynomial can only be called, in compiled code")

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        return self._plain()

    _apply = _operate

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        refuse("an orthogonal polynomial can only be called, in compiled code")

    def __call__(self, v: Array) -> Array:
        x = as_array(operand(v))
        if x.dtype != float:
            refuse("an orthogonal polynomial takes only float64 in compiled code")
        return (self._leading * np.prod(x[..., None] - self._roots, -1))[()]
