"""Weighted sums of the entries of a table that lie around each point."""

from __future__ import annotations

import itertools
import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from anfora.ir import Node
from anfora.ir.types import FLOAT
from anfora.library.core.registry import Array, folded, staged
from anfora.ops.arrays import views
from anfora.ops.arrays.gather import gather
from anfora.ops.elementwise.arithmetic import add, cast, multiply
from anfora.ops.elementwise.complex_numbers import make_complex

_MOST_UNROLLED = 16
"""More terms than this are added by a loop, which is slower but compiles sooner."""


class Stencil(NamedTuple):
    """The entries that count along one axis. Each index and each weight has the points' shape."""

    indices: Any
    weights: Any


def picked(table: Array, indices: Any) -> Array:
    """`table[indices]`, for int64 indices of one rank that are in range."""
    if isinstance(indices[0], np.ndarray):
        return gather(table, *indices)
    # The derivative of a gather would sweep the whole table.
    part: Array = views.index(table, *indices, axes=(*range(len(indices)),))
    return part.copy() if part.ndim else part[()]


@folded
def _corners(*widths: int) -> Any:
    return tuple(itertools.product(*map(range, widths)))


@staged
def _contracted(entries: Any, weights: Any) -> Node:
    """The sum of the entries at the corners, in C order, each times its weight along every axis."""
    entries = [cast(x, dtype=FLOAT) for x in entries]
    for row in reversed(weights):
        points = max(weight.ndim for weight in row)
        trailing = tuple(range(points, entries[0].ndim)) if points else ()
        row = [views.expand_dims(x, axes=trailing) for x in row] if trailing else row
        runs = (entries[n : n + len(row)] for n in range(0, len(entries), len(row)))
        entries = [reduce(add, map(multiply, row, run)) for run in runs]
    total: Node = entries[0]
    return total


def _sum_over(table: Array, stencils: Any, corners: Any, weights: Any) -> Array:
    entries = [
        picked(table, [stencils[axis].indices[n] for axis, n in enumerate(corner)])
        for corner in corners
    ]
    if table.dtype.kind != "c":
        return _contracted(tuple(entries), weights)
    real, imag = tuple([x.real for x in entries]), tuple([x.imag for x in entries])
    return make_complex(_contracted(real, weights), _contracted(imag, weights))


def weighted_sum(table: Array, stencils: Any) -> Array:
    """The sum over the product of the stencils, which are those of the table's leading axes."""
    widths = tuple([len(stencil.indices) for stencil in stencils])
    if math.prod(widths) <= _MOST_UNROLLED:
        return _sum_over(table, stencils, _corners(*widths), tuple([x.weights for x in stencils]))
    stacked = [Stencil(np.stack(x.indices), np.stack(x.weights)) for x in stencils]
    shape = np.broadcast_shapes(*[np.shape(stencil.indices[0]) for stencil in stencils])
    total = np.zeros(shape + table.shape[len(stencils) :], np.result_type(float, table))[()]
    for corner in np.ndindex(widths):
        weights = tuple([(stacked[axis].weights[n],) for axis, n in enumerate(corner)])
        total = total + _sum_over(table, stacked, (corner,), weights)
    return total
