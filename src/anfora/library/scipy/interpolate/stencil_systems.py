"""Linear systems whose rows are stencils, solved in time linear in their size."""

from __future__ import annotations

import math

import numpy as np

from anfora.library.core.intrinsics import require
from anfora.library.core.matrices import LinAlgError
from anfora.library.core.registry import Array
from anfora.library.scipy.banded_systems import solve_banded
from anfora.library.scipy.interpolate.stencils import Stencil


def tridiagonal_solution(lower: Array, diagonal: Array, upper: Array, b: Array) -> Array:
    """For a matrix that needs no pivoting. Row `i` is `lower[i], diagonal[i], upper[i]`."""
    ratios, partial = np.empty(len(b)), np.empty(b.shape, b.dtype)
    ratio, row = np.float64(0.0), np.zeros(b.shape[1:], b.dtype)[()]
    for i in range(len(b)):
        pivot = diagonal[i] - lower[i] * ratio
        ratio, row = upper[i] / pivot, (b[i] - lower[i] * row) / pivot
        ratios[i], partial[i] = ratio, row
    x, row = np.empty(b.shape, b.dtype), np.zeros(b.shape[1:], b.dtype)[()]
    for i in range(len(b) - 1, -1, -1):
        row = partial[i] - ratios[i] * row
        x[i] = row
    return x


def banded_solution(rows: Array, columns: Array, entries: Array, b: Array, reach: int) -> Array:
    """For a matrix that is the sum of these entries, none over `reach` from its diagonal."""
    require(np.all(abs(rows - columns) <= reach), LinAlgError, "Colocation matrix is singular.")
    diagonals = np.zeros((2 * reach + 1, len(b)))
    np.add.at(diagonals, (reach + rows - columns, columns), entries)
    sides = b if b.ndim <= 2 else b.reshape(len(b), math.prod(b.shape[1:]))
    return solve_banded((reach, reach), diagonals, sides, check_finite=False).reshape(b.shape)


def cyclic_solution(stencil: Stencil, b: Array, reach: int) -> Array:
    """For rows whose indices wrap around. Folding the ring of unknowns in two leaves a band."""
    size = len(b)
    ring = np.arange(size)
    places = np.minimum(2 * ring, 2 * (size - ring) - 1)
    columns = places[np.stack(stencil.indices) % size]
    folded_b = b[np.where(ring % 2 == 0, ring // 2, size - 1 - ring // 2)]
    return banded_solution(places, columns, np.stack(stencil.weights), folded_b, 2 * reach)[places]
