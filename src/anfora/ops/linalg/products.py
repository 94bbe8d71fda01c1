"""The product of matrices, which expands to BLAS if large, and what all linear algebra shares."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.ir import Apply, Constant, Node, Op, constant_of
from anfora.ir.op import COSTLY, Elements, Index
from anfora.ir.types import BOOL, Tensor, Type, expect
from anfora.ops.arrays.creation import broadcast_to, positions, zeros_like
from anfora.ops.arrays.gather import gather
from anfora.ops.arrays.memory import allocate, load, share
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.arrays.sizes import dim, sizes_of, split_sizes
from anfora.ops.arrays.views import expand_dims, transpose, with_type
from anfora.ops.derivative_rules import Linear
from anfora.ops.elementwise.arithmetic import add, add_in_any_order, cast, multiply, negative
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.linalg import blas
from anfora.ops.samples import reals, sample

SHORT_AXIS = 16
"""An axis up to this constant size is unrolled where it is summed over."""
TINY_SIDE = 4
"""A product with a matrix of at most this many rows and columns is bound by memory."""
_MOST_INLINE_SIZE = 12
"""Up to this constant size, loops multiply matrices faster than a call of BLAS does."""
_LEAST_GRAM_SIZE = 32
"""Below this, mirroring half of `a @ a.T` costs more than computing all of it."""
_LEAST_UNCACHED_ELEMENTS = 2**18
"""A matrix of this many elements is taken not to fit in the processor's cache."""


def flipped(matrix: Node) -> Node:
    """The transpose. In linear algebra here, `flip` always says that a matrix is transposed."""
    return transpose(matrix, order=(1, 0))


def grid(matrix: Node) -> tuple[Node, Node]:
    """The row and the column of each element, as two tensors that broadcast together."""
    rows, columns = sizes_of(matrix)
    return positions(rows, 0, 2), positions(columns, 1, 2)


def triangle(matrix: Node, *, lower: bool, strict: bool = False) -> Node:
    """The matrix with zeros outside one triangle. If `strict`, the diagonal is zero too."""
    row, column = grid(matrix) if lower else grid(matrix)[::-1]
    return where(column < row if strict else column <= row, matrix, 0)


def diagonal(matrix: Node) -> Node:
    along = positions(dim(matrix, axis=0))
    return gather(matrix, along, along)


def identity_like(a: Node) -> Node:
    return broadcast_to(cast(equal(*grid(a)), dtype=a.dtype), sizes_of(a))


def unflipped(matrix: Node) -> tuple[Node, bool]:
    """The matrix beneath any transposes, and whether their number is odd."""
    flip = False
    while isinstance(matrix, Apply) and matrix.op is transpose:
        matrix, flip = matrix.args[0], not flip
    return matrix, flip


def flipped_if(flip: bool, matrix: Node) -> Node:
    return flipped(matrix) if flip else matrix


def in_memory(matrix: Node) -> tuple[Node, bool]:
    """Memory for BLAS, and whether it holds the transpose."""
    base, flip = unflipped(matrix)
    return share(base), flip


def from_memory(memory: Node, flip: bool, model: Node) -> Node:
    """The matrix that BLAS has left in memory, with the type of `model`."""
    shape = model.shape[::-1] if flip else model.shape
    return flipped_if(flip, with_type(load(memory), Tensor(model.dtype, shape)))


def tangent_right_side(da: Node | None, x: Node, db: Node | None) -> Any:
    """`db - da @ x`. If `a @ x == b`, solving with this gives the tangent of `x`."""
    if da is None:
        return db
    return matmul(da, -x) if db is None else db + matmul(da, -x)


def expect_matrices(*types: Any) -> None:
    expect(all(isinstance(t, Tensor) and len(t.shape) == 2 for t in types), "needs matrices")
    expect(all(t.dtype == types[0].dtype for t in types), "operands differ in dtype")


def expect_equal(left: int | None, right: int | None) -> None:
    """Requires two sizes to be equal, unless one is unknown."""
    expect(None in (left, right) or left == right, "the sizes do not fit")


def infer_square(a: Any) -> Any:
    """Requires the type of a square matrix of floats, and gives it."""
    expect_matrices(a)
    expect_equal(*a.shape)
    expect(a.dtype.kind == "f", "needs floats")
    return a


def infer_solution(a: Any, b: Any) -> Any:
    """Requires `a` to be square with as many rows as `b`, and gives `b`, the type of a solution."""
    expect_matrices(infer_square(a), b)
    expect_equal(a.shape[0], b.shape[0])
    return b


# matmul


def _infer_matmul(a: Any, b: Any, derived: bool = False) -> Type:
    expect_matrices(a, b)
    expect_equal(a.shape[1], b.shape[0])
    return Tensor(a.dtype, (a.shape[0], b.shape[1]))


def _matmul_element(at: Elements, node: Apply, i: Index) -> Node:
    a, b = node.args

    def term(k: Index) -> Any:
        return at.read(a, (i[0], *k)) * at.read(b, (*k, i[1]))

    combine = add if node.dtype == BOOL else add_in_any_order
    return at.reduce(combine, Constant(0, node.dtype), [dim(a, axis=1)], term)


def _unscaled(matrix: Node) -> tuple[Node, bool, float]:
    """As `unflipped`, but also strips signs and powers of two, which BLAS applies for free.

    Their product is the third result. Such factors change no rounding.
    """
    base, flip = unflipped(matrix)
    if isinstance(base, Apply) and base.op in (negative, multiply):
        terms = (*base.args, Constant(-1, base.dtype))[:2]
        for scaled, factor in (terms, terms[::-1]):
            fraction, exponent = math.frexp(constant_of(factor) or 0)
            if abs(fraction) == 0.5 and abs(exponent) <= 8:
                inner, is_flipped, rest = _unscaled(scaled)
                return inner, flip != is_flipped, constant_of(factor) * rest
    return base, flip, 1.0


def _is_large(matrix: Node) -> bool:
    return all(size is None or size >= _LEAST_GRAM_SIZE for size in matrix.shape)


def _is_large_gram(a: Node, b: Node) -> bool:
    """Whether this is `a @ a.T`, and worth computing by halves."""
    (left, flip_a), (right, flip_b) = unflipped(a), unflipped(b)
    return left is right and flip_a != flip_b and _is_large(a)


def _weights(weighted: Node, plain: Node) -> Node | None:
    """The row `w`, if `weighted` is `plain * w`. Either may be a transpose."""
    (product, flip), (base, is_flipped) = unflipped(weighted), unflipped(plain)
    if flip != is_flipped or not (isinstance(product, Apply) and product.op is multiply):
        return None
    for matrix, weights in (product.args, product.args[::-1]):
        if unflipped(matrix) == (base, False) and (not weights.shape or weights.shape[flip] == 1):
            return flipped_if(flip and bool(weights.shape), weights)
    return None


def _weighted_gram(a: Node, b: Node) -> tuple[int, Node] | None:
    """If this is a large `(v * w) @ v.T`, or its mirror image: the operand with `w`, and `w`."""
    factors = a, flipped(b)
    for side in (0, 1) if _is_large(a) else ():
        if (weights := _weights(factors[side], factors[1 - side])) is not None:
            return side, weights
    return None


def _multiply_into(out: Node, a: Node, b: Node) -> None:
    (left, flip_a, factor_a), (right, flip_b, factor_b) = _unscaled(a), _unscaled(b)
    factor = factor_a * factor_b
    if _is_large_gram(flipped_if(flip_a, left), flipped_if(flip_b, right)):
        blas.syrk(out, share(left), flip=flip_a, factor=factor)
    else:
        routine = blas.gemmt if _weighted_gram(a, b) else blas.gemm
        routine(out, share(left), share(right), flip_a=flip_a, flip_b=flip_b, factor=factor)


def _as_reduction(a: Node, b: Node) -> Node | None:
    """A vector's product with a matrix beyond the cache is bound by memory, so it should fuse."""
    if 1 not in (a.shape[0], b.shape[1]) or a.dtype.kind != "f":
        return None
    matrix, vector = (a, b) if b.shape[1] == 1 else (flipped(b), flipped(a))
    if (matrix.type.size or 0) < _LEAST_UNCACHED_ELEMENTS:
        return None
    if isinstance(matrix, Apply) and matrix.op is transpose:
        product = reduce_sum(matrix.args[0] * vector, axes=(0,))
    else:
        product = reduce_sum(matrix * flipped(vector), axes=(1,))
    return expand_dims(product, axes=(int(b.shape[1] == 1),))


def _is_tiny(*sizes: int | None) -> bool:
    return all(size is not None and size <= TINY_SIDE for size in sizes)


def _as_tiny_sums(a: Node, b: Node) -> Node:
    """A tiny product of long factors, as sums over them in the order that they lie in memory."""
    if unflipped(b)[1] and not unflipped(a)[1]:
        terms = expand_dims(a, axes=(1,)) * expand_dims(flipped(b), axes=(0,))
        return reduce_sum(terms, axes=(2,))
    return reduce_sum(expand_dims(flipped(a), axes=(2,)) * expand_dims(b, axes=(1,)), axes=(0,))


def expand_matmul(a: Node, b: Node, derived: bool = False) -> Node | None:
    """A call of BLAS or a reduction, or None to leave the product to its `element` rule."""
    inner = a.shape[1]
    is_thin = inner is not None and inner <= SHORT_AXIS and 1 in (*a.shape, b.shape[1])
    if not is_thin and (fused := _as_reduction(a, b)) is not None:
        return fused
    is_small = all(size is not None and size <= _MOST_INLINE_SIZE for size in (*a.shape, *b.shape))
    if is_thin or is_small or _is_tiny(*a.shape) or _is_tiny(*b.shape) or a.dtype.kind != "f":
        return None  # Fusing with its neighbours saves more than BLAS would.
    if _is_tiny(a.shape[0], b.shape[1]):
        return _as_tiny_sums(a, b)
    shape, unknown = split_sizes([dim(a, axis=0), dim(b, axis=1)])
    out = allocate(*unknown, dtype=a.dtype, shape=shape)
    _multiply_into(out, a, b)
    return with_type(load(out), Tensor(a.dtype, (a.shape[0], b.shape[1])))


def _transpose_matmul(d: Node, node: Apply, operand: int) -> Node:
    a, b = node.args
    if gram := _weighted_gram(a, b):
        # The product is symmetric, so its cotangent may be made so. Then one product serves both.
        side, weights = gram
        shared = matmul((d + flipped(d)) * 0.5, a if side else flipped(b), derived=True)
        return flipped_if(operand == 1, shared if operand == side else shared * weights)
    if _is_large_gram(a, b):  # One product serves both operands.
        return zeros_like(b) if operand else matmul(d + flipped(d), a, derived=True)
    return matmul(*((flipped(a), d) if operand else (d, flipped(b))), derived=True)


matmul: Op = Op(
    "matmul",
    _infer_matmul,
    lambda a, b, derived=False: np.matmul(a, b),
    derivative=Linear(_transpose_matmul, in_each=True),
    cost=COSTLY,
    extent=lambda node, axis: (node.args[axis], axis),
    expand=expand_matmul,
    element=_matmul_element,
    samples=lambda: [
        *(
            sample(reals(rows, inner), reals(inner, columns, seed=1))
            for rows, inner, columns in [
                (5, 6, 7),
                (13, 6, 7),
                (2, 3, 2),
                (20, 3, 1),
                (6, 20, 1),
                (1, 20, 6),
            ]
        ),
        sample(reals(13, 6).astype("f4"), reals(6, 7).astype("f4")),
        sample(np.arange(60).reshape(3, 20), np.arange(40).reshape(20, 2)),
        *(sample(reals(rows, 0), reals(0, 7)) for rows in (5, 13)),
    ],
)
"""The product of two matrices. Only one that is `derived`, by reverse mode, may be regrouped."""
