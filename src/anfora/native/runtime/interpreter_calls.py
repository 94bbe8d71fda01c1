"""The part of the runtime that talks to CPython while a call is running, as LLVM."""

from __future__ import annotations

from anfora.llvm import runtime
from anfora.llvm.code import I32, I64, POINTER, VOID, Code, Module
from anfora.native.runtime import platform

POLL = "anfora_poll"
_SECONDS_BETWEEN_SIGNALS = 0.1
"""Taking the GIL back costs 5 ms beside a busy thread, so it is done seldom."""


def _poll(module: Module) -> None:
    """Lets go of the GIL, which shows that the call is a long one, and runs signal handlers."""
    code = Code(module, POLL, I32, [POINTER], "exported")
    (context,), fine = code.parameters, code.constant(I32, 0)
    now = code.call(platform.CLOCK_TYPE, "clock")
    with code.when(code.load(POINTER, context, runtime.CONTEXT_THREAD).differs(None)):
        elapsed = now - code.load(now.type, context, runtime.CONTEXT_CLOCK)
        with code.when(elapsed < int(_SECONDS_BETWEEN_SIGNALS * platform.CLOCKS_PER_SECOND)):
            code.finish(fine)
    runtime.hold_gil(context)
    runtime.pass_on(code.call(I32, "PyErr_CheckSignals"))
    code.store(context, now, runtime.CONTEXT_CLOCK)
    runtime.release_gil(context)
    code.finish(fine)


def _report(module: Module) -> None:
    """Hands a report to Python. An exception that it raises or returns is left set.

    Returning one keeps the frames of the dispatcher out of the user's traceback.
    """
    code = Code(module, "anfora_report", I32, [POINTER, I64], "exported")
    (context, size), failed = code.parameters, code.label()
    dispatcher = code.load(POINTER, context, runtime.CONTEXT_DISPATCHER)
    code.jump_if(dispatcher.equals(None), failed)
    runtime.hold_gil(context)
    report = code.offset(context, runtime.CONTEXT_REPORT)
    text = code.call(POINTER, "PyBytes_FromStringAndSize", report, size)
    code.jump_if(text.equals(None), failed)
    answer = code.call(POINTER, "PyObject_CallOneArg", dispatcher, text)
    code.call(VOID, "Py_DecRef", text)
    code.jump_if(answer.equals(None), failed)
    is_error = code.call(I32, "Py_IsNone", answer).equals(0)
    with code.when(is_error):
        kind = code.call(POINTER, "PyObject_Type", answer)
        code.call(VOID, "PyErr_SetObject", kind, answer)
        code.call(VOID, "Py_DecRef", kind)
    code.call(VOID, "Py_DecRef", answer)
    code.finish(is_error.to("zext", I32))
    code.start(failed)
    code.finish(code.constant(I32, 1))


def _report_error(module: Module) -> None:
    """Hands the exception that is set to the callback of a given number, which gives it back.

    A thread of the pool has no exception yet, only a report, and keeps that as it is.
    """
    code = Code(module, "anfora_report_error", I32, [POINTER, I64], "exported")
    (context, number), done = code.parameters, code.label()
    code.jump_if(code.load(POINTER, context, runtime.CONTEXT_DISPATCHER).equals(None), done)
    runtime.hold_gil(context)
    slots = [code.slot(POINTER) for _ in range(3)]
    code.call(VOID, "PyErr_Fetch", *slots)
    code.call(VOID, "PyErr_NormalizeException", *slots)
    parts = _, error, traceback = [code.load(POINTER, slot) for slot in slots]
    with code.when(traceback.differs(None)):
        code.call(I32, "PyException_SetTraceback", error, traceback)
    code.store(context, number, runtime.CONTEXT_REPORT)
    code.store(context, error, runtime.CONTEXT_REPORT + 8)
    runtime.send_report(code, 1)
    for part in parts:
        code.call(VOID, "Py_DecRef", part)
    code.start(done)
    code.finish(code.constant(I32, 1))


def interpreter_calls_text() -> str:
    module = Module()
    _poll(module)
    _report(module)
    _report_error(module)
    return str(module)
