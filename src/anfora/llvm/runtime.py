"""Generated code's side of the runtime in `native/runtime/core.ll`: failing, and owning memory.

A *block* is a reference-counted allocation. The *context* is the state of one call. The constants
`HEADER_*` and `CONTEXT_*` are offsets in bytes within those two.

A compiled graph takes the call's context first and returns a status: zero, or else a Python
exception is set. A failure needs no clean-up, because the context lists every live block.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

from anfora.errors import Position
from anfora.ir.failure import Failure, located
from anfora.ir.types import DType
from anfora.llvm.code import I1, I8, I32, I64, POINTER, VOID, Code, Integer, Value

HEADER_BYTES = 64
"""A block's data follows its header, which starts with the reference count."""
HEADER_LINKS = (16, 24)
"""The previous and the next block in the ring of a call's live blocks."""
HEADER_OBJECT = 32
"""The Python object that owns the memory, once there is one."""
HEADER_KIND = 48
"""What the block holds: one of the tags below, or zero for plain memory."""
KIND_TAPE, KIND_TABLE, KIND_RESTORED = 1, 2, 3
"""`KIND_RESTORED` marks plain memory that is restored before each pull."""

ENDLESS_COUNT = 2**62
"""The count of a header that stands for memory that something else owns."""

CONTEXT_SPARES, _SPARE_CLASSES = HEADER_BYTES, 24
"""A list of free blocks for each of the small size classes, which takes no lock."""
CONTEXT_STACK_LIMIT = CONTEXT_SPARES + 8 * _SPARE_CLASSES
"""The lowest address that the stack of a recursive graph may reach."""
CONTEXT_EPOCH = CONTEXT_STACK_LIMIT + 8
"""The counter of the op `new_epoch`, by which stale companions of tables are told apart."""
CONTEXT_FUEL = CONTEXT_EPOCH + 8
"""The work that may be done before the next poll. See `native/pacing.py`."""
FULL_FUEL = 2**23
"""About a millisecond of work, in the units of an op's cost."""
CONTEXT_THREAD = CONTEXT_FUEL + 8
"""Python's state of this thread while the GIL is let go, and otherwise null."""
CONTEXT_CLOCK = CONTEXT_THREAD + 8
"""When signals were last handled. The context of a pool's thread has its number here instead."""
CONTEXT_POLL = CONTEXT_CLOCK + 8
"""The function of the context to call when the fuel runs out. It gives a status."""
CONTEXT_KEPT = CONTEXT_POLL + 8
"""In a call that keeps a tape, what pulls capture. In a pull, each vector's address and size."""
CONTEXT_DRAWS = CONTEXT_KEPT + 8
"""The table of samplers, which is null until the first draw. See `ops/draws.py`."""
CONTEXT_DISPATCHER = CONTEXT_DRAWS + 8
"""The Python function that takes a report: a callback's number and its values, 8 bytes each."""
CONTEXT_REPORT = CONTEXT_DISPATCHER + 8
"""The report that is being sent."""
MOST_REPORTED_VALUES = 32
CONTEXT_BYTES = CONTEXT_REPORT + 8 * (1 + MOST_REPORTED_VALUES)

OUT_OF_MEMORY = Failure.saying(
    MemoryError,
    "compiled code could not allocate memory. Use smaller arrays; "
    "or, for the derivative of a long loop, anfora.checkpoint(f, memory=...)",
)

_BOOKKEEPING = "counts and fuel"
"""An alias class: see `Code.alias_class`."""

Reported = Sequence[tuple[Value, DType]]
"""The scalars of a report, each with its dtype."""


def context(code: Code) -> Value:
    """The context of the call, which a compiled graph takes first."""
    return code.parameters[0]


def new_context(code: Code, dispatcher: Value, poll: Value) -> Value:
    """Make a context on the stack. With a null dispatcher, a failure leaves its report there."""
    context = code.slot(f"[{CONTEXT_BYTES} x {I8}]")
    for link in HEADER_LINKS:
        code.store(context, context, link)
    code.store(context, ENDLESS_COUNT)
    code.store(context, Value(code, f"[{_SPARE_CLASSES} x ptr]", "zeroinitializer"), CONTEXT_SPARES)
    code.store(context, 0, CONTEXT_EPOCH)
    code.store(context, FULL_FUEL, CONTEXT_FUEL)
    code.store(context, code.null, CONTEXT_THREAD)
    code.store(context, poll, CONTEXT_POLL)
    code.store(context, code.null, CONTEXT_DRAWS)
    code.store(context, dispatcher, CONTEXT_DISPATCHER)
    return context


def spend(code: Code, work: Integer) -> None:
    """Take work that is about to be done from the fuel, and poll if that runs out."""
    with code.accessing(_BOOKKEEPING):
        rest = code.load(I64, context(code), CONTEXT_FUEL) - work
        code.store(context(code), rest, CONTEXT_FUEL)
    with code.when(rest < 0, rarely=True):
        pass_on(poll(context(code)))


def poll(context: Value) -> Value:
    """Refill the fuel and call the context's `CONTEXT_POLL` function. Gives its status."""
    code = context.code
    code.store(context, FULL_FUEL, CONTEXT_FUEL)
    return code.call_pointer(I32, code.load(POINTER, context, CONTEXT_POLL), context)


def pass_on(status: Value, call_site: Position | None = None) -> None:
    """Return this status unless it is zero. The traceback gets the lines of any `call_site`."""
    code = status.code
    with code.when(status.differs(0), rarely=True):
        if call_site:
            number = _number_of(code, partial(with_callers, call_site), None)
            code.call(I32, "anfora_report_error", context(code), number)
        code.finish(status)


def with_callers(call_site: Position, address: int) -> BaseException:
    """The exception at an address, with more lines. The disk cache refers to this by name."""
    return located(ctypes.cast(address, ctypes.py_object).value, call_site)


def hold_gil(context: Value) -> None:
    """Take the GIL back, if the call has let go of it."""
    code, thread = context.code, context.code.load(POINTER, context, CONTEXT_THREAD)
    with code.when(thread.differs(None), rarely=True):
        code.call(VOID, "PyEval_RestoreThread", thread)
        code.store(context, code.null, CONTEXT_THREAD)


def release_gil(context: Value) -> None:
    context.code.store(context, context.code.call(POINTER, "PyEval_SaveThread"), CONTEXT_THREAD)


def _number_of(
    code: Code, callback: Callable[..., object], dtypes: tuple[DType, ...] | None
) -> Value:
    code.module.callbacks.append((callback, dtypes))
    return code.adjustable(code.integer(len(code.module.callbacks) - 1))


def _report(
    code: Code, callback: Callable[..., object], values: Reported, *, as_ints: bool = False
) -> Value:
    number = _number_of(code, callback, None if as_ints else tuple(x for _, x in values))
    with code.accessing(None):
        code.store(context(code), number, CONTEXT_REPORT)
        for n, (value, _) in enumerate(values, 1):
            word = value.to("zext", I8) if value.type == I1 else value
            code.store(context(code), word, CONTEXT_REPORT + 8 * n)
    return send_report(code, len(values))


def send_report(code: Code, values: int) -> Value:
    """Hand the context's report, with this many values, to Python. Gives a status."""
    return code.call(I32, "anfora_report", context(code), 8 * (1 + values))


def copy_report(source: Value, target: Value) -> None:
    """Copy the report from one context to another."""
    code, size = source.code, CONTEXT_BYTES - CONTEXT_REPORT
    places = (code.offset(context, CONTEXT_REPORT) for context in (target, source))
    code.call(VOID, "llvm.memcpy.p0.p0.i64", *places, size, code.constant(I1, False))


def call_python(
    code: Code, callback: Callable[..., object], values: Reported, *, as_ints: bool = False
) -> None:
    """Call a Python function on scalars. If it raises, so does the compiled code.

    The code is cached on disk only if `cache/entries.py` can spell the function.
    """
    pass_on(_report(code, callback, values, as_ints=as_ints))


def fail_if(
    failed: Value, failure: Failure, position: Position | None, values: Reported = ()
) -> None:
    """Raise a failure, with these values in its message, if `failed` holds."""
    code = failed.code
    with code.when(failed, rarely=True):
        _report(code, partial(exception_at, failure, position), values)
        code.finish(code.constant(I32, 1))


def exception_at(failure: Failure, position: Position | None, *scalars: object) -> BaseException:
    """The exception of a failure. It is a named function so that the disk cache can refer to it."""
    return located(failure.exception(scalars), position)


def checked_block(block: Value, position: Position | None) -> Value:
    """The result of an allocation, after raising `MemoryError` if it is null."""
    fail_if(block.equals(None), OUT_OF_MEMORY, position)
    return block


def allocate(code: Code, size: Integer, position: Position | None) -> Value:
    """A block with `size` bytes of data and one reference."""
    return checked_block(code.call(POINTER, "anfora_take", context(code), size), position)


def retain(block: Value) -> None:
    with block.code.accessing(_BOOKKEEPING):
        block.code.store(block, block.code.load(I64, block) + 1)


def release(block: Value) -> None:
    code = block.code
    with code.accessing(_BOOKKEEPING):
        count = code.load(I64, block) - 1
        code.store(block, count)
    with code.when(count.equals(0)):
        code.call(VOID, "anfora_set_aside", context(code), block)
