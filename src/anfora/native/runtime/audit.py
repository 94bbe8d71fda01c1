"""The runtime's checking mode, for tests: it fences, poisons and counts blocks of memory.

A red zone follows each block, and shows a write past its end. Fresh and freed blocks are filled
with NaNs, so that reading them spoils a result, and a write to a freed one shows when it is next
used. Small arrays on the stack, and the caller's own arrays, are not covered.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from anfora.llvm.code import I1, I8, I32, I64, POINTER, VOID, Code, Integer, Module, Value
from anfora.llvm.runtime import ENDLESS_COUNT, HEADER_BYTES, HEADER_OBJECT
from anfora.native.jit import install_auditor

_RED_ZONE_BYTES = 64
_POISON, _CANARY = 0xFF, 0xA5
"""The bytes that fill blocks and red zones. The second makes no NaN, which would hide a sum."""
_MOST_POISONED_BYTES = 2**24
_HEADER_CLASS, _HEADER_AUDIT = 8, 56
"""Offsets in a header, of the size class and of the audit's own word.

That word is 1 more than the bytes asked for, negated once freed, or 0 if never audited.
"""


class Tally(NamedTuple):
    """Counts of blocks, since the mode began."""

    live: int
    owned: int
    """Of the live ones, those that a result holds."""
    swept: int
    """Those that were still held when their call ended, as after a failure."""
    faults: int
    """The stray writes and second freeings that have been found."""
    live_bytes: int
    """What the live ones were asked to hold."""
    peak_bytes: int
    """The most that those have been, since `peak_bytes_of` last began."""

    def fault_since(self, before: Tally) -> str | None:
        """What has gone wrong since an earlier tally, if anything. Take both between calls."""
        if count := self.faults - before.faults:
            return f"stray writes to memory: {count}"
        if count := self.live - self.owned - (before.live - before.owned):
            return f"blocks without an owner: {count}"
        return None


def _count(code: Code, field: str, change: Integer = 1, operation: str = "add") -> Value:
    """Gives the count as it was before."""
    place = code.offset(Value(code, POINTER, "@tally"), Tally._fields.index(field), I64)
    return code.emit(I64, f"atomicrmw {operation} {place}, {code.integer(change)} monotonic")


def _expect(is_fine: Value) -> None:
    with is_fine.code.when(~is_fine):
        _count(is_fine.code, "faults")


def _fill(start: Value, size: Integer, byte: int) -> None:
    code = start.code
    pattern, is_volatile = code.constant(I8, byte), code.constant(I1, False)
    code.call(VOID, "llvm.memset.p0.i64", start, pattern, size, is_volatile)


def _is_filled(start: Value, size: Integer, byte: int) -> Value:
    """Bytes are all alike if they equal themselves moved along by one."""
    code, size = start.code, start.code.integer(size)
    rest = code.intrinsic("smax", size - 1, code.integer(0))
    are_alike = code.call(I32, "memcmp", start, code.offset(start, 1), rest).equals(0)
    return size.equals(0) | (are_alike & code.load(I8, start).equals(byte))


def _poisoned(size: Value) -> Value:
    return size.code.intrinsic("smin", size, size.like(_MOST_POISONED_BYTES))


def _allocated(module: Module) -> None:
    code = Code(module, "allocated", I32, [POINTER, I64], "exported")
    block, size = code.parameters
    data, before = code.offset(block, HEADER_BYTES), code.load(I64, block, _HEADER_AUDIT)
    with code.when(before < 0):
        _expect(code.load(I64, block).equals(ENDLESS_COUNT))
        _expect(_is_filled(data, _poisoned(-before - 1), _POISON))
    code.store(block, size + 1, _HEADER_AUDIT)
    _fill(data, _poisoned(size), _POISON)
    _fill(code.offset(data, size), _RED_ZONE_BYTES, _CANARY)
    _count(code, "live")
    _count(code, "peak_bytes", _count(code, "live_bytes", size) + size, "max")
    code.finish(code.constant(I32, 0))


def _exported(module: Module) -> None:
    code = Code(module, "exported", I32, [POINTER], "exported")
    with code.when(code.load(I64, code.parameters[0], _HEADER_AUDIT).differs(0)):
        _count(code, "owned")
    code.finish(code.constant(I32, 0))


def _freed(module: Module) -> None:
    code = Code(module, "freed", I32, [POINTER], "exported")
    (block,), done = code.parameters, code.label()
    data, size = code.offset(block, HEADER_BYTES), code.load(I64, block, _HEADER_AUDIT) - 1
    code.jump_if(size.equals(-1), done)
    _count(code, "live", -1)
    _count(code, "live_bytes", size, "sub")
    # A header that stands for a caller's array has an object too, and is freed as the call ends.
    is_counted = code.load(I64, block) < ENDLESS_COUNT // 2
    is_owned = code.load(POINTER, block, HEADER_OBJECT).differs(None) & is_counted
    with code.when(is_owned):
        _count(code, "owned", -1)
    with code.when(is_counted & ~is_owned & code.load(I64, block).differs(0)):
        _count(code, "swept")
    # A write just before the data, or a second freeing, spoils the size.
    size_class = code.call(I64, "anfora_class_for", size + _RED_ZONE_BYTES)
    is_sound = (size >= 0) & size_class.equals(code.load(I64, block, _HEADER_CLASS))
    _expect(is_sound)
    code.store(block, 0, _HEADER_AUDIT)
    code.jump_if(~is_sound, done)
    _expect(_is_filled(code.offset(data, size), _RED_ZONE_BYTES, _CANARY))
    _fill(data, _poisoned(size), _POISON)
    code.store(block, ENDLESS_COUNT)
    code.store(block, -size - 1, _HEADER_AUDIT)
    code.start(done)
    code.finish(code.constant(I32, 0))


def _auditor_text() -> str:
    module = Module()
    module.externals["tally"] = f"@tally = global [{len(Tally._fields)} x {I64}] zeroinitializer"
    module.externals["auditor"] = (
        f"@auditor = constant {{ {I64}, ptr, ptr, ptr }} "
        f"{{ {I64} {_RED_ZONE_BYTES}, ptr @allocated, ptr @exported, ptr @freed }}"
    )
    for define in (_allocated, _exported, _freed):
        define(module)
    return str(module)


@cache
def _counters() -> ctypes.Array[ctypes.c_int64]:
    address = install_auditor(_auditor_text()).address("tally")
    return (ctypes.c_int64 * len(Tally._fields)).from_address(address)


def tally() -> Tally:
    """The counts so far. The first call turns the mode on for the rest of the process."""
    return Tally(*_counters())


def peak_bytes_of(run: Callable[[], object]) -> int:
    """The most bytes that blocks hold at once during a call, beyond those that they held before."""
    before = _counters()[Tally._fields.index("peak_bytes")] = tally().live_bytes
    run()
    return tally().peak_bytes - before
