"""Rosenbrock's test function and its derivatives, from `scipy.optimize`."""

from __future__ import annotations

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import refuse, require
from anfora.library.core.registry import Array
from anfora.library.numpy.reductions import inexact

_optimize = implements_in("scipy.optimize")


def _links(x: Array) -> tuple[Array, Array]:
    """Each coordinate but the last, and how far the next one lies from its square."""
    earlier = x[:-1]
    return earlier, x[1:] - earlier * earlier


def _point(x: Array) -> Array:
    x = inexact(x)
    require(x.ndim > 0 and len(x) > 1, IndexError, "x must have at least two coordinates")
    return x


@_optimize
def rosen(x: Array) -> Array:
    earlier, gaps = _links(inexact(x))
    return np.sum(100 * gaps**2 + (1 - earlier) ** 2, 0)


@_optimize
def rosen_der(x: Array) -> Array:
    x = _point(x)
    earlier, gaps = _links(x)
    slopes = np.zeros_like(x)
    slopes[1:] = 200 * gaps
    slopes[:-1] -= 400 * gaps * earlier + 2 * (1 - earlier)
    return slopes


@_optimize
def rosen_hess(x: Array) -> Array:
    x = _point(x)
    if x.ndim > 1:
        refuse("rosen_hess is only supported for one point")
    earlier, gaps = _links(x)
    diagonal = np.zeros_like(x)
    diagonal[1:] = 200
    diagonal[:-1] += 800 * earlier * earlier - 400 * gaps + 2
    return np.diag(diagonal) + np.diag(-400 * earlier, 1) + np.diag(-400 * earlier, -1)
