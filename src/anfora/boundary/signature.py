"""How Python objects map to the entry graph's values, and what a compiled variant assumes.

The front end makes these descriptions. A back end checks and converts objects by them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anfora.boundary.contents import Container, TableInputs
from anfora.errors import Position
from anfora.ir import Program
from anfora.ir.types import DTYPES, DType, Ref, Table
from anfora.support.frozen import frozen

MISSING: Any = object()
"""What a lookup gives where there is nothing."""


MISMATCH: Any = object()
"""What a variant returns, before anything has run, for a call that it was not made for."""
OVERLAP: Any = object()
"""Returned in place of `MISMATCH` if the only trouble is that a written array overlaps another."""


@frozen
class Fixed:
    """Just this object, or an equal number, string, tuple or set. Its IR value is `()`."""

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
    """An array, whose IR value is a reference."""

    type: Ref
    writable: bool = True
    is_exact: bool = True
    """Whether an input is turned away for being more contiguous or writable than this says, or
    for being `longlong` where this says int64."""
    symbols: tuple[int | None, ...] = ()
    """For each axis, the symbol of its size or None. Sizes of one symbol are equal, and over 1."""
    cls: Any = np.ndarray
    """The exact class of an input: `np.ndarray` or `np.memmap`."""
    is_jax: bool = False
    """Whether it is a JAX array instead, of which the code sees a copy."""


@frozen
class Collection:
    """A tuple, namedtuple, list or dict, or else an object with the attributes `keys`."""

    cls: type
    items: tuple[Layout, ...]
    keys: tuple[Any, ...] | None = None
    """The dict's keys or the attributes' names, beside `items`. None for a sequence."""
    by_attribute: bool = False
    """Whether it is a builtin object, such as a bound method, of which only `keys` matter."""


@frozen
class OneOf:
    """A result that is one of these. Its IR value is a tuple: which one, then each of them."""

    items: tuple[Scalar, ...]


@frozen
class Rows:
    """A table, held as the interpreter holds one. The front end's adapter makes and reads these.

    That is a Python list. If the program may write an input table, the entry appends the table's
    final state to the list.
    """

    type: Table


@frozen
class Anything:
    """An input of which the entry checks only the class. Its IR value is `()`."""

    cls: type


Layout: TypeAlias = Fixed | Scalar | NDArray | Collection | OneOf | Rows | Anything | Container
"""How a Python object maps to IR values, and what each call checks of it.

A `Container` is only the layout of a result. Among the inputs, it has a `TableInput`.
"""


def jax_layout(value: Any) -> Scalar | NDArray | None:
    """The layout of a JAX array, or of a `ShapeDtypeStruct`. None for anything else."""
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
    """A mapping that has `key` as a key, or an object that has it as an attribute.

    An int is the position of an argument that is a dict. Only the entry can read such a lookup.
    """
    key: str

    def get(self) -> Any:
        """The present value, or `MISSING`."""
        if isinstance(self.holder, Mapping):
            return self.holder.get(self.key, MISSING)
        try:
            return getattr(self.holder, self.key)
        except (AttributeError, ValueError):  # An empty cell raises ValueError.
            return MISSING


RECALL: ContextVar[Callable[[object, Lookup], Any] | None] = ContextVar(
    "anfora.recall", default=None
)
"""A hook by which a call is recorded and replayed: `recall(place, lookup)` gives a lookup's value.

`place` identifies the lookup from one compilation to the next. Only code that was compiled while
the hook was set goes through it.
"""
IS_REPLAYING: ContextVar[bool] = ContextVar("anfora.is_replaying", default=False)
"""Whether the running code has run before, and has already printed what it prints."""


class Recalled(dict[str, Any]):
    """A holder that passes each read of `lookup` through `RECALL`, if that is set."""

    def __init__(self, place: object, lookup: Lookup) -> None:
        self._place, self._lookup = place, lookup

    def get(self, *_: object) -> Any:
        recall = RECALL.get()
        return recall(self._place, self._lookup) if recall else self._lookup.get()

    __getitem__ = get


class Inputs(NamedTuple):
    """What a variant takes, for the log of compilations."""

    arguments: tuple[Layout, ...]
    lookups: tuple[tuple[str, Layout], ...]
    """Each with its name."""
    start: Position | None


@dataclass
class Translation:
    """A function as IR. The entry's parameters are the arguments, the lookups and the tables."""

    program: Program
    arguments: list[Layout]
    lookups: list[tuple[Lookup, Layout]]
    result: Layout
    adapt: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda entry: entry
    """Wraps the entry, which keeps to these layouts, as a function of the user's own objects."""
    uses_mpi: bool = False
    may_trap: bool = False
    """Whether a run may raise `TrapError`."""
    keeps_host_state: bool = False
    """Whether a call needs a `HostState`, as it does for traps, host ops and handles."""
    comparisons: frozenset[Position] = frozenset()
    """The positions of the comparisons in the user's own code, and not the library's."""
    constants: Sequence[Any] = ()
    """The holders of the lookups that give arrays which were computed while compiling."""
    stands_alone: bool = False
    """Whether the entry needs no wrapper, and its lookups are all that it depends on."""
    tables: TableInputs = field(default_factory=TableInputs)
    """The containers, among the arguments and lookups, that the entry itself reads into tables."""
    tables_for_interpreter: Callable[[Sequence[Any]], list[Any]] = lambda arguments: []
    """Gives those tables for a call's arguments, as the interpreter holds them."""

    @property
    def inputs(self) -> Inputs:
        parameters = self.program.entry.parameters[len(self.arguments) :]
        pairs = zip(parameters[: len(self.lookups)], self.lookups, strict=True)
        named = tuple((parameter.name, layout) for parameter, (_, layout) in pairs)
        return Inputs(tuple(self.arguments), named, self.start)

    @property
    def start(self) -> Position | None:
        """Where the user's function is defined."""
        return self.program.entry.output.position


def is_compared_by_value(value: Any) -> bool:
    """Whether the layout `Fixed(value)` accepts an equal object too, and not only this one."""
    if isinstance(value, float):
        return bool(value)  # 0.0 equals -0.0, so a zero must be the very object.
    classes = str, bytes, int, np.integer, np.bool_, range, np.dtype, tuple, set, frozenset
    return isinstance(value, classes)


def overlaps_itself(array: Any) -> bool:
    """Whether two elements of an array may share memory.

    They cannot if each axis steps past all that the axes with smaller steps can reach.
    """
    reach = array.itemsize
    for step, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and step < reach:
            return bool(array.size)
        reach += step * (size - 1)
    return False
