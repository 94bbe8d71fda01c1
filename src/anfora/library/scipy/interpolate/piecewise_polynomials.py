"""`PPoly`, and what its subclasses inherit.

The coefficients have the highest power first, then the interval, and then the axes of a value.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.array_likes import adopts, ask, makes_array_likes, only_reads
from anfora.library.core.axes import aligned
from anfora.library.core.intrinsics import as_array, constant, is_known, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.numpy.reductions import cumulative_sum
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
    per_point,
    periodic_integral,
    undefined_beyond,
    with_points_at,
    wrapped,
)
from anfora.library.scipy.interpolate.stencils import picked


@only_reads
def _parts(real: Any) -> Any:
    """CPython runs it."""
    c, x = np.array(real.c, np.result_type(float, real.c)), np.array(real.x, float)
    return c, x, extrapolation(real.extrapolate, UNDEFINED), int(real.axis), bool(x[-1] < x[0])


def _powers(low: int, high: int) -> Any:
    """A range, which is unrolled if it can be."""
    return tuple(range(low, high)) if is_known(high) else range(low, high)


def _area(c: Array, width: Array) -> Array:
    """The integral from 0 to `width` of the polynomials whose powers lie along the first axis."""
    total = c[0] / len(c) * width
    for n in _powers(1, len(c)):
        total = (total + c[n] / (len(c) - n)) * width
    return total


class _Piecewise(Interpolant):
    def __init__(self, c: Array, x: Array, beyond: int, axis: int, descends: bool = False) -> None:
        self._c, self._x, self._beyond, self._axis, self._descends = c, x, beyond, axis, descends

    def _with(self, c: Array, beyond: int) -> Any:
        """An object of the same class, on the same intervals."""
        raise NotImplementedError

    @property
    def c(self) -> Array:
        return self._c

    @property
    def x(self) -> Array:
        return self._x

    @property
    def axis(self) -> int:
        return self._axis

    @property
    def extrapolate(self) -> Any:
        return as_argument(self._beyond)

    def _interval(self, x: Array) -> Array:
        inner = self._x[1:-1]
        if self._descends:
            return len(inner) - np.searchsorted(inner[::-1], x)
        return np.searchsorted(inner, x, "right")

    def _ends(self) -> Any:
        return (self._x[-1], self._x[0]) if self._descends else (self._x[0], self._x[-1])

    def __call__(self, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
        x, nu, c = coordinates(x)[()], order_of_derivative(nu), self._c
        require(nu >= 0, ValueError, "Order of derivative cannot be negative")
        beyond = extrapolation(extrapolate, self._beyond)
        if beyond == PERIODIC:
            x = wrapped(x, self._x[0], self._x[-1])
        interval = self._interval(x)
        offset = per_point(x - picked(self._x, [interval]), c.ndim - 2)
        y, power = np.zeros(np.shape(x) + c.shape[2:], c.dtype)[()], np.ones(np.shape(offset))[()]
        for n in _powers(nu, len(c)):
            y = y + picked(c[-1 - n], [interval]) * power * math.perm(n, nu)
            power = power * offset
        low, high = self._ends()
        return with_points_at(undefined_beyond(y, x, low, high, beyond), np.ndim(x), self._axis)

    def derivative(self, nu: int = 1) -> Any:
        nu = order_of_derivative(nu)
        return self._differentiated(nu) if nu >= 0 else self._integrated(-nu)

    def antiderivative(self, nu: int = 1) -> Any:
        return self.derivative(-order_of_derivative(nu))

    def _differentiated(self, times: int) -> Any:
        c = self._c.copy()
        for _ in tuple(range(times)):
            c = c[:-1] * aligned(np.arange(len(c) - 1, 0, -1), 0, c.ndim)
        return self._with(c if len(c) else np.zeros((1, *c.shape[1:]), c.dtype), self._beyond)

    def _integrated(self, times: int) -> Any:
        c, widths = self._c, per_point(np.diff(self._x), self._c.ndim - 2)
        for _ in tuple(range(times)):
            starts = cumulative_sum(_area(c, widths)[:-1], axis=0, include_initial=True)
            c = np.concatenate([c / aligned(np.arange(len(c), 0, -1), 0, c.ndim), starts[None]])
        return self._with(c, UNDEFINED if self._beyond == PERIODIC else self._beyond)

    def _between(self, a: Any, b: Any) -> Array:
        c, x, first, last = self._c, self._x, self._interval(a), self._interval(b)
        total = _area(c[:, last], b - x[last]) - _area(c[:, first], a - x[first])
        for n in range(min(first, last), max(first, last)):
            total = total + np.sign(last - first) * _area(c[:, n], x[n + 1] - x[n])
        return total

    def integrate(self, a: Any, b: Any, extrapolate: Any = None) -> Array:
        a, b, beyond = limit(a), limit(b), extrapolation(extrapolate, self._beyond)
        require(a == a and b == b, ValueError, "Integral bounds not in order")
        if beyond == PERIODIC:
            require_supported(not self._descends, "periodic breakpoints must ascend")
            return as_array(periodic_integral(self._between, a, b, self._x[0], self._x[-1]))
        low, high = self._ends()
        is_defined = beyond == EXTENDED or (low <= min(a, b) and max(a, b) <= high)
        return np.where(is_defined, self._between(a, b), np.nan)


def piecewise_class(name: str) -> Any:
    """The library's class for `PPoly` or a subclass, all of which differ only in being built."""

    @adopts(f"{MODULE}:{name}")
    class Piecewise(_Piecewise):
        @staticmethod
        def _adopt(real: Any) -> Any:
            return Piecewise(*ask(_parts, real))

        @staticmethod
        def _real(fields: dict[str, Any]) -> Any:
            settings = as_argument(fields["_beyond"]), fields["_axis"]
            cls = scipys(f"interpolate:{name}")
            return cls.construct_fast(fields["_c"], fields["_x"], *settings)

        def _with(self, c: Array, beyond: int) -> Any:
            return Piecewise(c, self._x, beyond, self._axis, self._descends)

    return Piecewise


_PPoly = piecewise_class("PPoly")


@makes_array_likes(MODULE, "PPoly")
def _ppoly(c: Array, x: Array, extrapolate: Any = None, axis: int = 0) -> Any:
    c, x, axis = ordinates(c), np.ascontiguousarray(coordinates(x)), constant(axis, "an axis")
    require(c.ndim >= 2, ValueError, "Coefficients array must be at least 2-dimensional.")
    require(0 <= axis < c.ndim - 1, ValueError, "axis={} is out of range", axis)
    c = np.ascontiguousarray(np.moveaxis(c, (axis, axis + 1), (0, 1)) if axis else c)
    require(x.ndim == 1 and len(x) >= 2, ValueError, "x must be a vector of at least 2 breakpoints")
    require(len(c) > 0, ValueError, "polynomial must be at least of order 0")
    require(c.shape[1] == len(x) - 1, ValueError, "number of coefficients != len(x)-1")
    is_monotonic = np.all(x[1:] >= x[:-1]) or np.all(x[1:] <= x[:-1])
    require(is_monotonic, ValueError, "`x` must be strictly increasing or decreasing.")
    return _PPoly(c, x, extrapolation(extrapolate, EXTENDED), axis, x[-1] < x[0])
