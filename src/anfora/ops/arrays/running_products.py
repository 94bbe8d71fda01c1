"""Products along an axis, from which the derivatives of `reduce_prod` are made.

They never divide, so factors that are zero or tiny need no special care, at any order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Apply, Constant, Node, Op
from anfora.ir.op import COSTLY
from anfora.ir.types import Tensor, Type, expect
from anfora.ops.arrays.creation import broadcast_to
from anfora.ops.arrays.memory import allocate_like, load, ref, store
from anfora.ops.arrays.sizes import same_extent, sizes_of
from anfora.ops.arrays.views import expect_axes, index, with_type
from anfora.ops.control import counted_loop
from anfora.ops.derivative_rules import Tangent
from anfora.ops.elementwise.arithmetic import scale
from anfora.ops.samples import Sample, reals, sample


def _recurrence(
    name: str, first: int, step: Callable[..., Any], count: int, derivative: Tangent
) -> Op:
    """Declares an op that gives the state before each step along an axis, or back if `reverse`.

    The op has `count` operands, and the state starts as `first`. `step(times, state, *items)` is
    the next state, where `times` is a product like `scale`.
    """

    def infer(*types: Any, axis: int, reverse: bool) -> Type:
        expect(len(types) == count, "wrong number of operands")
        result: Any = scale.infer(types[0], types[-1])
        expect_axes((axis,), len(result.shape))
        expect(all(len(t.shape) == len(result.shape) for t in types), "operands differ in rank")
        return Tensor(result.dtype, types[0].shape)

    def reference(*arrays: Any, axis: int, reverse: bool) -> Any:
        states, state = np.empty_like(arrays[0]), arrays[0].dtype.type(first)
        for i in range(states.shape[axis])[:: -1 if reverse else 1]:
            np.moveaxis(states, axis, 0)[i] = state
            state = step(scale.reference, state, *(x.take(i, axis) for x in arrays))
        return states

    def expand(*arrays: Node, axis: int, reverse: bool) -> Node:
        sizes, states = list(sizes_of(arrays[0])), allocate_like(arrays[0])
        length = sizes.pop(axis)
        state = ref(broadcast_to(Constant(first, states.dtype), sizes))

        def trip(n: Node) -> list[Node]:
            i = length - 1 - n if reverse else n
            target, *items = (index(x, i, axes=(axis,)) for x in (states, *arrays))
            store(target, load(state))
            store(state, step(scale, load(target), *items))
            return []

        counted_loop(length, [], trip)
        return with_type(load(states), arrays[0].type)

    def samples() -> list[Sample]:
        return [
            sample(*(reals(*shape, seed=n) for n in range(count)), axis=axis, reverse=reverse)
            for shape, axis, reverse in [((5, 4), 0, True), ((4, 5), 1, False), ((17,), 0, False)]
        ]

    return Op(
        name,
        infer,
        reference,
        derivative=derivative,
        cost=COSTLY,
        extent=same_extent,
        expand=expand,
        samples=samples,
    )


def _carried_tangent(node: Apply, d_factors: Node | None, d_terms: Node | None) -> Node | None:
    terms = [t for t in (d_factors and scale(d_factors, node), d_terms) if t is not None]
    return carried_sum(node.args[0], sum(terms[1:], terms[0]), **node.attrs) if terms else None


def _transpose_carried(d: Node, node: Apply, _: int) -> Node:
    return carried_sum(node.args[0], d, axis=node.attrs["axis"], reverse=not node.attrs["reverse"])


product_before = _recurrence(
    "product_before",
    1,
    lambda times, product, factor: product * factor,
    1,
    Tangent(lambda node, d: _carried_tangent(node, d, None)),
)
"""The exclusive running product: for each element, the product of those before it."""

carried_sum: Op = _recurrence(
    "carried_sum",
    0,
    lambda times, total, factor, term: times(total, factor) + term,
    2,
    Tangent(_carried_tangent, _transpose_carried),
)
"""(factors, terms) -> the sum of the earlier terms, each times the factors that lie between."""


def product_of_others(x: Node, axis: int) -> Node:
    """For each element, the product of all the others along the axis."""
    return product_before(x, axis=axis, reverse=False) * product_before(x, axis=axis, reverse=True)
