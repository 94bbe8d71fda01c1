"""A solution between its steps, as polynomial pieces."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.by_name import stands_for
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import as_array, refuse
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    ADVICE,
    NOT_CONVERGED,
    scipys,
    slopes_if,
    with_slopes_of,
)
from anfora.library.scipy.integrate.stepping import Problem, Step
from anfora.library.scipy.results import Result

_FIRST_ROOM = 32


def within(piece: Array, share: Any) -> Array:
    """The state when this share of a step is done. CPython runs it too."""
    state = piece[-1]
    for power in range(len(piece) - 2, -1, -1):
        state = state * share + piece[power]
    return state


class Path(NamedTuple):
    """Some pieces of a solution, in order. The first is a constant, for a span of no length."""

    starts: Array
    widths: Array
    pieces: Array
    size: int
    """How many rows of those are in use."""

    def at(self, times: Array) -> Array:
        """The states at these times, one in each row."""
        states = np.empty((len(times), self.pieces.shape[2]), self.pieces.dtype)
        for n, t in enumerate(times):
            low, high = min(self.size - 1, 1), self.size - 1
            while low < high:
                middle = (low + high + 1) // 2
                is_later = (stop_gradient(t) - self.starts[middle]) * self.widths[middle] > 0
                low, high = (middle, high) if is_later else (low, middle - 1)
            states[n] = within(self.pieces[low], (t - self.starts[low]) / self.widths[low])
        return states


class Recorder:
    """Keeps the pieces in which some ordered `times` lie, or with `keeps_all` every one.

    Unless it `takes_others`, those are all that is added.
    """

    def __init__(
        self, problem: Problem, degree: int, times: Array, keeps_all: bool, takes_others: bool
    ) -> None:
        self._direction, self._keeps_all = problem.direction, keeps_all
        self._marks = np.append(() if times is None else self._direction * times, np.inf)
        self.passed = 0
        """How many of the times have been reached."""
        self._may_grow = keeps_all or takes_others
        room = _FIRST_ROOM if self._may_grow else len(self._marks)
        self._count, self._starts, self._widths = 1, np.full(room, problem.start), np.ones(room)
        self._pieces = np.zeros((room, degree + 1, len(problem.state)), problem.state.dtype)
        self._pieces[0, 0] = problem.state

    def _is_next_before(self, t: Any) -> Any:
        return len(self._marks) > 1 and self._marks[self.passed] <= self._direction * t

    def wants(self, step: Step) -> Any:
        return self._keeps_all or self._is_next_before(step.end)

    def pass_to(self, t: Any) -> None:
        while self._is_next_before(t):
            self.passed += 1

    def add(self, step: Step, piece: Array) -> None:
        if self._may_grow and self._count == len(self._starts):
            self._starts, self._widths = _doubled(self._starts), _doubled(self._widths)
            self._pieces = _doubled(self._pieces)
        self._starts[self._count], self._widths[self._count] = step.start, step.end - step.start
        self._pieces[self._count, : len(piece)] = piece
        self._count += 1

    def path(self) -> Path:
        return Path(self._starts, self._widths, self._pieces, self._count)


def _doubled(rows: Array) -> Array:
    grown = np.zeros((2 * len(rows), *rows.shape[1:]), rows.dtype)
    for n in range(len(rows)):
        grown[n] = rows[n]
    return grown


class _RealPiece(NamedTuple):
    """One of the interpolants of a real `OdeSolution`. CPython runs it."""

    start: float
    width: float
    piece: Array

    def __call__(self, t: Array) -> Array:
        share = (np.asarray(t) - self.start) / self.width
        return within(self.piece.reshape(self.piece.shape + (1,) * share.ndim), share)


@stands_for("scipy.integrate:OdeSolution")
class DenseOutput(Result):
    """The values of `path`, with the derivatives of `model`, whose clock is late by `delay`."""

    def __init__(
        self, path: Path, end: Any, model: Path | None, delay: Any, is_solved: Any
    ) -> None:
        self._path, self._model, self._delay, self._is_solved = path, model, delay, is_solved
        self._ts = np.append(path.starts[min(path.size - 1, 1) : path.size], end)

    @staticmethod
    def _real(fields: dict[str, Any]) -> Any:
        path = fields["_path"]
        pieces = list(map(_RealPiece, path.starts, path.widths, path.pieces[: path.size].copy()))
        return scipys("integrate:OdeSolution")(fields["_ts"].copy(), pieces[1:] or pieces)

    @staticmethod
    def _state(real: Any) -> tuple[Any, ...]:
        return real.ts.tobytes(), *vars(real), *map(id, vars(real).values())

    def _attribute(self, name: str) -> Any:
        refuse(f"the attribute {name} of a dense output cannot be compiled")

    @property
    def ts(self) -> Array:
        return self._ts

    def __getitem__(self, key: Any) -> Any:
        raise TypeError("'OdeSolution' object is not subscriptable")

    def __call__(self, t: Array) -> Array:
        times = as_array(t, float)
        if times.ndim > 1:
            refuse("a dense output takes a number or a vector")
        states = self._path.at(stop_gradient(times).reshape(-1))
        if self._model is not None:
            states = with_slopes_of(self._model.at(times.reshape(-1) - self._delay), states)
            states = slopes_if(self._is_solved, states, NOT_CONVERGED, ADVICE)
        return states.T if times.ndim else states[0]
