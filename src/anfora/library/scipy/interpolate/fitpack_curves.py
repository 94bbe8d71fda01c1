"""FITPACK's splines of one variable: the functions of a tuple `tck`, and `UnivariateSpline`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopted, adopts, ask, is_like, makes_array_likes
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.scipy.interpolate import spline_fitting
from anfora.library.scipy.interpolate.basis_splines import (
    derived,
    ends_of,
    integral_within,
    padded,
    spline_at,
)
from anfora.library.scipy.interpolate.interpolants import (
    MODULE,
    Interpolant,
    clamped,
    coordinates,
    limit,
    order_of_derivative,
    scipy_class,
)
from anfora.library.scipy.interpolate.spline_objects import BSpline, degree

_interpolate = implements_in(MODULE)
_EXTRAPOLATE, _ZEROS, _RAISE, _CONSTANT = range(4)
_MODES = ("extrapolate", "zeros", "raise", "const")
"""The names for these values of `ext`."""


def refuse_smoothing() -> None:
    refuse(
        "a smoothing spline chooses its knots from the data, and so has no derivative in them",
        "Pass s=0 to interpolate, or give the knots to make_lsq_spline.",
    )


def _values(t: Array, c: Array, k: int, x: Array, nu: int, ext: int) -> Array:
    require(0 <= nu <= k, ValueError, "0<=der={}<=k={} must hold", nu, k)
    require_supported(nu < k or np.all(x == x), "FITPACK's constant pieces have no value at NaN")
    start, end = ends_of(t, k)
    is_outside = (x < start) | (x > end)
    if ext == _RAISE:
        require(not np.any(is_outside), ValueError, "Found x value not in the domain")
    if ext == _CONSTANT and nu == 0:
        x = clamped(x, start, end)
    return np.where(is_outside & (ext == _ZEROS), 0.0, spline_at(t, c, k, x[()], nu))


def _area(t: Array, c: Array, k: int, a: Any, b: Any) -> float:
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
        require(ext == _EXTRAPOLATE, ValueError, "This mode is not supported by BSpline.")
        return _single_curve(tck)(x, der, True)
    require(ext in (0, 1, 2, 3), ValueError, "ext must be 0, 1, 2 or 3")
    x, nu = coordinates(x), order_of_derivative(der)
    require(x.size > 0, ValueError, "Invalid input data")
    return _for_each_curve(lambda t, c, k: _values(t, c, k, x, nu, ext), tck)


@_interpolate
def splint(a: Any, b: Any, tck: Any, full_output: int = 0) -> Any:
    if is_like(tck, BSpline):
        return _single_curve(tck).integrate(a, b, False)
    if full_output:
        refuse("splint with full_output is not supported")
    return _for_each_curve(lambda t, c, k: _area(t, c, k, a, b), tck)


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


def _fitted(x: Array, y: Array, w: Array, bbox: Any, k: int, inner: Array, error: Any) -> Any:
    """The `tck` that is closest to the data with these inner knots, or else passes through them."""
    require_supported(np.all(np.isfinite(y)), "FITPACK's splines need finite data")
    require_supported(w is None or np.all(coordinates(w) > 0), "the weights must be positive")
    start = x[0] if bbox[0] is None else limit(bbox[0])
    end = x[-1] if bbox[1] is None else limit(bbox[1])
    is_sorted = np.all(x[1:] > x[:-1] if inner is None else x[1:] >= x[:-1])
    require(is_sorted, ValueError, "x must be increasing")
    require_supported(start <= x[0] and x[-1] <= end, "x must lie within the spline's bounds")
    if inner is None:
        t = spline_fitting.clamped_knots(start, spline_fitting.inner_knots(x, k), end, k)
        return t, padded(spline_fitting.interpolating(t, k, x, y), k + 1), k
    t = spline_fitting.clamped_knots(start, coordinates(inner), end, k)
    is_valid = np.all(t[k + 1 : -k] > t[k : -k - 1]) and spline_fitting.is_determined(t, k, x)
    require(is_valid, error, "Interior knots t must satisfy Schoenberg-Whitney conditions")
    weights = np.ones(len(x)) if w is None else coordinates(w)
    return t, padded(spline_fitting.closest(t, k, x, y, weights), k + 1), k


def _checked(x: Array, y: Array, w: Array, k: int, error: type[Exception]) -> Any:
    x, y = coordinates(x), coordinates(y)
    if x.ndim != 1 or y.ndim != 1:
        refuse("x and y must be vectors")
    fits = len(x) == len(y) and (w is None or np.shape(w) == x.shape)
    require(fits, error, "x, y, and w should have a same length")
    require(1 <= k <= 5, error, "k should be 1 <= k <= 5")
    require(len(x) > k, error, "m > k must hold")
    return x, y, degree(k)


@makes_array_likes(MODULE)
def splrep(
    x: Array,
    y: Array,
    w: Array = None,
    xb: Any = None,
    xe: Any = None,
    k: int = 3,
    task: int = 0,
    s: Any = None,
    t: Array = None,
    full_output: int = 0,
    per: int = 0,
    quiet: int = 1,
) -> Any:
    if full_output or per or not quiet or (t is None and task != 0):
        refuse("splrep with full_output, per, quiet=0 or a task is not supported")
    if t is None and (w is not None if s is None else s != 0):
        refuse_smoothing()
    x, y, k = _checked(x, y, w, k, TypeError)
    return _fitted(x, y, w, (xb, xe), k, t, TypeError)


def _mode(ext: Any) -> int:
    is_valid = ext in _MODES if isinstance(ext, str) else ext in (0, 1, 2, 3)
    require(is_valid, ValueError, "Unknown extrapolation mode")
    return _MODES.index(ext) if isinstance(ext, str) else int(ext)


def _parts(real: Any) -> Any:
    """CPython runs it."""
    knots, c = real.get_knots(), real.get_coeffs()
    k = len(c) - len(knots) + 1
    return (np.pad(knots, k, "edge"), np.pad(c, (0, k + 1)), k), int(real.ext)


class _Curve(Interpolant):
    def __init__(self, tck: Any, ext: int, source: Any = None) -> None:
        """`source` has the arguments that made it, if data did."""
        self._tck, self._ext, self._source = tck, ext, source

    def _attribute(self, name: str) -> Any:
        return self._ext if name == "ext" else super()._attribute(name)

    def __call__(self, x: Array, nu: int = 0, ext: Any = None) -> Array:
        x, mode = coordinates(x), self._ext if ext is None else _mode(ext)
        require_supported(x.ndim < 2 or x.size > 0, "the points must not be an empty matrix")
        t, c, k = self._tck
        return _values(t, c, k, x, order_of_derivative(nu), mode)

    def get_knots(self) -> Array:
        t, _, k = self._tck
        return t[k : len(t) - k]

    def get_coeffs(self) -> Array:
        t, c, k = self._tck
        return c[: len(t) - k - 1]

    def integral(self, a: Any, b: Any) -> float:
        t, c, k = self._tck
        return _area(t, c, k, a, b)

    def derivative(self, n: int = 1) -> Any:
        t, c, k = self._tck
        ext = _ZEROS if self._ext == _CONSTANT else self._ext
        return _Univariate(derived(t, c, k, order_of_derivative(n)), ext)

    def antiderivative(self, n: int = 1) -> Any:
        t, c, k = self._tck
        return _Univariate(derived(t, c, k, -order_of_derivative(n)), self._ext)


def _curve_class(name: str) -> Any:
    @adopts(f"{MODULE}:{name}")
    class Curve(_Curve):
        @staticmethod
        def _adopt(real: Any) -> Any:
            return Curve(*ask(_parts, real))

        @staticmethod
        def _real(fields: dict[str, Any]) -> Any:
            if fields["_source"] is None:
                return scipy_class(name)._from_tck(fields["_tck"], fields["_ext"])
            return scipy_class(name)(*fields["_source"], ext=fields["_ext"])

    return Curve


_Univariate = _curve_class("UnivariateSpline")
_Interpolated = _curve_class("InterpolatedUnivariateSpline")
_LeastSquares = _curve_class("LSQUnivariateSpline")


def _curve(x: Array, y: Array, t: Array, w: Array, bbox: Any, k: int, ext: Any, check: bool) -> Any:
    x, y, k = _checked(x, y, w, k, ValueError)
    require(not check or np.all(np.isfinite(y)), ValueError, "y must not contain NaNs or infs.")
    require(len(bbox) == 2, ValueError, "bbox shape should be (2,)")
    tck, ends = _fitted(x, y, w, bbox, k, t, ValueError), (bbox[0], bbox[1])
    data, rest = (x.copy(), y.copy()), (None if w is None else coordinates(w).copy(), ends, k)
    if t is None:
        return _Interpolated(tck, _mode(ext), (*data, *rest))
    return _LeastSquares(tck, _mode(ext), (*data, as_array(t).copy(), *rest))


@makes_array_likes(MODULE, "InterpolatedUnivariateSpline")
def _interpolated(
    x: Array,
    y: Array,
    w: Array = None,
    bbox: Any = (None, None),
    k: int = 3,
    ext: Any = 0,
    check_finite: bool = False,
) -> Any:
    return _curve(x, y, None, w, bbox, k, ext, check_finite)


@makes_array_likes(MODULE, "UnivariateSpline")
def _univariate(
    x: Array,
    y: Array,
    w: Array = None,
    bbox: Any = (None, None),
    k: int = 3,
    s: Any = None,
    ext: Any = 0,
    check_finite: bool = False,
) -> Any:
    if s is None or s != 0:
        refuse_smoothing()
    return _curve(x, y, None, w, bbox, k, ext, check_finite)


@makes_array_likes(MODULE, "LSQUnivariateSpline")
def _least_squares(
    x: Array,
    y: Array,
    t: Array,
    w: Array = None,
    bbox: Any = (None, None),
    k: int = 3,
    ext: Any = 0,
    check_finite: bool = False,
) -> Any:
    return _curve(x, y, t, w, bbox, k, ext, check_finite)
