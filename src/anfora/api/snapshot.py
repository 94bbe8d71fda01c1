"""Copies of Python objects that later writes do not reach, and in which views are still views."""

from __future__ import annotations

import contextlib
import functools
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from anfora.api.trees import is_sparse, map_leaves
from anfora.boundary.strided_copies import Placed, copies_of

_UNCHANGING = (ModuleType, CodeType, BuiltinFunctionType, type, np.ufunc, type(np.sum), int, float)
"""Most of what a call looks up is of these classes, and needs no copy."""


class Snapshot:
    """Saves objects, one after another, and then makes any number of sets of copies of them.

    What was one object is one in each set, and arrays that overlapped overlap in the same way.
    """

    def __init__(self) -> None:
        self._saved: dict[Any, tuple[Any, bool]] = {}
        """By key: the copy, and the `of_closures` with which it was made."""
        self._arrays: list[Placed] = []
        self._made: dict[int, Any] = {}
        """The copy of each object that has been saved, by the original's id."""
        self._originals: list[Any] = []

    def __contains__(self, key: Any) -> bool:
        return key in self._saved

    def save(self, key: Any, value: Any, *, of_closures: bool = True) -> None:
        """Keep a copy of `value`. With `of_closures`, local functions' variables are copied too."""
        if type(value) in _UNCHANGING:
            self._saved[key] = value, False
            return
        self._originals.append(value)  # Ids and addresses mean something only while these live.
        self._saved[key] = _copied(value, self._made, of_closures, self._save_array), of_closures

    def _save_array(self, array: Any) -> Any:
        contents = array.copy()
        if array.size and not array.dtype.hasobject and not isinstance(array, np.ma.MaskedArray):
            self._arrays.append(Placed.like(array, contents))
        return contents

    def release_originals(self) -> None:
        """Let go of the objects that were saved. Nothing can be saved after this."""
        self._made.clear()
        self._originals.clear()

    def copies(self) -> dict[Any, Any]:
        """A new copy of each saved object, by its key."""
        made = copies_of(self._arrays)
        return {
            key: _copied(value, made, of_closures, lambda array: array.copy())
            for key, (value, of_closures) in self._saved.items()
        }


def copy_of(value: Any) -> Any:
    """A deep copy, in which arrays overlap as they do in `value`."""
    (snapshot := Snapshot()).save(None, value)
    return snapshot.copies()[None]


def _copied(value: Any, made: dict[int, Any], of_closures: bool, copy_array: Any) -> Any:
    def inner(part: Any) -> Any:
        return map_leaves(of_leaf, part, made)

    def of_leaf(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return copy_array(leaf)
        if isinstance(leaf, set) or is_sparse(leaf):
            return leaf.copy()
        if isinstance(leaf, MethodType):
            return MethodType(leaf.__func__, inner(leaf.__self__))
        if isinstance(leaf, functools.partial):
            return functools.partial(inner(leaf.func), *inner(leaf.args), **inner(leaf.keywords))
        is_local = isinstance(leaf, FunctionType) and "<" in leaf.__code__.co_qualname
        return of_closure(leaf) if of_closures and is_local else leaf

    def of_closure(function: FunctionType) -> FunctionType:
        cells = tuple(CellType() for _ in function.__closure__ or ())
        twin = FunctionType(function.__code__, function.__globals__, closure=cells)
        made[id(function)] = twin
        defaults = function.__defaults__, function.__kwdefaults__
        twin.__defaults__, twin.__kwdefaults__ = inner(defaults)
        for cell, old in zip(cells, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The cell is empty.
                cell.cell_contents = inner(old.cell_contents)
        return twin

    return inner(value)
