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
