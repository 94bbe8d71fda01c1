"""The functions of a spline that FITPACK describes by a tuple `tck`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, is_like
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.scipy.interpolate.basis_splines import (
    derived,
    ends_of,
    integral_within,
    spline_at,
)
from anfora.library.scipy.interpolate.interpolants import (
    MODULE,
    clamped,
    coordinates,
    limit,
    order_of_derivative,
)
from anfora.library.scipy.interpolate.spline_objects import BSpline, degree

_interpolate = implements_in(MODULE)
EXTRAPOLATE, ZEROS, RAISE, CONSTANT = range(4)
MODES = ("extrapolate", "zeros", "raise", "const")
"""The names for these values of `ext`."""


def curve_at(t: Array, c: Array, k: int, x: Array, nu: int, ext: int) -> Array:
    require(0 <= nu <= k, ValueError, "0<=der={}<=k={} must hold", nu, k)
    require_supported(nu < k or np.all(x == x), "FITPACK's constant pieces have no value at NaN")
    start, end = ends_of(t, k)
    is_outside = (x < start) | (x > end)
    if ext == RAISE:
        require(not np.any(is_outside), ValueError, "Found x value not in the domain")
    if ext == CONSTANT and nu == 0:
        x = clamped(x, start, end)
    return np.where(is_outside & (ext == ZEROS), 0.0, spline_at(t, c, k, x[()], nu))


def area_under(t: Array, c: Array, k: int, a: Any, b: Any) -> float:
    return float(integral_within(t, c, k, limit(a), limit(b)))


def _for_each_curve(function: Any, tck: Any) -> Any:
    """`function(t, c, k)`, or a list of those if `c` has the coefficients of several curves."""
    t, c, k = tck
    t, c, k = coordinates(t), coordinates(c), degree(k)
    if t.ndim != 1 or c.ndim not in (1, 2):
        refuse("the knots of a spline must be a vector, and so must each curve's coefficients")
    is_whole = len(t) >= 2 * k + 2 and c.shape[-1] >= len(t) - k - 1
    require_supported(is_whole, "this spline has too few knots or coefficients")
    return function(t, c, k) if c.ndim == 1 else [function(t, row, k) for row in c]


def _single_curve(spline: Any) -> Any:
    spline = adopted(spline)
    require(spline.c.ndim == 1, ValueError, "A BSpline with c.ndim > 1 is not allowed here.")
    return spline


@_interpolate
def splev(x: Array, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if is_like(tck, BSpline):
        require(ext == EXTRAPOLATE, ValueError, "This mode is not supported by BSpline.")
        return _single_curve(tck)(x, der, True)
    require(ext in (0, 1, 2, 3), ValueError, "ext must be 0, 1, 2 or 3")
    x, nu = coordinates(x), order_of_derivative(der)
    require(x.size > 0, ValueError, "Invalid input data")
    return _for_each_curve(lambda t, c, k: curve_at(t, c, k, x, nu, ext), tck)


@_interpolate
def splint(a: Any, b: Any, tck: Any, full_output: int = 0) -> Any:
    if is_like(tck, BSpline):
        return _single_curve(tck).integrate(a, b, False)
    if full_output:
        refuse("splint with full_output is not supported")
    return _for_each_curve(lambda t, c, k: area_under(t, c, k, a, b), tck)


@_interpolate
def splder(tck: Any, n: int = 1) -> Any:
    if is_like(tck, BSpline):
        return adopted(tck).derivative(n)
    t, c, k = tck
    if not all(isinstance(x, np.ndarray) and x.dtype.char in "dD" for x in (t, c)):
        refuse("the knots and the coefficients must be arrays in double precision")
    order = order_of_derivative(n)
    require(order == 0 or len(c) == len(t), ValueError, "c must be padded to the length of t")
    return derived(t, c, degree(k), order)


@_interpolate
def splantider(tck: Any, n: int = 1) -> Any:
    if is_like(tck, BSpline):
        return adopted(tck).antiderivative(n)
    return splder(tck, -order_of_derivative(n))
