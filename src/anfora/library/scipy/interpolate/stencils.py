"""Weighted sums of the entries of a table that lie around each point."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.registry import Array
from anfora.library.scipy.interpolate.interpolants import per_point
from anfora.ops.arrays import views
from anfora.ops.arrays.gather import gather

_MOST_UNROLLED = 16
"""More terms than this are added by a loop, which is slower but compiles sooner."""


class Stencil(NamedTuple):
    """The entries that count along one axis. Each index and each weight has the points' shape."""

    indices: tuple[Array, ...]
    weights: tuple[Array, ...]


def picked(table: Array, indices: Any) -> Array:
    """`table[indices]`, for int64 indices of one rank that are in range."""
    if np.ndim(indices[0]):
        return gather(table, *indices)
    # The derivative of a gather would sweep the whole table.
    part: Array = views.index(table, *indices, axes=tuple(range(len(indices))))
    return part.copy()[()]


def _term(table: Array, stencils: Any, corner: Any) -> Array:
    pairs = tuple(zip(stencils, corner, strict=True))
    weight = math.prod([stencil.weights[n] for stencil, n in pairs])
    entry = picked(table, [stencil.indices[n] for stencil, n in pairs])
    return per_point(weight, table.ndim - len(stencils)) * entry


def weighted_sum(table: Array, stencils: Any) -> Array:
    """The sum over the product of the stencils, which are those of the table's leading axes."""
    widths = tuple([len(stencil.indices) for stencil in stencils])
    if math.prod(widths) <= _MOST_UNROLLED:
        corners = tuple(itertools.product(*[tuple(range(width)) for width in widths]))
        terms = [_term(table, stencils, corner) for corner in corners]
        return sum(terms[1:], terms[0])
    stacked = [Stencil(np.stack(x.indices), np.stack(x.weights)) for x in stencils]
    shape = np.broadcast_shapes(*[np.shape(stencil.indices[0]) for stencil in stencils])
    total = np.zeros(shape + table.shape[len(stencils) :], np.result_type(float, table))[()]
    for corner in np.ndindex(widths):
        total = total + _term(table, stacked, corner)
    return total
