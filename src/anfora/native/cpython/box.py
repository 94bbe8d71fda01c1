"""Generates the code that makes Python objects of results.

Each step gives a new reference, or null with an exception set, and passes a null on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anfora.boundary.contents import Container
from anfora.boundary.signature import Collection, Fixed, Layout, NDArray, OneOf, Rows, Scalar
from anfora.ir.types import BOOL, POINTERS, Table
from anfora.llvm import tables
from anfora.llvm.code import I1, I8, I32, I64, POINTER, Integer, Value
from anfora.llvm.values import View
from anfora.native.cpython import offsets
from anfora.native.cpython.objects import Objects
from anfora.native.cpython.unbox import Input
from anfora.native.runtime import ledger as ledgers


class Boxer:
    """Boxes the results of one call. A result that is one of `inputs` is that very array.

    If containers cross in native code, there is a `ledger`, and `make` gives a table's container.
    """

    def __init__(
        self,
        objects: Objects,
        inputs: Sequence[Input],
        ledger: Value | None = None,
        make: Callable[[Value, Container], Value] | None = None,
    ) -> None:
        self._objects, self._code, self._inputs = objects, objects.code, inputs
        self._ledger, self._make = ledger, make
        self._has_failed = self._code.spill(self._code.constant(I1, False))

    def box(self, value: Any, layout: Layout) -> Value:
        """The Python object for a value with this layout."""
        if isinstance(layout, Fixed):
            return self._objects.increfed(self._objects[layout.value])
        if isinstance(layout, Scalar):
            return self.number(value, layout)
        if isinstance(layout, NDArray):
            return self._array(value, layout)
        if isinstance(layout, Rows):
            return self._table(value, layout.type)
        if isinstance(layout, Container) and self._make:
            return self._make(value, layout)
        if isinstance(layout, OneOf):
            (which, *options), result = value, self._code.slot(POINTER)
            for n, pair in enumerate(zip(options, layout.items, strict=True)):
                with self._code.when(which.equals(n)):
                    self._code.store(result, self.number(*pair))
            return self._code.load(POINTER, result)
        assert isinstance(layout, Collection)
        return self.collection(
            [self.box(*x) for x in zip(value, layout.items, strict=True)], layout
        )

    def collection(self, items: list[Value], layout: Collection) -> Value:
        """A collection of these new references, which it takes over."""
        return self._from(items, lambda: self._collection(items, layout))

    def _from(self, parts: Sequence[Value], make: Callable[[], Value]) -> Value:
        """Make an object of parts, unless one is null, and then let go of them."""
        code = self._code
        result, is_whole = code.spill(code.null), code.constant(I1, True)
        for part in parts:
            is_whole &= part.differs(None)
        with code.when(is_whole):
            code.store(result, make())
        self._objects.decref(*parts)
        with code.when(code.load(POINTER, result).equals(None), rarely=True):
            code.store(self._has_failed, code.constant(I1, True))
        return code.load(POINTER, result)

    def number(self, value: Any, layout: Scalar) -> Value:
        """The Python number or NumPy scalar for a value."""
        objects, code = self._objects, self._code
        if layout.cls is bool:
            return objects.increfed(code.select(value, objects[True], objects[False]))
        if layout.cls in (int, float):
            maker = "PyLong_FromLongLong" if layout.cls is int else "PyFloat_FromDouble"
            return objects.call(maker, value)
        if layout.cls is complex:
            return objects.call("PyComplex_FromDoubles", *value)
        if layout.dtype.kind == "c":
            memory = code.slot(f"[2 x {I64}]")
            for n, part in enumerate(value):
                code.store(memory, part, n * layout.dtype.itemsize // 2)
        else:
            memory = code.spill(value.to("zext", I8) if layout.dtype == BOOL else value)
        return objects.call("PyArray_Scalar", memory, objects[layout.dtype], code.null)

    def _row(self, values: Sequence[Integer]) -> Value:
        """The address of these words, stored side by side on the stack."""
        row = self._code.slot(f"[{len(values)} x {I64}]")
        for n, value in enumerate(values):
            self._code.store(row, value, 8 * n)
        return row

    def _array(self, view: View, layout: NDArray) -> Value:
        objects, code = self._objects, self._code
        result, done = code.slot(POINTER), code.label()
        for given in self._inputs:
            if given.dtype == layout.type.dtype and len(given.view.shape) == len(view.shape):
                with code.when(self._is_same(given.view, view)):
                    code.store(result, objects.increfed(given.array))
                    code.jump(done)
        owner = objects.call("anfora_export", view.block)
        code.store(result, self._from([owner], lambda: self._new_array(view, layout, owner)))
        code.start(done)
        return code.load(POINTER, result)

    def _is_same(self, first: View, second: View) -> Any:
        is_same = first.block.equals(second.block) & first.data.equals(second.data)
        for a, b in zip(first.shape + first.strides, second.shape + second.strides, strict=True):
            is_same &= self._code.integer(a).equals(b)
        return is_same

    def _new_array(self, view: View, layout: NDArray, owner: Value) -> Value:
        objects, code = self._objects, self._code
        array = objects.call(
            "PyArray_NewFromDescr",
            objects[np.ndarray],
            objects.increfed(objects[layout.type.dtype]),
            code.constant(I32, len(layout.type.shape)),
            self._row(view.shape),
            self._row([stride * view.dtype.itemsize for stride in view.strides]),
            view.data,
            code.constant(I32, offsets.WRITEABLE * layout.writable),
            code.null,
        )
        with code.when(array.differs(None)):
            code.call(I32, "PyArray_SetBaseObject", array, objects.increfed(owner))
        return ledgers.call(POINTER, "array", self._ledger, array, owner) if self._ledger else array

    def _table(self, table: Value, type_: Table) -> Value:
        """A table as a list, like the interpreter's but with bytes for each scalar column.

        A table that is reached twice is boxed once.
        """
        objects, code = self._objects, self._code
        result, done = code.slot(POINTER), code.label()
        # After a failure, what was made before may be gone.
        has_failed = code.load(I1, self._has_failed)
        with code.when(has_failed | code.load(POINTER, table, tables.BOXED).equals(None)):
            capacity = code.load(I64, table, tables.CAPACITY)
            items = [objects.call("PyLong_FromLongLong", capacity), objects.increfed(objects[None])]
            for n, field in enumerate(type_.fields):
                items.append(self._column(tables.Field(table, type_, n), field, capacity))
            rows = self._from(items, lambda: self._collection(items, Collection(list, ())))
            code.store(table, rows, tables.BOXED)
            code.store(result, rows)
            code.jump(done)
        code.store(result, objects.increfed(code.load(POINTER, table, tables.BOXED)))
        code.start(done)
        return code.load(POINTER, result)

    def _column(self, field: tables.Field, type_: Any, count: Value) -> Value:
        objects, code = self._objects, self._code
        if not isinstance(type_, POINTERS):
            size = count * type_.dtype.itemsize
            return objects.call("PyBytes_FromStringAndSize", field.view().data, size)
        layout = Rows(type_) if isinstance(type_, Table) else NDArray(type_)
        items = objects.call("PyList_New", count)
        result = code.spill(items)
        with code.loop(code.select(items.equals(None), 0, count)) as (record, done):
            item = code.spill(objects[None])
            with code.when(field.block(record).equals(None)):
                objects.increfed(objects[None])
            with code.when(field.block(record).differs(None)):
                code.store(item, self.box(field.read(record), layout))
            with code.when(code.load(POINTER, item).equals(None), rarely=True):
                objects.decref(items)
                code.store(result, code.null)
                code.jump(done)
            code.call(I32, "PyList_SetItem", items, record, code.load(POINTER, item))
        return code.load(POINTER, result)

    def _collection(self, items: list[Value], layout: Collection) -> Value:
        objects, code = self._objects, self._code
        if layout.keys is None:
            packed = self._packed(items)
            if layout.cls is tuple:
                return packed
            if layout.cls is list:
                return self._from([packed], lambda: objects.call("PySequence_List", packed))
            return self._from([packed], lambda: self.new(tuple, layout.cls, packed))
        is_dict = layout.cls is dict
        target = objects.call("PyDict_New") if is_dict else self.new(object, layout.cls)
        result = code.spill(target)
        setter = "PyDict_SetItem" if is_dict else "PyObject_GenericSetAttr"
        for key, item in zip(layout.keys, items, strict=True):
            with code.when(code.load(POINTER, result).differs(None)):
                with code.when(code.call(I32, setter, target, objects[key], item).differs(0)):
                    objects.decref(target)
                    code.store(result, code.null)
        return code.load(POINTER, result)

    def _packed(self, items: Sequence[Value]) -> Value:
        packed = self._objects.call("PyTuple_New", len(items))
        with self._code.when(packed.differs(None)):
            for n, item in enumerate(items):
                self._code.store(packed, self._objects.increfed(item), offsets.TUPLE_ITEMS + 8 * n)
        return packed

    def new(self, base: type, cls: type, *args: Value) -> Value:
        """An instance made without running any of its class's own code."""
        return self.call(base.__new__, self._objects[cls], *args)

    def call(self, function: Any, *args: Value) -> Value:
        """Call a Python function on borrowed references."""
        row, code = self._row(args), self._code
        return self._objects.call(
            "PyObject_Vectorcall", self._objects[function], row, len(args), code.null
        )
