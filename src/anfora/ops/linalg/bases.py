"""The vectors that complete the basis of a full SVD or a complete QR.

Any basis of their span would do, so they have no derivative, unless there is just one real vector.
The tangents of the factorisations give them no rotation among themselves. That is right for
whatever depends on their span alone, and `completed` keeps anything else from relying on it.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from anfora.errors import CompileError
from anfora.ir import Failure, Node, Op, constant_of
from anfora.ir.op import FREE
from anfora.ir.types import INT, Type, expect, scalar
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.reductions import all_true, reduce_max
from anfora.ops.arrays.sizes import dim, same_extent
from anfora.ops.arrays.views import sliced
from anfora.ops.control import check
from anfora.ops.derivative_rules import Slopes
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.logic import where
from anfora.ops.linalg.complex_parts import Parts
from anfora.ops.linalg.factorisations import expect_matrix

_ROUNDING = 2.0**-18
"""The error allowed in a cotangent, relative to its largest element. It may be a float32."""

_HAS_NO_DERIVATIVE = Failure.saying(
    CompileError,
    "the result depends on the extra vectors of a full SVD or a complete QR, which have no "
    "derivative. Use only the leading ones, or the projector on the others",
)


def _infer(basis: Any, count: Type) -> Type:
    expect_matrix(basis)
    expect(count == scalar(INT), "needs a count")
    return basis  # type: ignore[no-any-return]


def _most_determined(basis: Node) -> int:
    """The most extra vectors that are still unique: 1 if real, and 0 if their phase is free."""
    return int(basis.ndim == 2)


def _fold(basis: Node, count: Node) -> Node | None:
    size, known = basis.shape[1], constant_of(count)
    is_determined = size is not None and known is not None
    return basis if is_determined and size - known <= _most_determined(basis) else None


def _tangent(_: int, t: Node, basis: Node, count: Node) -> Node:
    size = dim(basis, axis=1)
    is_free = (positions(size, 1, basis.ndim) >= count) & (size - count > _most_determined(basis))
    return t * where(is_free, math.nan, 1.0)


def _cotangents(d: Node, basis: Node, count: Node) -> tuple[Node, Node]:
    """Passes `d` on, after a check that rotating the extra vectors would not change the result."""
    extra = partial(sliced, axis=1, start=count, count=dim(basis, axis=1) - count)
    held = stop_gradient(d)
    coupling = Parts.of(extra(stop_gradient(basis))).adjoint @ Parts.of(extra(held))
    asymmetry = abs((coupling - coupling.adjoint).node)
    largest = reduce_max(abs(held), axes=tuple(range(d.ndim)))
    check(all_true(~(asymmetry > _ROUNDING * largest)), error=_HAS_NO_DERIVATIVE)
    return d, count


completed = Op(
    "completed",
    _infer,
    lambda basis, count: basis,
    derivative=Slopes(lambda *_: math.nan, None, term=_tangent, joint=_cotangents),
    cost=FREE,
    fold=_fold,
    extent=same_extent,
    lowered_by="erase_rules",
)
"""(basis, count) -> the same matrix, of which only the first `count` columns are determined."""
