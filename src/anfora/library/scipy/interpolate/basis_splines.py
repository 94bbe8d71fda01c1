"""The calculus of a spline with the knots `t`, the coefficients `c` and the degree `k`.

The first axis of `c` goes along the knots. Entries beyond the `len(t) - k - 1` that count are idle.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Constant, Node
from anfora.library.core.intrinsics import require, require_supported
from anfora.library.core.registry import Array, staged
from anfora.library.numpy.reductions import cumulative_sum
from anfora.library.scipy.interpolate.interpolants import clamped, per_point, with_constant
from anfora.library.scipy.interpolate.stencils import Stencil, picked, weighted_sum
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.containers import make_tuple
from anfora.ops.elementwise.logic import equal, where

USUAL_DEGREES = tuple(range(6))


def ends_of(t: Array, k: int) -> Any:
    return t[k], t[-1 - k]


def _first_basis(t: Array, k: int, x: Array) -> Array:
    """The number of the first basis function that is not zero in each point's interval."""
    return np.searchsorted(t[k + 1 : len(t) - k - 1], x, "right")


@staged
def _recurrence(x: Any, knots: Any, nu: int) -> Node:
    """Cox and de Boor's, on the knots around each point. Its last `nu` steps differentiate."""
    k = len(knots) // 2
    weights: list[Any] = [broadcast_like(Constant(np.float64(nu <= k)), x)]
    for degree in range(1, k + 1):
        raised, carried = [], None
        for n, weight in enumerate(weights):
            low, high = knots[k - degree + n], knots[k + n]
            # An end interval may be empty, and then every basis function is zero.
            share = weight / where(equal(high, low), np.inf, high - low)
            falling, rising = (high - x, x - low) if degree <= k - nu else (-degree, degree)
            raised.append(share * falling if carried is None else carried + share * falling)
            carried = share * rising
        weights = [*raised, carried]
    return make_tuple(*weights)


def basis_at(t: Array, k: int, x: Array, nu: int = 0) -> Stencil:
    """The basis functions that are not zero at the points, or their derivatives of order `nu`."""
    first = _first_basis(t, k, x)
    places = tuple([first + n for n in tuple(range(2 * k + 1))])
    knots = tuple([picked(t, (place,)) for place in places[1:]])
    return Stencil(places[: k + 1], _recurrence(x, knots, nu))


def spline_at(t: Array, c: Array, k: int, x: Array, nu: int = 0) -> Array:
    """The polynomials of the end intervals go on beyond them."""
    return with_constant(k, USUAL_DEGREES, lambda k: weighted_sum(c, [basis_at(t, k, x, nu)]))


def padded(c: Array, count: int) -> Array:
    return np.concatenate([c, np.zeros((count, *c.shape[1:]))])


def _differentiated(t: Array, c: Array, k: int) -> Any:
    count = len(t) - k - 1
    spans = t[k + 1 : -1] - t[1:count]
    message = "The spline has internal repeated knots and is not differentiable so many times"
    require(np.all(spans != 0), ValueError, message)
    slopes = (c[1:count] - c[: count - 1]) * k / per_point(spans, c.ndim - 1)
    return t[1:-1], padded(slopes, k), k - 1


def _integrated(t: Array, c: Array, k: int) -> Any:
    count = len(t) - k - 1
    areas = c[:count] * per_point(t[k + 1 :] - t[:count], c.ndim - 1)
    sums = cumulative_sum(padded(areas, k + 2), axis=0, include_initial=True) / (k + 1)
    return np.concatenate([t[:1], t, t[-1:]]), sums, k + 1


def derived(t: Array, c: Array, k: int, order: int) -> Any:
    """The spline of a derivative, or for a negative order of an antiderivative."""
    require(order <= k, ValueError, "Order of derivative must be <= order of spline")
    for _ in tuple(range(abs(order))):
        t, c, k = _differentiated(t, c, k) if order > 0 else _integrated(t, c, k)
    return t, c, k


def integral(t: Array, c: Array, k: int, a: Any, b: Any) -> Array:
    # What lies before both limits would only cancel, and take digits with it.
    counts = np.arange(len(c)) >= _first_basis(t, k, np.minimum(a, b))
    knots, sums, _ = _integrated(t, np.where(per_point(counts, c.ndim - 1), c, 0), k)
    limits = np.array([a, b])
    ends = with_constant(k, USUAL_DEGREES, lambda k: spline_at(knots, sums, k + 1, limits))
    return ends[1] - ends[0]


def integral_within(t: Array, c: Array, k: int, a: Any, b: Any) -> Array:
    """For a spline that counts as zero beyond its ends."""
    start, end = ends_of(t, k)
    is_defined = t[-2 - k] < end or not (a >= end or b >= end)
    require_supported(is_defined, "this integral reaches a last interval that is empty")
    return integral(t, c, k, clamped(a, start, end), clamped(b, start, end))
