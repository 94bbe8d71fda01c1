"""Linear systems whose matrix is a constant to derivatives, and is factorised once."""

from __future__ import annotations

from typing import Any, NamedTuple

from anfora.library.core.registry import Array
from anfora.library.linalg.linear_systems import factorise
from anfora.ops.linalg import lu


class Factored(NamedTuple):
    matrix: Array
    factors: Array
    order: Array

    def solve(self, vector: Array) -> Array:
        """It is not finite if the matrix is singular."""
        columns: Any = lu.solve(self.matrix, self.factors, self.order, vector[:, None], flip=False)
        return columns[:, 0]


def factored(matrix: Array) -> Factored:
    factors, order, _ = factorise(matrix)
    return Factored(matrix, factors, order)
