"""What the filters of images and of signals share: borders, and sums over a sliding window."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import positions, replaced, taken
from anfora.library.core.registry import Array
from anfora.library.numpy.padding import source_places


def extended(a: Array, axis: int, before: int, after: int, padding: str, fill: Any = 0) -> Array:
    """`np.pad` along one axis, which is not empty. Only the borders are gathered."""
    size = a.shape[axis]

    def border(start: int, width: int) -> Array:
        if padding == "constant":
            return np.full(replaced(a.shape, axis, width), fill, a.dtype)
        return taken(a, source_places(positions(width) + start, size, padding), axis)

    return np.concatenate([border(-before, before), a, border(size, after)], axis)


def window_sums(a: Array, weights: Array, product: Any = np.multiply) -> Array:
    """The weighted sum of each window that lies within `a`, as one shifted copy for each weight."""
    shape = tuple([size - span + 1 for size, span in zip(a.shape, weights.shape, strict=True)])
    sums = np.zeros(shape, a.dtype)
    for corner in np.ndindex(weights.shape):
        part = a[tuple([slice(n, n + size) for n, size in zip(corner, shape, strict=True)])]
        sums += product(weights[corner], part)
    return sums
