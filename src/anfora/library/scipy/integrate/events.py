"""The events of `solve_ivp`: the times at which functions of the state change their sign."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import require
from anfora.library.core.registry import Array
from anfora.library.core.solutions import call_held
from anfora.library.scipy.integrate.paths import within
from anfora.library.scipy.integrate.stepping import EPSILON, Step
from anfora.library.scipy.optimize.brackets import brent


class Event:
    """Watches one of the user's functions, step by step."""

    def __init__(self, given: Any, args: tuple[Any, ...], t: Any, y: Array) -> None:
        self.function: Any = lambda t, y: np.asarray(given(t, y, *args), float).reshape(())[()]
        self._direction = getattr(given, "direction", 0)
        terminal = getattr(given, "terminal", None) or 0
        message = "The `terminal` attribute of each event must be a boolean or positive integer."
        require(terminal == int(terminal) and terminal >= 0, ValueError, message)
        self._last_count = int(terminal)
        self.times, self._found = np.empty(0), np.float64(np.nan)
        self._before = self._after = self._held(t, y)

    def _held(self, t: Any, y: Array) -> Any:
        return call_held(self.function, t, y, may_write=True)

    def look(self, step: Step) -> Any:
        """Whether it occurs within a step."""
        self._before, self._after = self._after, self._held(step.end, step.state)
        return self._occurs

    @property
    def _occurs(self) -> Any:
        rises = self._before <= 0 <= self._after and self._direction >= 0
        return bool(rises or (self._before >= 0 >= self._after and self._direction <= 0))

    def locate(self, step: Step, piece: Array) -> Any:
        """Find when it occurs, if it does. Gives that time if it ends the run, and else NaN."""

        def value(t: Any) -> Any:
            return self._held(t, within(piece, (t - step.start) / (step.end - step.start)))

        self._found = np.float64(np.nan)
        if self._occurs:
            ends = step.start, step.end, self._before, self._after
            self._found = np.float64(brent(value, *ends, 4 * EPSILON, 4 * EPSILON, 100).root)
        return self._found if len(self.times) + 1 == self._last_count else np.float64(np.nan)

    def note(self, direction: Any, end: Any) -> None:
        """Keep what was located, unless the run ends before it."""
        if direction * (self._found - end) <= 0:
            self.times = np.append(self.times, self._found)
