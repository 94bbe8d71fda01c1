"""Choosing, taking and putting elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import flatten, one_axis, positions, taken, with_one_axis
from anfora.library.core.intrinsics import as_array, require, select
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, array_method, implements
from anfora.library.numpy.grids import confined, unravelled
from anfora.library.numpy.joining import common_dtype


@implements(np.where)
def where(condition: Array, *choices: Array) -> Array:
    if not choices:
        return nonzero(condition)
    require(len(choices) == 2, ValueError, "either both or neither of x and y should be given")
    return select(condition, *choices)


@implements(np.select)
def select_(condlist: Any, choicelist: Any, default: Array = 0) -> Array:
    count = len(condlist)
    require(count == len(choicelist) > 0, ValueError, "select needs one case for each condition")
    result = as_array(default, np.result_type(*choicelist, default))
    for n in tuple(range(count))[::-1]:
        require(as_array(condlist[n]).dtype == bool, TypeError, "a condition must be boolean")
        result = select(condlist[n], as_array(choicelist[n], result.dtype), result)
    return result


@implements(np.piecewise)
def piecewise(x: Array, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    x = as_array(x)
    is_single = np.isscalar(condlist) or (x.ndim > 0 and np.isscalar(condlist[0]))
    conditions = [as_array(item, bool) for item in ([condlist] if is_single else condlist)]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.any(conditions, 0))
    require(len(funclist) == len(conditions), ValueError, "there must be a function for each case")
    result = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        if not callable(piece):
            result[condition] = piece
        elif np.any(condition):
            result[condition] = piece(x[condition], *args, **kw)
    return result


@implements(np.choose, method=True)
@with_out(2)
def choose(a: Array, choices: Any, mode: str = "raise") -> Array:
    require(len(choices) > 0, ValueError, "0-length sequence.")
    which = confined(_as_indices(a), len(choices), mode, ValueError, 0)
    result = as_array(choices[0], common_dtype(choices))
    for n, choice in enumerate(choices):
        result = select(which == n, as_array(choice, result.dtype), result)
    return result[()]


# Where elements are not zero


@implements(np.flatnonzero)
def flatnonzero(a: Array) -> Array:
    flags = flatten(as_array(a, bool))
    return np.arange(len(flags))[flags]


@implements(np.nonzero, method=True)
def nonzero(a: Array) -> tuple[Array, ...]:
    a = a if releases.nonzero_needs_an_axis() else np.atleast_1d(a)
    require(np.ndim(a) > 0, ValueError, "Calling nonzero on 0d arrays is not allowed.")
    return unravelled(flatnonzero(a), np.shape(a))


@implements(np.argwhere)
def argwhere(a: Array) -> Array:
    return np.stack(nonzero(a)).T if np.ndim(a) else np.zeros((int(bool(a)), 0), int)


@implements(np.compress)
@with_out(3)
def compress(condition: Array, a: Array, axis: int | None = None) -> Array:
    require(np.ndim(condition) == 1, ValueError, "condition must be a 1-d array")
    return take(a, flatnonzero(condition), axis)


@array_method("compress")
def _compress_method(
    a: Array, condition: Array, axis: int | None = None, out: Array = None
) -> Array:
    return compress(condition, a, axis, out)


@implements(np.extract)
def extract(condition: Array, arr: Array) -> Array:
    return take(arr, flatnonzero(condition))


@implements(np.trim_zeros)
def trim_zeros(filt: Array, trim: str = "fb") -> Array:
    (found,), sides = nonzero(filt), trim.lower()
    require(sides in ("f", "b", "fb", "bf"), ValueError, "trim must be 'f', 'b' or both")
    start = found[0] if len(found) and "f" in sides else 0
    return filt[start : 0 if not len(found) else found[-1] + 1 if "b" in sides else len(filt)]


# Taking and putting


def _as_indices(given: Array) -> Array:
    if isinstance(given, np.ndarray):
        require(given.dtype.kind in "iub", TypeError, "indices must be integers")
    return as_array(given, int)


@implements(np.take, method=True)
@with_out(3)
def take(a: Array, indices: Array, axis: int | None = None, mode: str = "raise") -> Array:
    a, axis = with_one_axis(a, axis)
    size = a.shape[axis]
    return taken(a, confined(_as_indices(indices), size, mode, IndexError, -size), axis)


def _key_for(a: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    require(indices.dtype.kind in "iu", IndexError, "`indices` must be an integer array")
    require(a.ndim == indices.ndim, ValueError, "`indices` and `arr` must have the same rank")
    axis = one_axis(axis, a.ndim)
    return tuple(
        [indices if n == axis else positions(a.shape[n], n, a.ndim) for n in range(a.ndim)]
    )


@implements(np.take_along_axis)
def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    arr, axis = with_one_axis(arr, axis)
    return arr[_key_for(arr, indices, axis)]


@implements(np.put_along_axis)
def put_along_axis(arr: Array, indices: Array, values: Array, axis: int) -> None:
    arr[_key_for(arr, indices, axis)] = values


@implements(np.put, method=True)
def put(a: Array, ind: Array, v: Array, mode: str = "raise") -> None:
    a.flat[confined(flatten(_as_indices(ind)), a.size, mode, IndexError, -a.size)] = v


def _places_for(values: Array, a: Array, mask: Array) -> Array:
    is_safe = not isinstance(values, np.ndarray) or np.can_cast(values.dtype, a.dtype)
    require(is_safe, TypeError, "cannot cast the values safely")
    require(np.size(mask) == a.size, ValueError, "mask and data must be the same size")
    return flatnonzero(mask)


@implements(np.place)
def place(arr: Array, mask: Array, vals: Array) -> None:
    places = _places_for(vals, arr, mask)
    require(np.size(vals) or not len(places), ValueError, "Cannot insert from an empty array!")
    arr.flat[places] = vals


@implements(np.putmask)
def putmask(a: Array, /, mask: Array, values: Array) -> None:
    places = _places_for(values, a, mask)
    if np.size(values):
        a.flat[places] = take(as_array(values, a.dtype), places, mode="wrap")


def copy_in_order(target: Array, source: Array, goes_backwards: bool) -> None:
    """Copies the items one by one, in either direction, as NumPy does for arrays that overlap."""
    for n in range(len(target)):
        i = len(target) - 1 - n if goes_backwards else n
        target[i] = source[i]


def put_in_order(
    target: Array, indices: tuple[Array, ...], values: Array, combine: Any = None
) -> None:
    """`target[indices] = values` for like shapes, one by one, so that the last write wins.

    With `combine`, it writes `combine(old, value)` instead.
    """
    if isinstance(indices[0], np.ndarray) and indices[0].ndim:
        for k in range(len(values)):
            put_in_order(target, tuple([i[k] for i in indices]), values[k], combine)
    else:
        key = tuple([int(i) for i in indices])
        target[key] = values if combine is None else combine(target[key], values)
