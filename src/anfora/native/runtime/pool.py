"""The thread pool, as LLVM: `anfora_parallel` runs the trips of a parallel loop.

Each thread takes the trips of its own share first, so that it meets the same memory from one loop
to the next, and then those that others have left. The caller takes part, so a loop ends even if no
worker ever comes. Workers know nothing of Python: the caller reports the first failure.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anfora.llvm import runtime
from anfora.llvm.code import I8, I32, I64, POINTER, VOID, Code, Integer, Module, Value

PARALLEL, RESET, LIMIT = "anfora_parallel", "anfora_reset_threads", "anfora_limit_threads"
MOST_THREADS = 256
_NEVER = 2**63 - 1
_INTERRUPTED = -1
"""What `_FAILED`, the first trip that has failed, holds after a signal handler has raised."""
_PAUSES, _YIELDS = 1000, 300
"""How long a thread spins before it gives way to others, and then before it sleeps."""
_LINE = 128
"""What different threads write is kept this many bytes apart."""

# Offsets in the pool's state. Each of these five starts a cache line. `_GENERATION` counts the
# parallel loops so far, and `_INSIDE` the workers that may be looking at the present one.
_IS_BUSY, _GENERATION, _INSIDE, _JOB, _CALLER_LOCK = range(0, 5 * _LINE, _LINE)
_LIMIT, _STARTED = _IS_BUSY + 8, _IS_BUSY + 16
_IS_OPEN, _TASK, _CAPTURES, _THREADS, _CALLER, _FAILED = range(_JOB, _JOB + 48, 8)
# Then come two lines for each thread: its share of the trips, and what it sleeps on.
_FIRST_THREAD, _THREAD_BYTES = 5 * _LINE, 2 * _LINE
_NEXT_TRIP, _END_TRIP, _IS_ASLEEP, _ALARM, _OWN_TRIP = 0, 8, *range(_LINE, _LINE + 24, 8)


class _Function(Code):
    """An LLVM function with access to the pool's state."""

    def field(self, offset: int, thread: Value | None = None) -> Value:
        """The address of a field of the pool, or of one of its threads."""
        place = offset if thread is None else thread * _THREAD_BYTES + (_FIRST_THREAD + offset)
        return self.offset(Value(self, POINTER, "@pool"), place)

    def read(self, offset: int, thread: Value | None = None) -> Value:
        return self.emit(I64, f"load atomic i64, {self.field(offset, thread)} seq_cst, align 8")

    def update(self, how: str, offset: int, value: Integer, thread: Value | None = None) -> Value:
        """Change a field atomically, by the `atomicrmw` operation `how`. Gives the old value."""
        operands = f"{self.field(offset, thread)}, {self.integer(value)}"
        return self.emit(I64, f"atomicrmw {how} {operands} seq_cst")

    def spin_until(self, is_done: Callable[[], Value], most: int = _NEVER) -> None:
        with self.loop(most) as (turn, done):
            self.jump_if(is_done(), done)
            self.call(VOID, "anfora_pause")
            with self.when(turn >= _PAUSES):
                self.call(VOID, "anfora_yield")

    @contextmanager
    def holding(self, lock: int) -> Iterator[None]:
        """Hold a spin lock during the body."""
        self.spin_until(lambda: self.update("xchg", lock, 1).equals(0))
        yield
        self.update("xchg", lock, 0)

    def done(self, status: Integer = 0) -> None:
        self.finish(self.constant(I32, 0).like(status))


def _stop_if_interrupted(code: _Function) -> None:
    """Poll for signals. This is for the caller's thread, which alone can run Python."""
    with code.when(code.read(_FAILED) > _INTERRUPTED):
        caller = code.load(POINTER, code.field(_CALLER))
        with code.when(runtime.poll(caller).differs(0)):
            code.update("xchg", _FAILED, _INTERRUPTED)


def _poll_in_task(module: Module) -> None:
    """A trip gives up once an earlier one has failed. The context holds its thread's number."""
    code = _Function(module, "poll_in_task", I32, [POINTER])
    own = code.load(I64, code.parameters[0], runtime.CONTEXT_CLOCK)
    with code.when(own.equals(0)):
        _stop_if_interrupted(code)
    code.done((code.read(_FAILED) < code.load(I64, code.field(_OWN_TRIP, own))).to("zext", I32))


def _take_part(module: Module) -> None:
    """Defines what each thread does in a loop: run trips, share by share, until none is left.

    Of the trips that fail, the earliest leaves its report in the caller's context. That context
    also gets the blocks that outlive their trips.
    """
    code = _Function(module, "take_part", I32, [I64])
    (own,), context = (
        code.parameters,
        runtime.new_context(code, code.null, code.address_of("poll_in_task")),
    )
    code.store(context, own, runtime.CONTEXT_CLOCK)
    task, captures, caller = (
        code.load(POINTER, code.field(x)) for x in (_TASK, _CAPTURES, _CALLER)
    )
    threads = code.read(_THREADS)
    with code.loop(threads) as (step, _):
        share = code.binary("urem", own + step, threads)
        with code.loop(_NEVER) as (_, done):
            trip = code.update("add", _NEXT_TRIP, 1, share)
            code.jump_if((trip >= code.read(_END_TRIP, share)) | (trip > code.read(_FAILED)), done)
            code.store(code.field(_OWN_TRIP, own), trip)
            has_failed = code.call_pointer(I32, task, context, captures, trip).differs(0)
            with code.when(has_failed, rarely=True), code.holding(_CALLER_LOCK):
                with code.when(trip < code.update("min", _FAILED, trip)):
                    runtime.copy_report(context, caller)
    code.call(VOID, "anfora_free_spares", context)
    with code.when(code.load(POINTER, context, runtime.HEADER_LINKS[1]).differs(context)):
        with code.holding(_CALLER_LOCK):
            code.call(VOID, "anfora_adopt_blocks", caller, context)
    code.done()


def _worker(module: Module) -> None:
    """Defines a worker's life: spin, then sleep, until there is a new loop, and take part in it."""
    code = _Function(module, "worker", I32, [POINTER])
    own, seen = code.parameters[0].to("ptrtoint", I64), code.spill(code.integer(0))

    def has_news() -> Value:
        return code.read(_GENERATION).differs(code.load(I64, seen))

    with code.loop(_NEVER):
        code.spin_until(has_news, _PAUSES + _YIELDS)
        with code.when(~has_news()):
            code.update("xchg", _IS_ASLEEP, 1, own)
            wakes_itself = code.label()
            with code.when(has_news()):  # Whoever clears the flag owes the alarm, unless it is us.
                code.jump_if(code.update("xchg", _IS_ASLEEP, 0, own).equals(1), wakes_itself)
            alarm = code.load(POINTER, code.field(_ALARM, own))
            code.call(I32, "PyThread_acquire_lock", alarm, code.constant(I32, 1))
            code.start(wakes_itself)
        code.store(seen, code.read(_GENERATION))
        code.update("add", _INSIDE, 1)
        with code.when(code.read(_IS_OPEN).equals(1)), code.when(own < code.read(_THREADS)):
            code.call(I32, "take_part", own)
        code.update("sub", _INSIDE, 1)
    code.done()


@contextmanager
def _holding_gil(context: Value) -> Iterator[None]:
    """Hold the GIL during the body.

    Python 3.11 starts a thread by the state of the one that has the GIL, which may be ending.
    """
    code = context.code
    had_let_go = code.load(POINTER, context, runtime.CONTEXT_THREAD).differs(None)
    runtime.hold_gil(context)
    yield
    with code.when(had_let_go):
        runtime.release_gil(context)


def _rouse(module: Module) -> None:
    """Starts a worker, or wakes it. If the system has no thread to give, others do its share."""
    code = _Function(module, "rouse", I32, [I64])
    (thread,), alarm = code.parameters, code.field(_ALARM, code.parameters[0])
    with code.when(thread > code.read(_STARTED), rarely=True):
        code.update("xchg", _STARTED, thread)
        code.update("xchg", _IS_ASLEEP, 0, thread)
        code.store(alarm, lock := code.call(POINTER, "PyThread_allocate_lock"))
        with code.when(lock.differs(None)):
            code.call(I32, "PyThread_acquire_lock", lock, code.constant(I32, 1))
            start = code.address_of("worker"), thread.to("inttoptr", POINTER)
            with _holding_gil(code.load(POINTER, code.field(_CALLER))):
                code.call(I64, "PyThread_start_new_thread", *start)
    with code.when(code.read(_IS_ASLEEP, thread).equals(1)):
        with code.when(code.update("xchg", _IS_ASLEEP, 0, thread).equals(1)):
            code.call(VOID, "PyThread_release_lock", code.load(POINTER, alarm))
    code.done()


def _parallel(module: Module) -> None:
    """Defines `PARALLEL`. The caller runs alone if the pool is busy or one thread is enough."""
    code = _Function(module, PARALLEL, I32, [POINTER, POINTER, POINTER, I64], "exported")
    context, task, captures, count = code.parameters
    threads, alone = code.intrinsic("smin", code.read(_LIMIT), count), code.label()
    code.jump_if(threads < 2, alone)
    code.jump_if(code.update("xchg", _IS_BUSY, 1).equals(1), alone)
    job = {_TASK: task, _CAPTURES: captures, _THREADS: threads, _CALLER: context, _FAILED: count}
    for offset, value in job.items():
        code.store(code.field(offset), value)
    with code.loop(threads) as (thread, _):
        code.store(code.field(_NEXT_TRIP, thread), thread * count / threads)
        code.store(code.field(_END_TRIP, thread), (thread + 1) * count / threads)
    code.update("xchg", _IS_OPEN, 1)
    code.update("add", _GENERATION, 1)
    with code.loop(threads - 1) as (earlier, _):
        code.call(I32, "rouse", earlier + 1)
    code.call(I32, "take_part", 0)
    code.update("xchg", _IS_OPEN, 0)
    with code.loop(_NEVER) as (_, joined):
        code.spin_until(lambda: code.read(_INSIDE).equals(0), 4 * _PAUSES)
        code.jump_if(code.read(_INSIDE).equals(0), joined)
        _stop_if_interrupted(code)
    failed = code.read(_FAILED)
    code.update("xchg", _IS_BUSY, 0)
    runtime.pass_on(failed.equals(_INTERRUPTED).to("zext", I32))
    with code.when(failed < count, rarely=True):
        code.done(runtime.send_report(code, runtime.MOST_REPORTED_VALUES))
    code.done()

    code.start(alone)
    with code.loop(count) as (trip, _):
        runtime.pass_on(code.call_pointer(I32, task, context, captures, trip))
    code.done()


def _settings(module: Module) -> None:
    code = _Function(module, LIMIT, I32, [I64], "exported")
    code.update("xchg", _LIMIT, code.parameters[0])
    code.done()
    code = _Function(module, RESET, I32, [], "exported")  # In a forked child, which has no workers.
    for offset in (_IS_BUSY, _STARTED, _INSIDE, _IS_OPEN, _CALLER_LOCK):
        code.update("xchg", offset, 0)
    code.done()


def pool_text() -> str:
    module = Module()
    state = f"[{_FIRST_THREAD + MOST_THREADS * _THREAD_BYTES} x {I8}]"
    module.externals["pool"] = f"@pool = internal global {state} zeroinitializer, align {_LINE}"
    for define in (_poll_in_task, _take_part, _worker, _rouse, _parallel, _settings):
        define(module)
    return str(module)
