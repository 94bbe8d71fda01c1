"""`RegularGridInterpolator` and `interpn`.

By default SciPy finds a spline's coefficients by iteration, to about six digits. To have its very
values, compiled code asks it for them, and takes their derivatives from the exact solution.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import Unfit, adopts, ask, makes_array_likes, only_reads, plain
from anfora.library.core.by_name import implements_in
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import (
    as_array,
    constant,
    is_known,
    refuse,
    require,
    require_supported,
    view_or_copy_of,
)
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import (
    derivative_order,
    in_scipy,
    is_varied,
    scipys,
    with_slopes_of,
)
from anfora.library.scipy.interpolate.basis_splines import basis_at
from anfora.library.scipy.interpolate.interpolants import (
    MODULE,
    Interpolant,
    coordinates,
    order_of_derivative,
    per_point,
    with_constant,
)
from anfora.library.scipy.interpolate.spline_fitting import not_a_knot, through_grid
from anfora.library.scipy.interpolate.stencils import Stencil, picked, weighted_sum

_SPLINES = ("slinear", "cubic", "quintic")
_DEGREES = (1, 3, 5)
_METHODS = ("linear", "nearest", *_SPLINES)
_LINEAR, _NEAREST = range(2)
"""Places in `_METHODS`. Unlike a string, a number may vary from call to call."""


class _Axis(NamedTuple):
    ascending: Array
    is_reversed: bool
    """Whether the values go the other way."""

    def cell(self, x: Array) -> Any:
        """The indices of the values on either side of each point, and its way between them."""
        last = len(self.ascending) - 1
        low = np.searchsorted(self.ascending[1:-1], x, "right")
        high = np.minimum(low + 1, last)
        start = picked(self.ascending, [low])
        fraction = (x - start) / (picked(self.ascending, [high]) - start) if last else 0 * start
        offset, step = (last, -1) if self.is_reversed else (0, 1)
        return offset + step * low, offset + step * high, fraction


class _Spline(NamedTuple):
    knots: tuple[Array, ...]
    c: Array
    k: int

    def at(self, xs: Any, nu: Any) -> Array:
        orders = (0,) * len(xs) if nu is None else tuple(map(order_of_derivative, tuple(nu)))
        is_valid = len(orders) == len(xs) and min(orders) >= 0
        require(is_valid, ValueError, "nu must have an order for each dimension")

        def of_degree(k: int) -> Array:
            triples = tuple(zip(self.knots, xs, orders, strict=True))
            return weighted_sum(self.c, [basis_at(t, k, x, order) for t, x, order in triples])

        return with_constant(self.k, _DEGREES, of_degree)


_SPLINE = "RegularGridInterpolator._spline"


@folded
def _shows_spline() -> bool:
    cls, nodes = scipys("interpolate:RegularGridInterpolator"), np.arange(4.0)
    return hasattr(cls([nodes], nodes, "cubic"), "_spline")


def _coefficients(grid: Any, values: Array, method: str, solver: Any, options: Any) -> Array:
    """CPython runs it."""
    cls = scipys("interpolate:RegularGridInterpolator")
    return cls(grid, values, method, solver=solver, solver_args=options)._spline.c.copy()


@only_reads
def _parts(real: Any) -> Any:
    """CPython runs it. No public attribute has the spline."""
    if real.method not in _METHODS or real.values.dtype.char not in "?bBhHiIlLqQfdFD":
        return Unfit("this method or dtype of a RegularGridInterpolator cannot be compiled")
    # Only a grid that was descending has integers, so they go back to such an order.
    is_reversed = real.values.dtype.kind not in "fc"
    values = np.flip(real.values, tuple(range(len(real.grid)))) if is_reversed else real.values
    axes, spline = tuple(_Axis(np.array(x), is_reversed) for x in real.grid), None
    if real.method in _SPLINES:
        if (found := getattr(real, "_spline", None)) is None:
            return Unfit(releases.lacking(_SPLINE))
        spline = _Spline(tuple(map(np.array, found.t)), np.array(found.c), int(found.k[0]))
    fill = None if real.fill_value is None else np.array(real.fill_value)
    return (axes, values.copy(), _METHODS.index(real.method), bool(real.bounds_error), fill, spline)


def _method_number(method: str) -> int:
    if method in ("pchip", "slinear_legacy", "cubic_legacy", "quintic_legacy", "splinef2d"):
        refuse(f"the method {method} is not supported", 'Use "linear" or "cubic".')
    require(method in _METHODS, ValueError, "this method of interpolation is not defined")
    return _METHODS.index(constant(method, "a method of interpolation"))


@adopts(f"{MODULE}:RegularGridInterpolator")
class Grid(Interpolant):
    def __init__(
        self, axes: Any, values: Array, method: int, raises: bool, fill: Any, spline: Any = None
    ) -> None:
        self._axes, self._method, self._spline, self._given = axes, method, spline, values
        self._values = values if values.dtype.kind in "fc" else as_array(values, float)
        self._raises, self._fill, self._solver = raises, fill, (None, None)

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Grid(*ask(_parts, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        points = [x[::-1] if is_reversed else x for x, is_reversed in fields["_axes"]]
        settings = _METHODS[fields["_method"]], fields["_raises"], fields["_fill"]
        options = dict(zip(("solver", "solver_args"), fields["_solver"], strict=True))
        return scipys("interpolate:RegularGridInterpolator")(
            points, fields["_given"], *settings, **options
        )

    @property
    def grid(self) -> Any:
        return tuple([axis.ascending for axis in self._axes])

    @property
    def values(self) -> Array:
        self._require_floats()
        values = self._values
        for n, axis in enumerate(self._axes):
            values = np.flip(values, n) if axis.is_reversed else values
        return values

    def _require_floats(self) -> None:
        """On a descending grid SciPy keeps integers, which changes all but a linear result."""
        if self._given.dtype.kind not in "fc":
            is_ascending = not any(axis.is_reversed for axis in self._axes)
            require_supported(is_ascending, "the values of this grid must be floats")

    def _fitted(self, method: int, solver: Any = None, options: Any = None) -> _Spline:
        k, grid, values = _DEGREES[method - 2], self.grid, self.values
        has_enough = all(len(x) > k for x in grid)
        require(has_enough, ValueError, "this method needs {} points per dimension", k + 1)
        knots = tuple([not_a_knot(x, k) for x in grid])
        if not _shows_spline():
            refuse(releases.lacking(_SPLINE))
        data = stop_gradient((grid, values))
        c = in_scipy(_coefficients, *data, _METHODS[method], solver, options)
        if derivative_order() and is_varied(grid, values):
            exact = through_grid(knots, (k,) * len(grid), grid, as_array(values, c.dtype))
            c = with_slopes_of(exact, c)
        return _Spline(knots, c, k)

    def _inside(self, xs: Any, method: Any, nu: Any) -> Array:
        """The values at points that are given by their coordinates, as if there were no bounds."""
        number = self._method if method is None else _method_number(method)
        if number == self._method and self._spline is not None:
            return self._spline.at(xs, nu)
        if method in _SPLINES:
            return self._fitted(number).at(xs, nu)
        require(nu is None, ValueError, "Can only compute derivatives for the spline methods")
        cells = [axis.cell(x) for axis, x in zip(self._axes, xs, strict=True)]
        if number == _NEAREST:
            self._require_floats()
            return picked(self._values, [np.where(f <= 0.5, lo, hi)[()] for lo, hi, f in cells])
        return weighted_sum(self._values, [Stencil((lo, hi), (1 - f, f)) for lo, hi, f in cells])

    def _at(self, xs: Any, method: Any, nu: Any) -> Array:
        is_outside = is_nan = np.False_
        for axis, x in zip(self._axes, xs, strict=True):
            is_outside = is_outside | (x < axis.ascending[0]) | (x > axis.ascending[-1])
            is_nan = is_nan | (x != x)
        y, rank = self._inside(xs, method, nu), self._values.ndim - len(xs)
        if self._raises:
            is_inside = not np.any(is_outside | is_nan)
            require(is_inside, ValueError, "One of the requested xi is out of bounds")
            return as_array(y)
        if self._fill is not None:
            y = np.where(per_point(is_outside, rank), as_array(self._fill, y.dtype), y)
        return np.where(per_point(is_nan, rank), np.nan, y)

    def __call__(self, xi: Array, method: Any = None, *, nu: Any = None) -> Array:
        count, message = len(self._axes), "The sample points xi do not have the grid's dimension"
        if isinstance(xi, tuple) and len(xi) > 1:
            require(len(xi) == count, ValueError, message)
            xs = np.broadcast_arrays(*[coordinates(x) for x in xi])
            return self._at([x[()] for x in xs], method, nu)
        points = coordinates(xi[0] if isinstance(xi, tuple) else xi)
        require(points.ndim > 0, IndexError, message)
        if points.ndim == 1 and is_known(len(points)) and len(points) == count:
            return self._at([points[n] for n in tuple(range(count))], method, nu)[None]
        points = points.reshape(-1, count) if points.ndim == 1 else points
        require(points.shape[-1] == count, ValueError, message)
        return self._at([points[..., n] for n in tuple(range(count))], method, nu)


def _axis(points: Array, size: int) -> _Axis:
    x = coordinates(points)
    require(x.shape == (size,), ValueError, "The points must be vectors that fit the values")
    require_supported(size > 0, "a grid cannot be empty")
    is_reversed = not np.all(x[1:] > x[:-1])
    is_sorted = not is_reversed or np.all(x[1:] < x[:-1])
    require(is_sorted, ValueError, "The points must be strictly ascending or descending")
    return _Axis(view_or_copy_of(x, np.where(is_reversed, x[::-1], x)), is_reversed)


@makes_array_likes(MODULE, "RegularGridInterpolator")
def _grid(
    points: Any,
    values: Array,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = np.nan,
    *,
    solver: Any = None,
    solver_args: Any = None,
) -> Any:
    number, given, vectors = _method_number(method), as_array(plain(values)), tuple(points)
    require(len(vectors) <= given.ndim, ValueError, "There are more point arrays than dimensions")
    axes = tuple([_axis(x, given.shape[n]) for n, x in enumerate(vectors)])
    is_castable = fill_value is None or np.iscomplexobj(given) or np.isrealobj(fill_value)
    require(is_castable, ValueError, "fill_value must be None or of a type that fits the values")
    grid = Grid(axes, given, number, bounds_error, fill_value)
    if method in _SPLINES:
        grid._solver, grid._spline = (
            (solver, solver_args),
            grid._fitted(number, solver, solver_args),
        )
    else:
        require(solver is None and not solver_args, ValueError, "this method takes no solver")
    return grid


@implements_in(MODULE)
def interpn(
    points: Any,
    values: Array,
    xi: Array,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = np.nan,
) -> Array:
    return _grid(points, values, method, bounds_error, fill_value)(xi)
