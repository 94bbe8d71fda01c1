"""Vectors in registers: scalar `emit` rules applied to all lanes, and masked memory accesses."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from anfora.ir.types import BOOL
from anfora.llvm.code import (
    I1,
    I8,
    I32,
    I64,
    LANES,
    POINTER,
    VOID,
    Code,
    Integer,
    Value,
    memory_type,
    vector_of,
    width_of,
)
from anfora.llvm.values import View, times

_SCALAR = re.compile(r"\b(double|float|i\d+)\b")
_SUFFIX = re.compile(r"\.([fi]\d+)\b")
_FLOAT_SUFFIXES = {"double": "f64", "float": "f32"}


def _is_vector(value: Value) -> bool:
    return value.type.startswith("<")


def _item_type(vector: Value) -> str:
    return vector.type[:-1].split(" x ")[1]


def _suffix(item: str, width: int) -> str:
    """How an intrinsic's name spells a vector of this type."""
    return f"v{width}{_FLOAT_SUFFIXES.get(item, item)}"


def splat(value: Value, width: int = LANES) -> Value:
    """A vector as it is, or a scalar in every lane."""
    if _is_vector(value):
        return value
    code, type_ = value.code, vector_of(value.type, width)
    if not value.text.startswith("%"):
        return Value(code, type_, f"splat ({value})")
    first = code.emit(type_, f"insertelement {type_} poison, {value}, i64 0")
    order = f"{vector_of(I32, width)} zeroinitializer"
    return code.emit(type_, f"shufflevector {first}, {type_} poison, {order}")


def lane_numbers(code: Code, width: int = LANES) -> Value:
    return Value(code, vector_of(I64, width), f"<{', '.join(f'i64 {n}' for n in range(width))}>")


def extract(vector: Value, lane: Value) -> Value:
    return vector.code.emit(_item_type(vector), f"extractelement {vector}, {lane}")


def reduce(how: str, vector: Value) -> Value:
    """The lanes combined in any order. `how` is "add", or for integers "smax" or the like."""
    code, item = vector.code, _item_type(vector)
    suffix = _suffix(item, width_of(vector.type))
    if item not in _FLOAT_SUFFIXES:
        return code.call(item, f"llvm.vector.reduce.{how}.{suffix}", vector)
    name = f"llvm.vector.reduce.f{how}.{suffix}"
    code.mentions[name] = None
    code.module.externals[name] = f"declare {item} @{name}({item}, {vector.type})"
    return code.emit(item, f"call reassoc {item} @{name}({code.constant(item, -0.0)}, {vector})")


class _NeedsScalarsError(Exception):
    """An `emit` rule branches, or calls a routine that has no vector version."""


class _Lane(Value):
    """A vector that has the `type` of its items, so that a scalar's rule can work on it."""

    __slots__ = ()
    code: _AllLanes

    def __str__(self) -> str:
        return f"{self.code.spelled(self.type)} {self.text}"

    def to(self, instruction: str, type_: str) -> Value:
        return self.code.emit(type_, f"{instruction} {self} to {self.code.spelled(type_)}")


class _AllLanes(Code):
    """Writes to another function, with a vector in place of each scalar."""

    def __init__(self, real: Code, width: int) -> None:
        self._width = width
        self._real, self.module, self.mentions = real, real.module, real.mentions
        self.access_group, self.is_serial = "lanes", False

    def spelled(self, type_: str) -> str:
        return _SCALAR.sub(lambda found: vector_of(found[1], self._width), type_)

    def wrap(self, value: Value) -> Value:
        vector = splat(value, self._width)
        return _Lane(self, _item_type(vector), vector.text)

    def unwrap(self, value: Value) -> Value:
        return Value(self._real, self.spelled(value.type), value.text)

    def emit(self, type_: str, instruction: str) -> Value:
        return _Lane(self, type_, self._real.emit(type_, instruction).text)

    def constant(self, type_: str, value: Any) -> Value:
        return self.wrap(self._real.constant(type_, value))

    def call(self, result: str, name: str, *args: Integer, tail: str = "") -> Value:
        if name.startswith("llvm."):
            name = _SUFFIX.sub(rf".v{self._width}\1", name)
        elif (name := f"{name}.{self._width}") not in self.module.functions:
            raise _NeedsScalarsError
        operands = (self.unwrap(self.integer(arg)) for arg in args)
        return _Lane(self, result, self._real.call(self.spelled(result), name, *operands).text)

    def inline(self, write: Callable[..., Value], *args: Value) -> Value:
        name, types = f"{write.__name__}.{args[0].type}", [self.spelled(x.type) for x in args]
        if f"{name}.{self._width}" not in self.module.functions:
            helper = Code(self.module, f"{name}.{self._width}", types[0], types, "alwaysinline")
            inner = _AllLanes(helper, self._width)
            try:
                helper.finish(inner.unwrap(write(*map(inner.wrap, helper.parameters))))
            except _NeedsScalarsError:
                del self.module.functions[helper.name]
                raise
        return self.call(args[0].type, name, *args)

    def _fresh(self, prefix: str) -> NoReturn:
        """Every label, and every slot on the stack, would get its name here."""
        raise _NeedsScalarsError


def each_lane(code: Code, write: Callable[..., Value], result: str, *args: Value) -> Value:
    """`write(code, *scalars)` in every lane: as vector code if it can be, or else one by one."""
    width = max(width_of(x.type) for x in args)
    lanes = _AllLanes(code, width)
    try:
        return lanes.unwrap(write(lanes, *map(lanes.wrap, args)))
    except _NeedsScalarsError:
        results = code.slot(type_ := vector_of(result, width), alignment=64)
        with code.loop(width) as (lane, _):
            value = write(code, *(extract(x, lane) if _is_vector(x) else x for x in args))
            so_far = code.load(type_, results)
            code.store(results, code.emit(type_, f"insertelement {so_far}, {value}, {lane}"))
        return code.load(type_, results)


class Places:
    """An element of an array for each lane. `ops/lanes.py` says what the arguments mean."""

    def __init__(
        self,
        view: View,
        mask: Value,
        indices: Sequence[Value],
        along: int | None,
        width: int = LANES,
    ) -> None:
        self._code = code = view.data.code
        self._width = width
        self._view, self._mask, self._item = view, splat(mask, width), memory_type(view.dtype)
        pairs = list(zip(indices, view.strides, strict=True))
        self._first = view.moved(sum(times(i, stride) for i, stride in pairs if not _is_vector(i)))
        spread = [(i, stride) for i, stride in pairs if _is_vector(i)]
        self._are_adjacent = along is not None and not spread and view.strides[along] == 1
        if along is not None:
            spread.append((lane_numbers(code, width), view.strides[along]))
        self._offsets = splat(code.integer(0), width)
        for i, stride in () if self._are_adjacent else spread:
            self._offsets += code.binary("mul", i, splat(code.integer(stride), width))

    def _addresses(self) -> Value:
        text = f"getelementptr {self._item}, {self._first}, {self._offsets}"
        return self._code.emit(vector_of(POINTER, self._width), text)

    def _masked(self, adjacent: str, scattered: str) -> tuple[str, Value, Value]:
        """The name of an intrinsic, and the place and the alignment that it takes."""
        alignment = self._code.constant(I32, self._view.dtype.itemsize)
        if self._are_adjacent:
            return (
                f"llvm.masked.{adjacent}.{_suffix(self._item, self._width)}.p0",
                self._first,
                alignment,
            )
        name = f"llvm.masked.{scattered}.{_suffix(self._item, self._width)}.v{self._width}p0"
        return name, self._addresses(), alignment

    def read(self) -> Value:
        code, zeros = self._code, splat(self._code.constant(self._item, 0), self._width)
        name, *where = self._masked("load", "gather")
        values = code.call(zeros.type, name, *where, self._mask, zeros)
        if self._view.dtype == BOOL:
            return code.emit(vector_of(I1, self._width), f"icmp ne {values}, zeroinitializer")
        return values

    def write(self, values: Value) -> None:
        values = (
            values.to("zext", vector_of(I8, self._width)) if self._view.dtype == BOOL else values
        )
        name, *where = self._masked("store", "scatter")
        self._code.call(VOID, name, values, *where, self._mask)

    def add(self, values: Value) -> None:
        code = self._code
        if self._are_adjacent:
            how = "fadd" if self._item in _FLOAT_SUFFIXES else "add"
            self.write(code.binary(how, self.read(), values))
            return
        # A lane that does not take part adds to a spare word, which needs no branch.
        spare = splat(code.spill(code.integer(0)), self._width)
        addresses = code.emit(spare.type, f"select {self._mask}, {self._addresses()}, {spare}")
        for lane in map(code.integer, range(self._width)):
            place = extract(addresses, lane)
            code.store(place, code.load(self._item, place) + extract(values, lane))
