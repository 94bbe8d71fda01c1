"""The knots and coefficients of the splines that pass through data, or closest to them."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.scipy.interpolate.basis_splines import basis_at
from anfora.library.scipy.interpolate.interpolants import per_point
from anfora.library.scipy.interpolate.stencil_systems import banded_solution, cyclic_solution
from anfora.library.scipy.interpolate.stencils import Stencil, weighted_sum


def clamped_knots(start: Any, inner: Array, end: Any, k: int) -> Array:
    return np.concatenate([np.full(k + 1, start), inner, np.full(k + 1, end)])


def inner_knots(x: Array, k: int) -> Array:
    """Those that leave as many coefficients as there are points: the not-a-knot condition."""
    sites, skipped = x if k % 2 else (x[1:] + x[:-1]) / 2, (k + 1) // 2
    return sites[skipped : len(sites) - skipped]


def not_a_knot(x: Array, k: int) -> Array:
    return clamped_knots(x[0], inner_knots(x, k), x[-1], k)


def interpolating(t: Array, k: int, x: Array, y: Array, start: Any = (), end: Any = ()) -> Array:
    """The coefficients. `start` and `end` have an order and a value for each given derivative."""
    stencils = [basis_at(t, k, x[:1], order) for order, _ in start]
    stencils += [basis_at(t, k, x), *[basis_at(t, k, x[-1:], order) for order, _ in end]]
    columns = np.concatenate([np.stack(stencil.indices) for stencil in stencils], 1)
    entries = np.concatenate([np.stack(stencil.weights) for stencil in stencils], 1)
    sides = np.concatenate([*[v[None] for _, v in start], y, *[v[None] for _, v in end]])
    return banded_solution(np.arange(len(sides)), columns, entries, sides, k)


def through_grid(knots: Any, degrees: Any, grid: Any, values: Array) -> Array:
    """The coefficients of a product of splines, one along each leading axis of the values."""
    for axis in tuple(range(len(grid))):
        c = interpolating(knots[axis], degrees[axis], grid[axis], np.moveaxis(values, axis, 0))
        values = np.moveaxis(c, 0, axis)
    return values


def periodic_spline(x: Array, y: Array, k: int) -> Any:
    """The knots and the coefficients. The last value is taken to be the first."""
    count = len(x) - 1
    sites = x[:-1] if k % 2 else np.concatenate([x[:1], (x[1:-1] + x[:-2]) / 2])
    numbers = np.arange(-k, count + k + 1)
    t = sites[numbers % count] + numbers // count * (x[-1] - x[0])
    t[count + k] = x[-1]  # Rounding must not move the end.
    stencil = basis_at(t, k, x[:-1])
    centred = Stencil(tuple([index - k // 2 for index in stencil.indices]), stencil.weights)
    ring = cyclic_solution(centred, y[:-1], (k + 1) // 2)
    return t, ring[(np.arange(count + k) - k // 2) % count]


def closest(t: Array, k: int, x: Array, y: Array, w: Array) -> Array:
    """The coefficients that minimise the sum of squares of the residuals times `w`."""
    stencil, rank = basis_at(t, k, x), y.ndim - 1
    indices, basis = np.stack(stencil.indices), np.stack(stencil.weights)
    weighted = basis * w * w
    c = np.zeros((len(t) - k - 1, *y.shape[1:]), y.dtype)
    # The normal equations lose digits, which a second solve for the residuals wins back.
    for _ in range(2):
        sides = np.zeros_like(c)
        np.add.at(sides, indices, per_point(weighted, rank) * (y - weighted_sum(c, [stencil])))
        c = c + banded_solution(indices[:, None], indices, weighted[:, None] * basis, sides, k)
    return c


def is_determined(t: Array, k: int, x: Array) -> Any:
    """Whether each basis function can be given its own point, as Schoenberg and Whitney demand."""
    count, place = len(t) - k - 1, 0
    for n in range(1, count - 1):
        place += 1
        while place < len(x) - 1 and x[place] <= t[n]:
            place += 1
        if place >= len(x) - 1 or x[place] >= t[n + k + 1]:
            return False
    return x[0] < t[k + 1] and x[-1] > t[count - 1]
