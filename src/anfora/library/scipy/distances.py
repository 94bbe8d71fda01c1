"""Distances between rows, from `scipy.spatial.distance`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.registry import Array

_distance = implements_in("scipy.spatial.distance")


def _points(x: Array) -> Array:
    if np.iscomplexobj(x):
        refuse("distances between complex points are not supported")
    require(np.ndim(x) == 2, ValueError, "the points must be the rows of a matrix")
    return as_array(x, float)


def _lengths(offsets: Array, metric: Any) -> Array:
    if constant(metric, "the metric") == "sqeuclidean":
        return np.sum(offsets * offsets, -1)
    if metric not in ("euclidean", "cityblock"):
        refuse("this metric is not supported", "Use euclidean, sqeuclidean or cityblock.")
    return np.linalg.norm(offsets, 2 if metric == "euclidean" else 1, -1)


@_distance
def cdist(XA: Array, XB: Array, metric: Any = "euclidean") -> Array:
    a, b = _points(XA), _points(XB)
    require(a.shape[1] == b.shape[1], ValueError, "XA and XB must have the same number of columns")
    return _lengths(a[:, None] - b, metric)


@_distance
def pdist(X: Array, metric: Any = "euclidean") -> Array:
    points = _points(X)
    first, second = np.triu_indices(len(points), 1)
    return _lengths(points[first] - points[second], metric)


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
