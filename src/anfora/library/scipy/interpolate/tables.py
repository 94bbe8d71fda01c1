"""`interp1d`. Each kind is a *rule*, whose method `at` takes points of any shape."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core import releases
from anfora.library.core.array_likes import Unfit, adopts, ask, makes_array_likes, only_reads, plain
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import as_array, constant, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys
from anfora.library.scipy.interpolate.basis_splines import spline_at
from anfora.library.scipy.interpolate.interpolants import (
    MODULE,
    Interpolant,
    per_point,
    with_points_at,
)
from anfora.library.scipy.interpolate.spline_objects import make_interp_spline
from anfora.library.scipy.interpolate.stencils import picked

_DEGREES = ("zero", "slinear", "quadratic", "cubic")
_STEPS = ("nearest", "nearest-up", "previous", "next")


class _Steps(NamedTuple):
    edges: Array
    y: Array
    ties_go_up: bool

    def at(self, x: Array) -> Array:
        if self.ties_go_up:
            return picked(self.y, [np.searchsorted(self.edges, x, "right")])
        return picked(self.y, [np.searchsorted(self.edges, x)])


class _Lines(NamedTuple):
    x: Array
    y: Array

    def at(self, x: Array) -> Array:
        low, rank = np.searchsorted(self.x[1:-1], x), self.y.ndim - 1
        high = np.minimum(low + 1, len(self.x) - 1)
        x0, y0 = picked(self.x, [low]), picked(self.y, [low])
        slope = (picked(self.y, [high]) - y0) / per_point(picked(self.x, [high]) - x0, rank)
        return slope * per_point(x - x0, rank) + y0


class _NumpyLines(NamedTuple):
    """SciPy leaves the plainest tables to NumPy, which differs where they jump or are infinite."""

    x: Array
    y: Array

    def at(self, x: Array) -> Array:
        return np.interp(x, self.x, self.y)


class _Spline(NamedTuple):
    t: Array
    c: Array
    k: int

    def at(self, x: Array) -> Array:
        y = spline_at(self.t, self.c, self.k, as_array(x, float)[()])
        return np.where(per_point(x == x, self.c.ndim - 1), y, np.nan)


def _steps(kind: str, x: Array, y: Array) -> _Steps:
    """CPython may run it."""
    if kind == "previous":
        return _Steps(np.nextafter(x[1:], -np.inf), y, False)
    if kind == "next":
        return _Steps(np.nextafter(x[:-1], np.inf), y, True)
    return _Steps(x[1:] / 2.0 + x[:-1] / 2.0, y, kind == "nearest-up")


def _spline(k: int, x: Array, y: Array) -> _Spline:
    require_supported(np.all(x == x), "a spline cannot have NaN among its abscissae")
    t, c, _ = make_interp_spline(x, y, k, check_finite=False).tck
    return _Spline(t, np.where(np.any(y != y), np.nan, c) if k > 1 else c, k)


def _rule(kind: Any, x: Array, y: Array, extrapolates: bool) -> Any:
    if isinstance(kind, int):
        return _spline(kind, x, y)
    if kind in _DEGREES:
        return _spline(_DEGREES.index(kind), x, y)
    if kind in _STEPS:
        return _steps(kind, stop_gradient(x), y)
    require(kind == "linear", NotImplementedError, "this kind of interp1d is unsupported")
    is_plain = x.dtype in (np.float64, np.int64) and y.dtype.char == "d" and y.ndim == 1
    return _NumpyLines(x, y) if is_plain and not extrapolates else _Lines(x, y)


def _fills(fill_value: Any, y: Array) -> Any:
    """What is given below and above the range, each like one value. CPython may run it."""
    is_pair = isinstance(fill_value, tuple) and len(fill_value) == 2
    shape, dtype = y.shape[1:] or (1,), np.result_type(float, y.dtype)
    below, above = np.empty(shape, dtype), np.empty(shape, dtype)
    below[...], above[...] = fill_value if is_pair else (fill_value, fill_value)
    return below.reshape(y.shape[1:]), above.reshape(y.shape[1:])


_ROUTINES = {
    "_call_linear_np": ("_kind",),
    **dict.fromkeys(("_call_linear", "_call_nearest", "_call_previousnext"), ("_kind", "_y")),
    **dict.fromkeys(("_call_spline", "_call_nan_spline"), ("_kind", "_y", "_spline")),
}
"""The private methods by which a real object evaluates, each with the attributes that it needs."""


@only_reads
def _parts(real: Any) -> Any:
    """CPython runs it. No public attribute tells the kind."""
    x, y = np.array(real.x), np.moveaxis(real.y, real.axis, 0).copy()
    if x.dtype.char not in "ilqfd" or y.dtype.char not in "fdFD":
        return Unfit("only an interp1d of NumPy's usual numbers can be compiled")
    routine = getattr(getattr(real, "_call", None), "__name__", None)
    if routine not in _ROUTINES or not all(hasattr(real, x) for x in _ROUTINES[routine]):
        return Unfit(releases.lacking("the private attributes of interp1d"))
    is_numpys = routine == "_call_linear_np"
    y = y if is_numpys else real._y.reshape(y.shape).copy()  # The others miss an assigned `y`.
    rule: Any
    if real._kind == "spline":
        t, c, k = real._spline.tck
        has_nan = routine == "_call_nan_spline"
        rule = _Spline(t.copy(), c.reshape(y.shape) * (np.nan if has_nan else 1), int(k))
    elif real._kind in _STEPS:
        rule = _steps(real._kind, x, y)
    else:
        rule = _NumpyLines(x, y) if is_numpys else _Lines(x, y)
    extrapolates = isinstance(real.fill_value, str)
    fills = _fills(np.nan if extrapolates else real.fill_value, y)
    return rule, x[[0, -1]], fills, extrapolates, bool(real.bounds_error), int(real.axis)


@adopts(f"{MODULE}:interp1d")
class Table(Interpolant):
    def __init__(
        self,
        rule: Any,
        ends: Array,
        fills: Any,
        extrapolates: bool,
        raises: bool,
        axis: int,
        source: Any = None,
    ) -> None:
        """`source` has `x`, `y`, `kind` and `fill_value`, unless a real object was adopted."""
        self._rule, self._ends, self._fills, self._source = rule, ends, fills, source
        self._extrapolates, self._raises, self._axis = extrapolates, raises, axis

    @staticmethod
    def _adopt(real: Any) -> Any:
        return Table(*ask(_parts, real))

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        x, y, kind, fill_value = fields["_source"]
        options = {"bounds_error": fields["_raises"], "fill_value": fill_value}
        cls = scipys("interpolate:interp1d")
        return cls(x, y, kind, fields["_axis"], assume_sorted=True, **options)

    def _attribute(self, name: str) -> Any:
        if name in ("x", "y"):
            return self._source[0 if name == "x" else 1]
        if name in ("axis", "bounds_error"):
            return self._axis if name == "axis" else self._raises
        return super()._attribute(name)

    def __call__(self, x: Array) -> Array:
        x = _real_numbers(x)
        x = (x if x.dtype.kind == "f" else as_array(x, float))[()]
        y = self._rule.at(x)
        if not self._extrapolates:
            is_below, is_above, rank = x < self._ends[0], x > self._ends[-1], self._fills[0].ndim
            if self._raises:
                message = "A value in x_new is outside the interpolation range, {} to {}."
                require(not np.any(is_below | is_above), ValueError, message, *self._limits())
            else:
                y = np.where(per_point(is_below, rank), as_array(self._fills[0], y.dtype), y)
                y = np.where(per_point(is_above, rank), as_array(self._fills[1], y.dtype), y)
        return with_points_at(y, np.ndim(x), self._axis)

    def _limits(self) -> Any:
        return float(self._ends[0]), float(self._ends[-1])


def _real_numbers(x: Array) -> Array:
    x = as_array(plain(x))
    if x.dtype.kind not in "iuf":
        refuse("the points of interp1d must be real numbers")
    return x


@makes_array_likes(MODULE)
def interp1d(
    x: Array,
    y: Array,
    kind: Any = "linear",
    axis: int = -1,
    copy: bool = True,
    bounds_error: Any = None,
    fill_value: Any = np.nan,
    assume_sorted: bool = False,
) -> Any:
    x, y, kind = _real_numbers(x), as_array(plain(y)), constant(kind, "the kind of an interp1d")
    require(x.ndim == 1 and y.ndim > 0, ValueError, "x must be a vector, and y have an axis")
    require(-y.ndim <= axis < y.ndim, IndexError, "y has no such axis")
    axis = constant(axis, "an axis") % y.ndim
    fits = len(x) == y.shape[axis] and len(x) > 0
    require(fits, ValueError, "x and y must be equal in length along the axis, and not empty")
    if not assume_sorted:
        order = np.argsort(x, kind="stable")
        x, y = x[order], np.take(y, order, axis)
    elif copy:
        x, y = x.copy(), y.copy()
    y = y if y.dtype.kind in "fc" else as_array(y, float)
    extrapolates, rows = isinstance(fill_value, str), np.moveaxis(y, axis, 0)
    if extrapolates and fill_value != "extrapolate":
        refuse('the only string that fill_value can be is "extrapolate"')
    rule, source = _rule(kind, x, rows, extrapolates), (x, y, kind, fill_value)
    require(not (extrapolates and bounds_error), ValueError, "Cannot extrapolate and raise at once")
    raises = not extrapolates if bounds_error is None else bool(bounds_error)
    if extrapolates and kind in ("previous", "next"):  # On one side there is no such point.
        extrapolates = False
        fill_value = (np.nan, rows[-1]) if kind == "previous" else (rows[0], np.nan)
    fills = _fills(np.nan if extrapolates else fill_value, rows)
    return Table(rule, x, fills, extrapolates, raises, axis, source)
