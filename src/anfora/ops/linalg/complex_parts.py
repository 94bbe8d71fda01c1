"""Real or complex tensors under one notation, so that a rule for matrices is written once.

To an op, a complex tensor is a real one of *pairs*: it has a last axis of size 2.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from anfora.ir import Node
from anfora.ops.arrays.creation import broadcast_like, broadcast_to, positions, zeros_like
from anfora.ops.arrays.reductions import sum_over
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import expand_dims, index, reshaped, transpose
from anfora.ops.containers import items_of
from anfora.ops.elementwise.arithmetic import cast, scale
from anfora.ops.elementwise.complex_numbers import interleave
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.linalg import lu, products


def paired(real: Node, imag: Node) -> Node:
    """The tensor of pairs that has these real and imaginary parts."""
    return interleave(real, broadcast_like(imag, real))


def _total(*terms: Node | None) -> Node | None:
    present = [term for term in terms if term is not None]
    return sum(present[1:], present[0]) if present else None


@dataclass(frozen=True)
class Parts:
    """A tensor as its real and imaginary parts, with arithmetic. A real one has no `imag`."""

    real: Node
    imag: Node | None = None

    @classmethod
    def of(cls, node: Node, rank: int = 2) -> Parts:
        """Splits a tensor that stands for one of `rank` axes. If it has more, it holds pairs."""
        if node.ndim == rank:
            return cls(node)
        return cls(index(node, 0, axes=(rank,)), index(node, 1, axes=(rank,)))

    @property
    def node(self) -> Node:
        """The inverse of `of`: a real tensor, or one of pairs."""
        return self.real if self.imag is None else paired(self.real, self.imag)

    def map(self, linear: Callable[[Node], Node]) -> Parts:
        """Applies a real linear function to each part."""
        return Parts(linear(self.real), self.imag and linear(self.imag))

    def where(self, mask: Node) -> Parts:
        """Zero outside the mask."""
        return self.map(lambda part: where(mask, part, 0))

    def scaled(self, factor: Node) -> Parts:
        """The product with a real factor, by the op `scale`."""
        return self.map(lambda part: scale(part, factor))

    def turned(self, angle: Node) -> Parts:
        """The product with `1j * angle`."""
        real = zeros_like(self.real) if self.imag is None else -self.imag * angle
        return Parts(real, self.real * angle)

    def column_sums(self) -> Parts:
        """The sum of each column, as a matrix of one row."""
        return self.map(lambda part: expand_dims(sum_over(part, (0,)), axes=(0,)))

    @property
    def conjugate(self) -> Parts:
        return Parts(self.real, self.imag and -self.imag)

    @property
    def adjoint(self) -> Parts:
        return self.conjugate.map(products.flipped)

    def _product(self, times: Callable[[Node, Node], Node], other: Parts) -> Parts:
        real = times(self.real, other.real)
        if self.imag and other.imag:
            real -= times(self.imag, other.imag)
        first = other.imag and times(self.real, other.imag)
        return Parts(real, _total(first, self.imag and times(self.imag, other.real)))

    def __matmul__(self, other: Parts) -> Parts:
        return self._product(products.matmul, other)

    def __mul__(self, other: Parts) -> Parts:
        return self._product(scale, other)

    def __add__(self, other: Parts) -> Parts:
        return Parts(self.real + other.real, _total(self.imag, other.imag))

    def __sub__(self, other: Parts) -> Parts:
        return self + other.map(lambda part: -part)


def on_diagonal(rows: Node, columns: Node) -> Node:
    """The mask of the diagonal of a matrix of these sizes."""
    return equal(positions(rows, 0, 2), positions(columns, 1, 2))


def identity(rows: Node, columns: Node, like: Node) -> Parts:
    ones = cast(on_diagonal(rows, columns), dtype=like.dtype)
    return Parts(broadcast_to(ones, [rows, columns]))


def stacked_rows(pairs: Node) -> Node:
    """A complex matrix as a real one, in which a row of imaginary parts follows each real row."""
    rows, columns, _ = sizes_of(pairs)
    return reshaped(transpose(pairs, order=(0, 2, 1)), [2 * rows, columns])


def unstacked_rows(matrix: Node) -> Node:
    """The inverse of `stacked_rows`."""
    rows, columns = sizes_of(matrix)
    return transpose(reshaped(matrix, [rows // 2, 2, columns]), order=(0, 2, 1))


def embedded(pairs: Node) -> Node:
    """The real matrix that acts on `stacked_rows` as this complex one does on the originals.

    Each element becomes a block of 2 by 2, so products, adjoints and Cholesky factors carry over.
    """
    rows, columns, _ = sizes_of(pairs)
    a = Parts.of(pairs)
    assert a.imag is not None
    blocks = paired(pairs, paired(-a.imag, a.real))
    return reshaped(transpose(blocks, order=(0, 2, 1, 3)), [2 * rows, 2 * columns])


def inverse(a: Parts) -> Parts:
    size = sizes_of(a.real)[0]
    matrix, sides = a.node, identity(size, size, a.real).real
    if a.imag:
        matrix, sides = embedded(matrix), stacked_rows(paired(sides, zeros_like(sides)))
    x = lu.solve(matrix, *items_of(lu.lu(matrix))[:2], sides, flip=False)
    return Parts.of(unstacked_rows(x) if a.imag else x)
