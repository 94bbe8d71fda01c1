"""`UnivariateSpline` and its subclasses."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import adopts, ask, makes_array_likes, only_reads
from anfora.library.core.intrinsics import as_array, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.scipy.interpolate.basis_splines import derived
from anfora.library.scipy.interpolate.fitpack_curves import (
    CONSTANT,
    MODES,
    ZEROS,
    area_under,
    curve_at,
)
from anfora.library.scipy.interpolate.fitpack_fits import checked_data, fitted, refuse_smoothing
from anfora.library.scipy.interpolate.interpolants import (
    MODULE,
    Interpolant,
    coordinates,
    order_of_derivative,
)


def _mode(ext: Any) -> int:
    is_valid = ext in MODES if isinstance(ext, str) else ext in (0, 1, 2, 3)
    require(is_valid, ValueError, "Unknown extrapolation mode")
    return MODES.index(ext) if isinstance(ext, str) else int(ext)


@only_reads
def _parts(real: Any) -> Any:
    """CPython runs it."""
    knots, c = real.get_knots(), real.get_coeffs()
    k = len(c) - len(knots) + 1
    return (np.pad(knots, k, "edge"), np.pad(c, (0, k + 1)), k), int(real.ext)


class _Curve(Interpolant):
    def __init__(self, tck: Any, ext: int, source: Any = None) -> None:
        """`source` has the arguments that made it, if data did."""
        if source is None:
            releases.require_private(f"{MODULE}:UnivariateSpline._from_tck")
        self._tck, self._ext, self._source = tck, ext, source

    def _attribute(self, name: str) -> Any:
        return self._ext if name == "ext" else super()._attribute(name)

    def __call__(self, x: Array, nu: int = 0, ext: Any = None) -> Array:
        x, mode = coordinates(x), self._ext if ext is None else _mode(ext)
        require_supported(x.ndim < 2 or x.size > 0, "the points must not be an empty matrix")
        t, c, k = self._tck
        return curve_at(t, c, k, x, order_of_derivative(nu), mode)

    def get_knots(self) -> Array:
        t, _, k = self._tck
        return t[k : len(t) - k]

    def get_coeffs(self) -> Array:
        t, c, k = self._tck
        return c[: len(t) - k - 1]

    def integral(self, a: Any, b: Any) -> float:
        t, c, k = self._tck
        return area_under(t, c, k, a, b)

    def derivative(self, n: int = 1) -> Any:
        t, c, k = self._tck
        ext = ZEROS if self._ext == CONSTANT else self._ext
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
                return scipys(f"interpolate:{name}")._from_tck(fields["_tck"], fields["_ext"])
            return scipys(f"interpolate:{name}")(*fields["_source"], ext=fields["_ext"])

    return Curve


_Univariate = _curve_class("UnivariateSpline")
_Interpolated = _curve_class("InterpolatedUnivariateSpline")
_LeastSquares = _curve_class("LSQUnivariateSpline")


def _curve(x: Array, y: Array, t: Array, w: Array, bbox: Any, k: int, ext: Any, check: bool) -> Any:
    x, y, k = checked_data(x, y, w, k, ValueError)
    require(not check or np.all(np.isfinite(y)), ValueError, "y must not contain NaNs or infs.")
    require(len(bbox) == 2, ValueError, "bbox shape should be (2,)")
    tck, ends = fitted(x, y, w, bbox, k, t, ValueError), (bbox[0], bbox[1])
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
