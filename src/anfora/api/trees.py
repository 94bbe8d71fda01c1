"""Trees of real Python objects: numbers and arrays within containers and plain objects."""

from __future__ import annotations

import copy
import functools
import numbers
from collections import deque
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

from anfora.boundary.fields import write_field
from anfora.frontend.state.classes import attributes_of, is_immutable
from anfora.library.core.array_likes import adopter_of

_COMMON_LEAVES = frozenset(
    {
        np.ndarray,
        np.float64,
        float,
        int,
        bool,
        str,
        NoneType,
        object,
        FunctionType,
        CodeType,
        ModuleType,
    }
)
"""Classes that are known for leaves at a glance, since a bridge walks its trees at every call."""


def map_leaves(
    change: Callable[[Any], Any], tree: Any, made: dict[int, Any] | None = None, leaves: Any = ()
) -> Any:
    """A copy of `tree` with `change(leaf)` in place of each leaf.

    `made` is a memo by id, with which an object that is met twice is mapped once. Instances of the
    classes in `leaves` count as leaves, even if they are containers.
    """
    if isinstance(tree, leaves):
        return change(tree)
    if made is not None and id(tree) in made:
        return made[id(tree)]
    if made is None and type(tree) in _COMMON_LEAVES:
        return change(tree)
    inner = functools.partial(map_leaves, change, made=made, leaves=leaves)
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), map(inner, tree))
    attributes = _attributes(tree)
    is_container = isinstance(tree, (list, deque, dict)) or attributes is not None
    result = copy.copy(tree) if is_container else change(tree)
    if made is not None:
        made[id(tree)] = result
    if isinstance(tree, (list, deque, dict)):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            result[key] = inner(item)
    for name, item in (attributes or {}).items():
        write_field(result, name, inner(item))
    return result


def parts_of(value: Any) -> dict[Any, Any] | None:
    """The items or attributes of a container, or None for a leaf."""
    if isinstance(value, (tuple, list, deque)):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return dict(value)
    attributes = _attributes(value)
    return None if attributes is None else dict(attributes)


def _attributes(value: Any) -> dict[str, Any] | None:
    """The attributes of a plain object that may change. None for anything else."""
    if type(value) in _COMMON_LEAVES or type(value) in (list, dict):
        return None
    attributes = attributes_of(value)
    return None if attributes is None or is_immutable(value) else attributes


def leaves_of(tree: Any) -> list[Any]:
    """The leaves of a tree, in the order in which `map_leaves` meets them."""
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def is_numeric(leaf: Any) -> bool:
    """Whether a leaf is a number or an array."""
    return isinstance(leaf, (np.ndarray, np.number, np.bool_, numbers.Complex))


def is_real(leaf: Any) -> bool:
    """Whether a leaf is a real floating-point number or array. Integers do not count."""
    return isinstance(leaf, (float, np.floating)) or (
        isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"
    )


def is_sparse(leaf: Any) -> bool:
    """Whether a leaf is a sparse matrix that may be differentiated in, by way of its `data`."""
    return bool((adopter := adopter_of(type(leaf))) and adopter._has_gradient)


def map_data(change: Callable[[Any], Any], tree: Any) -> Any:
    """`map_leaves`, for which the leaf of a sparse matrix is its `data`."""

    def of_leaf(leaf: Any) -> Any:
        if not is_sparse(leaf):
            return change(leaf)
        changed = leaf.copy()
        changed.data = change(changed.data)
        return changed

    return map_leaves(of_leaf, tree)


def flatten(tree: Any) -> tuple[Any, Callable[[Any], Any]]:
    """A float64 vector of a tree's floating-point leaves, and a function that is its inverse.

    The inverse takes the other leaves from `tree`. Both work in compiled code too.
    """
    parts = [np.zeros(0)]

    def note(leaf: Any) -> Any:
        if isinstance(leaf, (complex, np.generic, np.ndarray)) and np.iscomplexobj(leaf):
            raise TypeError("flatten does not take complex numbers: pass their parts")
        parts.extend([np.ravel(leaf)] * is_real(leaf))
        return leaf

    model, vector = map_data(note, tree), np.concatenate(parts, dtype=np.float64)
    return vector, _Unflatten(model, len(vector))


class _Unflatten:
    def __init__(self, model: Any, size: int) -> None:
        self.model, self.size = model, size

    def __call__(self, values: Any) -> Any:
        if np.shape(values) != (self.size,):
            raise ValueError(f"this needs a vector of {self.size} numbers")
        return tree_of(np.asarray(values), self.model)


def tree_of(vector: Any, model: Any) -> Any:
    """A copy of `model` whose floating-point leaves are taken from `vector`, in order."""
    start = 0

    def like(leaf: Any) -> Any:
        nonlocal start
        if not is_real(leaf):
            return leaf
        part = vector[start : (start := start + np.size(leaf))]
        if isinstance(leaf, np.ndarray):
            return np.array(part, leaf.dtype).reshape(leaf.shape)
        return type(leaf)(part[0])

    return map_data(like, model)
