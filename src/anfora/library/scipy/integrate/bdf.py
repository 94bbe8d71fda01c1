"""The implicit multistep method BDF, of orders one to five, in Klopfenstein's and Shampine's form.

It keeps the backward differences of the last states, at equal spacing. To change the step size is
to sample their polynomial again.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from anfora.library.core.registry import Array, folded
from anfora.library.scipy.constant_systems import factored
from anfora.library.scipy.integrate.stepping import (
    LEAST_FACTOR,
    MOST_FACTOR,
    Newton,
    Problem,
    Scale,
    Step,
    first_step,
)

DEGREE = 5
_MOST_CORRECTIONS = 4


@folded
def _tableau() -> tuple[Array, ...]:
    """By order: the harmonic sums, the leading coefficients and the errors. Then the piece."""
    orders, damping = np.arange(DEGREE + 1), np.array([0, -0.185, -1 / 9, -0.0823, -0.0415, 0])
    harmonic = np.concatenate([[0], np.cumsum(1 / orders[1:])])
    to_piece, factorial = np.zeros((DEGREE + 1, DEGREE + 1)), 1
    for k in range(DEGREE + 1):
        to_piece[: k + 1, k] = polynomial.polyfromroots(1 - orders[:k]) / factorial
        factorial *= k + 1
    return harmonic, (1 - damping) * harmonic, damping * harmonic + 1 / (orders + 1), to_piece


def _respace(differences: Array, order: int, factor: Any) -> None:
    """Multiply the spacing by `factor`."""
    # First what each old difference adds to the states at the new times, then their differences.
    shares = np.ones((DEGREE + 1, DEGREE + 1))
    for old in range(1, order + 1):
        for back in range(order + 1):
            shares[old, back] = shares[old - 1, back] * (old - 1 - factor * back) / old
    for new in range(1, order + 1):
        total = np.zeros_like(differences[0])
        for old in range(new, order + 1):
            for back in range(order + 1 - new):
                shares[old, back] -= shares[old, back + 1]
            total += shares[old, 0] * differences[old]
        differences[new] = total


def bdf_steps(problem: Problem) -> Iterator[Step]:
    harmonic, leading, errors, to_piece = _tableau()
    t, y, identity = problem.start, problem.state, np.eye(len(problem.state))
    rate = problem.rate(t, y)
    size = spacing = first_step(problem, rate, 1)
    differences = np.zeros((DEGREE + 3, len(y)))
    differences[0], differences[1] = y, problem.direction * size * rate
    order, equal_steps = 1, 0
    jacobian, system = np.zeros_like(identity), factored(identity)
    wants_jacobian = wants_system = is_first_try = True
    is_fresh, is_starting = problem.has_fixed_jacobian, True

    def piece() -> Array:
        return np.where(np.arange(DEGREE + 1) <= order, to_piece, 0.0) @ differences[: DEGREE + 1]

    def suggested(error: Any, order: int) -> Any:
        return error ** (-1 / (order + 1))

    while t != problem.end:
        size, is_first_try = problem.clamped(size, t) if is_first_try else size, False
        if not size >= problem.least_step(t):
            break
        end = problem.after(t, size)
        h = end - t
        if problem.is_past_end(t + problem.direction * size):
            size, wants_system = abs(h), True
        if size != spacing:
            _respace(differences, order, size / spacing)
            equal_steps = 0
        size = spacing = abs(h)

        guess, history = differences[0].copy(), np.zeros_like(y)
        for k in range(1, order + 1):
            guess += differences[k]
            history += harmonic[k] / leading[order] * differences[k]
        if wants_jacobian:
            jacobian = problem.jacobian(t if is_starting else end, y if is_starting else guess)
            is_fresh, wants_jacobian, is_starting = is_fresh or not is_starting, False, False
        if wants_system:
            system, wants_system = factored(identity - h / leading[order] * jacobian), False
            problem.tally.factorisations += 1
        move, scale = np.zeros_like(y), Scale(problem, guess)
        newton = Newton(problem, _MOST_CORRECTIONS)
        while not newton.is_over:
            rate = problem.rate(end, guess + move)
            correction = system.solve(h / leading[order] * rate - history - move)
            newton.note(scale.of(correction))
            move = move + correction
        if not newton.has_converged:
            size, wants_jacobian, wants_system = size / (1 + is_fresh), not is_fresh, True
            continue
        new = guess + move
        scale = Scale(problem, new)
        error = errors[order] * scale.of(move)
        if error > 1:
            size *= max(np.float64(LEAST_FACTOR), newton.safety * suggested(error, order))
            continue

        differences[order + 2], differences[order + 1] = move - differences[order + 1], move
        for k in range(order, -1, -1):
            differences[k] += differences[k + 1]
        equal_steps += 1
        if equal_steps > order:  # Take the neighbouring order that allows the longest step.
            factor, best = np.float64(-1.0), order
            for other in range(max(order - 1, 1), min(order + 1, DEGREE) + 1):
                own = suggested(errors[other] * scale.of(differences[other + 1]), other)
                factor, best = (own, other) if own > factor else (factor, best)
            size *= min(np.float64(MOST_FACTOR), newton.safety * factor)
            order, equal_steps, wants_system = best, 0, True
        yield Step(t, end, new, piece)
        t, is_first_try, is_fresh = end, True, problem.has_fixed_jacobian
