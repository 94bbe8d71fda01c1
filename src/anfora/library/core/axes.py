"""Arguments that name axes and sizes, and working along one axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from anfora.library.core.intrinsics import (
    as_array,
    as_size,
    c_ordered_copy,
    constant,
    is_known,
    require,
    reshaped,
)
from anfora.library.core.registry import Array, folded, staged
from anfora.ops.arrays import creation, views
from anfora.ops.arrays.gather import gather

positions = staged(creation.positions)
folded(normalize_axis_index)
folded(normalize_axis_tuple)


@folded
def _sorted(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(axes))


def one_axis(axis: int, rank: int) -> int:
    """An `axis` argument, checked and made non-negative. It must be a constant."""
    return normalize_axis_index(constant(axis, "an axis"), rank)


def ordered_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """An `axis` argument as axes in the given order. None is all of them."""
    if axis is None:
        return tuple(range(rank))
    return normalize_axis_tuple(constant(axis, "an axis"), rank)


def some_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """An `axis` argument as axes in ascending order. None is all of them."""
    return _sorted(ordered_axes(axis, rank))


@folded
def other_axes(axes: tuple[int, ...], rank: int) -> tuple[int, ...]:
    return tuple(n for n in range(rank) if n not in axes)


def listed(sizes: Any) -> tuple[Any, ...]:
    """A `shape` argument, which may also be a single size, as a tuple."""
    is_vector = isinstance(sizes, np.ndarray) and sizes.ndim > 0
    items = tuple(sizes) if is_vector or isinstance(sizes, (tuple, list, range)) else (sizes,)
    for item in items:
        require(not isinstance(item, bool), TypeError, "a size cannot be a bool")
    return items


def as_sizes(shape: Any) -> tuple[int, ...]:
    """A `shape` argument as a tuple of sizes, none of which is negative."""
    sizes = tuple([as_size(n) for n in listed(shape)])
    for size in sizes:
        require(size >= 0, ValueError, "negative dimensions are not allowed")
    return sizes


def is_unit(size: int) -> bool:
    """Whether a size is known to be 1."""
    return is_known(size) and size == 1


def sizes_at(a: Array, axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([a.shape[axis] for axis in axes])


def count_over(a: Array, axes: tuple[int, ...]) -> int:
    """The product of the sizes of these axes."""
    return math.prod(sizes_at(a, axes))


def replaced(items: tuple[Any, ...], axis: int, *new: Any) -> tuple[Any, ...]:
    """The items, with any number of `new` ones in place of the one at `axis`."""
    return (*items[:axis], *new, *items[axis + 1 :])


def key_along(axis: int, key: Any) -> tuple[Any, ...]:
    """The subscript that applies `key` to one axis."""
    return (slice(None),) * axis + (key,)


def along(a: Array, axis: int, key: Any) -> Array:
    """`a`, subscripted by `key` on one axis."""
    return a[key_along(axis, key)]


def aligned(vector: Array, axis: int, rank: int) -> Array:
    """The vector, ready to broadcast along one axis of an array."""
    return views.expand_dims(vector, axes=other_axes((axis,), rank))


def packed(a: Array, sizes: tuple[int, ...]) -> Array:
    """A reshaped copy. The sizes are already checked."""
    return reshaped(c_ordered_copy(a), sizes)


def flatten(a: Array) -> Array:
    """A copy as a vector, in C order."""
    a = as_array(a)
    return packed(a, (math.prod(a.shape),))


def with_one_axis(a: Array, axis: int | None) -> tuple[Array, int]:
    """An array and a checked axis of it. If `axis` is None, the array is flattened first."""
    a = as_array(a)
    if axis is None or a.ndim == 0:
        return flatten(a), 0 if axis is None else one_axis(axis, 1)
    return a, one_axis(axis, a.ndim)


def taken(a: Array, indices: Array, axis: int) -> Array:
    """`np.take`, for int64 indices that are already in range."""
    indices = as_array(indices)
    if indices.ndim == 0:  # The derivative of a gather would sweep the whole array.
        part: Array = views.index(a, indices[()], axes=(axis,))
        return part.copy()[()]
    rank = axis + indices.ndim
    before = [positions(a.shape[n], n, rank) for n in range(axis)]
    return gather(a, *before, views.expand_dims(indices, axes=tuple(range(axis))))
