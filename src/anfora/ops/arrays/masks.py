"""Selecting by a boolean mask of the array's own shape, and its inverse."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Constant, Node, Op
from anfora.ir.types import BOOL, INT, Tensor, Type, expect, scalar
from anfora.ops.arrays.creation import broadcast_to
from anfora.ops.arrays.memory import allocate, load, ref, share, store
from anfora.ops.arrays.reductions import reduce_sum
from anfora.ops.arrays.sizes import dim, sizes_of
from anfora.ops.arrays.views import element_at, element_count, reshaped, sliced, with_type
from anfora.ops.control import counted_loop
from anfora.ops.derivative_rules import Linear
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.common import broadcast_shape
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import where
from anfora.ops.samples import reals, sample


def count_true(mask: Node) -> Node:
    return reduce_sum(cast(mask, dtype=INT), axes=tuple(range(mask.ndim)))


def _expect_mask(mask: Any) -> None:
    expect(isinstance(mask, Tensor) and mask.dtype == BOOL and mask.shape, "needs a mask with axes")


def _infer_compress(x: Any, mask: Any, count: Type) -> Type:
    _expect_mask(mask)
    expect(len(x.shape) == len(mask.shape) and count == scalar(INT), "needs an array and a count")
    broadcast_shape([x, mask])
    return Tensor(x.dtype, (None,))


def _infer_uncompress(values: Any, mask: Any) -> Type:
    _expect_mask(mask)
    expect(isinstance(values, Tensor) and len(values.shape) == 1, "needs a vector")
    return Tensor(values.dtype, mask.shape)


def _flat(x: Node) -> Node:
    return reshaped(share(x), [element_count(x)])


def _walk(mask: Node, count: Node, move: Callable[[Node, Node, Node], object]) -> None:
    """Call `move(position, flag, true flags so far)` along a mask, with no branch."""
    flags = _flat(mask)

    def step(position: Node, taken: Node) -> list[Node]:
        move(position, flag := load(element_at(flags, [position])), taken)
        return [taken + cast(flag, dtype=INT)]

    counted_loop(count, [Constant(0)], step)


def _expand_compress(x: Node, mask: Node, count: Node) -> Node:
    source, packed = _flat(x), allocate(count + 1, dtype=x.dtype, shape=(None,))

    def move(position: Node, _: Node, taken: Node) -> None:
        store(element_at(packed, [taken]), load(element_at(source, [position])))

    _walk(mask, element_count(mask), move)
    return with_type(load(sliced(packed, 0, 0, count)), Tensor(x.dtype, (None,)))


def _expand_uncompress(values: Node, mask: Node) -> Node:
    size, count, packed = element_count(mask), dim(values, axis=0), share(values)
    spread = ref(broadcast_to(Constant(0, values.dtype), [size]))

    def move(position: Node, flag: Node, taken: Node) -> None:
        value = load(element_at(packed, [minimum(taken, count - 1)]))
        store(element_at(spread, [position]), where(flag, value, Constant(0, values.dtype)))

    _walk(mask, where(count > 0, size, 0), move)
    return with_type(load(reshaped(spread, sizes_of(mask))), Tensor(values.dtype, mask.shape))


def _uncompress_reference(values: Any, mask: Any) -> Any:
    spread = np.zeros(mask.shape, values.dtype)
    spread[mask] = values
    return spread


_MASK = np.arange(20).reshape(4, 5) % 3 == 0

compress: Op = Op(
    "compress",
    _infer_compress,
    lambda x, mask, count: x[mask],
    derivative=Linear(lambda d, node, n: uncompress(d, node.args[1])),
    needs_checks=lambda node: True,
    extent=lambda node, axis: node.args[2],
    expand=_expand_compress,
    samples=lambda: [sample(reals(4, 5), _MASK, 7), sample(reals(4, 5), _MASK & False, 0)],
)
"""(x, mask, count) -> `x[mask]`, where `count` flags are true."""

uncompress: Op = Op(
    "uncompress",
    _infer_uncompress,
    _uncompress_reference,
    derivative=Linear(
        lambda d, node, n: with_type(
            compress(d, node.args[1], dim(node.args[0], axis=0)), node.args[0].type
        )
    ),
    needs_checks=lambda node: True,
    extent=lambda node, axis: (node.args[1], axis),
    expand=_expand_uncompress,
    samples=lambda: [sample(reals(7), _MASK)],
)
"""(values, mask) -> an array with the values, in order, where the mask is true, and else zeros."""
