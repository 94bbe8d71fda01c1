"""The metrics of `scipy.spatial.distance`, as functions of two vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require, root_of_squares
from anfora.library.core.registry import Array
from anfora.library.numpy.reductions import inexact
from anfora.library.scipy import metrics

_distance = implements_in("scipy.spatial.distance")


def _operands(u: Array, v: Array, w: Array = None) -> tuple[Array, Array, Array]:
    u, v = as_array(u), as_array(v)
    require(u.ndim == 1 and v.ndim == 1, ValueError, "Input vector should be 1-D.")
    dtype = np.result_type(u, v)
    if dtype.kind != "f" and (w is None or dtype != np.int64):
        refuse("this distance is only supported for real floats", "Use astype.")
    dtype = dtype if w is None else np.dtype(float)
    return as_array(u, dtype), as_array(v, dtype), metrics.as_weights(w, max(len(u), len(v)))


@_distance
def minkowski(u: Array, v: Array, p: Any = 2, w: Array = None) -> Any:
    u, v, w = _operands(u, v, w)
    require(not p <= 0, ValueError, "p must be greater than 0")
    require(np.all(np.isfinite(u - v)), ValueError, "array must not contain infs or NaNs")
    distance = metrics.minkowski(u, v, p, w)
    return float(distance) if p == 2 and not releases.minkowski_gives_numpy_floats() else distance


@_distance
def euclidean(u: Array, v: Array, w: Array = None) -> Any:
    return minkowski(u, v, 2, w)


@_distance
def seuclidean(u: Array, v: Array, V: Array) -> Any:
    require(np.ndim(V) == 1, ValueError, "V must be a vector")
    require(len(u) == len(v) == len(V), TypeError, "V must have the length of u and v")
    return minkowski(u, v, 2, 1 / as_array(V, float))


@_distance
def sqeuclidean(u: Array, v: Array, w: Array = None) -> Any:
    return metrics.sqeuclidean(*_operands(inexact(u), inexact(v), w))


@_distance
def cityblock(u: Array, v: Array, w: Array = None) -> Any:
    return metrics.cityblock(*_operands(u, v, w))


@_distance
def chebyshev(u: Array, v: Array, w: Array = None) -> Any:
    dtype = np.result_type(as_array(u), as_array(v))
    u, v, w = _operands(u, v, w)
    offsets = abs(u - v) if w is None else (w > 0) * abs(u - v)
    require(len(offsets) > 0, ValueError, "the vectors must not be empty")
    # SciPy takes Python's `max`, which only sees a NaN that comes first.
    return (offsets[0] if np.isnan(offsets[0]) else np.nanmax(offsets)).astype(dtype)


@_distance
def correlation(u: Array, v: Array, w: Array = None, centered: bool = True) -> Any:
    u, v, w = _operands(u, v, w)
    require(len(u) == len(v), ValueError, "the vectors must have one length")
    return metrics.correlation(u, v, w) if centered else metrics.cosine(u, v, w)


@_distance
def cosine(u: Array, v: Array, w: Array = None) -> Any:
    return correlation(u, v, w, centered=False)


@_distance
def braycurtis(u: Array, v: Array, w: Array = None) -> Any:
    return metrics.braycurtis(*_operands(u, as_array(v, float), w))


@_distance
def canberra(u: Array, v: Array, w: Array = None) -> Any:
    u, v, w = _operands(u, as_array(v, float), w)
    return np.nansum(metrics.canberra_terms(u, v) * (1 if w is None else w))


@_distance
def hamming(u: Array, v: Array, w: Array = None) -> Any:
    u, v, w = _operands(u, v, w)
    require(len(u) == len(v), ValueError, "The 1d arrays must have equal lengths.")
    return metrics.hamming(u, v, w)


@_distance
def mahalanobis(u: Array, v: Array, VI: Array) -> Any:
    u, v, _ = _operands(inexact(u), inexact(v))
    return metrics.mahalanobis(u, v, np.atleast_2d(VI))


@_distance
def jensenshannon(
    p: Array, q: Array, base: Any = None, *, axis: int = 0, keepdims: bool = False
) -> Any:
    p, q = inexact(p), inexact(q)
    if p.ndim != q.ndim or np.iscomplexobj(p) or np.iscomplexobj(q):
        refuse("jensenshannon is only supported for real arrays of one rank")
    divergence = metrics.jensen_shannon_divergence(
        np.moveaxis(p, axis, -1), np.moveaxis(q, axis, -1)
    )
    if base is not None:
        divergence /= np.log(base)
    distance = root_of_squares(divergence)
    return np.expand_dims(distance, axis) if constant(keepdims, "keepdims") else distance
