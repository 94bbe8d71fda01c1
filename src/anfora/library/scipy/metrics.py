"""The metrics of `scipy.spatial.distance`, between points on the last axis of two arrays.

The arrays broadcast against each other. Where a distance is zero, its slope is zero too.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, is_known, require, root_of_squares
from anfora.library.core.registry import Array, staged
from anfora.library.core.solutions import with_slopes_of
from anfora.ops.elementwise import special

_relative_entropy = staged(special.rel_entr)


def as_weights(w: Array, size: int) -> Array:
    """An optional weight for each coordinate."""
    if w is None:
        return None
    w = as_array(w, float)
    require(w.shape == (size,), ValueError, "there must be one weight for each coordinate")
    require(not np.any(w < 0), ValueError, "Input weights should be all non-negative")
    return w


def _total(terms: Array, w: Array) -> Array:
    return np.sum(terms if w is None else w * terms, -1)


def sqeuclidean(u: Array, v: Array, w: Array = None) -> Array:
    offsets = u - v
    return _total(offsets * offsets, w)


def euclidean(u: Array, v: Array, w: Array = None) -> Array:
    return root_of_squares(sqeuclidean(u, v, w))


def cityblock(u: Array, v: Array, w: Array = None) -> Array:
    return _total(abs(u - v), w)


def chebyshev(u: Array, v: Array, w: Array = None) -> Array:
    """A NaN does not count."""
    offsets = abs(u - v)
    return np.max(offsets, -1, initial=0, where=(offsets == offsets) & (w is None or w > 0))


def minkowski(u: Array, v: Array, p: Any = 2.0, w: Array = None) -> Array:
    if is_known(p) and p in (1, 2):  # Any other p may have a derivative.
        return cityblock(u, v, w) if p == 1 else euclidean(u, v, w)
    if p == np.inf:
        return chebyshev(u, v, w)
    total = _total(abs(u - v) ** float(p), w)
    return np.where(total == 0, 0, total)[()] ** float(1 / np.float64(p))


def seuclidean(u: Array, v: Array, V: Array) -> Array:
    return euclidean(u, v, 1 / V)


def mahalanobis(u: Array, v: Array, VI: Array) -> Array:
    offsets = u - v
    return root_of_squares(np.sum(offsets @ VI * offsets, -1))


def cosine(u: Array, v: Array, w: Array = None) -> Array:
    lengths = np.sqrt(_total(u * u, w)) * np.sqrt(_total(v * v, w))
    distances = 1 - _total(u * v, w) / lengths
    # Only rounding leaves this range, and the clamp would hide the curvature at its ends.
    return with_slopes_of(distances, np.clip(distances, 0, 2))


def correlation(u: Array, v: Array, w: Array = None) -> Array:
    def centred(x: Array) -> Array:
        return x - (_total(x, w) / (x.shape[-1] if w is None else np.sum(w)))[..., None]

    return cosine(centred(u), centred(v), w)


def braycurtis(u: Array, v: Array, w: Array = None) -> Array:
    return _total(abs(u - v), w) / _total(abs(u + v), w)


def canberra_terms(u: Array, v: Array) -> Array:
    sizes = abs(u) + abs(v)
    return np.where(sizes == 0, 0, abs(u - v) / sizes)


def canberra(u: Array, v: Array, w: Array = None) -> Array:
    return _total(canberra_terms(u, v), w)


def hamming(u: Array, v: Array, w: Array = None) -> Array:
    return _total(as_array(u != v, float), w) / (u.shape[-1] if w is None else np.sum(w))


def jensen_shannon_divergence(u: Array, v: Array) -> Array:
    p, q = np.broadcast_arrays(*[x / np.sum(x, -1, keepdims=True) for x in (u, v)])
    mean = (p + q) / 2
    return np.sum(_relative_entropy(p, mean) + _relative_entropy(q, mean), -1) / 2


def jensenshannon(u: Array, v: Array) -> Array:
    def is_distribution(x: Array) -> Array:
        return ~np.any(x < 0, -1) & (np.sum(x, -1) != 0)

    distances = root_of_squares(jensen_shannon_divergence(u, v))
    return np.where(is_distribution(u) & is_distribution(v), distances, np.inf)
