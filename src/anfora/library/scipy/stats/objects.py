"""What the library's objects of `scipy.stats` share. See Note [Array-likes]."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import ArrayLike, name_of
from anfora.library.core.intrinsics import as_array, refuse
from anfora.library.core.registry import Array


class StatsObject(ArrayLike):
    """It has only its methods and attributes. Any other use of it is left to CPython."""

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        parts = [*vars(real).values(), *getattr(real, "args", ())]
        parts += [*getattr(real, "kwds", {}).items(), getattr(real, "random_state", None)]
        return tuple(map(_fingerprint, parts))

    def _plain(self) -> Array:
        refuse("this object of scipy.stats cannot be made an array in compiled code")

    def _operate(self, ufunc: Any, operands: Any) -> Any:
        refuse("an operator on this object of scipy.stats cannot be compiled")

    def _apply(self, ufunc: Any, operands: Any) -> Any:
        refuse(f"{ufunc.__name__}() of this object of scipy.stats cannot be compiled")

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        refuse(f"{name_of(function)}() of this object of scipy.stats cannot be compiled")

    def __bool__(self) -> bool:
        return True


def _fingerprint(value: Any) -> Any:
    """CPython runs it."""
    if isinstance(value, (tuple, list)):
        return tuple(map(_fingerprint, value))
    return value.tobytes() if isinstance(value, np.ndarray) else id(value)


def real_array(value: Array) -> Array:
    array = as_array(value)
    if array.dtype.kind == "c":
        refuse("scipy.stats is not supported for complex numbers")
    return array


def doubles(value: Array) -> Array:
    """As float64. A number stays a number, and so a constant stays a constant."""
    if isinstance(value, (int, float)):
        return np.float64(value)
    return as_array(real_array(value), float)
