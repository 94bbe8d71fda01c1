"""Flipping, rolling and repeating elements, and sliding windows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anfora.library.core.axes import (
    as_sizes,
    flatten,
    listed,
    one_axis,
    packed,
    positions,
    replaced,
    some_axes,
    taken,
    with_one_axis,
)
from anfora.library.core.intrinsics import (
    as_array,
    as_size,
    constant,
    read_only,
    refuse,
    require,
    stretched,
    view_or_copy_of,
)
from anfora.library.core.registry import Array, implements
from anfora.library.numpy.shapes import with_rank
from anfora.ops.arrays import padding
from anfora.ops.arrays.gather import gather


@implements(np.flip)
def flip(m: Array, axis: Any = None) -> Array:
    m = as_array(m)
    axes = some_axes(axis, m.ndim)
    return m[tuple([slice(None, None, -1) if n in axes else slice(None) for n in range(m.ndim)])]


@implements(np.flipud)
def flipud(m: Array) -> Array:
    require(np.ndim(m) >= 1, ValueError, "Input must be >= 1-d.")
    return flip(m, 0)


@implements(np.fliplr)
def fliplr(m: Array) -> Array:
    require(np.ndim(m) >= 2, ValueError, "Input must be >= 2-d.")
    return flip(m, 1)


@implements(np.rot90)
def rot90(m: Array, k: int = 1, axes: Any = (0, 1)) -> Array:
    m = as_array(m)
    require(len(some_axes(axes, m.ndim)) == 2, ValueError, "len(axes) must be 2.")
    if k % 2:
        return np.swapaxes(flip(m, axes[1]) if k % 4 == 1 else flip(m, axes[0]), axes[0], axes[1])
    return flip(m, axes) if k % 4 else m


@implements(np.roll)
def roll(a: Array, shift: Any, axis: Any = None) -> Array:
    a = as_array(a)
    if axis is None:
        return packed(roll(flatten(a), shift, 0), a.shape)
    shifts, axes = listed(shift), listed(axis)
    (count,) = np.broadcast_shapes(len(shifts), len(axes))
    totals: dict[int, int] = {}
    for n in tuple(range(count)):
        own = one_axis(axes[n % len(axes)], a.ndim)
        totals[own] = totals.get(own, 0) + int(shifts[n % len(shifts)])
    for n, total in totals.items():
        size = max(a.shape[n], 1)
        # The shorter way round leaves fewer items to wrap.
        a = padding.roll(a, (total % size + size // 2) % size - size // 2, axis=n)
    return a if totals else np.array(a)


@implements(np.tile)
def tile(A: Array, reps: Any) -> Array:
    counts = as_sizes(reps)
    a = with_rank(A, len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    pairs = [(counts[n], a.shape[n]) for n in range(a.ndim)]
    spaced = np.expand_dims(a, tuple(range(0, 2 * a.ndim, 2)))
    tiles = stretched(spaced, tuple([size for pair in pairs for size in pair]))
    return packed(tiles, tuple([count * size for count, size in pairs]))


@implements(np.repeat, method=True)
def repeat(a: Array, repeats: Any, axis: int | None = None) -> Array:
    a, axis = with_one_axis(a, axis)
    size = a.shape[axis]
    if np.ndim(repeats) == 0:
        count = as_size(int(repeats))
        require(count >= 0, ValueError, "negative dimensions are not allowed")
        copies = stretched(np.expand_dims(a, axis + 1), replaced(a.shape, axis, size, count))
        return packed(copies, replaced(a.shape, axis, size * count))
    require(np.ndim(repeats) == 1, ValueError, "object too deep for desired array")
    is_integer = not isinstance(repeats, np.ndarray) or np.can_cast(repeats.dtype, int)
    require(is_integer, TypeError, "the numbers of repeats must be integers")
    counts = stretched(as_array(repeats, int), (size,))
    require(np.all(counts >= 0), ValueError, "repeats may not contain negative values.")
    # The source of a place is the number of runs that end at or before it.
    ends = np.bincount(np.cumsum(counts))
    return taken(a, np.cumsum(ends[:-1]), axis)


@implements(np.resize)
def resize(a: Array, new_shape: Any) -> Array:
    items, sizes = flatten(a), as_sizes(new_shape)
    if len(items) == 0:
        return np.zeros(sizes, items.dtype)
    return packed(taken(items, positions(math.prod(sizes)) % len(items), 0), sizes)


@implements(sliding_window_view)
def sliding_window_view_(
    x: Array, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Array:
    if constant(writeable, "`writeable`"):
        refuse("writable windows are not supported, as they overlap")
    x, widths = as_array(x), as_sizes(window_shape)
    axes = [one_axis(n, x.ndim) for n in listed(range(x.ndim) if axis is None else axis)]
    require(len(axes) == len(widths), ValueError, "the window needs one size for each axis")
    counts, rank = list(x.shape), x.ndim + len(axes)
    for n, width in zip(axes, widths, strict=True):
        require(counts[n] >= width, ValueError, "window shape cannot be larger than input shape")
        counts[n] -= width - 1
    sources = [positions(counts[n], n, rank) for n in range(x.ndim)]
    for place, n in enumerate(axes):
        sources[n] = sources[n] + positions(widths[place], x.ndim + place, rank)
    return read_only(view_or_copy_of(x, gather(x, *sources)) if sources else x)
