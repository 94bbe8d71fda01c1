"""How Python objects map to the entry graph's values, and what a compiled variant assumes.

The front end makes these descriptions. A back end checks and converts objects by them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from anfora.errors import Position
from anfora.ir import Program
from anfora.ir.types import DTYPES, DType, Ref, Table
from anfora.support.frozen import frozen

MISSING: Any = object()
"""What a lookup gives where there is nothing."""


MISMATCH: Any = object()
"""Returned, before anything has run, when the call is not one that the variant was made for."""
OVERLAP: Any = object()
"""The same, when the one mismatch is that a written array overlaps another."""


@frozen
class Fixed:
    """Just this object (or an equal number, string, tuple or set). Its value is the empty tuple."""

    value: Any


@frozen
class Scalar:
    """A Python or NumPy scalar of exactly this class."""

    cls: type
    dtype: DType
    is_jax: bool = False
    """Whether it is a JAX array without axes instead, which the code sees as such a scalar."""


@frozen
class NDArray:
    type: Ref
    writable: bool = True
    is_exact: bool = True
    """Whether an input is turned away for being more contiguous or writable than this says."""
    symbols: tuple[int | None, ...] = ()
    """By axis. Inputs' sizes that have the same symbol are equal, and at least 2."""
    cls: Any = np.ndarray
    """Of an input."""
    is_jax: bool = False
    """Whether it is a JAX array instead, of which the code sees a copy."""


@frozen
class Collection:
    """A tuple, namedtuple, list or dict, or else an object with the attributes `keys`."""

    cls: type
    items: tuple[Layout, ...]
    keys: tuple[Any, ...] | None = None
    by_attribute: bool = False
    """Whether it is a builtin object, such as a bound method, of which only `keys` matter."""


@frozen
class OneOf:
    """A result that is one of these. Its value is a tuple: which one it is, then each of them."""

    items: tuple[Scalar, ...]


@frozen
class Rows:
    """A table, held as the interpreter holds one. The front end's adapter makes and reads these.

    If the program may write an input table, what it then holds is appended to the list.
    """

    type: Table


@frozen
class Anything:
    """An input of which the entry checks only the class. Its value is the empty tuple."""

    cls: type


Layout: TypeAlias = Fixed | Scalar | NDArray | Collection | OneOf | Rows | Anything


def jax_layout(value: Any) -> Scalar | NDArray | None:
    """Of a JAX array, or of the shape and dtype that stand for one."""
    jax = sys.modules.get("jax")
    if not (jax and isinstance(value, (jax.Array, jax.ShapeDtypeStruct)) and value.dtype in DTYPES):
        return None
    if value.shape:
        return NDArray(Ref(value.dtype, tuple(value.shape), True), is_jax=True)
    is_python_int = value.weak_type and value.dtype == np.int64
    return Scalar(int if is_python_int else value.dtype.type, value.dtype, is_jax=True)


@dataclass(frozen=True, eq=False)
class Lookup:
    """Where something that the code reads lives: a global, a closure's cell, a default."""

    holder: Any
    key: str

    def get(self) -> Any:
        if isinstance(self.holder, Mapping):
            return self.holder.get(self.key, MISSING)
        try:
            return getattr(self.holder, self.key)
        except (AttributeError, ValueError):  # An empty cell raises ValueError.
            return MISSING


RECALL: ContextVar[Callable[[object, Lookup], Any] | None] = ContextVar(
    "anfora.recall", default=None
)
"""While it is set, lookups are compiled to ask it, by a name for their place, for their values."""
IS_REPLAYING: ContextVar[bool] = ContextVar("anfora.is_replaying", default=False)
"""Whether the running code has run before, and has already printed what it prints."""


class Recalled(dict[str, Any]):
    """Holds the value of another lookup, as `RECALL` gives it."""

    def __init__(self, place: object, lookup: Lookup) -> None:
        self._place, self._lookup = place, lookup

    def get(self, *_: object) -> Any:
        recall = RECALL.get()
        return recall(self._place, self._lookup) if recall else self._lookup.get()

    __getitem__ = get


@dataclass
class Translation:
    """A function as IR. The entry's parameters are the arguments, then the lookups."""

    program: Program
    arguments: list[Layout]
    lookups: list[tuple[Lookup, Layout]]
    result: Layout
    adapt: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda entry: entry
    """Turns a function that keeps to these layouts into one of the user's own objects."""
    uses_mpi: bool = False
    comparisons: frozenset[Position] = frozenset()
    """Where the user's own code, and not the library, compares."""

    @property
    def start(self) -> Position | None:
        """Where the user's function is defined."""
        return self.program.entry.output.position


def is_compared_by_value(value: Any) -> bool:
    if isinstance(value, float):
        return bool(value)  # Zeros of either sign are equal.
    kinds = str, bytes, int, np.integer, np.bool_, range, np.dtype, tuple, set, frozenset
    return isinstance(value, kinds)


def overlaps_itself(array: Any) -> bool:
    """False if each axis steps past all that the axes with smaller steps can reach."""
    reach = array.itemsize
    for step, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and step < reach:
            return bool(array.size)
        reach += step * (size - 1)
    return False
