"""The part of the runtime by which a call's memory outlives it, as LLVM.

The ring of the call's live blocks goes to a capsule, which frees them all. Until then nothing else
does, as their counts are made endless. Two things set these blocks apart from later calls:

- Memory that Python can reach, an input or a result, is replaced by a copy. Every pointer to it
  lies in a tape or a table, where the data pointers follow the blocks in the same order.
- Memory that a pull may write has a backup, from which it is restored for the next.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from anfora.llvm import runtime, tables
from anfora.llvm.code import I1, I64, POINTER, VOID, Code, Integer, Module, Value
from anfora.llvm.runtime import HEADER_BYTES, HEADER_KIND, HEADER_LINKS, HEADER_OBJECT
from anfora.native.cpython import offsets

KEEP, REOPEN = "anfora_keep", "anfora_reopen"
"""The functions that hand a call's memory to a capsule, and that make it ready for a pull."""

_PREVIOUS, _NEXT = HEADER_LINKS
_ROW, _EPOCH, _BACKUPS, _IS_USED, _KEEPER_END = range(HEADER_BYTES, HEADER_BYTES + 40, 8)
"""The fields of the *keeper*, the block that the capsule points to."""
_ORIGINAL, _EARLIER, _CONTENTS = range(HEADER_BYTES, HEADER_BYTES + 24, 8)
"""The fields of a backup: the block that it restores, the previous backup, and the data."""
_TAPE_LENGTH, _TAPE_SEGMENTS, _, _TAPE_RECORD, _TAPE_SHIFT, _TAPE_BLOCKS = range(
    HEADER_BYTES, HEADER_BYTES + 48, 8
)


@contextmanager
def _chain(first: Value, link: int, end: Value) -> Iterator[Value]:
    """Repeats the body for each block of a linked list."""
    code = first.code
    cursor, head, done = code.spill(first), code.label(), code.label()
    code.start(head)
    block = code.load(POINTER, cursor)
    code.jump_if(block.equals(end), done)
    code.store(cursor, code.load(POINTER, block, link))
    yield block
    code.jump(head)
    code.start(done)


@contextmanager
def _others_in_ring(head: Value) -> Iterator[Value]:
    """Repeats the body for each block of a ring, except `head` and those that it allocates."""
    with _chain(head.code.load(POINTER, head, _NEXT), _NEXT, head) as block:
        yield block


def _room(block: Value) -> Value:
    return block.code.call(I64, "anfora_room_in", block)


def _copy(target: Value, source: Value, size: Value) -> None:
    code = target.code
    code.call(VOID, "llvm.memcpy.p0.p0.i64", target, source, size, code.constant(I1, False))


def _allocated(context: Value, size: Integer, failed: str) -> Value:
    code = context.code
    block = code.call(POINTER, "anfora_allocate", context, size)
    with code.when(block.equals(None), rarely=True):
        code.call(POINTER, "PyErr_NoMemory")
        code.jump(failed)
    return block


def _address(pointer: Value) -> Value:
    return pointer.to("ptrtoint", I64)


def _own(module: Module) -> None:
    """Points one reference at a copy, if Python can reach its memory. Gives whether it failed.

    The old header then has the distance to the copy in place of its object: doubled, plus one.
    """
    code = Code(module, "own", I1, [POINTER] * 5)
    (context, keeper, copy_array, block_place, data_place), failed = code.parameters, code.label()
    block, fine = code.load(POINTER, block_place), code.constant(I1, False)
    with code.when(block.equals(context)):  # It stands for no memory at all.
        code.store(block_place, keeper)
        code.finish(fine)
    with code.when(block.equals(None)):
        code.finish(fine)
    owner = code.load(POINTER, block, HEADER_OBJECT)
    with code.when(owner.equals(None)):
        code.finish(fine)
    is_new, is_input = (_address(owner) & 1).equals(0), _is_endless(block)
    with code.when(is_new & is_input):
        array = code.call(POINTER, "PyObject_CallOneArg", copy_array, owner)
        code.jump_if(array.equals(None), failed)
        new, old = (code.load(I64, x, offsets.ARRAY_DATA) for x in (array, owner))
        code.store(block, 2 * (new - old) + 1, HEADER_OBJECT)
        code.call(VOID, "Py_DecRef", array)
    with code.when(is_new & ~is_input):
        copy = _allocated(context, size := _room(block), failed)
        _copy(code.offset(copy, HEADER_BYTES), code.offset(block, HEADER_BYTES), size)
        code.store(copy, code.load(I64, block, HEADER_KIND), HEADER_KIND)
        code.store(block, 2 * (_address(copy) - _address(block)) + 1, HEADER_OBJECT)
    distance = code.load(I64, block, HEADER_OBJECT) >> 1
    code.store(data_place, code.load(I64, data_place) + distance)
    code.store(block_place, keeper)
    code.finish(fine)
    code.start(failed)
    code.finish(code.constant(I1, True))


def _is_endless(block: Value) -> Value:
    return block.code.load(I64, block) > runtime.ENDLESS_COUNT // 2


def _own_contents(block: Value, means: tuple[Value, ...], failed: str) -> None:
    """Calls `own` on each reference in a tape or a table. `means` are its first three arguments."""
    code, kind = block.code, block.code.load(I64, block, HEADER_KIND)

    def own(words: Value, count: Value) -> None:
        with code.loop(count) as (n, _):
            places = code.offset(words, n, I64), code.offset(words, count + n, I64)
            code.jump_if(code.call(I1, "own", *means, *places), failed)

    with code.when(kind.equals(runtime.KIND_TABLE)):
        count = code.load(I64, block, tables.CAPACITY) * code.load(I64, block, tables.BLOCKS)
        own(code.offset(block, tables.COLUMNS), count)
    with code.when(kind.equals(runtime.KIND_TAPE)):
        fields = _TAPE_LENGTH, _TAPE_RECORD, _TAPE_SHIFT, _TAPE_BLOCKS
        length, size, shift, count = (code.load(I64, block, field) for field in fields)
        with code.loop(code.select(count > 0, length, 0)) as (n, _):
            number = n >> shift
            entry = code.offset(code.load(POINTER, block, _TAPE_SEGMENTS), number, POINTER)
            own(code.offset(code.load(POINTER, entry), (n - (number << shift)) * size), count)


def _back_up(context: Value, keeper: Value, block: Value, failed: str) -> None:
    """Backs up a block if a pull may write it, as it may any table, to add a companion."""
    code, kind = block.code, block.code.load(I64, block, HEADER_KIND)
    with code.when(kind.equals(runtime.KIND_TABLE) | kind.equals(runtime.KIND_RESTORED)):
        backup = _allocated(context, (size := _room(block)) + (_CONTENTS - HEADER_BYTES), failed)
        _copy(code.offset(backup, _CONTENTS), code.offset(block, HEADER_BYTES), size)
        code.store(backup, block, _ORIGINAL)
        code.store(backup, code.load(POINTER, keeper, _BACKUPS), _EARLIER)
        code.store(keeper, backup, _BACKUPS)


def _keep(module: Module) -> None:
    """Defines `KEEP`, which moves all of a context's blocks to a capsule.

    It gives the capsule, or null with an exception set. `copy_array` is a Python function, which
    gives a copy with the same strides, and keeps that alive.
    """
    code = Code(module, KEEP, POINTER, [POINTER, POINTER], "exported")
    (context, copy_array), failed = code.parameters, code.label()
    keeper = _allocated(context, _KEEPER_END - HEADER_BYTES, failed)
    code.store(keeper, code.load(POINTER, context, runtime.CONTEXT_KEPT), _ROW)
    code.store(keeper, code.load(I64, context, runtime.CONTEXT_EPOCH), _EPOCH)
    code.store(keeper, code.null, _BACKUPS)
    code.store(keeper, 0, _IS_USED)
    with _others_in_ring(context) as block:
        _own_contents(block, (context, keeper, copy_array), failed)
    with _others_in_ring(context) as block:
        _back_up(context, keeper, block, failed)
    capsule = code.call(POINTER, "PyCapsule_New", keeper, code.null, code.address_of("drop"))
    code.jump_if(capsule.equals(None), failed)
    with _others_in_ring(context) as block:
        code.store(block, runtime.ENDLESS_COUNT)
        code.store(block, capsule, HEADER_OBJECT)
        code.call(VOID, "anfora_note_owner", block)
    # The context leaves the ring, which the keeper now heads, and is left with an empty one.
    last, first = (code.load(POINTER, context, link) for link in HEADER_LINKS)
    code.store(last, first, _NEXT)
    code.store(first, last, _PREVIOUS)
    for link in HEADER_LINKS:
        code.store(context, context, link)
    code.finish(capsule)
    code.start(failed)
    code.finish(code.null)


def _keeper_of(capsule: Value) -> Value:
    return capsule.code.call(POINTER, "PyCapsule_GetPointer", capsule, capsule.code.null)


def _drop(module: Module) -> None:
    """The capsule's destructor."""
    code = Code(module, "drop", VOID, [POINTER])
    keeper = _keeper_of(code.parameters[0])
    with _others_in_ring(keeper) as block:
        code.store(block, 1)  # The audit takes an endless count for memory that is not ours.
    code.store(keeper, 1)
    code.call(VOID, "anfora_end_call", keeper)
    code.call(VOID, "anfora_free", keeper)
    code.finish(Value(code, VOID, ""))


def _reopen(module: Module) -> None:
    """Gets a capsule's memory and a new context ready for a pull. Gives the table of captures."""
    code = Code(module, REOPEN, POINTER, [POINTER, POINTER], "exported")
    context, keeper = code.parameters[0], _keeper_of(code.parameters[1])
    with code.when(code.load(I64, keeper, _IS_USED).differs(0)):
        with _chain(code.load(POINTER, keeper, _BACKUPS), _EARLIER, code.null) as backup:
            block = code.load(POINTER, backup, _ORIGINAL)
            _copy(code.offset(block, HEADER_BYTES), code.offset(backup, _CONTENTS), _room(block))
    code.store(keeper, 1, _IS_USED)
    code.store(context, code.load(I64, keeper, _EPOCH), runtime.CONTEXT_EPOCH)
    code.finish(code.load(POINTER, keeper, _ROW))


def kept_memory_text() -> str:
    module = Module()
    for define in (_own, _drop, _keep, _reopen):
        define(module)
    return str(module)
