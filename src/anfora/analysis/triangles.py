"""Where a matrix is zero because of the way that it was made, whatever the program's inputs."""

from __future__ import annotations

import math
from typing import NamedTuple

from anfora.ir import Apply, Node, constant_of
from anfora.ir.types import INT
from anfora.ops.arrays.creation import broadcast, iota, is_zero
from anfora.ops.arrays.views import assume_size, expand_dims, recast, transpose
from anfora.ops.elementwise.arithmetic import (
    accumulate_n,
    add,
    cast,
    divide,
    multiply,
    negative,
    subtract,
)
from anfora.ops.elementwise.logic import equal, less, less_equal, where
from anfora.ops.linalg.triangular import cholesky, cholesky_pull, cholesky_push, invert_triangular

_MOST_DEPTH = 8


class Diagonals(NamedTuple):
    """The elements whose column less their row is from `first` to `last`."""

    first: float = -math.inf
    last: float = math.inf

    @property
    def flipped(self) -> Diagonals:
        return Diagonals(-self.last, -self.first)

    def holds(self, other: Diagonals) -> bool:
        return self.first <= other.first and other.last <= self.last

    def meets(self, other: Diagonals) -> bool:
        return max(self.first, other.first) <= min(self.last, other.last)


EVERYWHERE, _DIAGONAL = Diagonals(), Diagonals(0, 0)


def half(lower: bool) -> Diagonals:
    return Diagonals(last=0) if lower else Diagonals(first=0)


def _without_recasts(node: Node) -> Node:
    while isinstance(node, Apply) and node.op in (recast, assume_size):
        node = node.args[0]
    return node


def _as_position(node: Node) -> tuple[int, int, int] | None:
    """An integer as so many times the row, so many times the column, and a constant."""
    node = _without_recasts(node)
    if not isinstance(node, Apply):
        return None if constant_of(node) is None else (0, 0, constant_of(node))
    source = _without_recasts(node.args[0]) if node.op is expand_dims else None
    # An axis of size 1 may be broadcast, and then its positions are not the matrix's.
    if isinstance(source, Apply) and source.op is iota and source.shape != (1,) and node.ndim == 2:
        return (1, 0, 0) if node.attrs["axes"] == (1,) else (0, 1, 0)
    return _difference(*node.args) if node.op is subtract and node.shape else None


def _difference(left: Node, right: Node) -> tuple[int, int, int] | None:
    if left.dtype != INT or not (x := _as_position(left)) or not (y := _as_position(right)):
        return None
    return x[0] - y[0], x[1] - y[1], x[2] - y[2]


def selected_by(mask: Node) -> Diagonals | None:
    """Just where a matrix of booleans is true, if that is a band."""
    mask = _without_recasts(mask)
    if not (isinstance(mask, Apply) and mask.op in (equal, less, less_equal)):
        return None
    if not (difference := _difference(*mask.args)):
        return None
    rows, columns, constant = difference
    if (rows, columns) not in ((-1, 1), (1, -1)):
        return None
    band = Diagonals(-constant if mask.op is equal else -math.inf, -constant - (mask.op is less))
    return band if columns > 0 else band.flipped


def _keeps_zeros(factor: Node) -> bool:
    """A factor that is not known may be infinite, and turn zeros into NaN."""
    return 0 < abs(constant_of(factor) or 0) < math.inf


def support(matrix: Node, depth: int = _MOST_DEPTH) -> Diagonals:
    """A band outside which the matrix is zero."""
    matrix = _without_recasts(matrix)
    if not (depth and isinstance(matrix, Apply) and matrix.ndim == 2) or 1 in matrix.shape:
        return EVERYWHERE
    op, args = matrix.op, matrix.args
    if op in (cholesky, cholesky_push, cholesky_pull, invert_triangular):
        return half(matrix.attrs.get("lower", True))
    if op is transpose:
        return support(args[0], depth - 1).flipped
    if op in (negative, cast) or (op in (multiply, divide) and _keeps_zeros(args[1])):
        return support(args[0], depth - 1)
    if op is multiply and _keeps_zeros(args[0]):
        return support(args[1], depth - 1)
    if op is where and is_zero(args[2]):
        return selected_by(args[0]) or support(args[1], depth - 1)
    if op in (add, subtract, accumulate_n):
        bands = [support(arg, depth - 1) for arg in args]
        return Diagonals(min(band.first for band in bands), max(band.last for band in bands))
    return selected_by(matrix) or EVERYWHERE


def is_lower(matrix: Node) -> bool | None:
    """True for a lower triangle, False for an upper one, and None for any other matrix."""
    band = support(matrix)
    return next((lower for lower in (True, False) if half(lower).holds(band)), None)


def is_identity(matrix: Node) -> bool:
    """For a matrix that is known to be square."""
    matrix = _without_recasts(matrix)
    if isinstance(matrix, Apply) and matrix.op in (cast, broadcast):
        return is_identity(matrix.args[0])
    return selected_by(matrix) == _DIAGONAL
