"""Reductions over axes. The reduced axes are dropped."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from anfora.ir import OPS, Apply, Constant, Node, Op
from anfora.ir.op import Elements, Index
from anfora.ir.types import BOOL, FLOAT, DType, Tensor, Type, expect
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.arrays.running_products import product_of_others
from anfora.ops.arrays.sizes import sizes_of
from anfora.ops.arrays.views import expand_dims, expect_axes, index, with_type
from anfora.ops.derivative_rules import Linear, Tangent
from anfora.ops.elementwise.arithmetic import cast, scale
from anfora.ops.elementwise.logic import equal, not_equal, where
from anfora.ops.elementwise.pinned import scale_pinned
from anfora.ops.samples import Sample, reals, sample


@dataclass(frozen=True)
class Monoid:
    """How a reduction combines elements: the name of a binary op, and its identity by dtype."""

    combine_name: str
    identity: Callable[[DType], Any]

    @property
    def combine(self) -> Op:
        return OPS[self.combine_name]

    def start(self, dtype: DType) -> Node:
        return Constant(self.identity(dtype), dtype)


MONOIDS: dict[Op, Monoid] = {}
"""The monoid of each reduction op."""


def _infer(takes_complex: bool, x: Any, *, axes: tuple[int, ...]) -> Type:
    expect(isinstance(x, Tensor), "needs a tensor")
    expect_axes(axes, len(x.shape))
    expect(takes_complex or x.dtype.kind != "c", "is not defined for complex numbers")
    return Tensor(x.dtype, tuple(size for axis, size in enumerate(x.shape) if axis not in axes))


def _element(at: Elements, node: Apply, kept: Index) -> Node:
    (x,), axes, monoid = node.args, node.attrs["axes"], MONOIDS[node.op]

    def term(reduced: Index) -> Node:
        parts = iter(kept), iter(reduced)
        return at.read(x, tuple(next(parts[axis in axes]) for axis in range(x.ndim)))

    sizes = [size for axis, size in enumerate(sizes_of(x)) if axis in axes]
    return at.reduce(monoid.combine, monoid.start(x.dtype), sizes, term)


def _reduction(name: str, ufunc: np.ufunc, monoid: Monoid, derivative: object, **facts: Any) -> Op:
    def reference(x: Any, *, axes: tuple[int, ...]) -> Any:
        return ufunc.reduce(x, axis=axes, dtype=x.dtype, initial=monoid.identity(x.dtype))

    op = Op(
        name,
        partial(_infer, isinstance(derivative, Linear)),
        reference,
        derivative=derivative,
        fold=lambda x, axes: None if axes else x,
        extent=index.extent,
        element=_element,
        samples=lambda: [
            *(sample(reals(18, 19, 3), axes=axes) for axes in [(0,), (1,), (2,), (0, 2)]),
            sample(reals(21), axes=(0,)),
            sample(reals(2, 3), axes=(1,)),
            sample(np.arange(40).reshape(2, 20) % 3 + 1, axes=(0, 1)),
        ],
        **facts,
    )
    MONOIDS[op] = monoid
    return op


def _extreme(dtype: DType, *, highest: bool) -> Any:
    if dtype.kind == "f":
        return np.inf if highest else -np.inf
    return highest if dtype == BOOL else np.iinfo(dtype).max if highest else np.iinfo(dtype).min


def _restored(reduced: Node, node: Apply) -> Node:
    return expand_dims(reduced, axes=node.attrs["axes"])


def _extremum_tangent(node: Apply, tangent: Node) -> Node:
    (x,), axes = node.args, node.attrs["axes"]
    # A NaN is the extremum of whatever holds it.
    is_chosen = equal(x, _restored(node, node)) | not_equal(x, x)
    ties = sum_over(cast(is_chosen, dtype=x.dtype), axes)
    return scale(sum_over(where(is_chosen, tangent, 0), axes), 1 / ties)


def _product_tangent(node: Apply, tangent: Node) -> Node:
    (x,) = node.args
    # The product rule, one axis at a time, from the last so that the others keep their numbers.
    for axis in sorted(node.attrs["axes"], reverse=True):
        others = product_of_others(x, axis)
        tangent = sum_over(scale_pinned(tangent, others, x, others, forward=False), (axis,))
        x = reduce_prod(x, axes=(axis,))
    return tangent


def _products_with_zeros() -> list[Sample]:
    """Row n has n zeros, and the last row has factors whose product underflows."""
    rows = np.where(np.tri(6, 7, -1), 0, reals(6, 7))
    rows[-1] = [1e-17, 1e-200, 1e-200, 1, 2, 3, 4]
    return [sample(rows, axes=(1,)), sample(rows.T, axes=(0,)), sample(rows[:3], axes=(0, 1))]


reduce_sum = _reduction(
    "reduce_sum",
    np.add,
    Monoid("add_in_any_order", lambda _: 0),
    Linear(lambda d, node, n: broadcast_like(_restored(d, node), node.args[0])),
)
reduce_prod: Op = _reduction(
    "reduce_prod",
    np.multiply,
    Monoid("multiply", lambda _: 1),
    Tangent(_product_tangent),
    special_samples=_products_with_zeros,
)
reduce_max = _reduction(
    "reduce_max",
    np.maximum,
    Monoid("maximum", lambda dtype: _extreme(dtype, highest=False)),
    Tangent(_extremum_tangent),
)
reduce_min = _reduction(
    "reduce_min",
    np.minimum,
    Monoid("minimum", lambda dtype: _extreme(dtype, highest=True)),
    Tangent(_extremum_tangent),
)


def sum_over(x: Node, axes: tuple[int, ...]) -> Node:
    """A sum that keeps its digits: float32 is accumulated in float64."""
    wide = np.promote_types(x.dtype, FLOAT) if x.dtype.kind in "fc" and axes else x.dtype
    return cast(reduce_sum(cast(x, dtype=wide), axes=axes), dtype=x.dtype)


def all_true(mask: Node) -> Node:
    return reduce_min(mask, axes=tuple(range(mask.ndim)))


def sum_like(d: Node, model: Node) -> Node:
    """The transpose of broadcasting `model` to the shape of `d`."""
    if d.shape == model.shape:
        return d
    if not model.shape:
        return sum_over(d, tuple(range(d.ndim)))
    axes = tuple(axis for axis, size in enumerate(model.shape) if size == 1 != d.shape[axis])
    return with_type(expand_dims(sum_over(d, axes), axes=axes), model.type)
