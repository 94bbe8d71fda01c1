"""Copies into compiled code the arrays that host ops give."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anfora.boundary.host_state import HostState
from anfora.boundary.journal import JOURNAL
from anfora.errors import CompileError, Position
from anfora.frontend.host import tainting
from anfora.frontend.inputs.reach import Reach, memory_key
from anfora.ops.host import Answer


@dataclass(eq=False)
class Fill:
    """The `function` of a `call_host` that copies an array that an op gave into compiled code."""

    position: Position | None
    may_go_stale: bool = True
    """Whether the copy may still be read after the original has changed."""

    def __call__(self, words: Any, _: Any, /, *targets: Any, **marks: Any) -> Answer:
        journal = JOURNAL.get()
        assert journal is not None
        host, (handle,) = journal.host, words
        found, host.objects[handle] = host.objects[handle], None
        if (source := host.taint.handles.pop(handle, None)) and targets[0].dtype.kind == "f":
            now = journal.time(journal.position) - 1
            tainting.deliver_floats(host.taint, source, now, self.position, marks)
        if (held := host.taint.held.handles.pop(handle, None)) and targets[0].dtype.kind == "f":
            tainting.refuse_escape(held, self.position, marks)
        if found.contents.shape != targets[0].shape:
            raise CompileError("this changes the shape of an array in place", self.position)
        targets[0][...] = found.contents.real
        if len(targets) > 1:
            targets[1][...] = found.contents.imag
        if self.may_go_stale and found.contents is not found.real:
            check = check_at_end(host, found.real, found.contents, self.position)
            if host.surroundings.is_written(found.real):
                cause = "CPython gives an array here that the compiled code also writes"
                raise CompileError(cause, self.position, "Have CPython give a copy of it.")
            host.surroundings.shared[memory_key(found.real)] = check
        return (), ()


def check_at_end(
    host: HostState, array: Any, contents: Any, position: Position | None
) -> Callable[..., None]:
    """Have the call raise if Python's `array` then differs from its copy. Gives that check."""

    def check(_result: Any = None) -> None:
        if array.tobytes() != contents.tobytes():
            cause = "an array that crosses to or from CPython here was changed in place afterwards"
            raise CompileError(cause, position, "Have the code that runs in CPython copy it.")

    host.final_checks.append(check)
    return check


def refuse_if_returned(host: HostState, copy: Any, position: Position | None) -> None:
    """Have the call raise if its result holds `copy`, where CPython's would hold an argument."""

    def check(result: Any) -> None:
        if Reach(result).holds(id(copy)):
            cause = "this runs in CPython on a copy of an input, which the result would be tied to"
            raise CompileError(cause, position, "Pass it a `.copy()`, or call it outside.")

    host.final_checks.append(check)
