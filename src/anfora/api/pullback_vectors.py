"""Converts between trees and the flat float64 vectors that a pull takes and gives.

`places` is a tree that compiled code has made, with a `Place` for each floating-point leaf, which
says where that leaf lies in the vector.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.api.trees import is_numeric, map_leaves, parts_of
from anfora.library.core.derivative_intrinsics import Place


class MismatchError(Exception):
    """A cotangent does not match the result. The text says what it has, and what is needed."""


def packed(tree: Any, places: Any, size: int) -> Any:
    """The leaves of `tree` in one vector of `size` numbers."""
    vector = np.empty(size)
    _pack(tree, places, vector)
    return vector


def _pack(tree: Any, places: Any, vector: Any) -> None:
    if isinstance(places, Place):
        _pack_leaf(tree, places, vector)
    elif (wanted := parts_of(places)) is not None:
        given = parts_of(tree)
        if given is None or given.keys() != wanted.keys():
            raise MismatchError(f"has {_describe(tree)} where {_describe(places)} is needed")
        for key, part in wanted.items():
            _pack(given[key], part, vector)


def _pack_leaf(leaf: Any, place: Place, vector: Any) -> None:
    is_complex = place.dtype.kind == "c"
    leaf = 0.0 if leaf is None and place.may_be_integer else leaf
    array = np.asarray(leaf if is_numeric(leaf) else None)
    if array.shape != (place.shape or ()) or array.dtype.kind not in "biuf" + "c" * is_complex:
        raise MismatchError(f"has {_describe(leaf)} where {_describe(place)} is needed")
    for n, part in enumerate((array.real, array.imag) if is_complex else (array,)):
        _segment(vector, place, n)[...] = part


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
