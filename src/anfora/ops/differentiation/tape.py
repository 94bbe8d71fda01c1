"""Tapes: lists of records, pushed by a forward pass and read by index in the reverse pass."""

from __future__ import annotations

from typing import Any

from anfora.ir import Apply, Effect, Op, Program
from anfora.ir.types import INT, UNIT, Tape, Tuple, Type, expect, scalar
from anfora.llvm import runtime
from anfora.llvm.code import I64, POINTER, VOID, Code, Value, offsets_of
from anfora.llvm.values import (
    block_registers,
    blocks_of,
    from_registers,
    register_types,
    storage_order,
    to_registers,
)
from anfora.ops.derivative_rules import STRUCTURAL

# The layout is shared with `native/runtime/core.ll`. A record is a row of 8-byte words, and lies in
# a segment, so that growth never moves it.
_LENGTH, _SEGMENTS = runtime.HEADER_BYTES, runtime.HEADER_BYTES + 8
_SEGMENT_BYTES = 1 << 17


class _RecordLayout:
    """Where the records of a tape, and their fields, lie in memory."""

    def __init__(self, tape: Tape) -> None:
        self.record = Tuple(tape.fields)
        self.registers = register_types(self.record)
        order = storage_order(self.record)
        *starts, end = offsets_of(self.registers[n] for n in order)
        self.size = max(end, 8)
        # A segment holds 2 ** shift records, and each record starts with its counted pointers.
        self.shift = max((_SEGMENT_BYTES // self.size).bit_length() - 1, 0)
        self.blocks = sum(block_registers(self.record))
        self.offsets = dict(zip(order, starts, strict=True))

    def within_segment(self, position: Value) -> Value:
        return position & ((1 << self.shift) - 1)

    def address(self, tape: Value, position: Value) -> Value:
        code = tape.code
        entry = code.offset(code.load(POINTER, tape, _SEGMENTS), position >> self.shift, POINTER)
        return code.offset(code.load(POINTER, entry), self.within_segment(position) * self.size)


def _emit_new(code: Code, node: Apply) -> Value:
    layout = _RecordLayout(node.type)
    facts = layout.size, layout.shift, layout.blocks
    tape = code.call(POINTER, "anfora_new_tape", runtime.context(code), *facts)
    return runtime.checked_block(tape, node.position)


def _emit_push(code: Code, node: Apply, tape: Value, *fields: Any) -> None:
    layout = _RecordLayout(node.args[0].type)
    length = code.load(I64, tape, _LENGTH)
    with code.when(layout.within_segment(length).equals(0), rarely=True):
        segment = code.call(POINTER, "anfora_grow_tape", runtime.context(code), tape)
        runtime.checked_block(segment, node.position)
    record = layout.address(tape, length)
    for n, register in enumerate(to_registers(code, layout.record, fields)):
        code.store(record, register, layout.offsets[n])
    for block in blocks_of(fields):
        runtime.retain(block)
    code.store(tape, length + 1, _LENGTH)


def _emit_get(code: Code, node: Apply, tape: Value, position: Value) -> Any:
    layout = _RecordLayout(node.args[0].type)
    record = layout.address(tape, position)
    registers = [code.load(t, record, layout.offsets[n]) for n, t in enumerate(layout.registers)]
    return from_registers(layout.record, iter(registers))


def _emit_rewind(code: Code, node: Apply, tape: Value) -> None:
    """To keep one record keeps the first segment, so that short runs allocate nothing."""
    length = code.load(I64, tape, _LENGTH)
    with code.when(length > 1 << _RecordLayout(node.args[0].type).shift, rarely=True):
        code.call(VOID, "anfora_trim_tape", runtime.context(code), tape)
    code.store(tape, code.intrinsic("umin", length, code.integer(1)), _LENGTH)


def _rewind_reference(tape: list[Any]) -> tuple[()]:
    del tape[1:]
    return ()


def _infer_new(*, type: Type, is_per_trip: bool = False) -> Type:
    expect(isinstance(type, Tape), "needs a tape type")
    return type


def _infer_push(tape: Any, *fields: Type) -> Type:
    expect(isinstance(tape, Tape) and tape.fields == fields, "the record does not fit the tape")
    return UNIT


def _infer_length(tape: Type) -> Type:
    expect(isinstance(tape, Tape), "needs a tape")
    return scalar(INT)


def _infer_get(tape: Any, position: Type) -> Type:
    expect(isinstance(tape, Tape) and position == scalar(INT), "needs a tape and an i64")
    return Tuple(tape.fields)


new_tape = Op(
    "new_tape",
    _infer_new,
    lambda type, is_per_trip=False: [],
    derivative=STRUCTURAL,
    effects=Effect.ALLOCATE,
    emit=_emit_new,
)
"""`is_per_trip` says that a loop's trip makes it, and finds its records from `tape_length`."""
tape_rewind = Op(
    "tape_rewind",
    lambda tape: _infer_length(tape) and UNIT,
    _rewind_reference,
    derivative=STRUCTURAL,
    effects=Effect.WRITE,
    writes=(0,),
    emit=_emit_rewind,
)
"""Drops all but the first record of a tape of numbers."""
tape_push = Op(
    "tape_push",
    _infer_push,
    lambda tape, *fields: tape.append(fields) or (),
    derivative=STRUCTURAL,
    effects=Effect.WRITE,
    writes=(0,),
    emit=_emit_push,
)
"""(tape, *fields): appends a record."""
tape_length = Op(
    "tape_length",
    _infer_length,
    len,
    derivative=STRUCTURAL,
    effects=Effect.READ,
    emit=lambda code, node, tape: code.load(I64, tape, _LENGTH),
)
tape_get = Op(
    "tape_get",
    _infer_get,
    lambda tape, position: tape[position],
    derivative=STRUCTURAL,
    effects=Effect.READ,
    emit=_emit_get,
)
"""(tape, position) -> the fields of that record, which stays on the tape."""


def segment_bytes(tape: Tape) -> int:
    """A tape takes its memory this much at a time."""
    layout = _RecordLayout(tape)
    return layout.size << layout.shift


def last_label(program: Program) -> int:
    """The highest label of any tape, or 0 if there is none."""
    return max((x.type.label for x in program.nodes() if isinstance(x.type, Tape)), default=0)
