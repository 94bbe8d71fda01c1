"""What the interpolating objects share: their arguments, their settings and the axes of results."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import ArrayLike, name_of, plain
from anfora.library.core.by_name import implementation_of
from anfora.library.core.intrinsics import as_array, constant, is_known, refuse, require_supported
from anfora.library.core.registry import Array, folded

MODULE = "scipy.interpolate"
UNDEFINED, EXTENDED, PERIODIC = range(3)
"""What a spline is beyond its ends. Unlike a string, a number may vary from call to call."""


@folded
def _implementation_of(function: Any) -> Any:
    return implementation_of(function)


def _snapshot(value: Any) -> Any:
    """CPython runs it."""
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, (dict, tuple, list)):
        return tuple(map(_snapshot, value.items() if isinstance(value, dict) else value))
    return repr(value) if np.isscalar(value) else id(value)


class Interpolant(ArrayLike):
    """An object that is called, and has no arithmetic."""

    _is_read_only = True

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return (_snapshot(real.__getstate__()),)

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        if not name_of(function).startswith("scipy."):
            refuse(f"{name_of(function)}() of an interpolant cannot be compiled")
        return _implementation_of(function)(*args, **options)

    def _plain(self) -> Array:
        refuse("an interpolant is not an array", "Call it on the points that you want.")

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        refuse("an interpolant has no arithmetic", "Call it on the points that you want.")

    _apply = _operate

    def __len__(self) -> Any:
        refuse("an interpolant has no length")

    def __getitem__(self, key: Any) -> Any:
        refuse("an interpolant has no items")


def coordinates(x: Array) -> Array:
    """Points or abscissae, as float64."""
    x = as_array(plain(x))
    if x.dtype.kind == "c":
        refuse("interpolation at complex points is not supported", "Take their real parts.")
    return as_array(x, float)


def ordinates(y: Array) -> Array:
    """Values or coefficients, as float64 or complex128."""
    y = as_array(plain(y))
    return as_array(y, np.result_type(float, y.dtype))


def extrapolation(given: Any, default: int) -> int:
    """An `extrapolate` argument as one of the three numbers. CPython may run it."""
    if given is None:
        return default
    if isinstance(given, str) and given == "periodic":
        return PERIODIC
    return EXTENDED if given else UNDEFINED


def as_argument(beyond: int) -> Any:
    """The inverse of `extrapolation`. CPython may run it."""
    return "periodic" if beyond == PERIODIC else beyond == EXTENDED


def wrapped(x: Array, start: Array, end: Array) -> Array:
    return start + (x - start) % (end - start)


def clamped(x: Array, low: Array, high: Array) -> Array:
    """`np.clip`, but a point that lies on a bound keeps its whole slope."""
    return np.where(x < low, low, np.where(x > high, high, x))[()]


def per_point(x: Array, rank: int) -> Array:
    """A number for each point, to be broadcast against values that have `rank` axes each."""
    return x[(..., *(None,) * rank)] if rank and np.ndim(x) else x


def undefined_beyond(y: Array, x: Array, low: Array, high: Array, beyond: int) -> Array:
    """The values `y` at the points `x`, with NaN where a spline has none."""
    is_defined = x == x if beyond == EXTENDED else (low <= x) & (x <= high)
    return np.where(per_point(is_defined, np.ndim(y) - np.ndim(x)), y, np.nan)


def periodic_integral(between: Any, a: Any, b: Any, start: Any, end: Any) -> Array:
    """The integral from `a` to `b` of a periodic function, given that `between` any two points."""
    turns = (b - start) // (end - start) - (a - start) // (end - start)
    return turns * between(start, end) + between(wrapped(a, start, end), wrapped(b, start, end))


def limit(bound: Any) -> Any:
    """A limit of integration, as a float64."""
    bound = coordinates(bound)
    if bound.ndim:
        refuse("a limit of integration must be a single number")
    return bound[()]


def order_of_derivative(nu: Any) -> int:
    order: int = constant(nu, "the order of a spline's derivative")
    if not isinstance(order, (int, np.integer)):
        refuse("the order of a spline's derivative must be an integer")
    return int(order)


def with_constant(setting: int, options: tuple[int, ...], function: Any) -> Any:
    """`function` of a setting as a constant. It is not one where a line meets unlike objects."""
    if is_known(setting):
        return function(setting)
    for option in options[:-1]:
        if setting == option:
            return function(option)
    require_supported(setting == options[-1], "this line meets too many kinds of interpolant")
    return function(options[-1])


def with_points_at(y: Array, rank: int, axis: int) -> Array:
    """Moves the `rank` leading axes of a result, which are those of the points, to `axis`."""
    y = as_array(y)
    if rank in (0, y.ndim):
        return y

    def moved(place: int) -> Array:
        return np.moveaxis(y, tuple(range(rank)), tuple(range(place, place + rank)))

    return with_constant(axis, tuple(range(y.ndim - rank + 1)), moved)
