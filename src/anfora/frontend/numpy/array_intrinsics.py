"""The intrinsics through which the library sees and sets an array's strides, order and flags."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from anfora.analysis.aliases import base_of, views_to
from anfora.frontend.numpy.broadcasting import broadcast_into
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.state.numbers import index_node
from anfora.frontend.state.trace import current
from anfora.frontend.state.values import Array, Value, is_static
from anfora.ir import Apply, Node, Parameter, constant_of
from anfora.ir.types import Aggregate, Ref
from anfora.library.core import intrinsics
from anfora.ops.arrays.creation import broadcast_like, empty
from anfora.ops.arrays.memory import load, ref, view_or_copy
from anfora.ops.arrays.views import slice_

intrinsic(intrinsics.is_known)(lambda value: is_static(value))
intrinsic(intrinsics.bounds_of)(lambda key: (key.start, key.stop, key.step))
intrinsic(intrinsics.is_c_ordered)(lambda array: array.is_c_ordered)
intrinsic(intrinsics.has_gaps)(lambda array: array.node in current().entry.strided)
intrinsic(intrinsics.is_writable)(lambda array: bool(array.is_writable))
intrinsic(intrinsics.read_only)(lambda array: replace(array, is_writable=False))


@intrinsic(intrinsics.stretched)
def _stretched(array: Array, sizes: tuple[Value, ...]) -> Value:
    model = empty([index_node(size) for size in sizes], array.node.dtype)
    return Array(ref(broadcast_like(broadcast_into(load(array.node), model), model)))


@intrinsic(intrinsics.view_or_copy_of)
def _view_or_copy_of(array: Array, copy: Array) -> Value:
    view_or_copy(array.node, copy.node)
    return replace(copy, is_c_ordered=False)


@intrinsic(intrinsics.strides_of)
def _strides_of(array: Array) -> tuple[int, ...] | None:
    """The strides that NumPy's own array would have, or None if they are not known.

    The views are replayed on a stand-in for their base, which has strides but no memory.
    """
    base, views = base_of(array.node), views_to(array.node)
    if not (_is_dense_in_numpy(base, views, array) and all(all(x.shape) for x in (base, *views))):
        return None
    sizes: Any = base.shape
    strides = [base.dtype.itemsize * math.prod(sizes[n + 1 :]) for n in range(base.ndim)]
    model = as_strided(np.empty(1, base.dtype), sizes, strides)
    for view in views:
        operands = [constant_of(operand) or 0 for operand in view.args[1:]]
        if view.op is slice_:  # Where it starts makes no difference to the strides.
            if not (step := operands[2]):
                return None
            operands[0] = 0 if step > 0 else -1
        model = view.op.reference(model, *operands, **view.attrs)
    return model.strides


def _is_dense_in_numpy(base: Node, views: list[Apply], array: Array) -> bool:
    """Whether NumPy's own array for `base` is sure to be C-contiguous, as the IR's is."""
    if not (isinstance(base.type, Ref) and base.type.contiguous):
        return False
    if base.ndim < 2 or _is_input(base):
        return True
    # A vector counts as C-ordered whatever it was cut from, so it tells nothing of its base.
    return array.is_c_ordered and all(view.ndim > 1 for view in views)


def _is_input(node: Node) -> bool:
    while isinstance(node, Apply) and node.args and isinstance(node.args[0].type, Aggregate):
        node = node.args[0]
    return isinstance(node, Parameter) and node.graph is current().entry.graph
