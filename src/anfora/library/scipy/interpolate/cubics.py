"""The piecewise cubics through given points. They differ only in the slopes that they take there.

Throughout, `widths` are those of the intervals, and `chords` the slopes of the lines across them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import makes_array_likes, plain
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.registry import Array
from anfora.library.scipy.interpolate.interpolants import (
    EXTENDED,
    MODULE,
    PERIODIC,
    UNDEFINED,
    coordinates,
    extrapolation,
    ordinates,
    per_point,
)
from anfora.library.scipy.interpolate.piecewise_polynomials import piecewise_class
from anfora.library.scipy.interpolate.stencil_systems import cyclic_solution, tridiagonal_solution
from anfora.library.scipy.interpolate.stencils import Stencil

_Hermite = piecewise_class("CubicHermiteSpline")
_Spline = piecewise_class("CubicSpline")
_Pchip = piecewise_class("PchipInterpolator")
_Akima = piecewise_class("Akima1DInterpolator")

_NEGLIGIBLE_WEIGHT = 1e-9
"""Relative to the largest, the weight below which Akima's method takes a plain mean."""


class _Data:
    """Checked points, with the axis of interpolation first."""

    def __init__(self, x: Array, y: Array, axis: int) -> None:
        require(np.isrealobj(plain(x)), ValueError, "`x` must contain real values.")
        x, y = coordinates(x).copy(), ordinates(y)
        self.axis = constant(axis, "an axis") % y.ndim
        require(x.ndim == 1, ValueError, "`x` must be 1-dimensional.")
        require(len(x) >= 2, ValueError, "`x` must contain at least 2 elements.")
        fits = len(x) == y.shape[self.axis]
        require(fits, ValueError, "The length of `y` along `axis` doesn't match the length of `x`")
        require(np.all(np.isfinite(x)), ValueError, "`x` must contain only finite values.")
        require(np.all(np.isfinite(y)), ValueError, "`y` must contain only finite values.")
        require(np.all(x[1:] > x[:-1]), ValueError, "`x` must be strictly increasing sequence.")
        self.x, self.y = x, np.moveaxis(y, self.axis, 0)
        self.widths = per_point(x[1:] - x[:-1], y.ndim - 1)
        self.chords = (self.y[1:] - self.y[:-1]) / self.widths

    def cubics(self, cls: Any, slopes: Array, beyond: int) -> Any:
        excess = (slopes[:-1] + slopes[1:] - 2 * self.chords) / self.widths
        squares = (self.chords - slopes[:-1]) / self.widths - excess
        c = np.stack([excess / self.widths, squares, slopes[:-1], self.y[:-1]])
        return cls(c, self.x, beyond, self.axis)

    def inwards(self, end: int) -> tuple[int, int]:
        """The two intervals nearest to the end 0 or -1. A lone interval stands for both."""
        step = min(len(self.x) - 2, 1)
        return end, step if end == 0 else -1 - step


@makes_array_likes(MODULE, "CubicHermiteSpline")
def _hermite(x: Array, y: Array, dydx: Array, axis: int = 0, extrapolate: Any = None) -> Any:
    y, slopes = ordinates(y), ordinates(dydx)
    require(y.shape == slopes.shape, ValueError, "The shapes of `y` and `dydx` must be identical.")
    data = _Data(x, y, axis)
    require(np.all(np.isfinite(slopes)), ValueError, "`dydx` must contain only finite values.")
    slopes = np.moveaxis(slopes, data.axis, 0)
    return data.cubics(_Hermite, slopes, extrapolation(extrapolate, EXTENDED))


# Splines


def _end_condition(given: Any, shape: tuple[int, ...]) -> Any:
    """The order of the derivative that is given at an end and its value, or None for not-a-knot."""
    if isinstance(given, str):
        is_valid = given in ("not-a-knot", "clamped", "natural")
        require(is_valid, ValueError, "this bc_type is not allowed, or not for one end alone")
        return None if given == "not-a-knot" else (1 if given == "clamped" else 2, 0.0)
    is_pair = isinstance(given, (tuple, list, np.ndarray)) and len(given) == 2
    require(is_pair, ValueError, "A derivative must be given in the form (order, value).")
    order, value = given[0], ordinates(given[1])
    require(order in (1, 2), ValueError, "The specified derivative order must be 1 or 2.")
    require(value.shape == shape, ValueError, "`deriv_value` does not have the shape of a value")
    return order, value[()]


def _end_equation(data: _Data, end: int, condition: Any, is_parabola: bool) -> Any:
    """The factors of the slopes at an end and at its neighbour, and the right side."""
    outer, inner = data.inwards(end)
    widths, chord = np.diff(data.x), data.chords[outer]
    if condition is not None:
        order, value = condition
        if order == 1:
            return 1.0, 0.0, value + np.zeros_like(chord)[()]
        return 2.0, 1.0, 3 * chord + (-0.5 if end == 0 else 0.5) * widths[outer] * value
    if len(widths) == 1:
        return 1.0, 0.0, chord
    if is_parabola:
        return 1.0, 1.0, 2 * chord
    # The third derivative is continuous at the neighbour.
    near, far = widths[outer], widths[inner]
    side = (3 * near + 2 * far) * far * chord + near * near * data.chords[inner]
    return far, near + far, side / (near + far)


def _spline_slopes(data: _Data, conditions: Any) -> Array:
    """Those for which the second derivative is continuous."""
    require(len(conditions) == 2, ValueError, "`bc_type` must contain 2 elements")
    start = _end_condition(conditions[0], data.y.shape[1:])
    end = _end_condition(conditions[1], data.y.shape[1:])
    is_parabola = start is None and end is None and len(data.x) == 3
    first, after, first_side = _end_equation(data, 0, start, is_parabola)
    last, before, last_side = _end_equation(data, -1, end, is_parabola)
    widths = np.diff(data.x)
    sides = 3 * (data.widths[1:] * data.chords[:-1] + data.widths[:-1] * data.chords[1:])
    return tridiagonal_solution(
        _framed(0.0, widths[1:], before),
        _framed(first, 2 * (widths[:-1] + widths[1:]), last),
        _framed(after, widths[:-1], 0.0),
        _framed(first_side, sides, last_side),
    )


def _framed(first: Array, inner: Array, last: Array) -> Array:
    return np.concatenate([as_array(first)[None], inner, as_array(last)[None]])


def _periodic_slopes(data: _Data) -> Array:
    is_closed = np.allclose(data.y[0], data.y[-1], rtol=1e-15, atol=1e-15)
    require(is_closed, ValueError, "The first and last `y` must be identical if periodic")
    after, points = np.diff(data.x), np.arange(len(data.chords))
    before, rank = np.roll(after, 1), data.y.ndim - 1
    sides = data.widths * np.roll(data.chords, 1, 0) + per_point(before, rank) * data.chords
    rows = Stencil((points - 1, points, points + 1), (after, 2 * (before + after), before))
    slopes = cyclic_solution(rows, 3 * sides, 1)
    return np.concatenate([slopes, slopes[:1]])


@makes_array_likes(MODULE, "CubicSpline")
def _spline(
    x: Array, y: Array, axis: int = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> Any:
    data = _Data(x, y, axis)
    if isinstance(bc_type, str) and bc_type == "periodic":
        return data.cubics(_Spline, _periodic_slopes(data), extrapolation(extrapolate, PERIODIC))
    slopes = _spline_slopes(data, (bc_type, bc_type) if isinstance(bc_type, str) else bc_type)
    return data.cubics(_Spline, slopes, extrapolation(extrapolate, EXTENDED))


# Local methods, which keep the shape of the data


def _monotone_end(data: _Data, end: int) -> Array:
    """The slope of the parabola through three points, limited so that it does not overshoot."""
    outer, inner = data.inwards(end)
    chord, next_chord, width = data.chords[outer], data.chords[inner], data.widths[outer]
    slope = chord + (chord - next_chord) * (width / (width + data.widths[inner]))
    is_steep = (np.sign(chord) != np.sign(next_chord)) & (abs(slope) > 3 * abs(chord))
    return np.where(np.sign(slope) != np.sign(chord), 0.0, np.where(is_steep, 3 * chord, slope))


@makes_array_likes(MODULE, "PchipInterpolator")
def _pchip(x: Array, y: Array, axis: int = 0, extrapolate: Any = None) -> Any:
    data = _Data(x, y, axis)
    require(np.isrealobj(data.y), ValueError, "`PchipInterpolator` only works with real values")
    left, right, before, after = (
        data.chords[:-1],
        data.chords[1:],
        data.widths[:-1],
        data.widths[1:],
    )
    is_monotonic = np.sign(left) * np.sign(right) > 0
    # A weighted harmonic mean, in a form that cannot overflow.
    blend = np.where(is_monotonic, (2 * after + before) * right + (after + 2 * before) * left, 1.0)
    inner = np.where(is_monotonic, 3 * (before + after) * left * (right / blend), 0.0)
    slopes = _framed(_monotone_end(data, 0), inner, _monotone_end(data, -1))
    return data.cubics(_Pchip, slopes, extrapolation(extrapolate, EXTENDED))


@implements_in(MODULE)
def pchip_interpolate(xi: Array, yi: Array, x: Array, der: Any = 0, axis: int = 0) -> Any:
    curve, orders = _pchip(xi, yi, axis), constant(der, "the order of a spline's derivative")
    if isinstance(orders, tuple):
        return [curve.derivative(order)(x) for order in orders]
    return curve.derivative(orders)(x)


def _continued(data: _Data, end: int) -> Any:
    """The chords of two more intervals beyond an end, if the chords went on linearly."""
    outer, inner = data.inwards(end)
    near = 2 * data.chords[outer] - data.chords[inner]
    return near, 2 * near - data.chords[outer]


@makes_array_likes(MODULE, "Akima1DInterpolator")
def _akima(
    x: Array, y: Array, axis: int = 0, *, method: str = "akima", extrapolate: Any = None
) -> Any:
    if method not in ("akima", "makima"):
        refuse('the method must be "akima" or "makima"')
    data = _Data(x, y, axis)
    require(np.isrealobj(data.y), ValueError, "`Akima1DInterpolator` only works with real values")
    before, after = np.stack(_continued(data, 0)[::-1]), np.stack(_continued(data, -1))
    chords = np.concatenate([before, data.chords, after])
    bends = abs(chords[1:] - chords[:-1])
    if method == "makima":
        bends = bends + 0.5 * abs(chords[1:] + chords[:-1])
    # Each of a point's two chords counts by how much the data bend on the other side.
    total = bends[:-2] + bends[2:]
    is_bent = total > _NEGLIGIBLE_WEIGHT * np.max(total, initial=0.0)
    share = bends[:-2] / np.where(is_bent, total, 1.0)
    blend = chords[1:-2] + share * (chords[2:-1] - chords[1:-2])
    slopes = np.where(is_bent, blend, 0.5 * (chords[:-3] + chords[3:]))
    return data.cubics(_Akima, slopes, extrapolation(extrapolate, UNDEFINED))
