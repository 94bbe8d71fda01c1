"""Complex numbers. The IR only moves and adds them: other arithmetic is written on their parts.

`erase_complex` makes a complex tensor a pair of real ones, and gives complex memory a last axis
of size 2, which is how NumPy lays it out.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op, integer
from anfora.ir.op import FREE, Elements, Index
from anfora.ir.types import Array, Ref, Tensor, Type, expect, part_dtype
from anfora.ops.arrays.sizes import same_extent
from anfora.ops.arrays.views import index
from anfora.ops.derivative_rules import EXPANDED, Linear
from anfora.ops.elementwise.common import broadcast_shape, elementwise
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.samples import reals, sample


def _infer_complex(real: Any, imaginary: Any) -> Type:
    shape = broadcast_shape([real, imaginary])
    expect(real.dtype == imaginary.dtype and real.dtype.kind == "f", "needs floats of one dtype")
    return Tensor(np.dtype(real.dtype.char.upper()), shape)


def _complex_reference(real: Any, imaginary: Any) -> Any:
    parts = np.stack(np.broadcast_arrays(real, imaginary), axis=-1)
    return np.ascontiguousarray(parts).view(parts.dtype.char.upper())[..., 0]


make_complex = elementwise(
    "make_complex",
    _complex_reference,
    EXPANDED,
    None,
    infer=_infer_complex,
    cost=FREE,
    lowered_by="erase_complex",
)


def _infer_part(z: Any, *, imaginary: bool) -> Type:
    expect(isinstance(z, Array) and z.dtype.kind == "c", "needs a complex array")
    if isinstance(z, Tensor):
        return Tensor(part_dtype(z.dtype), z.shape)
    return Ref(part_dtype(z.dtype), z.shape, all(size == 1 for size in z.shape))


def _fold_part(z: Node, *, imaginary: bool) -> Node | None:
    is_made = isinstance(z, Apply) and z.op is make_complex and z.args[imaginary].shape == z.shape
    return z.args[imaginary] if is_made else None  # type: ignore[attr-defined]


complex_part = Op(
    "complex_part",
    _infer_part,
    lambda z, imaginary: z.imag if imaginary else z.real,
    derivative=EXPANDED,
    cost=FREE,
    is_view=True,
    fold=_fold_part,
    extent=same_extent,
    lowered_by="erase_complex",
    samples=lambda: [sample(reals(4, 5) * (1 + 2j), imaginary=flag) for flag in (False, True)],
)
"""The real or the `imaginary` part of a complex array, as a view."""


def parts_of_complex(z: Node) -> tuple[Node, Node]:
    return complex_part(z, imaginary=False), complex_part(z, imaginary=True)


def _infer_interleave(first: Any, second: Type) -> Type:
    expect(isinstance(first, Tensor) and first == second, "needs two tensors of one type")
    return Tensor(first.dtype, (*first.shape, 2))


def _interleave_element(at: Elements, node: Apply, i: Index) -> Node:
    return where(equal(i[-1], 0), *(at.read(part, i[:-1]) for part in node.args))


def _fold_interleave(*parts: Node) -> Node | None:
    """The two parts of a tensor of pairs are that tensor."""
    first, second = parts
    if not (
        isinstance(first, Apply) and isinstance(second, Apply) and first.op is second.op is index
    ):
        return None
    pairs = first.args[0]
    is_split = (first.args, second.args) == ((pairs, integer(0)), (pairs, integer(1)))
    is_last = first.attrs == second.attrs == {"axes": (pairs.ndim - 1,)}
    return pairs if is_split and is_last and pairs.shape[-1] == 2 else None


interleave = Op(
    "interleave",
    _infer_interleave,
    lambda *parts: np.stack(parts, axis=-1),
    derivative=Linear(lambda d, node, n: index(d, n, axes=(d.ndim - 1,))),
    cost=FREE,
    fold=_fold_interleave,
    extent=same_extent,
    element=_interleave_element,
    samples=lambda: [sample(reals(4, 5), reals(4, 5, seed=1)), sample(1.0, 2.0)],
)
"""Two tensors, side by side along a new last axis."""
