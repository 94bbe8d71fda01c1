"""Searches for a root between two points at which a function has opposite signs.

Each takes the function, the points and its values there, and the tolerances.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Search(NamedTuple):
    root: Any
    iterations: int
    calls: int
    """Those of the function, with the two at the ends."""
    has_converged: Any


def halving(
    function: Any, a: Any, b: Any, at_a: Any, at_b: Any, xtol: Any, rtol: Any, most: int
) -> Search:
    if at_a == 0 or at_b == 0:
        return Search(a if at_a == 0 else b, 0, 2, True)
    width = b - a
    for count in range(1, most + 1):
        width /= 2
        value = function(middle := a + width)
        if value == 0 or abs(width) < xtol + rtol * abs(middle):
            return Search(middle, count, count + 2, True)
        a = middle if (value < 0) == (at_a < 0) else a
    return Search(a, most, most + 2, False)


def brent(
    function: Any,
    a: Any,
    b: Any,
    at_a: Any,
    at_b: Any,
    xtol: Any,
    rtol: Any,
    most: int,
    is_hyperbolic: bool = False,
) -> Search:
    """Brent's method: it interpolates while the steps shrink fast enough, and otherwise halves."""
    if at_a == 0 or at_b == 0:
        return Search(a if at_a == 0 else b, 0, 2, True)
    # Each is a point and its value. The root lies between the best and the far one.
    last, best, far = (a, at_a), (b, at_b), (a, at_a)
    step = earlier_step = b - a
    for count in range(1, most + 1):
        if best[1] != 0 and (last[1] < 0) != (best[1] < 0):
            far = last
            step = earlier_step = best[0] - last[0]
        if abs(far[1]) < abs(best[1]):
            last, best, far = best, far, best
        least, half = (xtol + rtol * abs(best[0])) / 2, (far[0] - best[0]) / 2
        if best[1] == 0 or abs(half) < least:
            return Search(best[0], count, count + 1, True)
        trial = np.float64(np.nan)
        if abs(earlier_step) > least and abs(best[1]) < abs(last[1]):
            trial = _interpolated_step(last, best, far, is_hyperbolic)
        is_short = 2 * abs(trial) < min(abs(earlier_step), 3 * abs(half) - least)
        earlier_step, step = (step, trial) if is_short else (half, half)
        x = best[0] + (step if abs(step) > least else least if half > 0 else -least)
        last, best = best, (x, function(x))
    return Search(best[0], most, most + 2, False)


def _interpolated_step(last: Any, best: Any, far: Any, is_hyperbolic: bool) -> Any:
    if last[0] == far[0]:
        return -best[1] * (best[0] - last[0]) / (best[1] - last[1])
    to_last, to_far = [(other[1] - best[1]) / (other[0] - best[0]) for other in (last, far)]
    if is_hyperbolic:
        return -best[1] * (far[1] - last[1]) / (far[1] * to_last - last[1] * to_far)
    bend = far[1] * to_far - last[1] * to_last
    return -best[1] * bend / (to_far * to_last * (far[1] - last[1]))
