"""Generates the code that checks the caller's containers, and fills tables with their contents.

Note [Crossing in native code]

Each kind among the inputs gets a function that takes an object and gives its table, or null if the
object does not fit the kind's layout. It holds the GIL and runs no Python code, with the collector
off, so it can borrow what it walks. What is used after that, the call's ledger owns.

A container that is met twice must give one table, so the ledger has a hash table of addresses. But
most items of a long list have no other reference than the list's, and cannot be met again:

    points = [Point(0.0), Point(1.0), origin]     only `points` and `origin` are hashed

That does not hold of an item of a tuple, since a tuple has no table, and is read each time it is
met. A table's `BOXED` word points to its container, which is how a result or a write gets the
caller's own object. Of a container that may be written, the function also takes a *snapshot*: a
copy of its record or rows, with which `writing.py` compares them after the call.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any

import numpy as np

from anfora.boundary.contents import (
    ArrayIn,
    Container,
    Either,
    Exactly,
    Item,
    NumberIn,
    Opaque,
    Record,
    Resizable,
    TableIn,
    TableInputs,
    TupleOf,
    containers_in,
    fields_in,
    parts_in,
)
from anfora.boundary.signature import MISSING, Lookup, NDArray, Scalar
from anfora.ir.types import BOOL, POINTERS, DType, Ref, Table
from anfora.llvm import runtime, tables
from anfora.llvm.code import DOUBLE, I1, I32, I64, POINTER, Value, register_type
from anfora.llvm.values import View, dense_strides
from anfora.native.cpython import offsets
from anfora.native.cpython.objects import Objects
from anfora.native.cpython.rows import Converters, Row, columns_of
from anfora.native.cpython.unbox import Unboxer, view_of
from anfora.native.cpython.writing import Writer
from anfora.native.runtime import ledger as ledgers

_COMPARED_BY_VALUE = str, int, range, np.integer, np.bool_


class Reader:
    """Reads one variant's tables. If it `owns_containers`, they may be used after the call."""

    def __init__(self, inputs: TableInputs, writer: Writer, *, owns_containers: bool) -> None:
        self.writer, self.owns_containers = writer, owns_containers
        self._inputs, self._functions = inputs, Converters("read", POINTER, [POINTER, POINTER, I1])
        self._containers = containers_in(*(given.container for given in inputs.given))
        self.checks_stores = any(container.is_written for container in self._containers)

    def read_inputs(
        self,
        objects: Objects,
        ledger: Value,
        met: Mapping[tuple[int, ...], Value],
        miss: str,
    ) -> list[Value]:
        """The inputs' tables. It jumps to `miss` if one does not fit, or with an exception set.

        `met` has the object at each path.
        """
        code = objects.code
        failed, done, found = code.label(), code.label(), []
        was_collecting, require = code.call(I32, "PyGC_Disable"), Unboxer(objects, failed).require

        def resume_collecting() -> None:
            with code.when(was_collecting.differs(0)):
                code.call(I32, "PyGC_Enable")

        self._make_blanks(ledger, failed)
        for holder, is_written in self._namespaces() if self.checks_stores else ():
            require(ledgers.call(I1, "claim", ledger, objects[holder], int(is_written)))
        for other in self._inputs.others:
            require(ledgers.call(I1, "exclude", ledger, container := met[other.path]))
            if self.checks_stores and other.cls is dict:
                require(ledgers.call(I1, "claim", ledger, container, 0))
            elif self.checks_stores and _has_dict(other.cls):
                require((attributes := _attributes(objects, container)).differs(None))
                require(ledgers.call(I1, "claim", ledger, attributes, 0))
        for given in self._inputs.given:
            if given.container.cls is list and not given.may_be_empty:
                require(code.load(I64, met[given.path], offsets.SIZE) > 0)
            means = ledger, self.writer.snapshots, met[given.path], code.constant(I1, False)
            found.append(self.table_of(given.container, objects, *means))
            require(found[-1].differs(None))
        resume_collecting()
        code.jump(done)
        code.start(failed)
        resume_collecting()
        code.jump(miss)
        code.start(done)
        return found

    def table_of(self, layout: Container, objects: Objects, *args: Value) -> Value:
        """Call a kind's function. `args` are as `_KindReader` takes them."""

        def define(*parameters: Any) -> None:
            _KindReader(self, *parameters).define()

        return self._functions.call(layout, define, objects, *args)

    def _namespaces(self) -> Iterator[tuple[Any, bool]]:
        """Each dict that has variables among the inputs, and whether any of those is written."""
        records = (x for x in self._containers if isinstance(x, Record))
        variables = [x for x in records if type(x.holder) is dict]
        for holder in {id(x.holder): x.holder for x in variables}.values():
            yield holder, any(x.is_written for x in variables if x.holder is holder)

    def _make_blanks(self, ledger: Value, failed: str) -> None:
        """Make the table and the array that fill all the fields which stand for nothing."""
        code = ledger.code
        types = [type_ for x in self._containers for type_ in _blank_types(x)]
        context = code.load(POINTER, ledger, ledgers.CONTEXT)

        def keep(block: Value, place: int) -> Value:
            with code.when(block.equals(None), rarely=True):
                code.call(POINTER, "PyErr_NoMemory")
                code.jump(failed)
            code.store(block, runtime.ENDLESS_COUNT)
            code.store(ledger, block, place)
            return block

        if any(isinstance(type_, Table) for type_ in types):
            keep(code.call(POINTER, "anfora_new_table", context, 0, 0, 0), ledgers.BLANK_TABLE)
        if arrays := [type_ for type_ in types if isinstance(type_, Ref)]:
            size = max(math.prod(n or 0 for n in x.shape) * x.dtype.itemsize for x in arrays)
            block = keep(code.call(POINTER, "anfora_allocate", context, size), ledgers.BLANK_ARRAY)
            ledgers.clear(code.offset(block, runtime.HEADER_BYTES), size)


class _KindReader:
    """Writes the function for one kind.

    `is_item` says that the container comes straight from a holder that is read only once.
    """

    def __init__(
        self,
        reader: Reader,
        layout: Container,
        objects: Objects,
        ledger: Value,
        snapshots: Value,
        container: Value,
        is_item: Value,
    ) -> None:
        self._reader, self._layout, self._objects = reader, layout, objects
        self._ledger, self._snapshots, self._container = ledger, snapshots, container
        self._code, self._is_item = objects.code, is_item
        self._miss = self._code.label()
        self._checks = Unboxer(objects, self._miss)

    def define(self) -> None:
        code, layout, container = self._code, self._layout, self._container
        self._checks.require_class(container, layout.cls)
        is_shared = ~self._is_item | _is_shared(container)
        table = self._new_table(is_shared)
        code.store(table, container, tables.BOXED)
        if self._reader.owns_containers:
            self._call(POINTER, "own", self._objects.increfed(container))
        if issubclass(layout.cls, dict):
            self._claim(container, is_shared)
        row = Row(table, layout.type)
        self._fill_blanks(row, _blank_fields(layout))
        if isinstance(layout, Record):
            self._record(layout, row)
        else:
            self._resizable(layout, row)
        code.finish(table)
        code.start(self._miss)
        code.finish(code.null)

    def _call(self, result: str, name: str, *args: Any) -> Value:
        """Call a function of the ledger's, and fail if that does."""
        answer = ledgers.call(result, name, self._ledger, *args)
        self._checks.require(answer if result == I1 else answer.differs(None))
        return answer

    def _new_table(self, is_shared: Value) -> Value:
        """The container's table, yet to be filled. If it has one already, that is returned."""
        code, shape = self._code, columns_of(self._layout.type)
        table = code.slot(POINTER)
        with code.when(is_shared):
            known = self._call(POINTER, "table", self._container, self._layout.kind, *shape)
            with code.when(code.load(POINTER, known, tables.BOXED).differs(None)):
                code.finish(known)
            code.store(table, known)
        with code.when(~is_shared):
            code.store(table, self._call(POINTER, "record", *shape))
        return code.load(POINTER, table)

    def _claim(self, store: Value, is_shared: Value) -> None:
        if self._reader.checks_stores:
            with self._code.when(is_shared):
                self._call(I1, "claim", store, int(self._layout.is_written))

    def _fill_blanks(self, row: Row, fields: Sequence[int]) -> None:
        code = self._code
        for n in fields:
            if isinstance(type_ := row.type.fields[n], Ref):
                block = code.load(POINTER, self._ledger, ledgers.BLANK_ARRAY)
                data, shape = code.offset(block, runtime.HEADER_BYTES), _least_shape(type_)
                row[n] = View(type_.dtype, block, data, shape, dense_strides(shape))
            else:
                row[n] = code.load(POINTER, self._ledger, ledgers.BLANK_TABLE)

    # Containers

    def _record(self, layout: Record, row: Row) -> None:
        for n, (item, value) in enumerate(zip(layout.items, self._values(layout), strict=True)):
            if n not in layout.unused:
                self._item(item, value, row, is_item=True)
        self._reader.writer.take_snapshot(layout, self._ledger, self._snapshots, row.table, row)

    def _values(self, layout: Record) -> list[Value]:
        """The container's items or attributes. One that is absent is `MISSING`."""
        code, objects, container = self._code, self._objects, self._container
        if layout.keys is None:
            self._checks.require(code.load(I64, container, offsets.SIZE).equals(len(layout.items)))
            items = code.load(POINTER, container, offsets.LIST_ITEMS)
            return [code.load(POINTER, items, 8 * n) for n in range(len(layout.items))]
        if layout.holder is not None:
            return [self._checks.look_up(Lookup(layout.holder, layout.keys[0]), ())]
        missing, store = objects[MISSING], container
        keys = tuple(k for k, slot in zip(layout.keys, layout.slots, strict=True) if slot is None)
        values = code.slot(f"[{len(keys)} x {POINTER}]")
        if layout.is_object and _has_dict(layout.cls):
            self._checks.require((store := _attributes(objects, container)).differs(None))
            self._claim(store, _is_shared(store))
        if not layout.is_object or _has_dict(layout.cls):
            means = objects[keys], values, missing, code.constant(I1, layout.is_ordered)
            self._checks.require(ledgers.call(I1, "values", store, *means))
        in_dict = (code.load(POINTER, values, 8 * n) for n in range(len(keys)))

        def in_slot(descriptor: Any) -> Value:
            value = code.load(POINTER, ledgers.slot_address(container, objects[descriptor]))
            return code.select(value.equals(None), missing, value)

        return [next(in_dict) if slot is None else in_slot(slot) for slot in layout.slots]

    def _resizable(self, layout: Resizable, header: Row) -> None:
        code, fields, source = self._code, layout.header, self._container
        if layout.cls is set:
            source = self._call(POINTER, "own", self._objects.call("PySequence_List", source))
        count = code.load(I64, source, offsets.SIZE)
        context, shape = code.load(POINTER, self._ledger, ledgers.CONTEXT), columns_of(layout.rows)
        rows = ledgers.allocated(code.call(POINTER, "anfora_new_table", context, count, *shape))
        header[fields.rows], header[fields.limit] = rows, code.integer(-1)
        header[fields.length] = header[fields.capacity] = count
        with self._each_row(source, count) as (position, values):
            row = Row(rows, layout.rows, position, count)
            self._fill_blanks(row, _optional_pointers(layout.items, layout.rows))
            for item, value in zip(layout.items, values, strict=True):
                self._item(item, value, row, is_item=True)
        contents = Row(rows, layout.rows, capacity=count)
        means = self._ledger, self._snapshots, header.table, contents
        self._reader.writer.take_snapshot(layout, *means)

    @contextmanager
    def _each_row(self, source: Value, count: Value) -> Iterator[tuple[Value, list[Value]]]:
        """Repeats the body for each item of a list, or each key and value of a dict."""
        code = self._code
        if issubclass(self._layout.cls, dict):
            cursor, slots = code.spill(code.integer(0)), [code.slot(POINTER) for _ in range(2)]
            with code.loop(count) as (position, _):
                code.call(I32, "PyDict_Next", source, cursor, *slots)
                yield position, [code.load(POINTER, slot) for slot in slots]
        else:
            items = code.load(POINTER, source, offsets.LIST_ITEMS)
            with code.loop(count) as (position, _):
                yield position, [code.load(POINTER, code.offset(items, position, POINTER))]

    # Items

    def _item(self, item: Item, value: Value, row: Row, *, is_item: bool) -> None:
        """Check a value against an item, and fill the item's fields."""
        code, checks = self._code, self._checks
        if isinstance(item, Exactly):
            if isinstance(item.value, _COMPARED_BY_VALUE) and not isinstance(item.value, Enum):
                checks.require_fixed(value, item.value)
            else:
                checks.require(value.equals(self._objects[item.value]))
        elif isinstance(item, Opaque):
            checks.require(value.differs(self._objects[MISSING]))
        elif isinstance(item, NumberIn):
            self._number(item, value, row)
        elif isinstance(item, ArrayIn):
            row[item.field] = self._array(item, value)
        elif isinstance(item, TableIn):
            means = self._ledger, self._snapshots, value, code.constant(I1, is_item)
            table = self._reader.table_of(item.container, self._objects, *means)
            checks.require(table.differs(None))
            row[item.field] = table
        elif isinstance(item, TupleOf):
            checks.require_class(value, item.cls)
            checks.require(code.load(I64, value, offsets.SIZE).equals(len(item.items)))
            for n, inner in enumerate(item.items):
                self._item(inner, self._objects.tuple_item(value, n), row, is_item=False)
        else:
            self._either(item, value, row, is_item=is_item)

    def _either(self, item: Either, value: Value, row: Row, *, is_item: bool) -> None:
        code, outer, done = self._code, self._checks, self._code.label()
        for option in item.options:
            self._checks = Unboxer(self._objects, other := code.label())
            self._item(option.item, value, row, is_item=is_item)
            dtype = row.type.fields[option.field].dtype  # type: ignore[attr-defined]
            row[option.field] = code.constant(register_type(dtype), option.mark)
            code.jump(done)
            code.start(other)
        self._checks = outer
        outer.require(code.constant(I1, False))
        code.start(done)

    def _number(self, item: NumberIn, value: Value, row: Row) -> None:
        if issubclass(item.cls, np.generic):
            self._require_scalar(value, item.dtype)
        else:
            self._checks.require_class(value, item.cls)
        number = self._checks.number(value, Scalar(item.cls, item.dtype))
        for n, part in enumerate(number if item.dtype.kind == "c" else [number]):
            row[item.field + n] = part
        if item.wide is not None:
            row[item.wide] = _cast(number, item.dtype, row.type.fields[item.wide].dtype)  # type: ignore[attr-defined]

    def _require_scalar(self, value: Value, dtype: DType) -> None:
        """Require a NumPy scalar of this dtype, which may have two classes, as int64 has."""
        code, objects = self._code, self._objects
        classes = {np.dtype(c).type: None for c in np.typecodes["All"] if np.dtype(c) == dtype}
        found = code.load(POINTER, value, offsets.TYPE)
        with code.when(found.differs(objects[dtype.type]), rarely=True):
            tests = (code.call(I32, "PyType_IsSubtype", found, objects[x]) for x in classes)
            self._checks.require(sum(tests, code.constant(I32, 0)).differs(0))

    def _array(self, item: ArrayIn, array: Value) -> View:
        checks = self._checks
        checks.require_class(array, np.ndarray)
        order = offsets.C_CONTIGUOUS * item.is_c_ordered
        tested = order | offsets.WRITEABLE * (item.writable is not None)
        flags = order | offsets.WRITEABLE * bool(item.writable)
        checks.require_array(array, NDArray(item.type, is_exact=False), tested, flags)
        return view_of(array, item.type, self._call(POINTER, "borrow", array))


def _is_shared(item: Value) -> Value:
    """Whether an object has more than one reference."""
    return item.code.load(I64, item, offsets.REFERENCES).differs(1)


def _has_dict(cls: type) -> bool:
    """Whether instances are objects whose attributes, or some of them, lie in a `__dict__`."""
    return bool(cls.__dictoffset__) and not issubclass(cls, (dict, list))


def _attributes(objects: Objects, instance: Value) -> Value:
    """An object's `__dict__`, borrowed, or null with an exception set."""
    objects.decref(found := objects.call("PyObject_GenericGetDict", instance, objects.code.null))
    return found


def _least_shape(type_: Ref) -> tuple[int, ...]:
    return tuple(size or 0 for size in type_.shape)


def _optional_pointers(items: Sequence[Item], type_: Table) -> list[int]:
    """The fields for arrays and tables that are only filled if some option is taken."""
    choices = (x for item in items for x in parts_in(item) if isinstance(x, Either))
    fields = {n for choice in choices for n in fields_in(choice)}
    return [n for n in sorted(fields) if isinstance(type_.fields[n], POINTERS)]


def _blank_fields(layout: Container) -> list[int]:
    """The fields for arrays and tables, in a container's own table, that may not be filled."""
    if isinstance(layout, Resizable):
        fields = set(range(len(layout.type.fields))) - {layout.header.rows}
    else:
        fields = {n for position in layout.unused for n in fields_in(layout.items[position])}
        fields.update(_optional_pointers(layout.items, layout.type))
    return [n for n in sorted(fields) if isinstance(layout.type.fields[n], POINTERS)]


def _blank_types(layout: Container) -> Iterator[Any]:
    yield from (layout.type.fields[n] for n in _blank_fields(layout))
    if isinstance(layout, Resizable):
        yield from (layout.rows.fields[n] for n in _optional_pointers(layout.items, layout.rows))


def _cast(number: Value, source: DType, target: DType) -> Value:
    """A real number in the dtype that it shares with others. An integer may wrap around."""
    type_, is_signed = register_type(target), source.kind == "i"
    if type_ == number.type:
        return number
    if source.kind == "f":
        return number.to("fpext" if type_ == DOUBLE else "fptrunc", type_)
    if target.kind == "f":
        return number.to("sitofp" if is_signed else "uitofp", type_)
    is_wider = source == BOOL or target.itemsize > source.itemsize
    return number.to(("sext" if is_signed else "zext") if is_wider else "trunc", type_)
