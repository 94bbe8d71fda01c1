"""The journal of a call: what Python gave it, for whatever runs the same code again.

A run has a *position*. At `LIVE` it calls Python, and notes the results. Anywhere else it is
repeating the run that wrote the note there, and takes the results from that note.

A second run can make calls that the first did not, if it takes a custom rule in place of the
function. Those are made for real, and leave the position as it is.

After a trap the whole call starts over. The notes are then *pending*: the live run takes its
results from them until it has caught up. See Note [Traps].
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, Protocol

from anfora.boundary.draws import Draws, Moment, Streak
from anfora.boundary.host_state import HostState, Taint
from anfora.errors import DryRunError, Position

LIVE = -1

JOURNAL: ContextVar[Journal | None] = ContextVar("anfora.journal", default=None)
"""The journal of the running call, if it has one."""


class PythonCall(NamedTuple):
    """One call into Python. `function` leaves its results in the first `outputs` of its arrays."""

    function: Callable[..., object]
    outputs: int
    key: Any
    """Equal for all requests that ask the same of equal arrays."""
    site: Any
    """The call's place in the source, with the calls that led there."""


class Note(Protocol):
    """A call that was made, with its results."""

    @property
    def may_be_skipped(self) -> bool:
        """Whether it had no effect, so that a run which has been compiled anew need not ask it."""

    @property
    def place(self) -> Position | None: ...

    @property
    def streak(self) -> Streak | None:
        """The streak of draws that began after it, if one did. See Note [Draws]."""

    def redo(self) -> None:
        """Make again those of its changes to the caller's state that a trap has undone."""


class _CallbackNote(NamedTuple):
    """A callback that was made, with a digest of its arrays beforehand, and its results."""

    request: PythonCall
    digest: int
    results: list[Any]
    streak: Streak | None
    may_be_skipped: bool = False
    place: Position | None = None

    def redo(self) -> None:
        """A callback may change nothing that compiled code uses."""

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
    """The results of one call's callbacks and host ops, in order.

    It takes notes from a `mark` on, and drops them when the outermost derivative closes. With
    `keeps_all`, it takes them from the start and never drops them.
    """

    def __init__(self, *, keeps_all: bool = False) -> None:
        self.position = self._start = LIVE
        """The position of a run whose code does not pass one along itself."""
        self.keeps_all = keeps_all
        self.is_dry = False
        """Whether the runs are only to learn from, and so stop short of any effect."""
        self.host, self.draws = HostState(), Draws()
        self._bookmarks: list[tuple[int, Moment]] = []
        """The positions that have been given out together with a moment among the draws."""
        self._notes: list[Any] = []
        self._pending: deque[Any] = deque()
        self._owed: set[Position] | None = None
        self._is_marked, self._derivatives = False, 0
        self._prints = self._earlier_prints = 0

    def fork(self, position: int = LIVE) -> Journal:
        """A copy, for a later call that goes on from this one."""
        twin = Journal(keeps_all=self.keeps_all)
        twin.position = twin._start = position
        twin._notes, twin.host = list(self._notes), self.host
        twin.draws = Draws(self.draws.first, is_replaying=position != LIVE)
        twin._bookmarks = list(self._bookmarks)
        twin._is_marked, twin._derivatives = self._is_marked, self._derivatives
        return twin

    def restart(self) -> None:
        """Undo the run so far, and get ready to answer the next one from its notes."""
        self.host.roll_back()
        self.draws.go_to(Moment(self.draws.first, {}), is_replaying=self._start != LIVE)
        if self._start == LIVE:
            self._pending, self._notes = deque([*self._notes, *self._pending]), []
        self.position, self._derivatives, self._owed = self._start, 0, None
        self._prints, self._earlier_prints = 0, max(self._prints, self._earlier_prints)

    def give_up(self, error: BaseException) -> None:
        """End a call that will not catch up. What Python did for it must stay done."""
        while self._pending:
            self._pending.popleft().redo()
        self.host.leave_contexts(error)

    def time(self, position: int) -> int:
        """How many noted calls come before the next one of a run that is at `position`."""
        return len(self._notes) if position == LIVE else position

    @property
    def owes_prints(self) -> bool:
        return self._prints < self._earlier_prints

    @property
    def is_behind(self) -> bool:
        """Whether an earlier run had effects that this one has not got to."""
        return self.owes_prints or not all(note.may_be_skipped for note in self._pending)

    def owes_effects_at(self, place: Position) -> bool:
        """Whether some of those effects were made at this place, or in a call from it."""
        if self._owed is None:
            places = {note.place for note in self._pending if not note.may_be_skipped}
            self._owed = {outer for inner in places if inner for outer in inner.chain()}
        return place in self._owed and self.is_behind

    def has_printed(self) -> bool:
        """Count a print or a warning, and say whether an earlier run has already made it."""
        self._prints += 1
        return self.is_dry or self._prints <= self._earlier_prints

    def recall(self, position: int, answers: Callable[[Any], bool]) -> tuple[Any, int]:
        """The next note if it `answers`, or else None; and the position after that."""
        if position != LIVE:
            is_noted = position < len(self._notes) and answers(self._notes[position])
            if not is_noted:
                return None, position
            self.draws.enter(self._notes[position].streak)
            return self._notes[position], position + 1
        for skipped, note in enumerate(self._pending):
            if answers(note):
                for _ in range(skipped + 1):
                    self._pending.popleft()
                self._notes.append(note)
                note.redo()
                self.draws.enter(note.streak)
                return note, LIVE
            if not note.may_be_skipped:
                break
        return None, LIVE

    def is_noting(self, position: int) -> bool:
        return position == LIVE and (self.keeps_all or self._is_marked)

    def add(self, note: Note) -> None:
        """Note a call that has been made for real."""
        self._notes.append(note)
        if self._pending and not note.may_be_skipped and not self.is_behind:
            self._pending.clear()  # They may be of a state that is now past.

    def call(self, position: int, request: PythonCall, arrays: Sequence[Any]) -> int:
        """Make a callback, or repeat it. Fills the arrays and gives the next position."""
        note, after = self.recall(
            position, lambda x: isinstance(x, _CallbackNote) and x.answers(request, arrays)
        )
        if note:
            for array, result in zip(arrays, note.results, strict=False):
                array[...] = result
            return after
        if self.is_dry:
            raise DryRunError
        digest = digest_of(arrays) if self.is_noting(position) else None
        call = partial(run_with, None, request.function, *arrays)  # It has a journal of its own.
        _, streak = self.draws.around(call, request.site, is_pure=False)
        if digest is not None:
            self.add(_CallbackNote(request, digest, list(arrays[: request.outputs]), streak))
        return position

    def act(self, position: int, action: str, operand: int) -> tuple[int, int]:
        """What the op `journal` does. Gives the next position, and the op's result."""
        if action == "seek":
            left = self._bookmark(position)
            return self._seek(operand), left
        if action == "mark":
            self._is_marked = True
            return position, self._bookmark(self.time(position))
        self._derivatives += 1 if action == "open" else -1
        if not self._derivatives:
            self._is_marked, self.host.taint = False, Taint()
            if not self.keeps_all:
                self._notes, self._bookmarks = [], []
        return position, 0

    def _bookmark(self, position: int) -> int:
        """A word for `_seek`. Before any draw that is the position, and then one below `LIVE`."""
        moment = self.draws.now()
        if moment.streak is self.draws.first and not moment.states:
            return position
        self._bookmarks.append((position, moment))
        return LIVE - len(self._bookmarks)

    def _seek(self, word: int) -> int:
        start = word, Moment(self.draws.first, {})
        position, moment = self._bookmarks[LIVE - 1 - word] if word < LIVE else start
        self.draws.go_to(moment, is_replaying=position != LIVE)
        return position


def run_with(journal: Journal | None, function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, with `journal` as that of the running call."""
    token = JOURNAL.set(journal)
    try:
        return function(*args)
    finally:
        JOURNAL.reset(token)
        if journal:
            journal.draws.release()


def journalled(variant: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a variant so that each call has a journal: its caller's, or else a new one."""
    return lambda *args: run_with(JOURNAL.get() or Journal(), variant, *args)
