"""Generates the code that checks arguments against their layouts and reads their values."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from anfora.boundary.contents import Container
from anfora.boundary.fields import ITEMS, container_base, slot_names
from anfora.boundary.signature import (
    Anything,
    Collection,
    Fixed,
    Layout,
    Lookup,
    NDArray,
    OneOf,
    Rows,
    Scalar,
    is_compared_by_value,
)
from anfora.ir.types import BOOL, DType, Ref, part_dtype
from anfora.llvm import runtime
from anfora.llvm.code import I8, I32, I64, POINTER, VOID, Integer, Value, memory_type
from anfora.llvm.values import View, dense_strides
from anfora.native.cpython import offsets
from anfora.native.cpython.holding import Borrower
from anfora.native.cpython.objects import Objects

_EQUAL = 2
_FOREIGN_ORDER = ord(">" if sys.byteorder == "little" else "<")


@dataclass
class Input:
    """An array that the caller passed."""

    path: tuple[int, ...]
    """The position of its argument or lookup, and then its position in each container."""
    array: Value
    dtype: DType
    view: View


class Unboxer:
    """Unboxes a call's inputs, and jumps to the label `miss` if one does not fit its layout.

    The `holder` takes objects out of their containers. By default it borrows them.
    """

    def __init__(self, objects: Objects, miss: str, holder: Borrower | None = None) -> None:
        self._objects, self._code, self._miss = objects, objects.code, miss
        self._holder = holder or Borrower(objects)
        self.inputs: list[Input] = []
        self.met: dict[tuple[int, ...], Value] = {}
        """The object at each path."""
        self._symbols: dict[int, Value] = {}
        """The first size that was read for each symbolic size, which the others must equal."""

    def require(self, condition: Value) -> None:
        """Jump to `miss` unless the condition holds."""
        with self._code.when(~condition, rarely=True):
            self._code.jump(self._miss)

    def look_up(self, lookup: Lookup, arguments: Sequence[Value]) -> Value:
        """The present object of a lookup, or `MISSING`."""
        objects = self._objects
        holder = arguments[lookup.holder] if type(lookup.holder) is int else objects[lookup.holder]
        key = objects[sys.intern(lookup.key)]
        if type(lookup.holder) in (dict, int):
            return self._holder.value_at(holder, key)
        getter = "PyObject_GetItem" if isinstance(lookup.holder, Mapping) else "PyObject_GetAttr"
        return self._holder.take(objects.call(getter, holder, key))

    def unbox(self, item: Value, layout: Layout, path: tuple[int, ...]) -> Any:
        """Check an object against its layout, and give its value. A table is left for later."""
        self.met[path] = item
        if isinstance(layout, Fixed):
            self.require_fixed(item, layout.value)
            return ()
        if isinstance(layout, Rows):
            return ()
        assert not isinstance(layout, OneOf | Container)
        self.require_class(item, layout.cls)
        return self._contents(item, layout, path)

    def _contents(self, item: Value, layout: Any, path: tuple[int, ...]) -> Any:
        """As `unbox`, for an object that is known to be of the layout's class or of a subclass."""
        if isinstance(layout, Anything):
            return ()
        if isinstance(layout, Scalar):
            return self.number(item, layout)
        if isinstance(layout, NDArray):
            return self._array(item, layout, path)
        pairs = enumerate(zip(self._items(item, layout), layout.items, strict=True))
        own = len(layout.items) - 1 if container_base(layout.cls) else None  # That of `ITEMS`.
        return tuple(
            (self._contents if n == own else self.unbox)(*pair, (*path, n)) for n, pair in pairs
        )

    def require_class(self, item: Value, cls: type) -> None:
        self.require(self._code.load(POINTER, item, offsets.TYPE).equals(self._objects[cls]))

    def require_fixed(self, item: Value, value: Any) -> None:
        code, expected = self._code, self._objects[value]
        if not is_compared_by_value(value):
            self.require(item.equals(expected))
            return
        with code.when(item.differs(expected)):
            self.require_class(item, type(value))
            how = code.constant(I32, _EQUAL)
            answer = code.call(I32, "PyObject_RichCompareBool", item, expected, how)
            with code.when(answer < 0, rarely=True):  # The items of a tuple may not compare.
                code.call(VOID, "PyErr_Clear")
            self.require(answer.equals(1))

    def number(self, item: Value, layout: Scalar) -> Any:
        """The value of a number that is known to be of the layout's class."""
        code = self._code
        if layout.cls is bool:
            return item.equals(self._objects[True])
        if layout.cls is int:
            overflow = code.slot(I32)
            value = code.call(I64, "PyLong_AsLongLongAndOverflow", item, overflow)
            self.require(code.load(I32, overflow).equals(0))
            return value
        if layout.dtype.kind == "c":
            part = part_dtype(layout.dtype)
            places = offsets.SCALAR_VALUE, offsets.SCALAR_VALUE + part.itemsize
            return tuple(code.load(memory_type(part), item, place) for place in places)
        value = code.load(memory_type(layout.dtype), item, offsets.SCALAR_VALUE)
        return value.differs(0) if layout.dtype == BOOL else value

    def _array(self, array: Value, layout: NDArray, path: tuple[int, ...]) -> View:
        code, type_ = self._code, layout.type
        flags = offsets.WRITEABLE * layout.writable | offsets.C_CONTIGUOUS * type_.contiguous
        tested = offsets.WRITEABLE | offsets.C_CONTIGUOUS if layout.is_exact else flags
        self.require_array(array, layout, tested, flags)
        for axis, symbol in enumerate(layout.symbols):
            if symbol is not None:
                size = code.load(I64, code.load(POINTER, array, offsets.ARRAY_SHAPE), 8 * axis)
                self.require(size.equals(self._symbols.setdefault(symbol, size)) & (size > 1))
        view = borrowed_view(array, type_, code.slot(f"[{runtime.HEADER_BYTES} x {I8}]"))
        if layout.is_exact and type_.dtype.kind in "iu":  # `longlong` only equals int64.
            dtype = code.load(POINTER, array, offsets.ARRAY_DTYPE)
            self.require(code.load(I32, dtype, offsets.DTYPE_NUMBER).equals(type_.dtype.num))
        self.inputs.append(Input(path, array, type_.dtype, view))
        return self.inputs[-1].view

    def require_array(self, array: Value, layout: NDArray, tested: int, flags: int) -> None:
        """Require an aligned array of the layout's type, with just `flags` of those `tested`."""
        code, type_ = self._code, layout.type
        self._require_dtype(code.load(POINTER, array, offsets.ARRAY_DTYPE), type_.dtype)
        self.require(code.load(I32, array, offsets.ARRAY_RANK).equals(len(type_.shape)))
        found = code.load(I32, array, offsets.ARRAY_FLAGS)
        self.require((found & (tested | offsets.ALIGNED)).equals(flags | offsets.ALIGNED))
        sizes = code.load(POINTER, array, offsets.ARRAY_SHAPE)
        for axis, known in enumerate(type_.shape):
            if known is not None:
                self.require(code.load(I64, sizes, 8 * axis).equals(known))

    def _require_dtype(self, found: Value, dtype: Any) -> None:
        code = self._code
        number = code.load(I32, found, offsets.DTYPE_NUMBER)
        first, *synonyms = {np.dtype(c).num for c in np.typecodes["All"] if np.dtype(c) == dtype}
        is_same = number.equals(first)
        for synonym in synonyms:
            is_same |= number.equals(synonym)
        self.require(
            is_same & code.load(I8, found, offsets.DTYPE_BYTE_ORDER).differs(_FOREIGN_ORDER)
        )

    def _items(self, item: Value, layout: Collection) -> list[Value]:
        objects, code, count = self._objects, self._code, len(layout.items)
        if layout.keys is None and layout.cls is list:
            length, items = self._holder.list_items(item, count)
            self.require(length.equals(count))
            return list(items)
        if layout.keys is None:
            self.require(code.load(I64, item, offsets.SIZE).equals(count))
            return [objects.tuple_item(item, n) for n in range(count)]
        if layout.cls is dict:
            return self._values(item, layout.keys)
        if layout.cls is MappingProxyType:
            return [code.load(POINTER, item, offsets.PROXY_MAPPING)]
        names = layout.keys if layout.by_attribute else slot_names(layout.cls)
        slots = (objects.call("PyObject_GenericGetAttr", item, objects[k]) for k in names)
        found = [self._holder.take(slot) for slot in slots]
        if layout.cls.__dictoffset__ and not layout.by_attribute:
            attributes = self._holder.take(objects.call("PyObject_GenericGetDict", item, code.null))
            keys = tuple(key for key in layout.keys[len(names) :] if key != ITEMS)
            found += self._values(attributes, keys)
        return [*found, item] if container_base(layout.cls) else found

    def _values(self, table: Value, keys: tuple[Any, ...]) -> list[Value]:
        length, pairs = self._holder.dict_items(table, len(keys))
        self.require(length.equals(len(keys)))
        values = []
        for expected, (key, value) in zip(keys, pairs, strict=True):
            self.require_fixed(key, expected)
            values.append(value)
        return values


def borrowed_view(array: Value, type_: Ref, header: Value) -> View:
    """A view of a NumPy array's own memory. `header` stands for its block, never freed."""
    array.code.store(header, runtime.ENDLESS_COUNT)
    array.code.store(header, array, runtime.HEADER_OBJECT)
    return view_of(array, type_, header)


def view_of(array: Value, type_: Ref, header: Value) -> View:
    """As `borrowed_view`, with a header that is filled in already."""
    code = array.code

    def row(offset: int) -> list[Value]:
        start = code.load(POINTER, array, offset)
        return [code.load(I64, start, 8 * axis) for axis in range(len(type_.shape))]

    pairs = zip(row(offsets.ARRAY_SHAPE), type_.shape, strict=True)
    shape: list[Integer] = [size if known is None else known for size, known in pairs]
    dtype, is_complex = part_dtype(type_.dtype), type_.dtype.kind == "c"
    shape += [2] * is_complex
    strides = dense_strides(shape)
    if not type_.contiguous:
        strides = (
            *(step / dtype.itemsize for step in row(offsets.ARRAY_STRIDES)),
            *[1] * is_complex,
        )
    return View(dtype, header, code.load(POINTER, array, offsets.ARRAY_DATA), tuple(shape), strides)
