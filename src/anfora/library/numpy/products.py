"""Products of vectors and tensors, other than `@` and `np.dot`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import flatten, listed, one_axis, other_axes, packed, sizes_at
from anfora.library.core.intrinsics import as_array, constant, require
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, folded, implements
from anfora.library.numpy.einsum import Labels, contracted
from anfora.library.numpy.shapes import with_rank


def _axes(given: Any, rank: int) -> tuple[int, ...]:
    axes = constant(listed(given), "the axes of a product")
    return tuple([range(rank)[axis] for axis in axes])


@folded
def _labels(
    left: Labels, right: Labels, first_rank: int, second_rank: int
) -> tuple[Labels, Labels]:
    """The labels of the second operand and of the result. Those of the first are its axes."""
    shared = dict(zip(right, left, strict=True))
    labels = tuple(shared.get(axis, first_rank + axis) for axis in range(second_rank))
    return labels, other_axes(left, first_rank) + tuple(x for x in labels if x >= first_rank)


@implements(np.tensordot)
def tensordot(a: Array, b: Array, axes: Any = 2) -> Array:
    a, b = as_array(a), as_array(b)
    left, right = axes if np.iterable(axes) else (range(-constant(axes, "`axes`"), 0), range(axes))
    left, right = _axes(left, a.ndim), _axes(right, b.ndim)
    require(sizes_at(a, left) == sizes_at(b, right), ValueError, "shape-mismatch for sum")
    labels, free = _labels(left, right, a.ndim, b.ndim)
    require(len(free) == a.ndim + b.ndim - 2 * len(left), ValueError, "an axis is repeated")
    terms = [(a, tuple(range(a.ndim))), (b, labels)]
    return as_array(contracted(terms, free, np.result_type(a, b))).copy()


@implements(np.inner)
def inner(a: Array, b: Array, /) -> Array:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return as_array(a) * as_array(b)
    return tensordot(a, b, (-1, -1))[()]


@implements(np.vdot)
def vdot(a: Array, b: Array, /) -> Array:
    return vecdot(flatten(a), flatten(b))


@implements(np.vecdot)
@with_out(2)
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    require(np.ndim(x1) and np.ndim(x2), ValueError, "vecdot needs at least one dimension")
    x1, x2 = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    require(x1.shape[-1] == x2.shape[-1], ValueError, "the vectors differ in length")
    return np.sum(x1.conj() * x2, -1, np.result_type(x1, x2))


@implements(*releases.if_in_numpy("matvec"))
@with_out(2)
def matvec(x1: Array, x2: Array, /) -> Array:
    require(np.ndim(x1) > 1 and np.ndim(x2), ValueError, "matvec needs a matrix and a vector")
    return (as_array(x1) @ as_array(x2)[..., None])[..., 0]


@implements(*releases.if_in_numpy("vecmat"))
@with_out(2)
def vecmat(x1: Array, x2: Array, /) -> Array:
    require(np.ndim(x1) and np.ndim(x2) > 1, ValueError, "vecmat needs a vector and a matrix")
    return (as_array(x1).conj()[..., None, :] @ as_array(x2))[..., 0, :]


@implements(np.kron)
def kron(a: Array, b: Array) -> Array:
    rank = max(np.ndim(a), np.ndim(b))
    a, b = with_rank(a, rank), with_rank(b, rank)
    outer = np.expand_dims(a, tuple(range(1, 2 * rank, 2)))
    blocks = as_array(outer * np.expand_dims(b, tuple(range(0, 2 * rank, 2))))
    return packed(blocks, tuple([a.shape[n] * b.shape[n] for n in range(rank)]))[()]


def _components(v: Array, axis: int, dtype: Any) -> list[Array]:
    v = np.moveaxis(as_array(v, dtype), one_axis(axis, np.ndim(v)), 0)
    count = constant(len(v), "the length of a vector in a cross product")
    require(count in (2, 3), ValueError, "a cross product needs vectors of 2 or 3 elements")
    return list(v)


@implements(np.cross)
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    require(np.ndim(a) and np.ndim(b), ValueError, "At least one array has zero dimension")
    dtype = np.result_type(a, b)
    u, v = _components(a, axisa, dtype), _components(b, axisb, dtype)
    if releases.cross_needs_three_components():
        require(len(u) == len(v) == 3, ValueError, "both inputs must be 3-dimensional vectors")
    if len(u) == 2 and len(v) == 2:
        return as_array(u[0] * v[1] - u[1] * v[0])

    def term(i: int, j: int) -> Any:
        return u[i] * v[j] if i < len(u) and j < len(v) else 0

    parts = [term(i, j) - term(j, i) for i, j in ((1, 2), (2, 0), (0, 1))]
    return np.moveaxis(np.stack(parts, -1), -1, axisc)
