"""The explicit methods RK23, RK45 and DOP853."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import scipys
from anfora.library.scipy.integrate.stepping import (
    LEAST_FACTOR,
    MOST_FACTOR,
    SAFETY,
    Problem,
    Scale,
    Step,
    first_step,
)

_STIFF_STEPS, _NEAR_INSTABILITY = 15, 2.5


@folded
def _tableau(method: str) -> tuple[Any, ...]:
    """SciPy's coefficients: the stages' weights and times, the errors, the piece, and the order.

    The stage after the usual ones is at the new state. Any later ones serve only the piece.
    """
    real = scipys(f"integrate:{method}")
    count, extra = real.n_stages, getattr(real, "A_EXTRA", np.empty((0, 0)))
    total = count + 1 + len(extra)
    weights = np.zeros((total, total))
    weights[:count, : real.A.shape[1]], weights[count, :count] = real.A, real.B
    weights[count + 1 :, : extra.shape[1]] = extra
    times = np.concatenate([real.C, [1.0], getattr(real, "C_EXTRA", [])])
    if not len(extra):
        return weights, times, real.E[None].copy(), real.P.T.copy(), real.error_estimator_order
    # The piece is given in the basis x, x (1 - x), x**2 (1 - x), and so on.
    whole, (first, last) = weights[count], np.eye(total)[[0, count]]
    terms = np.vstack([whole, first - whole, 2 * whole - first - last, real.D])
    basis = np.zeros((len(terms) + 1, len(terms)))
    for k in range(len(terms)):
        factors = polynomial.polypow([0, 1], k // 2 + 1), polynomial.polypow([1, -1], (k + 1) // 2)
        basis[: k + 2, k] = polynomial.polymul(*factors)
    errors = np.array([real.E5, real.E3])
    return weights, times, errors, basis[1:] @ terms, real.error_estimator_order


def degree_of(method: str) -> int:
    return len(_tableau(method)[3])


def explicit_steps(problem: Problem, method: str, stops_if_stiff: bool = False) -> Iterator[Step]:
    """With `stops_if_stiff`, the steps of RK45 end once an implicit method would be faster."""
    weights, times, errors, to_piece, order = _tableau(method)
    count, t, y = errors.shape[1], problem.start, problem.state
    rates = np.zeros((len(times), len(y)), y.dtype)
    rates[0] = problem.rate(t, y)
    size, is_retry, stiff_steps = first_step(problem, rates[0], order), False, 0

    def combined(shares: Array, stages: int) -> Array:
        total = np.zeros_like(y)
        for stage in range(stages):
            total += shares[stage] * rates[stage]
        return total

    def run_stages(first: int, last: int, h: Any) -> Array:
        """Gives the state at the last of them."""
        point = y.copy()
        for stage in range(first, last):
            point = y + h * combined(weights[stage], stage)
            rates[stage] = problem.rate(t + times[stage] * h, point)
        return point

    def piece(h: Any) -> Array:
        if count < len(times):
            run_stages(count, len(times), h)
        powers = np.empty((1 + len(to_piece), len(y)), y.dtype)
        powers[0] = y
        for power, shares in enumerate(to_piece, 1):
            powers[power] = h * combined(shares, len(times))
        return powers

    while t != problem.end:
        size = size if is_retry else problem.clamped(size, t)
        if not size >= problem.least_step(t):
            break
        end = problem.after(t, size)
        h = end - t
        new = run_stages(1, count, h)
        scale = Scale(problem, y, new)
        error = scale.of(h * combined(errors[0], count))
        if len(errors) > 1 and error != 0:  # An estimate of lower order sharpens it.
            rough = scale.of(h * combined(errors[1], count))
            error = error**2 / np.sqrt(error**2 + 0.01 * rough**2)
        factor = SAFETY * error ** (-1 / (order + 1))
        if not error < 1:
            size, is_retry = abs(h) * max(np.float64(LEAST_FACTOR), factor), True
            continue
        yield Step(t, end, new, lambda h=h: piece(h))
        if stops_if_stiff:
            # The last two stages are at one time, so their difference shows the fastest decay.
            gap = combined(weights[-1] - weights[-2], count)
            is_stiff = scale.of(rates[-1] - rates[-2]) > _NEAR_INSTABILITY * scale.of(gap)
            stiff_steps = stiff_steps + 2 if is_stiff else max(stiff_steps - 1, 0)
        size = abs(h) * min(np.float64(1.0 if is_retry else MOST_FACTOR), factor)
        t, y, is_retry = end, new, False
        rates[0] = rates[count - 1]
        if stiff_steps > 2 * _STIFF_STEPS and abs((problem.end - t) / h) > _steps_worth(len(y)):
            break


def _steps_worth(size: int) -> float:
    """About how many explicit steps cost as much as an implicit run on a state of this size."""
    return 20.0 * size + size * size / 20
