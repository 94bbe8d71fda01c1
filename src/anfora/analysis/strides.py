"""What the views that lead to a reference tell of its strides."""

from __future__ import annotations

from anfora.ir import Apply, Node, constant_of
from anfora.ops.arrays.views import (
    assume_size,
    expand_dims,
    index,
    recast,
    slice_,
    squeeze,
    transpose,
)


def dense_axes(reference: Node) -> list[bool] | None:
    """Which axes have neighbouring elements. None unless all the strides are sure to ascend."""
    if reference.type.contiguous:
        return [set(reference.shape[axis + 1 :]) <= {1} for axis in range(reference.ndim)]
    if not (isinstance(reference, Apply) and reference.op.is_view):
        return None
    op, attrs, dense = reference.op, reference.attrs, dense_axes(reference.args[0])
    if dense is None or op in (recast, assume_size):
        return dense
    if op is transpose:
        return [dense[axis] for axis in attrs["order"]]
    if op in (index, squeeze):
        return [flag for axis, flag in enumerate(dense) if axis not in attrs["axes"]]
    if op is expand_dims:
        for axis in attrs["axes"]:
            dense.insert(axis, True)
        return dense
    if op is slice_ and (step := constant_of(reference.args[3]) or 0) > 0:
        dense[attrs["axis"]] &= step == 1
        return dense
    return None
