"""Sample operands for the declarations of ops. They are fixed, and away from kinks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

NEAR_ZERO = (0.0, 1e-17, -1e-9)
"""Points for `special_samples`, where a formula that divides by its operand goes wrong."""

Sample: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]
"""The operands and the attributes of one application of an op."""


def sample(*operands: Any, **attributes: Any) -> Sample:
    return tuple(np.asarray(operand)[()] for operand in operands), attributes


def points(*operands: float | tuple[float, ...]) -> Callable[[], list[Sample]]:
    """The samples of an elementwise op, from a number or a tuple of numbers each."""
    return lambda: [sample(*np.atleast_1d(x).astype(float)) for x in operands]


def singular_matrices(size: int) -> list[Any]:
    """Matrices that are singular up to rounding, have a tiny pivot, are nilpotent, or lack rank."""
    counting = np.arange(1.0, size * size + 1).reshape(size, size)
    tiny = np.diag([*range(1, size), 1e-17])
    factor = reals(size, size, low=-1, high=1) ** 3
    by_rank = (factor[:, :rank] @ factor[:rank] for rank in range(size))
    return [counting, tiny, np.eye(size, k=1), *by_rank]


def reals(*shape: int, low: float = -2.0, high: float = 2.0, seed: int = 0) -> Any:
    """Distinct values spread over an interval."""
    steps = np.arange(1, math.prod(shape) + 1) + 101 * seed
    return (low + (high - low) * (steps * (math.sqrt(5) - 1) / 2 % 1)).reshape(shape)


def positive_definite(size: int) -> Any:
    root = reals(size, size) ** 3
    return root @ root.T + size * np.eye(size)
