"""The journal of a call: what its callbacks gave, for whatever runs the same code again.

A run has a *position*. At `LIVE` it calls Python, and notes the results. Anywhere else it is
repeating the run that wrote the note there, and takes the results from that note.

A second run can make calls that the first did not, if it takes a custom rule in place of the
function. Those are made for real, and leave the position as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

LIVE = -1

JOURNAL: ContextVar[Journal | None] = ContextVar("anfora.boundary.journal", default=None)
"""The journal of the running call, if it has one."""


class PythonCall(NamedTuple):
    """One call into Python. `function` leaves its results in the first `outputs` of its arrays."""

    function: Callable[..., object]
    outputs: int
    key: Any
    """Equal for all requests that ask the same of equal arrays."""
    site: Any
    """The call's place in the source, with the calls that led there."""


class _Note(NamedTuple):
    """A call that was made, with a digest of its arrays beforehand, and its results."""

    request: PythonCall
    digest: int
    results: list[Any]

    def answers(self, request: PythonCall, arrays: Sequence[Any]) -> bool:
        """Whether `request` repeats this call.

        At the same site the operands may differ, as two runs need not round alike.
        """
        shapes = zip(self.results, arrays, strict=False)
        return (
            self.request.key == request.key
            and all(result.shape == array.shape for result, array in shapes)
            and (self.request.site == request.site or self.digest == digest_of(arrays))
        )


def digest_of(arrays: Sequence[Any]) -> int:
    """A hash of the arrays' contents."""
    return hash(tuple(array.tobytes() for array in arrays))


class Journal:
    """The results of one call's callbacks, in order.

    It takes notes from a `mark` on, and drops them when the outermost derivative closes. With
    `keeps_all`, it takes them from the start and never drops them.
    """

    def __init__(self, *, keeps_all: bool = False) -> None:
        self.position = LIVE
        """The position of a run whose code does not pass one along itself."""
        self._notes: list[_Note] = []
        self._is_noting, self._depth = keeps_all, int(keeps_all)

    def fork(self, position: int = LIVE) -> Journal:
        """A copy, for a later call that goes on from this one."""
        twin = Journal()
        twin.position, twin._notes = position, list(self._notes)
        twin._is_noting, twin._depth = self._is_noting, self._depth
        return twin

    def call(self, position: int, request: PythonCall, arrays: Sequence[Any]) -> int:
        """Make a call, or repeat it from its note. Fills the arrays and gives the next position."""
        is_noted = position != LIVE and position < len(self._notes)
        if is_noted and (note := self._notes[position]).answers(request, arrays):
            for array, result in zip(arrays, note.results, strict=False):
                array[...] = result
            return position + 1
        digest = digest_of(arrays) if self._is_noting and position == LIVE else None
        run_with(None, request.function, *arrays)  # What it calls has a journal of its own.
        if digest is not None:
            self._notes.append(_Note(request, digest, list(arrays[: request.outputs])))
        return position

    def act(self, position: int, action: str, operand: int) -> tuple[int, int]:
        """What the op `journal` does. Gives the next position, and the op's result."""
        if action == "seek":
            return operand, position
        if action == "mark":
            self._is_noting = True
            return position, len(self._notes) if position == LIVE else position
        self._depth += 1 if action == "open" else -1
        if not self._depth:
            self._notes, self._is_noting = [], False
        return position, 0


def run_with(journal: Journal | None, function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, with `journal` as that of the running call."""
    token = JOURNAL.set(journal)
    try:
        return function(*args)
    finally:
        JOURNAL.reset(token)


def journalled(variant: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a variant so that each call has a journal: its caller's, or else a new one."""
    return lambda *args: run_with(JOURNAL.get() or Journal(), variant, *args)
