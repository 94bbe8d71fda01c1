"""Distances between all pairs of rows, from `scipy.spatial`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, is_known, refuse, require
from anfora.library.core.registry import Array, folded
from anfora.library.scipy import metrics

_distance = implements_in("scipy.spatial.distance")
_OTHER_NAMES: dict[Callable[..., Array], str] = {
    metrics.braycurtis: "",
    metrics.canberra: "",
    metrics.chebyshev: "chebychev cheby cheb ch",
    metrics.cityblock: "cblock cb c",
    metrics.correlation: "co",
    metrics.cosine: "cos",
    metrics.euclidean: "euclid eu e",
    metrics.hamming: "matching hamm ha h",
    metrics.jensenshannon: "js",
    metrics.mahalanobis: "mahal mah",
    metrics.minkowski: "mi m pnorm",
    metrics.seuclidean: "se s",
    metrics.sqeuclidean: "sqe sqeuclid",
}
_METRICS = {
    name: metric
    for metric, others in _OTHER_NAMES.items()
    for name in (metric.__name__, *others.split())
}


@folded
def _named_metric(name: str, *options: str) -> Any:
    """The metric of this name, or None unless there is one that takes these options."""
    metric = _METRICS.get(name.lower())
    return metric if metric and {*options} <= {*inspect.signature(metric).parameters} else None


def _points(x: Array) -> Array:
    if np.iscomplexobj(x):
        refuse("distances between complex points are not supported")
    require(np.ndim(x) == 2, ValueError, "the points must be the rows of a matrix")
    return as_array(x, float)


def _variances(given: Array, samples: tuple[Array, ...]) -> Array:
    if given is None:
        return np.var(np.concatenate(samples), 0, ddof=1)
    fits = np.shape(given) == samples[0].shape[1:]
    require(fits, ValueError, "V must have one variance for each coordinate")
    return as_array(given, float)


def _precision(given: Array, samples: tuple[Array, ...]) -> Array:
    if given is not None:
        return as_array(given, float)
    points = np.concatenate(samples)
    require(len(points) > points.shape[1], ValueError, "too few points to estimate a covariance")
    return np.linalg.inv(np.atleast_2d(np.cov(points.T)))


def _between(u: Array, v: Array, name: str, options: Any, *samples: Array) -> Array:
    """The distances by a named metric. Options that are missing are estimated from `samples`."""
    metric = _named_metric(name, *options)
    if metric is None:
        refuse("this metric, or one of its options, is not supported", "Use one for real vectors.")
    if metric is metrics.seuclidean:
        return metric(u, v, _variances(options.get("V"), samples))
    if metric is metrics.mahalanobis:
        return metric(u, v, _precision(options.get("VI"), samples))
    if "w" in options:
        options = {**options, "w": metrics.as_weights(options["w"], u.shape[-1])}
    return metric(u, v, **options)


def _rows_for(function: Any, x: Array, options: Any) -> Array:
    """The points that a metric which is given as a function gets."""
    x = as_array(x)
    # By a function's name, SciPy converts the points and fills in options.
    is_estimated = is_known(function) and function.__name__ in ("seuclidean", "mahalanobis")
    if x.dtype != np.float64 or "out" in options or (is_estimated and not options):
        refuse("a function as a metric needs points of float64, and all its options")
    return _points(x)


@_distance
def cdist(XA: Array, XB: Array, metric: Any = "euclidean", **kwargs: Any) -> Array:
    a, b = [_rows_for(metric, x, kwargs) if callable(metric) else _points(x) for x in (XA, XB)]
    require(a.shape[1] == b.shape[1], ValueError, "XA and XB must have the same number of columns")
    if not callable(metric):
        return _between(a[:, None], b, metric, kwargs, a, b)
    distances = np.empty((len(a), len(b)))
    for i, j in np.ndindex(distances.shape):
        distances[i, j] = metric(a[i], b[j], **kwargs)
    return distances


@_distance
def pdist(X: Array, metric: Any = "euclidean", **kwargs: Any) -> Array:
    points = _rows_for(metric, X, kwargs) if callable(metric) else _points(X)
    first, second = np.triu_indices(len(points), 1)
    if not callable(metric):
        return _between(points[first], points[second], metric, kwargs, points)
    distances = np.empty(len(first))
    for n in range(len(first)):
        distances[n] = metric(points[first[n]], points[second[n]], **kwargs)
    return distances


@implements_in("scipy.spatial")
def distance_matrix(x: Array, y: Array, p: Any = 2.0, threshold: int = 1000000) -> Array:
    require(p != 0, ZeroDivisionError, "p must not be zero")
    distances = cdist(x, y, "minkowski", p=p)
    if p == np.inf:  # Unlike in `cdist`, a NaN counts.
        return np.where(np.isnan(cdist(x, y, "cityblock")), np.nan, distances)
    return distances


def _square(distances: Array) -> Array:
    count = len(distances)
    size = int(np.sqrt(2.0 * count)) + 1
    message = "Incompatible vector size. It must be n choose 2 for some integer n >= 2."
    require(size * (size - 1) == 2 * count, ValueError, message)
    matrix = np.zeros((size, size), distances.dtype)
    first, second = np.triu_indices(size, 1)
    matrix[first, second] = matrix[second, first] = distances
    return matrix


def _condensed(matrix: Array, checks: bool) -> Array:
    require(matrix.shape[0] == matrix.shape[1], ValueError, "The matrix argument must be square.")
    if checks:
        require(np.all(matrix == matrix.T), ValueError, "Distance matrix 'X' must be symmetric.")
        require(not np.any(np.diag(matrix)), ValueError, "The diagonal of 'X' must be zero.")
    return matrix[np.triu_indices(len(matrix), 1)]


@_distance
def squareform(X: Array, force: str = "no", checks: bool = True) -> Array:
    X, wanted = as_array(X), constant(force, "force").lower()
    ranks = {"tomatrix": (0, 1), "tovector": (2,)}.get(wanted, (0, 1, 2))
    require(X.ndim in ranks, ValueError, "an array of {} dimensions cannot be converted", X.ndim)
    return _condensed(X, checks) if X.ndim == 2 else _square(np.atleast_1d(X))
