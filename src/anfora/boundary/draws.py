"""Lends sources of random numbers to compiled code, so that each draw steps its source once.

Note [Draws]

Compiled draws leave no numbers in the journal. A second run makes them again, from saved states.

A *streak* is the time between two calls into Python that could step a source. Within it only
compiled draws do, so the state of each source at its first draw tells all. The note of the call
that ends a streak holds the next one, and a run that recalls that note moves on to it.

    rng = default_rng(3)      # A host op.
    x = rng.normal()          # Streak 0 saves the state of `rng`.
    rng.shuffle(cards)        # A host op. It ends streak 0, and its note holds streak 1.
    y = rng.normal()          # Streak 1 saves the state that the shuffle left.

The real sources are always in the last streak, and only a live run that is in it draws from them.
Any other run draws from *twins*, which are set to the saved states. So the real state needs no
mending after a replay. After a trap the last streak is run again, so there alone it is wound back.

A source's lock is held from its first draw to the end of the streak, or of the run. Other threads
then cannot take numbers from the middle of a streak, even while the GIL is let go. Where the lock
is not reentrant, it is let go for each call into Python, when only compiled calls are kept out.
"""

from __future__ import annotations

import copy
import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from anfora.boundary.random_sources import GENERATOR, core_of, is_global, set_state, state_of
from anfora.boundary.source_locks import call_holding, is_reentrant, lock_of
from anfora.errors import CompileError, Position

Result = TypeVar("Result")

SLOTS, SLOT_WORDS = 256, 4
"""The size of the table in which machine code finds its samplers. See `ops/draws.py`."""
_MOST_SECONDS_TO_WAIT = 10.0
_OWN_SOURCES = "Give each thread a generator of its own."


class Saved(NamedTuple):
    source: Any
    state: Any


Streak: TypeAlias = dict[int, Saved]
"""The sources that were drawn from, each with its first state, by the ids of their cores."""


class Moment(NamedTuple):
    """A point within a streak, with the states there of the sources that had been drawn from."""

    streak: Streak
    states: Streak


class Draws:
    """The compiled draws of one call."""

    def __init__(self, first: Streak | None = None, *, is_replaying: bool = False) -> None:
        self._last: Streak = {}
        self.first = self._last if first is None else first
        self._moment = Moment(self.first if is_replaying else self._last, {})
        """Where this run took up its streak."""
        self._is_replaying = is_replaying
        self._held: dict[int, Any] = {}
        """The real sources that have been drawn from in the last streak, and are locked."""
        self._lent_twins: Streak = {}
        """The twins that have been drawn from since `_moment`, each with its real source."""
        self._twins: dict[int, Any] = {}
        self._latest: dict[int, Any] = {}
        """The state that was saved last of each source, with which the next may share memory."""
        self._table: Any = None
        self._in_table: list[Any] = []
        """The objects that the table points into."""

    # Drawing

    def lend(self, source: Any, position: Position | None) -> Any:
        """What to draw from in the name of `source`: that itself, or a twin."""
        key, (streak, states) = id(core_of(source)), self._moment
        saved = states.get(key) or streak.get(key)
        if saved and saved.source is not source:
            if {type(x).__name__ for x in (source, saved.source)} != {GENERATOR}:
                cause = "a RandomState shares its bit generator with another source"
                raise CompileError(cause, position, "Draw from only one of them.")
        if self._is_real:
            if key not in self._held:
                self._hold(source, key, position)
            return source
        if not saved:
            cause = "a second run, for a derivative, draws here although the first did not"
            raise CompileError(cause, position, "Draw beforehand, and pass the numbers in.")
        if key not in self._lent_twins:
            if id(saved.source) not in self._twins:
                self._twins[id(saved.source)] = copy.deepcopy(saved.source)
            set_state(self._twins[id(saved.source)], saved.state)
            self._lent_twins[key] = saved
        return self._twins[id(self._lent_twins[key].source)]

    def method_of(self, lent: Any, name: str) -> Any:
        """A method of what `lend` gave, which can be called although its lock is held."""
        method = getattr(lent, name)
        return method if is_reentrant(lent) else partial(self._call, method)

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return call_holding(self._held.values(), function, *args, **kwargs)

    @property
    def _is_real(self) -> bool:
        return self._moment.streak is self._last and not self._is_replaying

    def _hold(self, source: Any, key: int, position: Position | None) -> None:
        if any(map(callable, getattr(source, "__dict__", {}).values())):
            cause = "a method of this source of random numbers has been replaced"
            raise CompileError(cause, position, "Use a subclass.")
        # Two threads that take two locks in opposite orders would wait for ever.
        timeout = _MOST_SECONDS_TO_WAIT if self._held else -1
        if (lock := lock_of(source)) and not lock.acquire(timeout=timeout):
            raise CompileError("another thread is holding this generator", position, _OWN_SOURCES)
        saved = self._saved(source, source)
        if self._last.setdefault(key, saved).state != saved.state:  # It was wound back, at a trap.
            if lock:
                lock.release()
            cause = "another thread drew from this generator while the function was being compiled"
            raise CompileError(cause, position, _OWN_SOURCES)
        self._held[key] = source

    def _saved(self, source: Any, lent: Any) -> Saved:
        state = self._latest[id(source)] = state_of(lent, self._latest.get(id(source)))
        return Saved(source, state)

    def publish(self, key: int, function: int, argument: int, owner: Any) -> int:
        """Put a sampler in the table, until `lend` would answer otherwise. Gives its address."""
        if self._table is None:
            self._table = (ctypes.c_int64 * (SLOTS * SLOT_WORDS))()
        start = key % SLOTS * SLOT_WORDS
        self._table[start : start + 3] = key, function, argument
        self._in_table.append(owner)
        return ctypes.addressof(self._table)

    def _clear_table(self) -> None:
        if self._in_table:
            ctypes.memset(self._table, 0, ctypes.sizeof(self._table))
            self._in_table.clear()

    def release(self) -> None:
        """Let other threads have the real sources."""
        self._clear_table()
        while self._held:
            if lock := lock_of(self._held.popitem()[1]):
                lock.release()

    # Streaks

    def around(
        self, call: Callable[[], Result], position: Position | None, *, is_pure: bool
    ) -> tuple[Result, Streak | None]:
        """Make a call into Python. Gives its result, and the streak that it begins, if any.

        A function that is taken for pure may still use a global source, as SciPy's `kmeans` does.
        """
        if not (streak := self._moment.streak):
            return call(), None
        if self._is_real and not is_pure:
            self.release()
            return call(), self._begin_streak()
        watched = [source for source, _ in streak.values() if not is_pure or is_global(source)]
        before, result = list(map(state_of, watched)), self._call(call)
        if before == list(map(state_of, watched)):
            return result, None
        if self._is_real:
            self.release()
            return result, self._begin_streak()
        for source, state in zip(watched, before, strict=True):
            self._call(set_state, source, state)
        cause = "this must run in CPython, but its draws have already been made by compiled code"
        raise CompileError(cause, position, "Draw beforehand, and pass the numbers in.")

    def _begin_streak(self) -> Streak:
        self._last = {}
        self.enter(self._last)
        return self._last

    def enter(self, streak: Streak | None) -> None:
        """Pass a call into Python, with what `around` gave for it."""
        if streak is not None:
            self.go_to(Moment(streak, {}), is_replaying=self._is_replaying)

    # Second runs

    def now(self) -> Moment:
        streak, states = self._moment
        if self._is_real:
            return Moment(streak, {key: self._saved(x, x) for key, x in self._held.items()})
        twins = self._lent_twins.items()
        latest = {key: self._saved(x, self._twins[id(x)]) for key, (x, _) in twins}
        return Moment(streak, states | latest)

    def go_to(self, moment: Moment, *, is_replaying: bool) -> None:
        self._moment, self._is_replaying, self._lent_twins = moment, is_replaying, {}
        self._clear_table()

    def wind_back(self) -> None:
        """Undo the draws of the last streak, which the run after a trap makes again."""
        for key in self._held:
            self._call(set_state, *self._last[key])
        self.release()


def active_draw(position: Position | None) -> CompileError:
    """The error for a draw that is given an active value, other than as a location or a scale."""
    return CompileError(
        "this draw depends on the differentiated value, and has no pathwise derivative in it",
        position,
        "Draw with fixed parameters, and then move or scale the result. To pick from an array, "
        "draw indices. To treat a parameter as a constant, wrap it with anfora.stop_gradient.",
    )
