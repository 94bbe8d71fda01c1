"""How IR values are held in registers.

A scalar is a `Value`, a tuple a Python tuple, a tape or table the `Value` that points to its block,
and a reference a `View`. The only tensors with axes that are left by then are vectors.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from anfora.ir.types import BOOL, DType, Ref, Table, Tape, Tensor, Tuple, Type
from anfora.llvm.code import (
    I8,
    I64,
    POINTER,
    Code,
    Integer,
    Value,
    memory_type,
    register_type,
    vector_of,
)


@dataclass(frozen=True)
class View:
    """A reference. Strides count elements; what is known at compile time is a Python int."""

    dtype: DType
    block: Value
    """The header of the block that keeps the memory alive."""
    data: Value
    """The address of the first element."""
    shape: tuple[Integer, ...]
    strides: tuple[Integer, ...]

    def moved(self, elements: Integer) -> Value:
        """The address this many elements after the first."""
        return self.data.code.offset(self.data, elements, memory_type(self.dtype))

    def read(self) -> Value:
        """Load the first element."""
        value = self.data.code.load(memory_type(self.dtype), self.data)
        return value.differs(0) if self.dtype == BOOL else value

    def write(self, value: Value) -> None:
        """Store to the first element."""
        value.code.store(self.data, value.to("zext", I8) if self.dtype == BOOL else value)


def times(left: Integer, right: Integer) -> Integer:
    """A product of sizes, strides or indices, which never overflows."""
    if isinstance(left, int):
        if isinstance(right, int):
            return left * right
        left, right = right, left
    if isinstance(right, int) and right == 1:
        return left
    return left.code.binary("mul nsw", left, left.like(right))


def dense_strides(shape: Sequence[Integer]) -> tuple[Integer, ...]:
    """The strides of a C-contiguous array, in elements."""
    strides: list[Integer] = [1]
    for size in reversed(shape[1:]):
        strides.append(times(strides[-1], size))
    return tuple(reversed(strides))[: len(shape)]


def register_types(type_: Type) -> list[str]:
    """The registers that carry a value of this type from one graph to another."""
    if isinstance(type_, Tensor):
        item = register_type(type_.dtype)
        return [vector_of(item, type_.size or 0) if type_.shape else item]
    if isinstance(type_, (Tape, Table)):
        return [POINTER]
    if isinstance(type_, Tuple):
        return [register for item in type_.items for register in register_types(item)]
    assert isinstance(type_, Ref)
    strides = 0 if type_.contiguous else len(type_.shape)
    return [POINTER, POINTER, *[I64] * (type_.shape.count(None) + strides)]


def block_registers(type_: Type) -> list[bool]:
    """For each of `register_types`, whether it points to a counted block."""
    if isinstance(type_, Tuple):
        return [flag for item in type_.items for flag in block_registers(item)]
    return [n == 0 and kind == POINTER for n, kind in enumerate(register_types(type_))]


def storage_order(record: Tuple) -> list[int]:
    """The order of a record's registers in a tape or a table, where the runtime must find pointers.

    First come the blocks, those of references leading, and then the data of those references.
    """
    is_block, kinds = block_registers(record), register_types(record)
    is_data = [kind == POINTER and not flag for kind, flag in zip(kinds, is_block, strict=True)]
    has_data = [*is_data[1:], False]
    return sorted(
        range(len(kinds)), key=lambda n: (not is_block[n], not is_data[n], not has_data[n])
    )


def to_registers(code: Code, type_: Type, value: Any) -> list[Value]:
    """Flatten a value into the registers that `register_types` lists."""
    if isinstance(type_, Tuple):
        pairs = zip(type_.items, value, strict=True)
        return [register for pair in pairs for register in to_registers(code, *pair)]
    if not isinstance(type_, Ref):
        return [value]
    sizes = [size for size, known in zip(value.shape, type_.shape, strict=True) if known is None]
    strides = () if type_.contiguous else value.strides
    return [value.block, value.data, *map(code.integer, (*sizes, *strides))]


def from_registers(type_: Type, registers: Iterator[Value]) -> Any:
    """Rebuild a value from as many of the registers as its type takes."""
    if isinstance(type_, Tuple):
        return tuple(from_registers(item, registers) for item in type_.items)
    if not isinstance(type_, Ref):
        return next(registers)
    block, data = next(registers), next(registers)
    shape = tuple(next(registers) if size is None else size for size in type_.shape)
    strides = dense_strides(shape) if type_.contiguous else tuple(next(registers) for _ in shape)
    return View(type_.dtype, block, data, shape, strides)


def with_registers(value: Any, code: Code, bring: Callable[[Value], Any]) -> Any:
    """Another function's value, for use in `code`: each register is replaced by `bring` of it."""
    if isinstance(value, tuple):
        return tuple(with_registers(item, code, bring) for item in value)
    if isinstance(value, View):
        fields = value.block, value.data, value.shape, value.strides
        return View(value.dtype, *with_registers(fields, code, bring))
    if not isinstance(value, Value):
        return value
    return bring(value) if value.text.startswith("%") else Value(code, value.type, value.text)


def blocks_of(value: Any) -> list[Value]:
    """The counted blocks that a value points into."""
    if isinstance(value, tuple):
        return [block for item in value for block in blocks_of(item)]
    if isinstance(value, View):
        return [value.block]
    return [value] if value.type == POINTER else []
