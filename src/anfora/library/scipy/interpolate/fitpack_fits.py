"""The fits of FITPACK that do not choose their knots: `splrep` and `splprep` without smoothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import makes_array_likes
from anfora.library.core.intrinsics import constant, refuse, require, require_supported
from anfora.library.core.registry import Array
from anfora.library.numpy.reductions import cumulative_sum
from anfora.library.scipy.interpolate import spline_fitting
from anfora.library.scipy.interpolate.basis_splines import padded
from anfora.library.scipy.interpolate.interpolants import MODULE, coordinates, limit
from anfora.library.scipy.interpolate.spline_objects import degree


def refuse_smoothing() -> None:
    refuse(
        "a smoothing spline chooses its knots from the data, and so has no derivative in them",
        "Pass s=0 to interpolate, or give the knots to make_lsq_spline.",
    )


def _require_usable(y: Array, w: Array) -> None:
    require_supported(np.all(np.isfinite(y)), "FITPACK's splines need finite data")
    require_supported(w is None or np.all(coordinates(w) > 0), "the weights must be positive")


def _periodic(x: Array, y: Array, w: Array, k: int) -> Any:
    _require_usable(y, w)
    require(np.all(x[1:] > x[:-1]), ValueError, "x must be increasing")
    return spline_fitting.periodic_spline(x, y, k)


def fitted(x: Array, y: Array, w: Array, bbox: Any, k: int, inner: Array, error: Any) -> Any:
    """The `tck` that is closest to the data with these inner knots, or else passes through them.

    `error` is raised for knots that the data cannot determine.
    """
    _require_usable(y, w)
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


def checked_data(x: Array, y: Array, w: Array, k: int, error: type[Exception]) -> Any:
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
    if full_output or not quiet or (t is None and task != 0) or (per and t is not None):
        refuse("splrep with full_output, quiet=0, a task, or both t and per is not supported")
    if t is None and (w is not None if s is None else s != 0):
        refuse_smoothing()
    x, y, k = checked_data(x, y, w, k, TypeError)
    if per:
        t, c = _periodic(x, y, w, k)
        return t, padded(c, k + 1), k
    return fitted(x, y, w, (xb, xe), k, t, TypeError)


@makes_array_likes(MODULE)
def splprep(
    x: Array,
    w: Array = None,
    u: Array = None,
    ub: Any = None,
    ue: Any = None,
    k: int = 3,
    task: int = 0,
    s: Any = None,
    t: Array = None,
    full_output: int = 0,
    nest: Any = None,
    per: int = 0,
    quiet: int = 1,
) -> Any:
    if full_output or not quiet or task or any(given is not None for given in (ub, ue, t, nest)):
        refuse("of splprep's options, only w, u, k, s and per are supported")
    if s is None or s != 0:
        refuse_smoothing()
    points = coordinates(x).T
    if points.ndim != 2 or constant(points.shape[1], "the dimension of a curve") > 10:
        refuse("splprep takes up to 10 vectors of coordinates")
    if u is None:
        lengths = np.sqrt(np.sum(np.diff(points, axis=0) ** 2, 1))
        travelled = cumulative_sum(lengths, include_initial=True)
        u = travelled / travelled[-1]
    u, _, k = checked_data(np.array(coordinates(u)), points[:, 0], w, k, TypeError)
    if per:
        require_supported(np.all(points[0] == points[-1]), "a periodic curve must be closed")
        t, c = _periodic(u, points, w, k)
    else:
        t, c, _ = fitted(u, points, w, (None, None), k, None, TypeError)
    return [t, [c[: len(t) - k - 1, n].copy() for n in tuple(range(points.shape[1]))], k], u
