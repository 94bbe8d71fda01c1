"""The LU factorisation, and the solves, inverses and logarithms of determinants that share it.

None of these fails: the library checks the factors, and raises as NumPy does.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op, integer
from anfora.ir.op import COSTLY
from anfora.ir.types import BOOL, INT, Tensor, Tuple, Type, expect, scalar
from anfora.llvm.externals import lapack_integer
from anfora.ops.arrays.creation import positions, zeros_like
from anfora.ops.arrays.gather import gather, scatter_add
from anfora.ops.arrays.memory import allocate, load, ref, store
from anfora.ops.arrays.reductions import reduce_min, sum_over
from anfora.ops.arrays.sizes import dim, same_extent, split_sizes
from anfora.ops.arrays.views import element_at, with_type
from anfora.ops.containers import make_tuple
from anfora.ops.control import counted_loop
from anfora.ops.derivative_rules import ZERO, Tangent
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.logic import not_equal
from anfora.ops.elementwise.transcendental import log
from anfora.ops.linalg import blas, small_matrices
from anfora.ops.linalg.products import (
    diagonal,
    expect_equal,
    flipped,
    flipped_if,
    from_memory,
    identity_like,
    in_memory,
    infer_solution,
    infer_square,
    matmul,
    tangent_right_side,
    triangle,
)
from anfora.ops.linalg.triangular import inverted_in_memory, solve_triangular
from anfora.ops.samples import reals, sample


def _factored(a: Any, factors: Any, order: Any) -> Any:
    infer_solution(a, infer_square(factors))
    expect(isinstance(order, Tensor) and order.dtype == INT, "needs the order of the rows")
    expect_equal(a.shape[0], *order.shape)
    return a


def _lu_reference(a: Any) -> tuple[Any, Any, Any]:
    order, swaps = np.arange(len(a)), 0
    if not a.size:
        return a, order, np.int64(0)
    factors, pivots, _ = blas.scipy_lapack("getrf", a)(a)
    for row, pivot in enumerate(pivots):
        order[[row, pivot]] = order[[pivot, row]]
        swaps += row != pivot
    return factors, order, np.int64(swaps)


def _expand_lu(a: Node) -> Node:
    size = dim(a, axis=0)
    shape, unknown = split_sizes([size])
    work, pivots = ref(flipped(a)), allocate(*unknown, dtype=lapack_integer(), shape=shape)
    blas.getrf(work, pivots)
    order = ref(positions(size))

    def swap(row: Node, swaps: Node) -> list[Node]:
        pivot = cast(load(element_at(pivots, [row])), dtype=INT) - 1
        here, there = element_at(order, [row]), element_at(order, [pivot])
        first, second = load(here), load(there)
        store(here, second)
        store(there, first)
        return [swaps + cast(not_equal(row, pivot), dtype=INT)]

    (swaps,) = counted_loop(size, [integer(0)], swap)
    return make_tuple(flipped(load(work)), with_type(load(order), Tensor(INT, a.shape[:1])), swaps)


lu = Op(
    "lu",
    lambda a: Tuple((infer_square(a), Tensor(INT, a.shape[:1]), scalar(INT))),
    _lu_reference,
    derivative=ZERO,
    cost=COSTLY,
    expand=_expand_lu,
    unroll=small_matrices.lu,
    samples=lambda: [sample(reals(size, size) ** 3) for size in (3, 6)],
)
"""(factors, order, swaps) with `a[order] == L @ U`.

The factors have no derivative. The ops below take `a` beside them and are differentiated in `a`,
so that their derivatives reuse the one factorisation.
"""


def _places(order: Node) -> Node:
    """The inverse of a permutation."""
    places = ref(zeros_like(order))
    scatter_add(places, positions(dim(order, axis=0)), order)
    return load(places)


def _expand_solve(a: Node, factors: Node, order: Node, b: Node, *, flip: bool) -> Node:
    work = ref(b if flip else gather(b, order))
    memory, is_flipped = in_memory(flipped_if(flip, factors))
    for lower in (True, False):
        blas.trsm(work, memory, flip_a=is_flipped, flip_b=False, lower=lower, unit=lower != flip)
    return with_type(gather(load(work), _places(order)) if flip else load(work), b.type)


def _solve_tangent(node: Apply, da: Node | None, _f: Any, _o: Any, db: Node | None) -> Node | None:
    side = tangent_right_side(da and flipped_if(node.attrs["flip"], da), node, db)
    return side and solve(*node.args[:3], side, **node.attrs)


def _solve_reference(a: Any, factors: Any, order: Any, b: Any, *, flip: bool = False) -> Any:
    try:
        return np.linalg.solve(a.T if flip else a, b)
    except np.linalg.LinAlgError:
        return np.full_like(b, np.nan)


def _with_factors(size: int) -> tuple[Any, ...]:
    a = reals(size, size) ** 3 + np.eye(size)
    return (a, *_lu_reference(a)[:2])


solve: Op = Op(
    "solve",
    lambda a, factors, order, b, flip: infer_solution(_factored(a, factors, order), b),
    _solve_reference,
    derivative=Tangent(
        _solve_tangent, lambda d, node, n: solve(*node.args[:3], d, flip=not node.attrs["flip"])
    ),
    cost=COSTLY,
    extent=lambda node, axis: (node.args[3], axis),
    expand=_expand_solve,
    unroll=small_matrices.solve,
    samples=lambda: [
        sample(*_with_factors(size), reals(size, 3), flip=flip)
        for size in (3, 6)
        for flip in (False, True)
    ],
)
"""(a, factors, order, b) -> `inv(a) @ b`, or `inv(a).T @ b` if `flip`."""


def _expand_inverse(a: Node, factors: Node, order: Node) -> Node:
    work, flip = inverted_in_memory(factors, lower=True, unit=True)
    blas.trsm(work, in_memory(factors)[0], flip_a=flip, flip_b=flip, lower=False, unit=False)
    columns = flipped(from_memory(work, flip, a))
    return flipped(with_type(gather(columns, _places(order)), columns.type))


inverse = Op(
    "inverse",
    _factored,
    lambda a, factors, order: _solve_reference(a, factors, order, np.eye(len(a), dtype=a.dtype)),
    derivative=Tangent(lambda node, da, *_: da and matmul(node, matmul(da, -node))),
    cost=COSTLY,
    extent=same_extent,
    expand=_expand_inverse,
    samples=lambda: [sample(*_with_factors(6))],
)
"""(a, factors, order) -> `inv(a)`."""


def _infer_is_regular(a: Any, factors: Any) -> Type:
    infer_solution(a, infer_square(factors))
    return scalar(BOOL)


is_regular = Op(
    "is_regular",
    _infer_is_regular,
    lambda a, factors: np.all(np.diagonal(factors) != 0),
    derivative=ZERO,
    expand=lambda a, factors: reduce_min(not_equal(diagonal(factors), 0), axes=(0,)),
    unroll=small_matrices.is_regular,
    samples=lambda: [sample(x, x) for x in (np.eye(3), np.eye(6), np.diag([1.0, 0.0]))],
)
"""(a, factors) -> whether no pivot is zero."""


def _infer_det_sign(a: Any, factors: Any, swaps: Type) -> Type:
    infer_solution(a, infer_square(factors))
    expect(swaps == scalar(INT), "needs the number of swaps")
    return scalar(a.dtype)


def _det_sign_reference(a: Any, factors: Any, swaps: Any) -> Any:
    flips = swaps + np.sum(np.diagonal(factors) < 0)
    return a.dtype.type(is_regular.reference(a, factors) * (1 - 2 * (flips % 2)))


def _expand_det_sign(a: Node, factors: Node, swaps: Node) -> Node:
    flips = swaps + sum_over(cast(diagonal(factors) < 0, dtype=INT), (0,))
    return small_matrices.sign_after(flips, is_regular(a, factors), a.dtype)


det_sign = Op(
    "det_sign",
    _infer_det_sign,
    _det_sign_reference,
    derivative=ZERO,
    expand=_expand_det_sign,
    unroll=small_matrices.det_sign,
    samples=lambda: [
        sample(x, x, swaps)
        for x in (-np.eye(3), -np.eye(6), np.diag([1.0, 0.0]))
        for swaps in (0, 1)
    ],
)
"""(a, factors, swaps) -> the sign of the determinant, which is 0 for a singular matrix."""


def _log_det_tangent(node: Apply, da: Node | None, *_: Node | None) -> Node | None:
    identity = identity_like(node.args[0])
    return da and sum_over(da * solve(*node.args, identity, flip=True), (0, 1))


log_det = Op(
    "log_det",
    lambda a, factors, order: scalar(_factored(a, factors, order).dtype),
    lambda a, factors, order: np.linalg.slogdet(a)[1],
    derivative=Tangent(_log_det_tangent),
    cost=COSTLY,
    expand=lambda a, factors, order: sum_over(log(abs(diagonal(factors))), (0,)),
    unroll=lambda a, factors, order: sum(log(abs(x)) for x in np.diagonal(factors)),
    samples=lambda: [sample(*_with_factors(size)) for size in (3, 6)],
)
"""(a, factors, order) -> the logarithm of the determinant's absolute value."""


def _factors_tangent(node: Apply, da: Node | None, *_: Node | None) -> Node | None:
    if da is None:
        return None
    # With X = inv(L) dA inv(U), L moves by L times the part of X below the diagonal, and U by the
    # rest of X times U.
    half_solved = solve_triangular(node, gather(da, node.args[2]), lower=True, unit=True)
    x = flipped(solve_triangular(flipped(node), flipped(half_solved), lower=True, unit=False))
    below = triangle(x, lower=True, strict=True)
    d_lower = below + matmul(triangle(node, lower=True, strict=True), below)
    return d_lower + matmul(triangle(x, lower=False), triangle(node, lower=False))


lu_factors = Op(
    "lu_factors",
    _factored,
    lambda a, factors, order: _lu_reference(a)[0],
    derivative=Tangent(_factors_tangent),
    extent=same_extent,
    expand=lambda a, factors, order: with_type(factors, a.type),
    samples=lambda: [sample(*_with_factors(size)) for size in (3, 6)],
)
"""The factors themselves, as a function of `a` that has a derivative."""
