"""FITPACK's splines of two variables: `bisplev`, and `RectBivariateSpline` with its relatives."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import adopts, ask, makes_array_likes, only_reads
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.scipy.interpolate import spline_fitting
from anfora.library.scipy.interpolate.basis_splines import (
    USUAL_DEGREES,
    basis_at,
    ends_of,
    integral_within,
)
from anfora.library.scipy.interpolate.fitpack_fits import refuse_smoothing
from anfora.library.scipy.interpolate.interpolants import (
    MODULE,
    Interpolant,
    clamped,
    coordinates,
    limit,
    order_of_derivative,
    with_constant,
)
from anfora.library.scipy.interpolate.spline_objects import degree
from anfora.library.scipy.interpolate.stencils import weighted_sum


@only_reads
def _parts(real: Any) -> Any:
    """CPython runs it."""
    arrays = [np.array(x, float) for x in (*real.get_knots(), real.get_coeffs())]
    return tuple(arrays), tuple(map(int, real.degrees))


class _Surface(Interpolant):
    """Beyond its edges it has the values, and the derivatives, that it has on them."""

    def __init__(self, tck: Any, degrees: Any, source: Any = None) -> None:
        """`source` has the arguments that made it, if data did."""
        self._tck, self._degrees, self._source = tck, degrees, source

    def _attribute(self, name: str) -> Any:
        if name in ("tck", "degrees"):
            return self._tck if name == "tck" else self._degrees
        return super()._attribute(name)

    def get_knots(self) -> Any:
        return self._tck[:2]

    def get_coeffs(self) -> Array:
        return self._tck[2]

    def _table(self) -> Array:
        (tx, ty, c), (kx, ky) = self._tck, self._degrees
        return c.reshape(len(tx) - kx - 1, len(ty) - ky - 1)

    def _within(self, axis: int, x: Array) -> Array:
        return clamped(x, *ends_of(self._tck[axis], self._degrees[axis]))

    def _at(self, x: Array, y: Array, dx: int, dy: int) -> Array:
        (tx, ty, _), table = self._tck, self._table()
        dx, dy = order_of_derivative(dx), order_of_derivative(dy)
        is_valid = 0 <= dx < self._degrees[0] and 0 <= dy < self._degrees[1]
        require(is_valid, ValueError, "the order of a derivative must be below the degree")
        x, y = self._within(0, x), self._within(1, y)

        def of_degree(kx: int) -> Array:
            across = basis_at(tx, kx, x, dx)
            return with_constant(
                self._degrees[1],
                USUAL_DEGREES[1:],
                lambda ky: weighted_sum(table, [across, basis_at(ty, ky, y, dy)]),
            )

        return as_array(with_constant(self._degrees[0], USUAL_DEGREES[1:], of_degree))

    def __call__(self, x: Array, y: Array, dx: int = 0, dy: int = 0, grid: bool = True) -> Array:
        if not grid:
            return self.ev(x, y, dx, dy)
        x, y = np.atleast_1d(coordinates(x), coordinates(y))
        if x.ndim > 1 or y.ndim > 1:
            refuse("the sides of a grid must be vectors", "Pass grid=False for scattered points.")
        is_sorted = np.all(x[1:] >= x[:-1]) and np.all(y[1:] >= y[:-1])
        require(is_sorted, ValueError, "x and y must be increasing when `grid` is True")
        return self._at(x[:, None], y[None, :], dx, dy)

    def ev(self, xi: Array, yi: Array, dx: int = 0, dy: int = 0) -> Array:
        x, y = np.broadcast_arrays(coordinates(xi), coordinates(yi))
        return self._at(x, y, dx, dy)

    def integral(self, xa: Any, xb: Any, ya: Any, yb: Any) -> float:
        area = self._table()
        for axis, (a, b) in enumerate(((xa, xb), (ya, yb))):
            area = integral_within(self._tck[axis], area, self._degrees[axis], limit(a), limit(b))
        return float(area)


def _surface_class(name: str) -> Any:
    @adopts(f"{MODULE}:{name}")
    class Surface(_Surface):
        @staticmethod
        def _adopt(real: Any) -> Any:
            releases.require_private(f"{MODULE}:{name}._from_tck")
            return Surface(*ask(_parts, real))

        @staticmethod
        def _real(fields: dict[str, Any]) -> Any:
            if fields["_source"] is None:
                return scipys(f"interpolate:{name}")._from_tck(fields["_tck"] + fields["_degrees"])
            return scipys(f"interpolate:{name}")(*fields["_source"])

    return Surface


_OnGrid = _surface_class("RectBivariateSpline")
_surface_class("SmoothBivariateSpline")
_surface_class("LSQBivariateSpline")


def _knots(x: Array, start: Any, end: Any, k: int) -> Array:
    require(np.all(x[1:] > x[:-1]), ValueError, "x and y must be strictly increasing")
    require_supported(1 <= k <= 5 and len(x) > k, "the degree must be 1 to 5, and below the size")
    start, end = x[0] if start is None else limit(start), x[-1] if end is None else limit(end)
    require(start <= x[0] and x[-1] <= end, ValueError, "x and y must lie within bbox")
    return spline_fitting.clamped_knots(start, spline_fitting.inner_knots(x, k), end, k)


@makes_array_likes(MODULE, "RectBivariateSpline")
def _on_grid(
    x: Array,
    y: Array,
    z: Array,
    bbox: Any = (None,) * 4,
    kx: int = 3,
    ky: int = 3,
    s: Any = 0,
    maxit: int = 20,
) -> Any:
    if s is None or s != 0:
        refuse_smoothing()
    x, y, z = coordinates(x).flatten(), coordinates(y).flatten(), coordinates(z).copy()
    require(z.shape == (len(x), len(y)), ValueError, "z must have the shape (x.size, y.size)")
    require(len(bbox) == 4, ValueError, "bbox shape should be (4,)")
    require_supported(np.all(np.isfinite(z)), "FITPACK's splines need finite data")
    kx, ky, box = degree(kx), degree(ky), (bbox[0], bbox[1], bbox[2], bbox[3])
    tx, ty = _knots(x, box[0], box[1], kx), _knots(y, box[2], box[3], ky)
    c = spline_fitting.through_grid((tx, ty), (kx, ky), (x, y), z)
    return _OnGrid((tx, ty, c.flatten()), (kx, ky), (x, y, z, box, kx, ky))


@implements_in(MODULE)
def bisplev(x: Array, y: Array, tck: Any, dx: int = 0, dy: int = 0) -> Array:
    tx, ty, c, kx, ky = tck
    x, y = np.atleast_1d(coordinates(x), coordinates(y))
    require(x.ndim == y.ndim == 1, ValueError, "x and y should be rank-1 arrays.")
    is_unsorted = np.any(x[1:] < x[:-1]) or np.any(y[1:] < y[:-1])
    require(len(x) > 0 and len(y) > 0 and not is_unsorted, ValueError, "Invalid input data")
    arrays = coordinates(tx), coordinates(ty), coordinates(c)
    z = _Surface(arrays, (degree(kx), degree(ky)))._at(x[:, None], y[None, :], dx, dy)
    return z if len(z) > 1 else z[0] if z.shape[1] > 1 else z[0, 0]
