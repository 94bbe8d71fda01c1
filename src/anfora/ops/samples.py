"""Sample operands for the declarations of ops. They are fixed, and away from kinks and ties."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

Sample: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]


def sample(*operands: Any, **attributes: Any) -> Sample:
    return tuple(np.asarray(operand)[()] for operand in operands), attributes


def reals(*shape: int, low: float = -2.0, high: float = 2.0, seed: int = 0) -> Any:
    """Distinct values spread over an interval."""
    steps = np.arange(1, math.prod(shape) + 1) + 101 * seed
    return (low + (high - low) * (steps * (math.sqrt(5) - 1) / 2 % 1)).reshape(shape)


def positive_definite(size: int) -> Any:
    root = reals(size, size) ** 3
    return root @ root.T + size * np.eye(size)
