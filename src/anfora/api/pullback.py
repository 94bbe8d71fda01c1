"""Pullbacks that are given to Python, and so outlive the call.

A pullback keeps the call's tape. Where there is none to keep, on XLA or for a derivative that is a
limit of several runs, it keeps copies of what the call read.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from typing import Any

import numpy as np

from anfora.api import pullback_vectors
from anfora.api.snapshot import Snapshot
from anfora.boundary.journal import JOURNAL, Journal
from anfora.boundary.kept_tape import KeptTape
from anfora.boundary.signature import IS_REPLAYING, RECALL, Lookup
from anfora.errors import CompileError, Position

_INPUTS = "inputs"
_ADVICE = (
    "It must have the same containers and shapes as the value. Only leaves that are not floating "
    "point may be None."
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


class TapedPullback:
    """A pullback that reads the tape of the call that `run` has made."""

    def __init__(self, position: Position | None, *, conjugates: bool = True) -> None:
        """`position` is that of the user's function, for errors.

        With `conjugates`, the gradient in a complex argument follows `grad`'s convention. Without,
        it follows PyTorch's, which is the conjugate.
        """
        self._tape, self._position, self._conjugates = KeptTape(), position, conjugates

    def run(self, linearize: Callable[..., Any], *args: Any) -> Any:
        """The call's result. Raises `NoTapeError`, and runs nothing, if it can leave no tape."""
        result, self._outputs, self._inputs = self._tape.fill(linearize, *args)
        return result

    def __call__(self, cotangent: Any) -> tuple[Any, ...]:
        try:
            cotangents = pullback_vectors.packed(cotangent, *self._outputs)
        except pullback_vectors.MismatchError as mismatch:
            raise CompileError(f"the cotangent {mismatch}", self._position, _ADVICE) from None
        inputs, size = self._inputs
        self._tape.pull(cotangents, gradients := np.empty(size))
        return pullback_vectors.unpacked(gradients, inputs, conjugates=self._conjugates)  # type: ignore[no-any-return]


class ReplayingPullback(Recording):
    """A pullback that has no tape: each call runs the function again, and then its reverse pass."""

    def __init__(
        self,
        pull_back: Callable[..., Any],
        fun: Any,
        primals: Any,
        has_aux: bool,
        journal: Journal | None,
    ) -> None:
        super().__init__((fun, primals), journal)
        self._pull_back, self._has_aux = pull_back, has_aux

    def __call__(self, cotangent: Any) -> tuple[Any, ...]:
        return self.replay(lambda inputs: self._pull_back(*inputs, cotangent, self._has_aux))  # type: ignore[no-any-return]
