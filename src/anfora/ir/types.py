"""The types of IR values."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from anfora.ir.literals import Spelled, dtype_text, literal_text

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int | None, ...]
"""One entry per axis: a size, or None where only the running program knows it."""

BOOL: DType = np.dtype(np.bool_)
INT: DType = np.dtype(np.int64)
FLOAT: DType = np.dtype(np.float64)
COMPLEX: DType = np.dtype(np.complex128)
DTYPES: frozenset[DType] = frozenset(
    map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"])
)
"""`longlong` equals `i8`, and the IR takes it as that. Types keep which it is, for results."""


def part_dtype(dtype: DType) -> DType:
    """The dtype of a number's real part."""
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


class InvalidIRError(Exception):
    """IR breaks a rule of typing or structure. `node` is the statement at fault, if known."""

    __module__ = "anfora.ir"

    def __init__(self, message: str, node: Any = None) -> None:
        super().__init__(message)
        self.node = node


def expect(condition: object, fault: str, *details: object) -> None:
    """Raise `InvalidIRError` unless the condition holds.

    `details` fill the braces in `fault` only then, since spelling out a type is slow.
    """
    if not condition:
        raise InvalidIRError(fault.format(*details) if details else fault)


class Type(Spelled):
    """The base of all IR types. They are immutable, and compare by value."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Array(Type):
    """What tensors and references have in common."""

    dtype: DType
    shape: Shape

    @property
    def size(self) -> int | None:
        """The number of elements, or None if only the running program knows it."""
        known = [size for size in self.shape if size is not None]
        return math.prod(known) if len(known) == len(self.shape) else None

    def __str__(self) -> str:
        name = dtype_text(self.dtype)
        sizes = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{name}[{sizes}]" if self.shape else name


class Tensor(Array):
    """An immutable array value. A scalar is a tensor with no axes."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Ref(Array):
    """A view of mutable memory. `contiguous` promises C order without gaps."""

    contiguous: bool = True

    def __str__(self) -> str:
        return f"{'ref' if self.contiguous else 'strided'}<{Array.__str__(self)}>"


@dataclass(frozen=True, slots=True)
class Aggregate(Type):
    """A fixed number of items, each with a type of its own."""

    items: tuple[Type, ...]


class Tuple(Aggregate):
    __slots__ = ()

    def __str__(self) -> str:
        return f"({_listed(self.items)})"


class List(Aggregate):
    """A list whose length is known at compile time."""

    __slots__ = ()

    def __str__(self) -> str:
        return f"list({_listed(self.items)})"


@dataclass(frozen=True, slots=True)
class Keyed(Aggregate):
    """An aggregate with a key for each item."""

    keys: tuple[Any, ...]

    def __str__(self) -> str:
        pairs = ", ".join(
            f"{literal_text(k)}: {t}" for k, t in zip(self.keys, self.items, strict=True)
        )
        return f"{type(self).__name__.lower()}({pairs})"


class Dict(Keyed):
    """A dict whose keys are known at compile time."""

    __slots__ = ()


class Record(Keyed):
    """An object's attributes, by name."""

    __slots__ = ()


class Keyword(Keyed):
    """One argument, passed by name."""

    __slots__ = ()


class Env(Keyed):
    """Cotangents of captured scalars. Any of the keys may be absent from a value."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Tape(Type):
    """A growing list of records. The label tells apart tapes whose records look alike."""

    label: int
    fields: tuple[Type, ...]

    def __str__(self) -> str:
        return f"tape{self.label}({_listed(self.fields)})"


@dataclass(frozen=True, slots=True)
class Table(Type):
    """Mutable memory for a run-time number of records, of real scalars, references and tables."""

    fields: tuple[Type, ...]

    def __str__(self) -> str:
        return f"table({_listed(self.fields)})"


POINTERS = (Ref, Table)
"""The types whose values are memory that may have other names."""


@dataclass(frozen=True, slots=True)
class Function(Type):
    parameters: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        return f"fn({_listed(self.parameters)}) -> ({_listed(self.results)})"


UNIT = Tuple(())


@lru_cache(maxsize=None, typed=True)
def scalar(dtype: DType) -> Tensor:
    return Tensor(dtype, ())


def is_scalar(type_: Type) -> bool:
    return isinstance(type_, Tensor) and not type_.shape


def is_real_scalar(type_: Type) -> bool:
    return isinstance(type_, Tensor) and not type_.shape and type_.dtype.kind != "c"


def has_axes(type_: Type) -> bool:
    """Whether this is a tensor other than a scalar."""
    return isinstance(type_, Tensor) and bool(type_.shape)


def _listed(types: tuple[Type, ...]) -> str:
    return ", ".join(map(str, types))
