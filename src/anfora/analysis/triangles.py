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
    """A range of diagonals: the elements with `first <= column - row <= last`."""

    first: float = -math.inf
    last: float = math.inf

    @property
    def flipped(self) -> Diagonals:
        """Where these elements lie in the transpose."""
        return Diagonals(-self.last, -self.first)

    def holds(self, other: Diagonals) -> bool:
        """Whether all of `other` lies within this range."""
        return self.first <= other.first and other.last <= self.last

    def meets(self, other: Diagonals) -> bool:
        """Whether the two ranges share a diagonal."""
        return max(self.first, other.first) <= min(self.last, other.last)


EVERYWHERE, _DIAGONAL = Diagonals(), Diagonals(0, 0)


def half(lower: bool) -> Diagonals:
    """The lower or the upper triangle, with the main diagonal."""
    return Diagonals(last=0) if lower else Diagonals(first=0)


def _without_recasts(node: Node) -> Node:
    while isinstance(node, Apply) and node.op in (recast, assume_size):
        node = node.args[0]
    return node


def _as_position(node: Node) -> tuple[int, int, int] | None:
    """`(a, b, c)`, if each element of an integer matrix is `a * row + b * column + c`."""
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
    """The diagonals on which a boolean matrix is true, if it is false on all the others."""
    mask = _without_recasts(mask)
    if not (isinstance(mask, Apply) and mask.op in (equal, less, less_equal)):
        return None
    if not (difference := _difference(*mask.args)):
        return None
    rows, columns, constant = difference
    if (rows, columns) not in ((-1, 1), (1, -1)):
        return None
    diagonals = Diagonals(
        -constant if mask.op is equal else -math.inf, -constant - (mask.op is less)
    )
    return diagonals if columns > 0 else diagonals.flipped


def _keeps_zeros(factor: Node) -> bool:
    """Whether zeros stay zero when multiplied or divided by this. An unknown may give NaN."""
    return 0 < abs(constant_of(factor) or 0) < math.inf


def support(matrix: Node, depth: int = _MOST_DEPTH) -> Diagonals:
    """A range of diagonals outside which the matrix is zero."""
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
        supports = [support(arg, depth - 1) for arg in args if not is_zero(arg)] or [EVERYWHERE]
        return Diagonals(min(x.first for x in supports), max(x.last for x in supports))
    return selected_by(matrix) or EVERYWHERE


def is_lower(matrix: Node) -> bool | None:
    """True for a lower triangle, False for an upper one, and None for any other matrix."""
    diagonals = support(matrix)
    return next((lower for lower in (True, False) if half(lower).holds(diagonals)), None)


def is_diagonal(matrix: Node) -> bool:
    return _DIAGONAL.holds(support(matrix))


def is_identity(matrix: Node) -> bool:
    """Whether a matrix, which must be square, is the identity by construction."""
    matrix = _without_recasts(matrix)
    if isinstance(matrix, Apply) and matrix.op in (cast, broadcast):
        return is_identity(matrix.args[0])
    return selected_by(matrix) == _DIAGONAL
