"""The linear maps that `vjp` and `linearize` give to Python, and which so outlive the call.

Such a map keeps the call's tape. Where there is none to keep, on XLA or for a derivative that is a
limit of several runs, it keeps copies of what the call read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import copy_context
from typing import Any, NamedTuple

from anfora.api import pullback_vectors
from anfora.api.snapshot import Snapshot
from anfora.boundary.journal import JOURNAL, Journal
from anfora.boundary.kept_tape import KeptTape
from anfora.boundary.signature import IS_REPLAYING, RECALL, Lookup
from anfora.errors import CompileError, Position
from anfora.library.transforms import derivatives

_INPUTS = "inputs"
_ADVICE = (
    "It must have the same containers and shapes as {}. Only leaves that are not floating "
    "point may be None."
)


class Mode(NamedTuple):
    """What sets a pullback and a push-forward apart."""

    taping: Callable[..., Any]
    """The library function that makes the call, and keeps its tape."""
    again: Callable[..., Any]
    """The library function that applies the map without a tape."""
    conjugates: bool
    """Whether complex numbers are conjugated on their way into a pull and out of it."""
    operand: str
    model: str
    """For messages: what the map takes, and what that must be like."""


PULLBACK = Mode(
    derivatives.tape_pullback, derivatives.pull_back, True, "the cotangent", "the value"
)
PUSH_FORWARD = Mode(
    derivatives.tape_push_forward, derivatives.push_forward, False, "a tangent", "the primals"
)


class Recording:
    """Copies of all that a compiled call read, on which it can be run again."""

    def __init__(self, inputs: Any, journal: Journal | None = None) -> None:
        """`journal` is that of an earlier attempt at the call."""
        self._snapshot, self._journal = Snapshot(), journal or Journal()
        self._journal.keeps_all = True
        self._snapshot.save(_INPUTS, inputs)

    def observe(self, first_call: Callable[[], Any]) -> Any:
        """Run `first_call`, and save each lookup that it reads and each result of a callback."""

        def remember(place: object, lookup: Lookup) -> Any:
            value = lookup.get()
            if place not in self._snapshot:
                # A global function stays itself, as its variables are looked up one by one.
                self._snapshot.save(place, value, of_closures=False)
            return value

        context = copy_context()
        context.run(RECALL.set, remember)
        context.run(JOURNAL.set, self._journal)
        try:
            return context.run(first_call)
        finally:
            self._snapshot.release_originals()

    def replay(self, call: Callable[[Any], Any]) -> Any:
        """`call(inputs)`, with the inputs and the globals as they were at first."""
        known = self._snapshot.copies()  # The function may write, so each call has its own.
        context = copy_context()
        context.run(
            RECALL.set, lambda place, lookup: known[place] if place in known else lookup.get()
        )
        context.run(JOURNAL.set, self._journal.fork(0))
        context.run(IS_REPLAYING.set, True)
        return context.run(call, known[_INPUTS])


class TapedMap:
    """A linear map that reads the tape of the call that `run` has made."""

    def __init__(
        self, mode: Mode, position: Position | None, unchanging: Iterable[Any] = ()
    ) -> None:
        """`position` is that of the user's function, for errors. `KeptTape` takes `unchanging`."""
        self._tape, self._mode, self._position = KeptTape(unchanging), mode, position

    def run(self, taping: Callable[..., Any], *args: Any) -> Any:
        """The call's result. Raises `NoTapeError`, and runs nothing, if it can leave no tape."""
        result, self._taken, self._given = self._tape.fill(taping, *args)
        return result

    def __call__(self, operand: Any) -> Any:
        mode, (places, size) = self._mode, self._given
        try:
            seeds = pullback_vectors.packed(operand, *self._taken, conjugates=mode.conjugates)
        except pullback_vectors.MismatchError as mismatch:
            cause, advice = f"{mode.operand} {mismatch}", _ADVICE.format(mode.model)
            raise CompileError(cause, self._position, advice) from None
        results = self._tape.pull(seeds, size)
        return pullback_vectors.unpacked(results, places, conjugates=mode.conjugates)


class ReplayingMap(Recording):
    """A linear map that has no tape, so each call of it runs the function again."""

    def __init__(
        self,
        again: Callable[..., Any],
        fun: Any,
        primals: Any,
        has_aux: bool,
        journal: Journal | None,
    ) -> None:
        super().__init__((fun, primals), journal)
        self._again, self._has_aux = again, has_aux

    def __call__(self, operand: Any) -> Any:
        return self.replay(lambda inputs: self._again(*inputs, operand, self._has_aux))
