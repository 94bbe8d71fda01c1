"""The objects in which SciPy's solvers give their results. See Note [Array-likes]."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from anfora.library.core.array_likes import ArrayLike, in_cpython
from anfora.library.core.by_name import stands_for
from anfora.library.core.intrinsics import constant, refuse
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys, without_slopes


def items_in(fields: dict[str, Any]) -> dict[str, Any]:
    """A result's items, with arrays of their own. CPython runs it."""
    return {name: _copied(item) for name, item in fields["_items"].items()}


def _copied(item: Any) -> Any:
    if isinstance(item, list):
        return list(map(_copied, item))
    return item.copy("K") if isinstance(item, np.ndarray) else item


class Result(ArrayLike):
    """A dict whose items are also its attributes."""

    def __init__(self, **items: Any) -> None:
        self._items = items

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        arrays = (x.tobytes() for x in real.values() if isinstance(x, np.ndarray))
        return *real, *map(id, real.values()), *arrays

    def _attribute(self, name: str) -> Any:
        if name not in self._items:
            raise AttributeError(name)
        return self._items[name]

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __len__(self) -> Any:
        refuse("len() of a solver's result cannot be compiled")

    def _plain(self) -> Array:
        refuse("this use of a solver's result cannot be compiled", "Take one of its attributes.")

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        return self._plain()

    _apply = _operate

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        refuse("this use of a solver's result cannot be compiled", "Take one of its attributes.")


@stands_for("scipy.optimize:RootResults")
class RootResults(Result):
    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        real = scipys("optimize:RootResults")(0.0, 0, 0, 0, "")
        real.update(items_in(fields))
        return real


@stands_for("scipy.optimize:OptimizeResult")
class Revised(Result):
    """What SciPy's own solver gave, with derivatives for some items. `solution` is one of those."""

    def __init__(self, found: Any, solution: Array, /, **items: Any) -> None:
        self._found, self._solution, self._items = found, solution, items

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        real = copy.copy(fields["_found"])
        real.update(items_in(fields))
        return real

    def _attribute(self, name: str) -> Any:
        if name in self._items:
            return self._items[name]
        value = in_cpython(getattr, self._found, name)
        if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
            cause = f"the derivative of a solver's `{name}` is not known"
            return without_slopes(value, self._solution, cause)
        if not isinstance(value, (int, str, np.generic, np.ndarray)):
            refuse(f"a solver's `{name}` has no derivative")
        return value

    def __getitem__(self, key: str) -> Any:
        if (name := constant(key, "the name of a result's item")) not in self._items:
            in_cpython(dict.__getitem__, self._found, name)  # A missing one is a KeyError.
        return self._attribute(name)
