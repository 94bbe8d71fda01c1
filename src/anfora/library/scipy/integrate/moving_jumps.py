"""Finds a jump of an integrand, or of an ODE's rate, at a place that moves with the parameters.

The derivative of the integral then has a term for that motion, which the integrand's own derivative
lacks. So it is refused. Likewise a second derivative has such a term at a kink that moves.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.registry import Array
from anfora.library.core.solutions import (
    derivative_order,
    fail_if,
    slope_along,
    with_switches,
)

_LEAST_JUMP, _NOISE, _NARROWEST = 1e-6, 1e-13, 2.0**-36
_MOST_SWITCHES = 2
"""Per segment. More belong to a table, since a solver closes in on each true jump."""


def require_no_moving_jump(along: Any, start: float, end: float) -> None:
    cause = (
        "the function that is integrated here has a jump at a place that moves, or under a "
        "higher derivative a kink, and the derivative would miss that motion"
    )
    advice = "Integrate each side by itself, with that place as a limit or a terminal event."
    fail_if(_has_moving_jump(along, start, end), cause, advice)


def _with_slopes(function: Any, count: int) -> Any:
    """A function that gives a vector of `function`'s values, and `count` of its derivatives."""
    if count == 0:
        return lambda share: np.ravel(function(share))
    lower = _with_slopes(function, count - 1)
    return lambda share: np.append(function(share), slope_along(lower, share, 1.0))


def _differ(first: Array, second: Array) -> bool:
    return bool(np.any((first != second) & (first != 0) & (second != 0)))


def _has_moving_jump(along: Any, start: float, end: float) -> bool:
    """Whether `along(share)` has one between two shares. It closes in on each switch that moves."""
    slopes = derivative_order() - 1

    def sample(share: Any) -> tuple[Array, Array]:
        value, switches, _ = with_switches(along, share)
        if slopes:
            value = np.append(value, slope_along(_with_slopes(along, slopes - 1), share, 1.0))
        return np.ravel(stop_gradient(value)), switches

    # The trips share one call of `sample`, which keeps the code small.
    low, high, share, trips, switches_met = start, end, start, 0, 0
    while True:
        new = sample(share)
        if trips == 0:
            below = above = last = new
            least = np.abs(new[0])
        elif trips == 1:
            above = last = new
            sizes = np.maximum(np.abs(below[0]), np.abs(new[0]))
            least = _LEAST_JUMP * sizes + _NOISE * np.max(sizes, initial=0.0)
        elif _differ(below[1], new[1]):
            high, above = share, new
        else:
            low, below = share, new
        while trips and not (
            _differ(below[1], above[1]) and np.any(abs(above[0] - below[0]) > least)
        ):
            if high == end or (switches_met := switches_met + 1) == _MOST_SWITCHES:
                return False
            low, below, high, above = high, above, end, last
        if high - low < _NARROWEST:
            return True
        share, trips = (low + high) / 2 if trips else end, trips + 1
