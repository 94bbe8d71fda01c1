"""The pseudo-inverse and least squares. Singular values up to `cutoff` times the largest are zero.

The tangents are those at constant rank. They do not go through the singular vectors, which have
no derivative where singular values repeat.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op, constant_of
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, FLOAT, Tensor, Tuple, Type, expect, scalar
from anfora.ops.arrays.creation import zeros_like
from anfora.ops.arrays.gufuncs import as_complex, as_pairs
from anfora.ops.arrays.reductions import reduce_max, sum_over
from anfora.ops.containers import items_of
from anfora.ops.derivative_rules import Tangent
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import not_equal, where
from anfora.ops.linalg.complex_parts import Parts
from anfora.ops.linalg.factorisations import (
    as_row,
    expect_matrix,
    factorisation,
    matrix_sample,
    numpy_routine,
    singular_value_tangent,
    svd_reduced,
    typed_as,
)
from anfora.ops.linalg.products import flipped
from anfora.ops.samples import sample

_ONLY_NOISE = 1e-11
"""What a cutoff below this drops is rounding error, and not part of the matrix."""


def _is_kept(values: Node, cutoff: Node) -> Node:
    return as_row(values > cutoff * reduce_max(values, axes=(0,)))


def _kept_tangent(a: Node, cutoff: Node, da: Node) -> Parts:
    """The tangent of the matrix that is left when the small singular values are dropped."""
    if (known := constant_of(cutoff)) is not None and known < _ONLY_NOISE:
        return Parts.of(da)
    left, values, right, _ = items_of(svd_reduced(a))
    u, vh, s, is_kept = Parts.of(left), Parts.of(right), as_row(values), _is_kept(values, cutoff)
    small, large = minimum(s, flipped(s)), maximum(s, flipped(s))
    # A kept singular vector also turns towards each dropped one.
    is_across = not_equal(is_kept, flipped(is_kept)) & (cutoff >= _ONLY_NOISE)
    weight = where(is_across, small / ((large - small) * (large + small)), 0)
    coupling = u.adjoint @ Parts.of(da) @ vh.adjoint
    correction = coupling.scaled(weight * small) + coupling.adjoint.scaled(weight * large)
    return Parts.of(da) + u @ correction @ vh


def _infer_pinv(a: Any, cutoff: Type) -> Type:
    expect_matrix(a)
    expect(cutoff == scalar(FLOAT), "needs a cutoff")
    rows, columns, *pair = a.shape
    return Tuple((Tensor(FLOAT, (columns, rows, *pair)), scalar(BOOL)))


def _pinv_reference(a: Any, cutoff: Any) -> tuple[Any, Any]:
    try:
        return as_pairs(np.linalg.pinv(as_complex(a) if a.ndim == 3 else a, cutoff)), np.False_
    except np.linalg.LinAlgError:
        return np.full_like(a.swapaxes(0, 1), np.nan), np.True_


def _expand_pinv(a: Node, cutoff: Node) -> Node:
    left, values, right, failed = items_of(svd_reduced(a))
    reciprocals = where(_is_kept(values, cutoff), 1 / as_row(values), 0)
    result = Parts.of(right).adjoint.map(lambda part: part * reciprocals) @ Parts.of(left).adjoint
    return typed_as(_infer_pinv(a.type, cutoff.type), [result.node, failed])


def _pinv_tangent(node: Apply, da: Node | None, _: Node | None) -> tuple[Node | None, None]:
    matrix, cutoff = node.args
    if da is None:
        return None, None
    a, p, d = Parts.of(matrix), Parts.of(items_of(node)[0]), _kept_tangent(matrix, cutoff, da)
    inner = p @ d
    beyond_range = p @ p.adjoint @ (d.adjoint - d.adjoint @ a @ p)
    beyond_rows = inner.adjoint - p @ a @ inner.adjoint
    return (beyond_range + (beyond_rows - inner) @ p).node, None


pinv = Op(
    "pinv",
    _infer_pinv,
    _pinv_reference,
    derivative=Tangent(_pinv_tangent),
    cost=COSTLY,
    expand=_expand_pinv,
    samples=lambda: [
        sample(matrix_sample(5, 3), -1.0),
        sample(matrix_sample(3, 5, is_complex=True), -1.0),
        sample(matrix_sample(4, 4), 0.5),
    ],
)
"""(a, cutoff) -> (pseudo-inverse, failed)."""


def _lstsq_tangent(
    node: Apply, da: Node | None, db: Node | None, _: Node | None
) -> tuple[Node | None, ...]:
    matrix, sides, cutoff = node.args
    a, x = Parts.of(matrix), Parts.of(items_of(node)[0])
    p, residual = Parts.of(items_of(pinv(matrix, cutoff))[0]), Parts.of(sides) - a @ x
    change = Parts.of(db or zeros_like(sides))
    if da is None:
        dx = p @ change
    else:
        d = _kept_tangent(matrix, cutoff, da)
        change -= d @ x
        free = d.adjoint @ (p.adjoint @ x)
        dx = free + p @ (change + p.adjoint @ (d.adjoint @ residual) - a @ free)
    squares = 2 * sum_over((change * residual.conjugate).real, (0,))
    return dx.node, squares, None, da and singular_value_tangent(matrix, da), None


def _least_squares(a: Any, b: Any, cutoff: Any) -> tuple[Any, ...]:
    """`np.linalg.lstsq`, with the residuals that it leaves out: zero at full rank, or else NaN."""
    solution, squares, rank, values = np.linalg.lstsq(a, b, cutoff)
    if not squares.size:
        squares = np.full(b.shape[1], 0.0 if rank == a.shape[1] else np.nan)
    return solution, squares, rank, values


lstsq = factorisation(
    "lstsq",
    numpy_routine(
        "lstsq",
        "(m,n),(m,nrhs),()->(n,nrhs),(nrhs),(),(p)",
        "ddd->ddid",
        "DDd->Ddid",
        twins=("lstsq_m", "lstsq_n"),
        can_fail=True,
    ),
    _least_squares,
    _lstsq_tangent,
    lambda: [
        sample(
            matrix_sample(5, 3, is_complex=is_complex),
            matrix_sample(5, 2, is_complex=is_complex) ** 2,
            1e-3,
        )
        for is_complex in (False, True)
    ],
)
"""(a, b, cutoff) -> (solution, squared residuals, rank, singular values, failed)."""
