"""The part of the runtime that serves a call whose containers cross in native code, as LLVM.

A call's *ledger* has the objects that it owns, a hash table of those that it has met, and scratch
memory. Like a context, it starts with a header that closes a ring of blocks. A function here that
fails gives null or false. It has set an exception, unless it failed on an input that does not fit.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from anfora.llvm import runtime, tables
from anfora.llvm.code import I1, I8, I32, I64, POINTER, VOID, Code, Integer, Module, Value
from anfora.native.cpython import offsets

PREFIX = "anfora_ledger_"
"""Starts the name of each function."""
CONTEXT, IS_KEPT, BLANK_TABLE, BLANK_ARRAY, _FREE, _ROOM, _OWNED, _MET, _SIZE, _COUNT, _END = range(
    runtime.HEADER_BYTES, runtime.HEADER_BYTES + 88, 8
)
"""Its fields. `IS_KEPT` means that the call's memory outlives it: see `kept_memory.py`."""
_KEY, _VALUE, _TAG, _ENTRY_BYTES = range(0, 32, 8)
"""The fields of an entry of the hash table."""
_STORE, _ARRAY = 1, 2
"""Added to an address, these make keys that are apart from those of containers."""
_SCRATCH_BYTES = 2**16 - 64
_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64
_EQUAL = 2


def new_ledger(context: Value, *, is_kept: bool) -> Value:
    """Make a ledger on the stack."""
    code = context.code
    ledger = code.slot(f"[{_END} x {I8}]")
    clear(ledger, _END)
    for link in runtime.HEADER_LINKS:
        code.store(ledger, ledger, link)
    code.store(ledger, context, CONTEXT)
    code.store(ledger, int(is_kept), IS_KEPT)
    return ledger


def call(result: str, name: str, first: Value, *args: Integer) -> Value:
    """Call one of the functions below."""
    return first.code.call(result, PREFIX + name, first, *args)


def clear(start: Value, size: Integer) -> None:
    code = start.code
    zero, is_volatile = code.constant(I8, 0), code.constant(I1, False)
    code.call(VOID, "llvm.memset.p0.i64", start, zero, size, is_volatile)


def fail_unless(is_fine: Value) -> None:
    """Return null or false, whichever the present function gives, unless the condition holds."""
    code = is_fine.code
    with code.when(~is_fine, rarely=True):
        code.finish(code.constant(code.result, 0))


def checked(pointer: Value) -> Value:
    """A pointer that is not null, as otherwise the present function has failed."""
    fail_unless(pointer.differs(None))
    return pointer


def allocated(block: Value) -> Value:
    """As `checked`, for what the runtime's allocator gives, which sets no exception itself."""
    with block.code.when(block.equals(None), rarely=True):
        block.code.call(POINTER, "PyErr_NoMemory")
    return checked(block)


@contextmanager
def chain(first: Value) -> Iterator[Value]:
    """Repeats the body for each link of a list, whose first word points to the next."""
    code = first.code
    cursor, head, done = code.spill(first), code.label(), code.label()
    code.start(head)
    link = code.load(POINTER, cursor)
    code.jump_if(link.equals(None), done)
    code.store(cursor, code.load(POINTER, link))
    yield link
    code.jump(head)
    code.start(done)


def _define(module: Module, name: str, result: str, *parameters: str) -> Code:
    return Code(module, PREFIX + name, result, parameters, "exported")


def _succeed(code: Code) -> None:
    code.finish(code.constant(I1, True))


def _key(pointer: Value, variety: int = 0) -> Value:
    return pointer.to("ptrtoint", I64) + variety


# Memory and ownership


def _scratch(module: Module) -> None:
    """(ledger, bytes) -> memory that lasts until the ledger is closed."""
    code = _define(module, "scratch", POINTER, POINTER, I64)
    ledger, size = code.parameters[0], (code.parameters[1] + 15) & -16
    with code.when(code.load(I64, ledger, _ROOM) < size, rarely=True):
        room = code.intrinsic("smax", size, code.integer(_SCRATCH_BYTES))
        block = allocated(code.call(POINTER, "anfora_allocate", ledger, room))
        with code.when(size > _SCRATCH_BYTES // 2):
            code.finish(code.offset(block, runtime.HEADER_BYTES))
        code.store(ledger, code.offset(block, runtime.HEADER_BYTES), _FREE)
        code.store(ledger, room, _ROOM)
    memory = code.load(POINTER, ledger, _FREE)
    code.store(ledger, code.offset(memory, size), _FREE)
    code.store(ledger, code.load(I64, ledger, _ROOM) - size, _ROOM)
    code.finish(memory)


def _own(module: Module) -> None:
    """(ledger, object) -> the object. It takes over a new reference, and passes a null on."""
    code = _define(module, "own", POINTER, POINTER, POINTER)
    ledger, item = code.parameters
    link = call(POINTER, "scratch", ledger, 16)
    with code.when(link.equals(None), rarely=True):
        code.call(VOID, "Py_DecRef", item)
        code.finish(code.null)
    code.store(link, code.load(POINTER, ledger, _OWNED))
    code.store(link, item, 8)
    code.store(ledger, link, _OWNED)
    code.finish(item)


def _close(module: Module) -> None:
    """(ledger): lets go of its objects, and frees its memory."""
    code = _define(module, "close", VOID, POINTER)
    (ledger,) = code.parameters
    with chain(code.load(POINTER, ledger, _OWNED)) as link:
        code.call(VOID, "Py_DecRef", code.load(POINTER, link, 8))
    code.call(VOID, "anfora_end_call", ledger)
    code.finish(Value(code, VOID, ""))


def _record(module: Module) -> None:
    """(ledger, columns, columns of blocks) -> a table of one record, which is never freed.

    A long list has many, so they are cut from scratch memory, unless they have to be kept.
    """
    code = _define(module, "record", POINTER, POINTER, I64, I64)
    ledger, columns, blocks = code.parameters
    with code.when(code.load(I64, ledger, IS_KEPT).differs(0), rarely=True):
        context = code.load(POINTER, ledger, CONTEXT)
        table = allocated(code.call(POINTER, "anfora_new_table", context, 1, columns, blocks))
        code.store(table, runtime.ENDLESS_COUNT)
        code.finish(table)
    table = checked(call(POINTER, "scratch", ledger, tables.COLUMNS + 8 * columns))
    clear(table, tables.COLUMNS)
    clear(code.offset(table, tables.COLUMNS), 8 * columns)
    code.store(table, runtime.ENDLESS_COUNT)
    code.store(table, runtime.KIND_TABLE, runtime.HEADER_KIND)
    for n, word in enumerate((code.integer(1), columns, blocks)):
        code.store(table, word, tables.CAPACITY + 8 * n)
    code.finish(table)


def _borrow(module: Module) -> None:
    """(ledger, array) -> a header that stands for a caller's array, which the ledger now owns."""
    code = _define(module, "borrow", POINTER, POINTER, POINTER)
    ledger, array = code.parameters
    code.call(VOID, "Py_IncRef", array)
    checked(call(POINTER, "own", ledger, array))
    header = checked(call(POINTER, "scratch", ledger, runtime.HEADER_BYTES))
    code.store(header, runtime.ENDLESS_COUNT)
    code.store(header, array, runtime.HEADER_OBJECT)
    code.store(header, 0, runtime.HEADER_KIND)
    code.finish(header)


# Identity


def _probe(module: Module) -> None:
    """(entries, their number, key) -> the key's entry, or the vacant one where it belongs."""
    code = Code(module, "probe", POINTER, [POINTER, I64, I64])
    entries, size, key = code.parameters
    first = (key * _GOLDEN_RATIO) >> 32
    with code.loop(size) as (step, _):
        entry = code.offset(entries, ((first + step) & (size - 1)) * _ENTRY_BYTES)
        found = code.load(I64, entry, _KEY)
        with code.when(found.equals(key) | found.equals(0)):
            code.finish(entry)
    code.finish(code.null)


def _entry(module: Module) -> None:
    """(ledger, key) -> the key's entry, until the next call. A new one has a tag of 0."""
    code = Code(module, "entry", POINTER, [POINTER, I64], "noinline")
    ledger, key = code.parameters
    size, count = code.load(I64, ledger, _SIZE), code.load(I64, ledger, _COUNT)
    with code.when(2 * count >= size, rarely=True):
        wider = code.intrinsic("smax", 4 * size, code.integer(32))
        entries = checked(call(POINTER, "scratch", ledger, wider * _ENTRY_BYTES))
        clear(entries, wider * _ENTRY_BYTES)
        with code.loop(size) as (n, _):
            old = code.offset(code.load(POINTER, ledger, _MET), n * _ENTRY_BYTES)
            with code.when((moved := code.load(I64, old, _KEY)).differs(0)):
                new = code.call(POINTER, "probe", entries, wider, moved)
                code.store(new, code.load(f"[3 x {I64}]", old))
        code.store(ledger, entries, _MET)
        code.store(ledger, wider, _SIZE)
    table = code.load(POINTER, ledger, _MET), code.load(I64, ledger, _SIZE)
    entry = code.call(POINTER, "probe", *table, key)
    code.store(ledger, count + code.load(I64, entry, _KEY).equals(0).to("zext", I64), _COUNT)
    code.store(entry, key, _KEY)
    code.finish(entry)


def _table(module: Module) -> None:
    """(ledger, container, kind, columns, columns of blocks) -> the container's one table.

    It fails if the container has been met under another kind.
    """
    code = _define(module, "table", POINTER, POINTER, POINTER, I64, I64, I64)
    ledger, container, kind, *shape = code.parameters
    entry = checked(code.call(POINTER, "entry", ledger, _key(container)))
    with code.when((tag := code.load(I64, entry, _TAG)).differs(0)):
        code.finish(code.select(tag.equals(kind), code.load(POINTER, entry, _VALUE), None))
    table = call(POINTER, "record", ledger, *shape)
    code.store(entry, table, _VALUE)
    code.store(entry, kind, _TAG)
    code.finish(table)


def _exclude(module: Module) -> None:
    """(ledger, container): notes that it may have no table."""
    code = _define(module, "exclude", I1, POINTER, POINTER)
    ledger, container = code.parameters
    code.store(checked(code.call(POINTER, "entry", ledger, _key(container))), -1, _TAG)
    _succeed(code)


def _claim(module: Module) -> None:
    """(ledger, dict, is_written): notes that a container keeps its contents in this dict.

    It fails if another does too, as an object and its `__dict__` do, and either is written.
    """
    code = _define(module, "claim", I1, POINTER, POINTER, I64)
    ledger, store, is_written = code.parameters
    entry = checked(code.call(POINTER, "entry", ledger, _key(store, _STORE)))
    before = code.load(I64, entry, _TAG)
    code.store(entry, 1 + is_written, _TAG)
    code.finish(before.equals(0) | (before.equals(1) & is_written.equals(0)))


def _are_alike(module: Module) -> None:
    """Whether two arrays view the same memory in the same way."""
    code = Code(module, "are_alike", I1, [POINTER, POINTER], "noinline")
    arrays = code.parameters

    def require_equal(first: Value, second: Value) -> Value:
        fail_unless(first.equals(second))
        return first

    def along(row: int, axis: Value) -> list[Value]:
        return [code.load(I64, code.offset(code.load(POINTER, x, row), axis, I64)) for x in arrays]

    require_equal(*(code.load(POINTER, x, offsets.ARRAY_DATA) for x in arrays))
    require_equal(*(code.load(I32, x, offsets.ARRAY_FLAGS) & offsets.WRITEABLE for x in arrays))
    dtypes = [code.load(POINTER, x, offsets.ARRAY_DTYPE) for x in arrays]
    how = code.constant(I32, _EQUAL)
    fail_unless(code.call(I32, "PyObject_RichCompareBool", *dtypes, how).equals(1))
    rank = require_equal(*(code.load(I32, x, offsets.ARRAY_RANK) for x in arrays))
    with code.loop(rank.to("sext", I64)) as (axis, _):
        with code.when(require_equal(*along(offsets.ARRAY_SHAPE, axis)) > 1):
            require_equal(*along(offsets.ARRAY_STRIDES, axis))
    _succeed(code)


def _array(module: Module) -> None:
    """(ledger, new array, its owner) -> that array, or in its place one that is just like it.

    That is the caller's own, or the first that the call has made of this memory.
    """
    code = _define(module, "array", POINTER, POINTER, POINTER, POINTER)
    ledger, array, owner = code.parameters

    def prefer(other: Value) -> None:
        with code.when(code.call(I1, "are_alike", array, other)):
            code.call(VOID, "Py_IncRef", other)
            code.finish(other)

    checked(call(POINTER, "own", ledger, array))
    cls = code.load(POINTER, checked(array), offsets.TYPE)
    with code.when(code.load(POINTER, owner, offsets.TYPE).equals(cls)):
        prefer(owner)
    # An array that starts where another does, such as a matrix's first row, has a key of its own.
    rank = code.load(I32, array, offsets.ARRAY_RANK).to("sext", I64)
    key = (_key(code.load(POINTER, array, offsets.ARRAY_DATA)) * 64 + rank) * 4 + _ARRAY
    entry = checked(code.call(POINTER, "entry", ledger, key))
    with code.when((earlier := code.load(POINTER, entry, _VALUE)).differs(None)):
        prefer(earlier)
    code.store(entry, array, _VALUE)
    code.call(VOID, "Py_IncRef", array)
    code.finish(array)


# Items and attributes


def _values(module: Module) -> None:
    """(dict, tuple of keys, values, what stands for an absent one, is_ordered): fills `values`.

    It fails on any other key. Walking the dict is quicker than looking keys up, and hashes none.
    """
    code = _define(module, "values", I1, POINTER, POINTER, POINTER, POINTER, I1)
    table, keys, values, missing, is_ordered = code.parameters
    count = code.load(I64, keys, offsets.SIZE)
    with code.loop(count) as (n, _):
        code.store(code.offset(values, n, POINTER), missing)
    cursor, place = code.spill(code.integer(0)), code.spill(code.integer(0))
    key_slot, value_slot = code.slot(POINTER), code.slot(POINTER)
    with code.loop(code.load(I64, table, offsets.SIZE)):
        code.call(I32, "PyDict_Next", table, cursor, key_slot, value_slot)
        key, found = code.load(POINTER, key_slot), code.label()
        with code.loop(count):
            n = code.load(I64, place)
            code.store(place, code.select((n + 1).equals(count), 0, n + 1))
            known = code.load(POINTER, code.offset(keys, n, POINTER), offsets.TUPLE_ITEMS)
            with code.when(key.differs(known), rarely=True):
                is_equal = code.spill(code.constant(I1, False))
                classes = (code.load(POINTER, x, offsets.TYPE) for x in (key, known))
                with code.when(next(classes).equals(next(classes))):
                    how = code.constant(I32, _EQUAL)
                    answer = code.call(I32, "PyObject_RichCompareBool", key, known, how)
                    code.store(is_equal, answer.equals(1))
                code.jump_if(~code.load(I1, is_equal), other := code.label())
            code.store(code.offset(values, n, POINTER), code.load(POINTER, value_slot))
            code.jump(found)
            code.start(other)
            fail_unless(~is_ordered)
        code.finish(code.constant(I1, False))
        code.start(found)
    _succeed(code)


# Each of these takes over a new reference to a value, and fails if that is null.


def _set_item(module: Module) -> None:
    """(dict, key, value, what stands for an absent value)"""
    code = _define(module, "set_item", I1, *[POINTER] * 4)
    table, key, value, missing = code.parameters
    status = code.spill(code.constant(I32, 0))
    with code.when(checked(value).differs(missing)):
        code.store(status, code.call(I32, "PyDict_SetItem", table, key, value))
    with code.when(value.equals(missing), rarely=True):
        with code.when(code.call(I32, "PyDict_Contains", table, key).equals(1)):
            code.store(status, code.call(I32, "PyDict_DelItem", table, key))
    code.call(VOID, "Py_DecRef", value)
    code.finish(code.load(I32, status).equals(0))


def _set_attribute(module: Module) -> None:
    """As `set_item`, for an attribute that has no descriptor. No `__setattr__` is run."""
    code = _define(module, "set_attribute", I1, *[POINTER] * 4)
    instance, name, value, missing = code.parameters
    is_absent = checked(value).equals(missing)
    new = code.select(is_absent, None, value)
    status = code.call(I32, "PyObject_GenericSetAttr", instance, name, new)
    with code.when(is_absent, rarely=True):  # It may never have been set.
        code.call(VOID, "PyErr_Clear")
    code.call(VOID, "Py_DecRef", value)
    code.finish(is_absent | status.equals(0))


def slot_address(instance: Value, descriptor: Value) -> Value:
    """Where an object has the attribute that a descriptor of `__slots__` stands for."""
    code = instance.code
    member = code.load(POINTER, descriptor, offsets.DESCRIPTOR_MEMBER)
    return code.offset(instance, code.load(I64, member, offsets.MEMBER_OFFSET))


def _set_slot(module: Module) -> None:
    """As `set_attribute`, with a descriptor of `__slots__` for the name."""
    code = _define(module, "set_slot", I1, *[POINTER] * 4)
    instance, descriptor, value, missing = code.parameters
    place, is_absent = slot_address(instance, descriptor), checked(value).equals(missing)
    old = code.load(POINTER, place)
    code.store(place, code.select(is_absent, code.null, value))
    for dropped in code.select(is_absent, value, None), old:
        code.call(VOID, "Py_DecRef", dropped)
    _succeed(code)


def _set_cell(module: Module) -> None:
    """(a closure's cell, value, what stands for an absent value)"""
    code = _define(module, "set_cell", I1, *[POINTER] * 3)
    cell, value, missing = code.parameters
    code.call(I32, "PyCell_Set", cell, code.select(checked(value).equals(missing), None, value))
    code.call(VOID, "Py_DecRef", value)
    _succeed(code)


def _set_position(module: Module) -> None:
    """(list, position, value). It raises `IndexError` if another thread has shortened the list."""
    code = _define(module, "set_position", I1, POINTER, I64, POINTER)
    items, position, value = code.parameters
    code.finish(code.call(I32, "PyList_SetItem", items, position, checked(value)).equals(0))


def ledger_text() -> str:
    module = Module()
    memory = _scratch, _own, _close, _record, _borrow
    identity = _probe, _entry, _table, _exclude, _claim, _are_alike, _array
    items = _values, _set_item, _set_attribute, _set_slot, _set_cell, _set_position
    for define in *memory, *identity, *items:
        define(module)
    return str(module)
