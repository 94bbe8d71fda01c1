"""What the methods for initial value problems share: the problem, and the control of errors.

Each method is a generator of the steps that it accepts. It chooses them by SciPy's rules, and so
gives SciPy's values. Step sizes and Jacobians are constants to any derivative.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.registry import Array
from anfora.library.core.solutions import call_held, jacobian_at, probe

EPSILON = float(np.finfo(float).eps)
SAFETY, LEAST_FACTOR, MOST_FACTOR = 0.9, 0.2, 10.0
"""A step size changes by this share of the factor that its error suggests, within these bounds."""


class Tally:
    """How many times the rate, its Jacobian and a factorisation have been computed."""

    def __init__(self) -> None:
        self.rates = self.jacobians = self.factorisations = 0


class Problem(NamedTuple):
    """y' = function(t, y), from `state` at `start` to `end`."""

    function: Any
    jac: Any
    """A function like it for the Jacobian, a constant matrix, or None."""
    start: Any
    end: Any
    state: Array
    rtol: Array
    atol: Array
    first_step: Any
    max_step: Any
    tally: Tally
    is_sensitive: bool = False
    """Whether this run is differentiated. It then controls the errors of the derivatives too."""

    @property
    def direction(self) -> Any:
        return np.float64(-1.0 if self.end < self.start else 1.0)

    def rate(self, t: Any, y: Array) -> Array:
        self.tally.rates += 1
        if self.is_sensitive:
            return self.function(t, y)
        return call_held(self.function, t, y, may_write=True)

    @property
    def has_fixed_jacobian(self) -> bool:
        return self.jac is not None and not callable(self.jac)

    def jacobian(self, t: Any, y: Array) -> Array:
        if self.has_fixed_jacobian:
            return self.jac.copy()
        self.tally.jacobians += 1
        point = stop_gradient(y)
        if self.jac is not None:
            return call_held(self.jac, t, point, may_write=True)
        exact = jacobian_at(lambda x: self.function(t, x.copy()), point, len(y))
        # It only steers Newton's method, which an infinite slope would stop.
        return np.where(np.isfinite(exact), exact, 0.0)

    def least_step(self, t: Any) -> Any:
        return 10 * abs(np.nextafter(t, self.direction * np.inf) - t)

    def clamped(self, size: Any, t: Any) -> Any:
        return self.max_step if size > self.max_step else max(size, self.least_step(t))

    def is_past_end(self, t: Any) -> Any:
        return self.direction * (t - self.end) > 0

    def after(self, t: Any, size: Any) -> Any:
        """The end of a step of this size."""
        later = t + self.direction * size
        return self.end if self.is_past_end(later) else later


class Step(NamedTuple):
    start: Any
    end: Any
    state: Array
    """That at its end."""
    piece: Any
    """Gives the solution within it, as a row of coefficients for each power of the share done."""


def _root_mean_square(x: Array) -> Any:
    squares = x.real**2 + x.imag**2 if np.iscomplexobj(x) else x * x
    return np.sqrt(np.sum(squares) / x.size)


class Scale:
    """Measures errors against the tolerances, near some states. An error of 1 is just allowed."""

    def __init__(self, problem: Problem, state: Array, other: Array = None) -> None:
        def largest(part: Any) -> Array:
            own = abs(part(state))
            return own if other is None else np.maximum(own, abs(part(other)))

        size = largest(stop_gradient)
        self._allowed, self._allowed_in_slopes = problem.atol + problem.rtol * size, None
        if problem.is_sensitive:
            # The last terms keep a slope that is zero, but for rounding, from stalling the steps.
            slopes = largest(probe)
            floor = (1e-3 * problem.rtol + 100 * EPSILON) * (size + np.max(slopes))
            self._allowed_in_slopes = problem.atol + problem.rtol * slopes + floor

    def of(self, error: Array) -> Any:
        size = _root_mean_square(stop_gradient(error) / self._allowed)
        if self._allowed_in_slopes is None:
            return size
        sample = _root_mean_square(probe(error) / self._allowed_in_slopes)
        return sample if size < sample < np.inf else size


def first_step(problem: Problem, rate: Array, order: int) -> Any:
    """A step whose error should be small, from estimates of the first two derivatives."""
    if problem.first_step is not None:
        return np.float64(problem.first_step)
    y, span = problem.state, abs(problem.end - problem.start)
    scale = Scale(problem, y)
    size, speed = scale.of(y), scale.of(rate)
    trial = min(np.float64(1e-6) if size < 1e-5 or speed < 1e-5 else 0.01 * size / speed, span)
    shift = problem.direction * trial
    bend = scale.of(problem.rate(problem.start + shift, y + shift * rate) - rate) / trial
    if speed <= 1e-15 and bend <= 1e-15:
        suited = max(np.float64(1e-6), 1e-3 * trial)
    else:
        suited = (0.01 / max(speed, bend)) ** (1 / (order + 1))
    return min(100 * trial, suited, span, problem.max_step)


class Newton:
    """Judges an implicit step's iteration by how fast its corrections shrink."""

    def __init__(self, problem: Problem, most_steps: int) -> None:
        rtol = np.min(problem.rtol)
        self._tolerance = max(10 * EPSILON / rtol, min(0.03, np.sqrt(rtol)))
        self._negligible = 0.0
        if problem.is_sensitive:  # Nothing rests on its following SciPy's, which is stricter.
            self._tolerance, self._negligible = max(self._tolerance, 0.03), 1e-4
        self._most_steps, self._last = most_steps, np.float64(np.nan)
        self.steps, self.rate = 0, np.float64(np.nan)
        self.has_converged = self.is_over = False

    def note(self, correction: Any) -> None:
        """Take the size of one more correction."""
        rate, left = correction / self._last, self._most_steps - self.steps
        self.steps, self.rate, self._last = self.steps + 1, rate, correction
        remaining = rate / (1 - rate) * correction
        at_best = remaining
        for _ in range(left - 1):
            at_best *= rate
        is_lost = rate >= 1 or at_best > self._tolerance or not np.isfinite(correction)
        is_near = not is_lost and remaining < self._tolerance
        self.has_converged = bool(correction <= self._negligible or is_near)
        self.is_over = bool(self.has_converged or is_lost or left == 1)

    @property
    def safety(self) -> Any:
        """A step that took many corrections should grow less."""
        return SAFETY * (2 * self._most_steps + 1) / (2 * self._most_steps + self.steps)
