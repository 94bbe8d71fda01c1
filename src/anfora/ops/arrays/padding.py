"""Padding and rolling along one axis. Away from the margins, both only shift an index."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.op import Elements, Index
from anfora.ir.types import INT, Tensor, Type, expect, scalar
from anfora.ops.arrays.sizes import dim, same_extent
from anfora.ops.derivative_rules import LATE, Linear
from anfora.ops.elementwise.logic import where
from anfora.ops.samples import reals, sample


def _infer(value: Any, fill: Type, *bounds: Type, axis: int, size: int | None) -> Type:
    expect(isinstance(value, Tensor) and 0 <= axis < len(value.shape), "no such axis")
    expect(fill == scalar(value.dtype), "the fill is not a scalar of the value's dtype")
    expect(bounds == (scalar(INT),) * 2, "needs an i64 start and length")
    return Tensor(value.dtype, (*value.shape[:axis], size, *value.shape[axis + 1 :]))


def _reference(value: Any, fill: Any, start: Any, length: Any, *, axis: int, **_: Any) -> Any:
    result = np.full((*value.shape[:axis], length, *value.shape[axis + 1 :]), fill)
    result[(*[slice(None)] * axis, slice(start, start + value.shape[axis]))] = value
    return result


pad = Op(
    "pad",
    _infer,
    _reference,
    derivative=LATE,
    needs_checks=lambda node: True,
    extent=lambda node, axis: node.args[3] if axis == node.attrs["axis"] else (node.args[0], axis),
    lowered_by="lower_arrays",
    samples=lambda: [
        sample(reals(30), 0.5, 2, 35, axis=0, size=35),
        sample(reals(9, 20), 0.0, 1, 10, axis=0, size=None),
        sample(reals(20, 2), 1.0, 1, 3, axis=1, size=3),
    ],
)
"""(value, fill, start, length): an axis of `length` items, with the value from `start` on."""


def _infer_roll(value: Any, shift: Type, *, axis: int) -> Type:
    expect(isinstance(value, Tensor) and 0 <= axis < len(value.shape), "no such axis")
    expect(shift == scalar(INT), "needs an i64 shift")
    return value  # type: ignore[no-any-return]


def _roll_element(at: Elements, node: Apply, i: Index) -> Node:
    (value, shift), axis = node.args, node.attrs["axis"]
    size, source = dim(value, axis=axis), i[axis] - shift
    source = where(source < 0, source + size, where(source < size, source, source - size))
    return at.read(value, (*i[:axis], source, *i[axis + 1 :]))


roll: Op = Op(
    "roll",
    _infer_roll,
    lambda value, shift, axis: np.roll(value, shift, axis),
    derivative=Linear(lambda d, node, n: roll(d, -node.args[1], **node.attrs)),
    extent=same_extent,
    element=_roll_element,
    samples=lambda: [
        sample(reals(30), 2, axis=0),
        sample(reals(9, 20), -3, axis=1),
        sample(reals(3, 2), 1, axis=0),
    ],
)
"""Moves the items of an axis along by a shift that is no larger than the axis, either way."""

SHIFTS = (pad, roll)
"""The ops that only shift an index away from the margins, so kernels treat the margins apart."""
