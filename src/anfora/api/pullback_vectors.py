"""Converts between trees and the flat float64 vectors that a pull takes and gives.

`places` is a tree that compiled code has made, with a `Place` for each floating-point leaf, which
says where that leaf lies in the vector.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from anfora.api.trees import is_numeric, map_leaves, parts_of
from anfora.library.core.derivative_intrinsics import Place


class MismatchError(Exception):
    """A tree does not match its places. The text says what it has, and what is needed."""


def packed(tree: Any, places: Any, size: int, *, conjugates: bool) -> Any:
    """The leaves of `tree` in one vector of `size` numbers. See `unpacked` for `conjugates`."""
    vector = np.empty(size)
    for leaf, place in leaves_at(tree, places):
        array = _checked(leaf, place)
        _segment(vector, place, 0)[...] = array.real
        if place.dtype.kind == "c":
            _segment(vector, place, 1)[...] = array.imag * (-1.0 if conjugates else 1.0)
    return vector


def leaves_at(tree: Any, places: Any) -> Iterator[tuple[Any, Place]]:
    """Each place, with what `tree` has there."""
    if isinstance(places, Place):
        yield tree, places
    elif (wanted := parts_of(places)) is not None:
        given = parts_of(tree)
        if given is None or given.keys() != wanted.keys():
            raise MismatchError(f"has {_describe(tree)} where {_describe(places)} is needed")
        for key, part in wanted.items():
            yield from leaves_at(given[key], part)


def _checked(leaf: Any, place: Place) -> Any:
    """A leaf as an array, if it fits its place."""
    kinds = "biufc" if place.dtype.kind == "c" else "biuf"
    leaf = 0.0 if leaf is None and place.may_be_integer else leaf
    array = np.asarray(leaf if is_numeric(leaf) else None)
    if array.shape != (place.shape or ()) or array.dtype.kind not in kinds:
        raise MismatchError(f"has {_describe(leaf)} where {_describe(place)} is needed")
    return array


def _segment(vector: Any, place: Place, part: int) -> Any:
    """The view of `vector` that holds a leaf's real parts (0), or its imaginary parts (1)."""
    shape = place.shape or ()
    size = math.prod(shape)
    return vector[place.start + part * size :][:size].reshape(shape)


def unpacked(vector: Any, places: Any, *, conjugates: bool) -> Any:
    """The tree whose leaves `vector` holds. With `conjugates`, complex ones are conjugated."""

    def leaf_at(place: Place | None) -> Any:
        if place is None:
            return None
        array = _segment(vector, place, 0).astype(place.dtype, copy=False)
        if place.dtype.kind == "c":
            array.imag = _segment(vector, place, 1) * (-1 if conjugates else 1)
        if place.shape is not None:
            return array
        return array.item() if place.is_python else array[()]

    return map_leaves(leaf_at, places, leaves=Place)


def _describe(value: Any) -> str:
    if isinstance(value, (Place, np.ndarray)):
        array = f"an array of shape {value.shape} and dtype {value.dtype}"
        return "a number" if value.shape is None else array
    if isinstance(value, (tuple, list)):
        return f"a {type(value).__name__} of {len(value)}"
    parts = parts_of(value)
    keys = "" if parts is None else f" with {', '.join(map(repr, parts)) or 'nothing'}"
    return "None" if value is None else f"a {type(value).__name__}{keys}"
