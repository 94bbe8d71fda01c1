"""`BSpline`, and the functions that make one."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import adopts, ask, makes_array_likes, only_reads
from anfora.library.core.axes import one_axis
from anfora.library.core.intrinsics import as_array, as_index, constant, refuse, require
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.scipy.interpolate import spline_fitting
from anfora.library.scipy.interpolate.basis_splines import (
    derived,
    ends_of,
    integral,
    integral_within,
    padded,
    spline_at,
)
from anfora.library.scipy.interpolate.interpolants import (
    EXTENDED,
    MODULE,
    PERIODIC,
    UNDEFINED,
    Interpolant,
    as_argument,
    coordinates,
    extrapolation,
    limit,
    order_of_derivative,
    ordinates,
    periodic_integral,
    undefined_beyond,
    with_points_at,
    wrapped,
)
from anfora.library.scipy.linalg import validated


@only_reads
def _parts(real: Any) -> Any:
    """CPython runs it."""
    t, c = np.array(real.t, float), np.array(real.c, np.result_type(float, real.c))
    return t, c, int(real.k), extrapolation(real.extrapolate, UNDEFINED), int(real.axis)


@adopts(f"{MODULE}:BSpline")
class BSpline(Interpolant):
    def __init__(self, t: Array, c: Array, k: int, beyond: int, axis: int) -> None:
        self._t, self._c, self._k, self._beyond, self._axis = t, c, k, beyond, axis

    @staticmethod
    def _adopt(real: Any) -> Any:
        return BSpline(*ask(_parts, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        tck, beyond = (fields["_t"], fields["_c"], fields["_k"]), as_argument(fields["_beyond"])
        return scipys("interpolate:BSpline").construct_fast(*tck, beyond, fields["_axis"])

    @property
    def t(self) -> Array:
        return self._t

    @property
    def c(self) -> Array:
        return self._c

    @property
    def tck(self) -> Any:
        return self._t, self._c, self._k

    def _attribute(self, name: str) -> Any:
        if name == "extrapolate":
            return as_argument(self._beyond)
        if name in ("k", "axis"):
            return self._k if name == "k" else self._axis
        return super()._attribute(name)

    def __call__(self, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
        x, nu = coordinates(x)[()], order_of_derivative(nu)
        if nu < 0:
            refuse("the order of a derivative cannot be negative", "Use antiderivative().")
        beyond, (start, end) = extrapolation(extrapolate, self._beyond), ends_of(self._t, self._k)
        if beyond == PERIODIC:
            x = wrapped(x, start, end)
        y = undefined_beyond(spline_at(self._t, self._c, self._k, x, nu), x, start, end, beyond)
        y = np.zeros_like(y) if nu > self._k + 1 else y  # SciPy then ignores the points.
        return with_points_at(y, np.ndim(x), self._axis)

    def _derived(self, order: int, beyond: int) -> Any:
        t, c = self._t, self._c
        require(len(c) <= len(t), ValueError, "the spline has more coefficients than knots")
        c = padded(c, len(t) - len(c))
        t, c, k = derived(t, c, self._k, order)
        return BSpline(t, c, k, beyond, self._axis)

    def derivative(self, nu: int = 1) -> Any:
        return self._derived(order_of_derivative(nu), self._beyond)

    def antiderivative(self, nu: int = 1) -> Any:
        beyond = UNDEFINED if self._beyond == PERIODIC else self._beyond
        return self._derived(-order_of_derivative(nu), beyond)

    def _between(self, a: Any, b: Any) -> Array:
        return integral(self._t, self._c, self._k, a, b)

    def integrate(self, a: Any, b: Any, extrapolate: Any = None) -> Array:
        a, b, beyond = limit(a), limit(b), extrapolation(extrapolate, self._beyond)
        start, end = ends_of(self._t, self._k)
        if beyond == PERIODIC:
            return as_array(periodic_integral(self._between, a, b, start, end))
        if beyond == EXTENDED:
            return as_array(self._between(a, b))
        # Wholly outside, SciPy has zero for a spline of numbers and NaN for one of arrays.
        is_defined = self._c.ndim == 1 or (max(a, b) >= start and min(a, b) <= end)
        area = np.where(is_defined, integral_within(self._t, self._c, self._k, a, b), np.nan)
        return area if area.ndim or releases.bounded_spline_integral_is_array() else float(area)


def degree(k: Any) -> int:
    known: int = constant(as_index(k), "the degree of a spline")
    require(known >= 0, ValueError, "Spline order cannot be negative.")
    return known


def _knots(t: Array, check_finite: bool) -> Array:
    t = np.ascontiguousarray(validated(coordinates(t), check_finite))
    require(t.ndim == 1, ValueError, "Knot vector must be one-dimensional.")
    require(not np.any(t[1:] < t[:-1]), ValueError, "Knots must be in a non-decreasing order.")
    return t


def _axis_first(y: Array, axis: int) -> Any:
    axis = one_axis(axis, y.ndim)
    return np.moveaxis(y, axis, 0) if axis else y, axis


@makes_array_likes(MODULE, "BSpline")
def _bspline(t: Array, c: Array, k: int, extrapolate: Any = True, axis: int = 0) -> Any:
    (c, axis), k, t = _axis_first(ordinates(c), axis), degree(k), _knots(t, True)
    require(len(t) >= 2 * k + 2, ValueError, "Need at least {} knots for degree {}", 2 * k + 2, k)
    require(t[k] < t[-1 - k], ValueError, "Need at least two internal knots.")
    fits = len(c) >= len(t) - k - 1
    require(fits, ValueError, "Knots, coefficients and degree are inconsistent.")
    return BSpline(t, np.ascontiguousarray(c), k, extrapolation(extrapolate, UNDEFINED), axis)


def _samples(x: Array, y: Array, axis: int, check_finite: bool) -> Any:
    x = validated(coordinates(x), check_finite)
    y, axis = _axis_first(validated(ordinates(y), check_finite), axis)
    require(x.ndim == 1 and len(x) == len(y), ValueError, "Shapes of x and y are incompatible")
    return x, y, axis


def _derivatives(given: Any, k: int, shape: tuple[int, ...]) -> Any:
    """The conditions at one end, each as an order and a value."""
    if given is None:
        return ()
    if isinstance(given, str):
        require(given in ("clamped", "natural"), ValueError, "Unknown boundary condition")
        given = ((1 if given == "clamped" else 2, np.zeros(shape)),)
    conditions = []
    for pair in tuple(given):
        require(isinstance(pair, (tuple, list)), ValueError, "bc_type must list (order, value)")
        order, value = order_of_derivative(pair[0]), ordinates(pair[1])
        require(0 <= order <= k, ValueError, "Bad boundary conditions")
        conditions.append((order, value.reshape(shape)))
    return tuple(conditions)


@makes_array_likes(MODULE)
def make_interp_spline(
    x: Array,
    y: Array,
    k: int = 3,
    t: Array = None,
    bc_type: Any = None,
    axis: int = 0,
    check_finite: bool = True,
) -> Any:
    (x, y, axis), k = _samples(x, y, axis, check_finite), degree(k)
    require(not np.any(x[1:] <= x[:-1]), ValueError, "Expect x to be strictly increasing.")
    name = "not-a-knot" if bc_type is None else bc_type if isinstance(bc_type, str) else ""
    if name == "periodic":
        is_closed = np.allclose(y[0], y[-1], atol=1e-15)
        require(is_closed, ValueError, "First and last points must match if periodic")
        require(t is None or k == 0, NotImplementedError, "A periodic spline takes no knots")
        if k > 1:
            t, c = spline_fitting.periodic_spline(x, y, k)
            return BSpline(t, c, k, PERIODIC, axis)
    left = right = None
    if name not in ("not-a-knot", "periodic"):
        left, right = (name, name) if name else bc_type
    is_free = left is None and right is None
    if k == 0 or (k == 1 and t is None):
        require(is_free and t is None, ValueError, "Too much info for k=0 or k=1")
        t = np.concatenate([x[:k], x, x[-1:]])
        return BSpline(t, np.ascontiguousarray(y), k, EXTENDED, axis)
    if t is None:
        inner = spline_fitting.inner_knots(x, k) if is_free else x[1:-1]
        t = spline_fitting.clamped_knots(x[0], inner, x[-1], k)
    else:
        t = _knots(t, check_finite)
    start, end = _derivatives(left, k, y.shape[1:]), _derivatives(right, k, y.shape[1:])
    fits = len(t) - k - 1 == len(x) + len(start) + len(end)
    require(fits, ValueError, "The numbers of points, knots and derivatives do not match")
    require(not (x[0] < t[k] or x[-1] > t[-k]), ValueError, "x is out of the bounds of the knots")
    return BSpline(t, spline_fitting.interpolating(t, k, x, y, start, end), k, EXTENDED, axis)


@makes_array_likes(MODULE)
def make_lsq_spline(
    x: Array,
    y: Array,
    t: Array,
    k: int = 3,
    w: Array = None,
    axis: int = 0,
    check_finite: bool = True,
    *,
    method: str = "qr",
) -> Any:
    (x, y, axis), k, t = _samples(x, y, axis, check_finite), degree(k), _knots(t, check_finite)
    w = np.ones(len(x)) if w is None else validated(coordinates(w), check_finite)
    require(method in ("qr", "norm-eq"), ValueError, 'the method must be "qr" or "norm-eq"')
    require(len(x) > k, ValueError, "Need more x points.")
    require(w.shape == x.shape, ValueError, "Shapes of x and w are incompatible")
    is_unsorted = np.any(x[1:] < x[:-1] if method == "qr" else x[1:] <= x[:-1])
    require(not is_unsorted, ValueError, "Expect x to be an increasing sequence.")
    is_outside = k > 0 and (x[0] < t[k] or x[-1] > t[-k])
    require(not is_outside, ValueError, "x is out of the bounds of the knots")
    return BSpline(t, spline_fitting.closest(t, k, x, y, w), k, EXTENDED, axis)
