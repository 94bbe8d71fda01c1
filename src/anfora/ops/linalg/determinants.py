"""Determinants, whose derivatives of every order also hold at singular matrices.

Note [Derivatives of a determinant]

The gradient of a determinant is the matrix of cofactors. The op `cofactors` gives it, or its mixed
derivative in k directions. The determinant's derivatives are symmetric in their directions, so the
tangent and the transpose of that op are the same op again. Only its value is left to compute.

The usual formula is the determinant times products of k + 1 inverses. Near a singular matrix these
are huge and cancel. The same formula on magnitudes tells how many digits that has cost.

If too many are lost, the matrix is made diagonal by its SVD. The result is then an affine function
of each singular value by itself. So each of the k + 1 smallest can be replaced by plus and minus
the next one, and the results interpolated. At those matrices no term outgrows the result.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anfora.ir import Apply, Graph, Node, Op, active_builder
from anfora.ir.op import COSTLY
from anfora.ir.types import FLOAT, INT, expect
from anfora.ops.arrays.creation import positions, zeros_like
from anfora.ops.arrays.gufuncs import as_complex, as_pairs
from anfora.ops.arrays.reductions import all_true, reduce_max, reduce_prod, sum_over
from anfora.ops.arrays.sizes import dim, same_extent
from anfora.ops.arrays.views import expand_dims, with_type
from anfora.ops.containers import items_of
from anfora.ops.control import branch, counted_loop
from anfora.ops.derivative_rules import Tangent
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.arithmetic import accumulate_n, cast, sign
from anfora.ops.elementwise.extrema import minimum
from anfora.ops.elementwise.logic import equal, left_shift, right_shift, where
from anfora.ops.elementwise.transcendental import exp
from anfora.ops.linalg import lu, small_matrices
from anfora.ops.linalg.complex_parts import Parts, inverse
from anfora.ops.linalg.factorisations import (
    as_row,
    expect_matrix,
    factorisation,
    matrix_sample,
    numpy_routine,
    svd_reduced,
)
from anfora.ops.linalg.products import diagonal, flipped, grid
from anfora.ops.samples import Sample, reals, sample, singular_matrices

_MOST_CANCELLATION = 1e5
"""How many times the terms of the usual formula may exceed its result."""


def _expand_det(a: Node, factors: Node, order: Node) -> Node:
    (row, column), places = grid(a), expand_dims(order, axes=(0,))
    # The permutation's sign is the parity of its inversions. Adding 0.0 turns -0.0 into 0.0.
    inversions = sum_over(cast((row < column) & (flipped(places) > places), dtype=INT), (0, 1))
    size = reduce_prod(sign(diagonal(factors)), axes=(0,)) * exp(lu.log_det(a, factors, order))
    return where(equal(inversions & 1, 1), -size, size) + 0.0


def _contracted(da: Node, weights: Parts) -> Parts:
    return (Parts.of(da) * weights).map(lambda part: sum_over(part, (0, 1)))


def _tangent(a: Node, value: Node, inverted: Node, da: Node) -> Node:
    operands = (cast(x, dtype=FLOAT) for x in (a, stop_gradient(value), stop_gradient(inverted)))
    return _contracted(da, Parts.of(cast(cofactors(*operands), dtype=a.dtype))).node


det: Op = Op(
    "det",
    lu.log_det.infer,
    lambda a, factors, order: np.linalg.det(a),
    derivative=Tangent(
        lambda node, da, *_: da and _tangent(node.args[0], node, lu.inverse(*node.args), da)
    ),
    cost=COSTLY,
    expand=_expand_det,
    unroll=small_matrices.det,
    samples=lu.log_det.samples,
    special_samples=lambda: [sample(a, *lu.lu.reference(a)[:2]) for a in singular_matrices(5)],
)
"""(a, factors, order) -> the determinant of a real matrix, from the results of `lu`."""


def _complex_det_tangent(node: Apply, da: Node) -> tuple[Node]:
    (a,) = node.args
    return (_tangent(a, items_of(node)[0], inverse(Parts.of(a)).node, da),)


def _complex_slogdet_tangent(node: Apply, da: Node) -> tuple[Node, Node]:
    rate = _contracted(da, inverse(Parts.of(node.args[0])).map(flipped))
    assert rate.imag is not None
    return Parts.of(items_of(node)[0], 0).turned(rate.imag).node, rate.real


def _complex_samples() -> list[Sample]:
    return [sample(matrix_sample(3, 3, is_complex=True))]


complex_det = factorisation(
    "complex_det",
    numpy_routine("det", "(m,m)->()", "D->D"),
    np.linalg.det,
    _complex_det_tangent,
    _complex_samples,
    special_samples=lambda: [sample(as_pairs(a * (1 + 2j))) for a in singular_matrices(4)],
)
"""The determinant of a matrix of pairs, as a tuple of one pair."""
complex_slogdet = factorisation(
    "complex_slogdet",
    numpy_routine("slogdet", "(m,m)->(),()", "D->Dd"),
    np.linalg.slogdet,
    _complex_slogdet_tangent,
    _complex_samples,
)
"""`np.linalg.slogdet` of a matrix of pairs."""


# Cofactors


def _adjugate_rate(
    inverted: Parts,
    directions: Sequence[Parts],
    less: Callable[[Parts, Parts], Parts] = operator.sub,
) -> Parts:
    """The mixed derivative of the adjugate, over the determinant.

    It follows from that of `a @ adjugate == determinant * identity`, for each set of directions.
    """

    @functools.cache
    def rate(chosen: frozenset[int]) -> Parts:
        if not chosen:
            return inverted
        terms = [directions[n] @ rate(chosen - {n}) for n in sorted(chosen)]
        of_determinant = terms[0].map(lambda part: sum_over(diagonal(part), (0,)))
        return less(inverted * of_determinant, inverted @ functools.reduce(operator.add, terms))

    return rate(frozenset(range(len(directions))))


def _magnitudes(a: Parts) -> Parts:
    return Parts(abs(a.real) if a.imag is None else abs(a.real) + abs(a.imag))


def _largest(a: Parts) -> Node:
    return reduce_max(_magnitudes(a).real, axes=tuple(range(a.real.ndim)))


def _determinant(a: Parts) -> Parts:
    if a.imag is None:
        return Parts(det(a.real, *items_of(lu.lu(a.real))[:2]))
    return Parts.of(items_of(complex_det(a.node))[0], 0)


def _rate_at_diagonal(values: Node, directions: Sequence[Parts]) -> Parts:
    """The mixed derivative of the adjugate of a diagonal matrix, whose `values` descend."""
    size, count = dim(values, axis=0), len(directions) + 1
    # The `count` smallest values are each set to plus or minus `reach`, the next one. A corner is
    # one pattern of those signs, and the result is interpolated between all the corners.
    height = size - 1 - positions(size)
    is_moved = height < count
    values = where(size > count, values, 0)  # Or else the result does not depend on them.
    # If even the next value is zero, so is the result, and any distance will do.
    reach = reduce_max(where(height <= count, values, 0), axes=(0,))
    reach = where(reach > 0, reach, 1)
    model = directions[0] if directions else Parts(as_row(values) * flipped(as_row(values)))

    def add_corner(corner: Node, total: Node) -> list[Node]:
        side = cast(1 - 2 * (right_shift(corner, height) & 1), dtype=values.dtype)
        weights = where(is_moved, 0.5 * (values / reach + side), values)
        # In units of `reach`, which cancel against those of the weights.
        reciprocals = as_row(where(is_moved, side, where(values > 0, reach / values, 0)))
        inverted = Parts(where(equal(*grid(model.real)), reciprocals, 0))
        rate = _adjugate_rate(inverted, directions) * Parts(reduce_prod(weights, axes=(0,)))
        return [with_type(total + rate.node, total.type)]

    corners = left_shift(1, minimum(size, count))
    return Parts.of(counted_loop(corners, [zeros_like(model.node)], add_corner)[0])


def _adjugate_by_svd(a: Node, directions: Sequence[Parts]) -> Parts:
    left, values, right, _ = items_of(svd_reduced(a))
    u, vh = Parts.of(left), Parts.of(right)
    rate = _rate_at_diagonal(values, [u.adjoint @ d @ vh.adjoint for d in directions])
    return vh.adjoint @ rate @ u.adjoint * _determinant(u @ vh)


def _expand_cofactors(a: Node, value: Node, inverted: Node, *changes: Node) -> Node:
    x, determinant, directions = Parts.of(inverted), Parts.of(value, 0), [*map(Parts.of, changes)]
    # The usual formula, then the same on magnitudes, to see how much has cancelled.
    rate = _adjugate_rate(x, directions)
    terms = _adjugate_rate(_magnitudes(x), [*map(_magnitudes, directions)], operator.add)
    bound = _largest(terms) * _largest(determinant)
    is_usable = _largest(determinant) >= np.finfo(FLOAT).tiny
    if x.imag:  # These two come from different factorisations, whose errors do not cancel.
        sensitivity = _magnitudes(Parts.of(a)) * _magnitudes(x).map(flipped)
        is_usable &= _largest(sensitivity) < _MOST_CANCELLATION
    is_accurate = is_usable & (bound < math.inf)
    is_accurate &= _largest(terms) <= _MOST_CANCELLATION * _largest(rate)
    usual = rate * determinant

    def by_svd() -> Parts:
        # The SVD errs in proportion to the largest element, which may swamp the small ones.
        stable = _adjugate_by_svd(a, directions)
        is_kept = is_usable & (terms.real * _largest(determinant) < _largest(stable))
        return usual.where(is_kept) + stable.where(~is_kept)

    def arm(adjugate: Callable[[], Parts]) -> Graph:
        with active_builder().nested("cofactors") as builder:
            builder.graph.set_results([with_type(adjugate().map(flipped).node, a.type)])
        return builder.graph

    is_usual = is_accurate | ~all_true(abs(a) < math.inf)
    return items_of(branch(is_usual, arm(lambda: usual), arm(by_svd)))[0]


def _infer_cofactors(a: Any, value: Any, *matrices: Any) -> Any:
    expect(matrices, "needs the inverse")
    for matrix in (a, *matrices):
        expect_matrix(matrix)
        expect(matrix.shape[2:] == value.shape, "the operands must all be real or all be complex")
    return a


def _cofactors_reference(a: Any, value: Any, inverted: Any, *directions: Any) -> Any:
    """A determinant is linear in each row, so each direction takes the place of one."""
    matrix, *changes = (as_complex(x) if x.ndim == 3 else x for x in (a, *directions))
    result = np.zeros_like(matrix)
    for *rows, row in itertools.permutations(range(len(a)), len(changes) + 1):
        stack = np.repeat(matrix[None], len(a), axis=0)
        for n, change in zip(rows, changes, strict=True):
            stack[:, n] = change[n]
        stack[:, row] = np.eye(len(a))
        result[row] += np.linalg.det(stack)
    return as_pairs(result)


def _cofactors_tangent(node: Apply, da: Node | None, *tangents: Node | None) -> Node | None:
    point, directions = node.args[:3], node.args[3:]
    terms = [cofactors(*point, *directions, da)] if da else []
    for n, tangent in enumerate(tangents[2:]):
        if tangent:
            terms.append(cofactors(*point, *directions[:n], *directions[n + 1 :], tangent))
    return accumulate_n(*terms) if terms else None


def _transpose_cofactors(d: Node, node: Apply, _: int) -> Node:
    flipped_side = cofactors(*node.args[:-1], Parts.of(d).conjugate.node)
    return Parts.of(flipped_side).conjugate.node


def _cofactor_samples() -> list[Sample]:
    def at(a: Any, count: int) -> Sample:
        matrix = as_complex(a) if a.ndim == 3 else a
        value = np.linalg.det(matrix)
        inverted = np.linalg.inv(matrix) if value else np.full_like(matrix, np.nan)
        directions = (reals(*a.shape, seed=n) for n in range(count))
        return sample(a, as_pairs(value), as_pairs(inverted), *directions)

    return [
        at(matrix_sample(5, 5), 1),
        at(matrix_sample(3, 3, is_complex=True), 1),
        at(np.diag([1.0, 0.0, 2.0, 0.0, 0.0]), 2),
    ]


cofactors: Op = Op(
    "cofactors",
    _infer_cofactors,
    _cofactors_reference,
    derivative=Tangent(_cofactors_tangent, _transpose_cofactors),
    cost=COSTLY,
    extent=same_extent,
    expand=_expand_cofactors,
    samples=_cofactor_samples,
)
"""(a, its determinant, its inverse, *directions) -> the cofactors, or their mixed derivative.

See Note [Derivatives of a determinant]. The determinant and the inverse only save work, and the
inverse of a singular matrix is ignored.
"""
