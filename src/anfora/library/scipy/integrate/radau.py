"""The implicit method Radau IIA, of three stages and order five."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from anfora.library.core.registry import Array, folded
from anfora.library.scipy.constant_systems import Factored, factored
from anfora.library.scipy.integrate.stepping import (
    LEAST_FACTOR,
    MOST_FACTOR,
    Newton,
    Problem,
    Scale,
    Step,
    first_step,
)

DEGREE = 3
_MOST_CORRECTIONS = 6


@folded
def _tableau() -> tuple[Array, ...]:
    """The nodes, a basis and its inverse, the stages' coupling in it, the errors, and the piece.

    In that basis the equations of the three stages part into one system and a pair.
    """
    root = np.sqrt(6)
    nodes, powers = np.array([4 - root, 4 + root, 10]) / 10, np.arange(1, 4)
    to_piece = np.linalg.inv(nodes[:, None] ** powers)
    to_rates = (powers * nodes[:, None] ** (powers - 1)) @ to_piece
    values, vectors = np.linalg.eig(to_rates)
    single, pair = (vectors / vectors[-1]).T[[np.argmin(abs(values.imag)), np.argmax(values.imag)]]
    basis = np.column_stack([single.real, pair.real, pair.imag])
    inverse, errors = np.linalg.inv(basis), np.array([-13 - 7 * root, -13 + 7 * root, -1]) / 3
    return nodes, basis, inverse, inverse @ to_rates @ basis, errors, to_piece


def _systems(coupling: Array, jacobian: Array) -> tuple[Factored, Factored]:
    size = len(jacobian)
    pair = np.zeros((2 * size, 2 * size))
    pair[:size, :size] = pair[size:, size:] = -jacobian
    single = -jacobian
    for k in range(size):
        single[k, k] += coupling[0, 0]
        for row in range(2):
            for column in range(2):
                pair[row * size + k, column * size + k] += coupling[1 + row, 1 + column]
    return factored(single), factored(pair)


def radau_steps(problem: Problem) -> Iterator[Step]:
    nodes, basis, inverse, coupling, errors, to_piece = _tableau()
    t, y, size_of_state = problem.start, problem.state, len(problem.state)
    rate = problem.rate(t, y)
    size = chosen = first_step(problem, rate, 3)
    last_size = last_error = np.float64(np.nan)
    jacobian = np.zeros((size_of_state, size_of_state))
    single, pair = _systems(coupling, jacobian)
    piece, width = np.zeros((3, size_of_state)), np.float64(1.0)
    wants_jacobian = wants_systems = is_first_try = is_fresh = True
    was_rejected = False

    def suggested(h: Any, error: Any) -> Any:
        """The factor for the next step, less if the error has been growing."""
        trend = abs(h) / last_size * np.sqrt(np.sqrt(last_error / error))
        return (trend if trend < 1 else 1.0) / np.sqrt(np.sqrt(error))

    while t != problem.end:
        if is_first_try:
            chosen, size, is_first_try = size, problem.clamped(size, t), False
            last_size = last_size if size == chosen else np.float64(np.nan)
        if not size >= problem.least_step(t):
            break
        end = problem.after(t, size)
        h = end - t
        if wants_jacobian:
            jacobian, wants_jacobian, is_fresh = problem.jacobian(t, y), False, True
        if wants_systems:
            (single, pair), wants_systems = _systems(coupling / h, jacobian), False
            problem.tally.factorisations += 2

        # The last piece, carried on, gives the first guess at how far each stage moves.
        x = 1 + h / width * nodes[:, None]
        moves = (x - 1) * piece[0] + (x * x - 1) * piece[1] + (x * x * x - 1) * piece[2]
        parted, scale = inverse @ moves, Scale(problem, y)
        newton = Newton(problem, _MOST_CORRECTIONS)
        while not newton.is_over:
            rates = np.empty_like(moves)
            for stage in range(3):
                rates[stage] = problem.rate(t + h * nodes[stage], y + moves[stage])
            defect = inverse @ rates - coupling @ parted / h
            parts = single.solve(defect[0]), pair.solve(defect[1:].ravel())
            correction = np.concatenate(parts).reshape(moves.shape)
            newton.note(scale.of(correction))
            parted = parted + correction
            moves = basis @ parted
        if not newton.has_converged:
            size, wants_jacobian, wants_systems = abs(h) / (1 + is_fresh), not is_fresh, True
            continue

        new, drift = y + moves[-1], errors @ moves / h
        estimate, scale = single.solve(rate + drift), Scale(problem, y, new)
        error = scale.of(estimate)
        if not problem.is_sensitive and was_rejected and error > 1:  # It may overstate stiff parts.
            error = scale.of(single.solve(problem.rate(t, y + estimate) + drift))
        factor = newton.safety * suggested(h, error)
        if error > 1:
            size = abs(h) * max(np.float64(LEAST_FACTOR), factor)
            wants_systems = was_rejected = True
            continue

        piece, width = to_piece @ moves, h
        rate = problem.rate(end, new)
        yield Step(t, end, new, lambda y=y, piece=piece: np.concatenate([y[None], piece]))
        is_fresh = problem.has_fixed_jacobian
        wants_jacobian = bool(not is_fresh and newton.steps > 2 and newton.rate > 1e-3)
        wants_systems = bool(wants_jacobian or not factor < 1.2)  # A small gain is not worth them.
        size = abs(h) * min(np.float64(MOST_FACTOR), factor) if wants_systems else abs(h)
        t, y, last_size, last_error = end, new, chosen, error
        is_first_try, was_rejected = True, False
