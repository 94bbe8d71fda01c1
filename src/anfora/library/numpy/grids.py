"""Grids of coordinates, and conversions between kinds of index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.axes import aligned, as_sizes, flatten, positions
from anfora.library.core.intrinsics import (
    as_array,
    as_size,
    bounds_of,
    constant,
    refuse,
    require,
    stretched,
    view_or_copy_of,
)
from anfora.library.core.registry import Array, implements, subscript
from anfora.library.numpy.joining import as_columns


def _open(vectors: list[Array]) -> list[Array]:
    return [aligned(vector, axis, len(vectors)) for axis, vector in enumerate(vectors)]


def _dense(vectors: list[Array], dtype: Any) -> Array:
    grid = np.empty((len(vectors), *[len(vector) for vector in vectors]), dtype)
    for axis, coordinates in enumerate(_open(vectors)):
        grid[axis] = coordinates
    return grid


@implements(np.meshgrid)
def meshgrid(
    *xi: Array, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    require(indexing in ("xy", "ij"), ValueError, "Valid values for `indexing` are 'xy' and 'ij'.")
    copy, sparse = constant((copy, sparse), "an option of np.meshgrid")
    if sparse and not copy:
        refuse("np.meshgrid with sparse=True and copy=False is not supported", "Leave `copy` out.")
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[:2] = 1, 0
    grids = [aligned(flatten(xi[n]), axes[n], len(xi)) for n in range(len(xi))]
    if not sparse:
        sizes = tuple([np.size(xi[n]) for n in axes])
        grids = [stretched(grid, sizes) for grid in grids]
    if not copy:
        grids = [view_or_copy_of(as_array(xi[n]), grids[n]) for n in range(len(xi))]
    return tuple(grids)


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    vectors = [as_array(positions(size), dtype) for size in as_sizes(dimensions)]
    return tuple(_open(vectors)) if sparse else _dense(vectors, dtype)


@implements(np.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*indices(shape, dtype), **kwargs)


@implements(np.ix_)
def ix_(*args: Array) -> tuple[Array, ...]:
    def vector(given: Array) -> Array:
        is_empty = not isinstance(given, np.ndarray) and np.size(given) == 0
        items = as_array(given, int) if is_empty else as_array(given)
        require(items.ndim == 1, ValueError, "Cross index must be 1 dimensional")
        return np.flatnonzero(items) if items.dtype.kind == "b" else items

    return tuple(_open([vector(given) for given in args]))


# Subscripts that stand for ranges


def _bounds(key: Any) -> tuple[Any, Any, Any]:
    require(isinstance(key, slice), AttributeError, "a grid is indexed by slices")
    start, stop, step = bounds_of(key)
    return 0 if start is None else start, stop, 1 if step is None else step


def _is_count(step: Any) -> bool:
    """Whether a slice's step is imaginary, and so gives a number of points that end at the stop."""
    return isinstance(step, (complex, np.complexfloating))


def _grid_axis(key: Any, dtype: Any) -> Array:
    start, stop, step = _bounds(key)
    if _is_count(step):
        count = int(abs(step))
        step = (stop - start) / (count - 1) if count != 1 else 1
    else:
        count = math.ceil((stop - start) / step)
    return as_array(positions(as_sizes(count)[0]), dtype) * step + start


@subscript(np.mgrid, np.ogrid)
def _grid(grid: Any, key: Any) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    bounds = [abs(x) if _is_count(x) else x for item in keys for x in _bounds(item)]
    dtype = np.result_type(0, *bounds)
    if not isinstance(key, tuple):
        return _grid_axis(key, dtype) if _is_count(_bounds(key)[2]) else np.arange(*_bounds(key))
    vectors = [as_array(_grid_axis(item, dtype), dtype) for item in keys]
    return tuple(_open(vectors)) if grid is np.ogrid else _dense(vectors, dtype)


def _expanded(item: Any) -> Any:
    if isinstance(item, str):
        refuse("a string in np.r_ or np.c_ is not supported", "Use np.concatenate.")
    if not isinstance(item, slice):
        return item
    start, stop, step = _bounds(item)
    if _is_count(step):
        return np.linspace(start, stop, as_size(int(abs(step))))
    return np.arange(start, stop, step)


@subscript(np.r_, np.c_)
def _joined(joiner: Any, key: Any) -> Array:
    items = [_expanded(item) for item in (key if isinstance(key, tuple) else (key,))]
    dtype = np.result_type(*items)
    parts = [as_array(item, dtype) for item in items]
    if joiner is np.r_:
        return np.concatenate([np.atleast_1d(part) for part in parts])
    return np.concatenate([as_columns(part) for part in parts], -1)


@subscript(np.s_)
def _key(maker: Any, key: Any) -> Any:
    return (key,) if maker is np.index_exp and not isinstance(key, tuple) else key


# Flat indices


def _integers(given: Array) -> Array:
    given = as_array(given)
    require(given.dtype.kind in "iub", TypeError, "only int indices permitted")
    return as_array(given, int)


def _fastest_first(rank: int, order: str) -> tuple[int, ...]:
    require(order in ("C", "F"), ValueError, "only 'C' or 'F' order is permitted")
    return tuple(range(rank)) if order == "F" else tuple(range(rank))[::-1]


def unravelled(flat: Array, sizes: tuple[int, ...], order: str = "C") -> tuple[Array, ...]:
    """`np.unravel_index`, for int64 indices that are already in range."""
    axes, found = _fastest_first(len(sizes), order), [flat] * len(sizes)
    for axis in axes[:-1]:
        found[axis], flat = flat % sizes[axis], flat // sizes[axis]
    for axis in axes[-1:]:
        found[axis] = flat
    return tuple(found)


@implements(np.unravel_index)
def unravel_index(indices: Array, shape: Any, order: str = "C") -> tuple[Array, ...]:
    flat, sizes = _integers(indices) + 0, as_sizes(shape)
    is_within = np.all((flat >= 0) & (flat < math.prod(sizes)))
    require(is_within, ValueError, "an index is out of bounds for the shape")
    return unravelled(flat, sizes, order)


def confined(indices: Array, size: int, mode: str, error: type[Exception], lowest: int) -> Array:
    """The indices, brought into range as NumPy's `mode` says.

    With "raise", any below `lowest` or from `size` on raises `error`, and negative ones count from
    the end.
    """
    require(mode in ("raise", "wrap", "clip"), ValueError, "mode must be raise, wrap or clip")
    is_within = np.all((indices >= lowest) & (indices < size))
    require(is_within or (mode != "raise" and size > 0), error, "an index is out of bounds")
    if mode == "raise":
        return np.where(indices < 0, indices + size, indices)
    return as_array(indices % size if mode == "wrap" else np.clip(indices, 0, size - 1))


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Array:
    sizes = as_sizes(dims)
    modes = (mode,) * len(sizes) if isinstance(mode, str) else mode
    is_complete = len(multi_index) == len(sizes) == len(modes)
    require(is_complete, ValueError, "there must be an index and a mode for each dimension")
    flat = np.int64(0)
    for axis in _fastest_first(len(sizes), order)[::-1]:
        index = confined(_integers(multi_index[axis]), sizes[axis], modes[axis], ValueError, 0)
        flat = flat * sizes[axis] + index
    return flat


@implements(np.ndindex)
def ndindex(*shape: Any) -> Any:
    sizes = as_sizes(shape[0] if len(shape) == 1 else shape)
    return (unravelled(flat, sizes) for flat in range(math.prod(sizes)))


@implements(np.ndenumerate)
def ndenumerate(arr: Array) -> Any:
    arr = as_array(arr)
    return ((index, arr[index]) for index in ndindex(arr.shape))
