"""Changing the shape and the order of axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from anfora.library.core.axes import (
    as_sizes,
    flatten,
    is_unit,
    listed,
    ordered_axes,
    packed,
    sizes_at,
    some_axes,
)
from anfora.library.core.by_name import stands_for
from anfora.library.core.intrinsics import (
    as_array,
    as_index,
    constant,
    has_gaps,
    is_c_ordered,
    is_known,
    read_only,
    refuse,
    require,
    reshaped,
    stretched,
    strides_of,
    view_or_copy_of,
)
from anfora.library.core.registry import Array, array_attribute, array_method, folded, implements
from anfora.ops.arrays import views


@implements(np.shape)
def shape(a: Array) -> Any:
    return as_array(a).shape


@implements(np.ndim)
def ndim(a: Array) -> Any:
    return as_array(a).ndim


@implements(np.size)
@array_attribute("size")
def size(a: Array, axis: Any = None) -> Any:
    a = as_array(a)
    return math.prod(a.shape if axis is None else sizes_at(a, some_axes(axis, a.ndim)))


# The order of axes


@implements(np.transpose, np.permute_dims)
@array_attribute("T")
def transpose(a: Array, axes: Any = None) -> Array:
    if isinstance(a, np.generic) and not axes:
        return a
    a = as_array(a)
    order = tuple(range(a.ndim))[::-1] if axes is None else ordered_axes(axes, a.ndim)
    require(len(order) == a.ndim, ValueError, "axes don't match array")
    return views.transpose(a, order=order)


@array_method("transpose")
def _transpose_method(a: Array, *axes: Any) -> Array:
    is_packed = len(axes) == 1 and not isinstance(axes[0], int)
    return transpose(a, axes[0] if is_packed else axes or None)


@folded
def _order_after(move: Any, rank: int, *axes: Any) -> Any:
    """The order of axes after NumPy's `move`, from a trial on an array whose sizes number them."""
    return move(np.empty(tuple(range(rank))), *axes).shape


def _moved(move: Any, a: Array, first: Any, second: Any) -> Array:
    a = as_array(a)
    order = _order_after(move, a.ndim, constant(first, "an axis"), constant(second, "an axis"))
    return views.transpose(a, order=order)


@implements(np.swapaxes, method=True)
def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    return _moved(np.swapaxes, a, axis1, axis2)


@implements(np.moveaxis)
def moveaxis(a: Array, source: Any, destination: Any) -> Array:
    return _moved(np.moveaxis, a, source, destination)


@implements(np.rollaxis)
def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    return _moved(np.rollaxis, a, axis, start)


@implements(np.matrix_transpose)
@array_attribute("mT")
def matrix_transpose(x: Array, /) -> Array:
    require(ndim(x) >= 2, ValueError, "matrix transpose with ndim < 2 is undefined")
    return swapaxes(x, -1, -2)


# Axes of size 1


@implements(np.expand_dims)
def expand_dims(a: Array, axis: Any) -> Array:
    added = len(axis) if isinstance(axis, (tuple, list)) else 1
    return views.expand_dims(as_array(a), axes=some_axes(axis, ndim(a) + added))


@implements(np.squeeze, method=True)
def squeeze(a: Array, axis: Any = None) -> Array:
    if ndim(a) == 0 and axis in (None, (), 0, -1):
        return a if isinstance(a, np.generic) else as_array(a)
    a = as_array(a)
    if axis is None:
        sizes = constant(a.shape, "the shape of an array that is squeezed without an axis")
        axis = tuple([n for n in range(a.ndim) if sizes[n] == 1])
    axes = some_axes(axis, a.ndim)
    for n in axes:
        require(a.shape[n] == 1, ValueError, "cannot squeeze out an axis whose size is not one")
    return a[(*[0 if n in axes else slice(None) for n in range(a.ndim)], ...)]


def with_rank(a: Array, rank: int) -> Array:
    """The array, with as many leading axes as give it at least this rank."""
    a = as_array(a)
    return views.expand_dims(a, axes=tuple(range(rank - a.ndim)))


def _one_or_all(results: list[Array]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


@implements(np.atleast_1d)
def atleast_1d(*arys: Array) -> Any:
    return _one_or_all([with_rank(a, 1) for a in arys])


@implements(np.atleast_2d)
def atleast_2d(*arys: Array) -> Any:
    return _one_or_all([with_rank(a, 2) for a in arys])


@implements(np.atleast_3d)
def atleast_3d(*arys: Array) -> Any:
    return _one_or_all([as_array(a) if ndim(a) > 2 else with_rank(a, 2)[..., None] for a in arys])


# Reshaping


def _is_fortran(a: Array, order: Any) -> bool:
    """Whether elements are to be read with the first index changing fastest."""
    require(order in (None, "C", "F", "A", "K"), ValueError, "order must be one of C, F, A or K")
    if order in ("A", "K") and not is_c_ordered(a):
        refuse(f"the order {order!r} depends on this array's layout", "Pass 'C' or 'F'.")
    return bool(order == "F")


def _long_axes(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([size for size in sizes if not is_unit(size)])


def _unit_axes(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([n for n in range(len(sizes)) if is_unit(sizes[n])])


def _are_known_alike(sizes: tuple[int, ...], others: tuple[int, ...]) -> bool:
    return is_known(sizes == others) and sizes == others


@folded
def _must_copy(shape: Any, strides: Any, dtype: Any, sizes: Any) -> bool:
    """Whether no view in C order has these sizes. With None, it must also be contiguous."""
    if sizes is None:
        return not as_strided(np.empty(1, dtype), shape, strides).flags.c_contiguous
    # Where two axes do not run on evenly, the new shape must also go from one axis to the next.
    axes = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1]
    seams = {
        math.prod(size for size, _ in axes[:n])
        for n in range(1, len(axes))
        if axes[n - 1][1] != math.prod(axes[n])
    }
    return 0 not in shape and not seams <= {math.prod(sizes[:n]) for n in range(len(sizes))}


def _is_sure_to_copy(a: Array, sizes: tuple[int, ...] | None = None) -> bool:
    """Whether NumPy is known to need a copy: for these sizes, or else to be contiguous."""
    strides = strides_of(a)
    return strides is not None and _must_copy(a.shape, strides, a.dtype, sizes)


def contiguous(a: Array, sizes: tuple[int, ...]) -> Array:
    """The elements in these sizes, copied unless they already lie in C order without gaps."""
    return packed(a, sizes) if has_gaps(a) or _is_sure_to_copy(a) else reshaped(a, sizes)


def _viewed_as(a: Array, sizes: tuple[int, ...]) -> Array:
    """`a` in these sizes. Whatever the layout, it is a view if only axes of size 1 come and go."""
    old, new = _long_axes(a.shape), _long_axes(sizes)
    if len(old) != len(new) or not _are_known_alike(old[:-1], new[:-1]):
        is_copied = is_known(sizes) and _is_sure_to_copy(a, sizes)
        return packed(a, sizes) if is_copied else reshaped(a, sizes)
    return views.expand_dims(views.squeeze(a, axes=_unit_axes(a.shape)), axes=_unit_axes(sizes))


@implements(np.reshape)
def reshape(a: Array, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    if isinstance(a, np.generic) and not listed(shape):
        return a
    a, given = as_array(a), [as_index(n) for n in listed(shape)]
    known = math.prod([n if n >= 0 else 1 for n in given])
    unknowns = sum([int(n < 0) for n in given])
    require(unknowns <= 1, ValueError, "can only specify one unknown dimension")
    rest = a.size // max(known, 1)
    fits = known > 0 and known * rest == a.size if unknowns else known == a.size
    require(fits, ValueError, "cannot reshape an array of size {} into this shape", a.size)
    require(order != "K", ValueError, "order 'K' is not permitted for reshaping")
    if constant(copy, "`copy`") is False:
        refuse("reshape with copy=False depends on the array's layout", "Leave `copy` out.")
    sizes = tuple([n if n >= 0 else rest for n in given])
    arrange: Any = packed if copy else _viewed_as
    return arrange(a.T, sizes[::-1]).T if _is_fortran(a, order) else arrange(a, sizes)


@array_method("reshape")
def _reshape_method(a: Array, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
    require(len(shape) > 0, TypeError, "reshape() takes exactly 1 argument (0 given)")
    return reshape(a, shape[0] if len(shape) == 1 else shape, order, copy=copy)


@implements(np.ravel, method=True)
def ravel(a: Array, order: str = "C") -> Array:
    a = as_array(a)
    return contiguous(a.T if _is_fortran(a, order) else a, (a.size,))


@array_method("flatten")
def _flatten_method(a: Array, order: str = "C") -> Array:
    return flatten(a.T if _is_fortran(as_array(a), order) else a)


# Broadcasting


@implements(np.broadcast_shapes)
def broadcast_shapes(*args: Any) -> tuple[int, ...]:
    shapes = [as_sizes(shape) for shape in args]
    joint = [1] * max([0, *[len(sizes) for sizes in shapes]])
    for sizes in shapes:
        for n in tuple(range(-len(sizes), 0)):
            if not is_unit(sizes[n]):
                joint[n] = sizes[n] if joint[n] == 1 else joint[n]
                fits = (sizes[n] == joint[n]) | (sizes[n] == 1)
                require(fits, ValueError, "objects cannot be broadcast to a single shape")
    return tuple(joint)


@stands_for("numpy:broadcast")
class Broadcast:
    """The part of `np.broadcast` that tells the joint shape."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        self.shape, self.ndim, self.size = sizes, len(sizes), math.prod(sizes)

    def __getattr__(self, name: str) -> Any:
        refuse("np.broadcast only has shape, ndim and size in compiled code")


@implements(np.broadcast)
def broadcast(*arrays: Array) -> Broadcast:
    return Broadcast(broadcast_shapes(*[shape(a) for a in arrays]))


def broadcast_copy(a: Array, sizes: tuple[int, ...]) -> Array:
    """`np.broadcast_to`, as a copy."""
    a = as_array(a)
    require(a.ndim <= len(sizes), ValueError, "cannot broadcast an array to fewer dimensions")
    return stretched(a, sizes)


@implements(np.broadcast_to)
def broadcast_to(array: Array, shape: Any, subok: bool = False) -> Array:
    array, sizes = as_array(array), as_sizes(shape)
    if _are_known_alike(array.shape, sizes):
        return read_only(array)
    return read_only(view_or_copy_of(array, broadcast_copy(array, sizes)))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Array, subok: bool = False) -> tuple[Array, ...]:
    arrays = [as_array(a) for a in args]
    sizes = broadcast_shapes(*[a.shape for a in arrays])

    def widened(a: Array) -> Array:
        return a if _are_known_alike(a.shape, sizes) else view_or_copy_of(a, stretched(a, sizes))

    return tuple([widened(a) for a in arrays])
