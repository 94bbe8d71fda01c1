"""The products of two stacks of matrices, pair by pair."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, Tensor, Type, expect
from anfora.ops.arrays.gufuncs import new_memory
from anfora.ops.arrays.memory import load, store
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import element_at, expand_dims, transpose, with_type
from anfora.ops.control import counted_loop
from anfora.ops.derivative_rules import Linear
from anfora.ops.elementwise.logic import where
from anfora.ops.linalg.products import expect_equal, matmul
from anfora.ops.samples import reals, sample
from anfora.ops.work_sharing import for_each_chunk

_LEAST_SHARED_PRODUCTS = 2**19
"""BLAS gives a product with this many multiplications to its own threads."""
_PRODUCTS_PER_OP = 4
"""BLAS does this many multiplications in the time of one op of a loop."""


def _infer(a: Any, b: Any) -> Type:
    expect(isinstance(a, Tensor) and isinstance(b, Tensor), "needs tensors")
    expect(len(a.shape) == len(b.shape) > 2, "needs stacks of one rank")
    expect(a.dtype == b.dtype, "operands differ in dtype")
    for left, right in zip((*a.shape[:-2], a.shape[-1]), b.shape[:-1], strict=True):
        expect_equal(left, right)
    return Tensor(a.dtype, (*a.shape[:-1], b.shape[-1]))


def each_flipped(stack: Node) -> Node:
    rank = stack.ndim
    return transpose(stack, order=(*range(rank - 2), rank - 1, rank - 2))


def _transpose(d: Node, node: Apply, operand: int) -> Node:
    a, b = node.args
    factors = (each_flipped(a), d) if operand else (d, each_flipped(b))
    return with_type(stacked_matmul(*factors), node.args[operand].type)


def _as_reduction(a: Node, b: Node) -> Node:
    """Products of vectors or of tiny matrices are bound by memory, so they should fuse."""
    rank = a.ndim
    terms = expand_dims(a, axes=(rank,)) * expand_dims(b, axes=(rank - 2,))
    return reduce_sum(terms, axes=(rank - 1,))


def _unravelled(number: Node, sizes: Sequence[Node]) -> list[Node]:
    position = []
    for size in reversed(sizes[1:]):
        position.append(number % size)
        number = number // size
    return [number, *reversed(position)]


def _expand(a: Node, b: Node) -> Node:
    type_: Any = _infer(a.type, b.type)
    sides = (*a.shape[-2:], b.shape[-1])
    if (1 in sides or set(sides) <= {2, 3}) and a.dtype != BOOL:
        return with_type(_as_reduction(a, b), type_)
    *stack, rows, inner = sizes_of(a)
    columns = sizes_of(b)[-1]
    out = new_memory(a.dtype, [*stack, rows, columns])

    def multiply_pairs(first: Node, count: Node) -> None:
        def multiply_pair(n: Node) -> list[Node]:
            at = _unravelled(first + n, stack)
            store(element_at(out, at), matmul(element_at(a, at), element_at(b, at)))
            return []

        counted_loop(count, [], multiply_pair)

    products = rows * inner * columns
    # Work that BLAS shares out by itself counts as none.
    work = where(products >= _LEAST_SHARED_PRODUCTS, 0, products // _PRODUCTS_PER_OP + COSTLY)
    for_each_chunk(math.prod(stack[1:], start=stack[0]), work, multiply_pairs)
    return with_type(load(out), type_)


stacked_matmul: Op = Op(
    "stacked_matmul",
    _infer,
    lambda a, b: a @ b,
    derivative=Linear(_transpose, in_each=True),
    cost=COSTLY,
    extent=lambda node, axis: (node.args[axis == node.ndim - 1], axis),
    expand=_expand,
    samples=lambda: [
        *(
            sample(reals(*stack, rows, inner), reals(*stack, inner, columns, seed=1))
            for *stack, rows, inner, columns in [(5, 3, 2, 3), (2, 3, 13, 4, 5), (4, 3, 9, 1)]
        ),
        sample(np.arange(24).reshape(2, 3, 4), np.arange(16).reshape(2, 4, 2)),
    ],
)
"""(a, b) -> `a @ b`, for stacks of one shape. Nothing broadcasts."""
