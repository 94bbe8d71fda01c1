"""Products, solves and inverses that read one triangle of a matrix, and the Cholesky factor.

None of these fails: the library checks the diagonal, and raises as NumPy does.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY, FREE
from anfora.ops.arrays.memory import ref
from anfora.ops.arrays.sizes import same_extent
from anfora.ops.derivative_rules import Linear, Tangent
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.linalg import blas, small_matrices
from anfora.ops.linalg.products import (
    flipped,
    flipped_if,
    from_memory,
    grid,
    in_memory,
    infer_solution,
    infer_square,
    matmul,
    tangent_right_side,
    triangle,
    unflipped,
)
from anfora.ops.samples import Sample, positive_definite, reals, sample


def _expand_in_place(routine: Op, a: Node, b: Node, *, lower: bool, unit: bool = False) -> Node:
    start, flip_b = (b, False) if b.shape[1] == 1 else unflipped(b)
    work, (matrix, flip_a) = ref(start), in_memory(a)
    routine(work, matrix, flip_a=flip_a, flip_b=flip_b, lower=lower, unit=unit)
    return from_memory(work, flip_b, b)


def _transpose_matmul_triangular(d: Node, node: Apply, operand: int) -> Node:
    (a, b), lower = node.args, node.attrs["lower"]
    if operand:
        return matmul_triangular(flipped(a), d, lower=not lower)
    return triangle(matmul(d, flipped(b), derived=True), lower=lower)


matmul_triangular: Op = Op(
    "matmul_triangular",
    lambda a, b, lower: infer_solution(a, b),
    partial(blas.apply_triangle, inverse=False, unit=False),
    derivative=Linear(_transpose_matmul_triangular, in_each=True),
    cost=COSTLY,
    extent=lambda node, axis: (node.args[1], axis),
    expand=partial(_expand_in_place, blas.trmm),
    samples=lambda: [
        sample(reals(5, 5), reals(5, columns, seed=1), lower=lower)
        for columns, lower in [(4, True), (4, False), (1, True)]
    ],
)
"""`a @ b`, reading only the `lower` or the upper triangle of `a`."""


def _solve_triangular_tangent(node: Apply, da: Node | None, db: Node | None) -> Node:
    da = da and triangle(da, lower=node.attrs["lower"], strict=node.attrs["unit"])
    return solve_triangular(node.args[0], tangent_right_side(da, node, db), **node.attrs)


def _transpose_solve_triangular(d: Node, node: Apply, _: int) -> Node:
    lower, unit = node.attrs["lower"], node.attrs["unit"]
    return solve_triangular(flipped(node.args[0]), d, lower=not lower, unit=unit)


solve_triangular: Op = Op(
    "solve_triangular",
    lambda a, b, lower, unit: infer_solution(a, b),
    partial(blas.apply_triangle, inverse=True),
    derivative=Tangent(_solve_triangular_tangent, _transpose_solve_triangular),
    cost=COSTLY,
    extent=lambda node, axis: (node.args[1], axis),
    expand=partial(_expand_in_place, blas.trsm),
    unroll=small_matrices.solve_triangular,
    samples=lambda: [
        sample(positive_definite(size), reals(size, columns), lower=lower, unit=size == 3)
        for size, columns in [(3, 2), (4, 1), (6, 1), (6, 4)]
        for lower in (True, False)
    ],
)
"""`inv(a) @ b`, reading only one triangle of `a`. If `unit`, its diagonal is taken as ones."""


def inverted_in_memory(a: Node, *, lower: bool, unit: bool) -> tuple[Node, bool]:
    """Fresh memory with the inverse of a triangle, and whether it holds the transpose."""
    base, flip = unflipped(a)
    start = triangle(base, lower=lower != flip)
    work = ref(where(equal(*grid(base)), 1, start) if unit else start)
    blas.trtri(work, lower=lower != flip, unit=unit)
    return work, flip


def _invert_triangular_tangent(inverse: Apply, da: Node) -> Node:
    lower, unit = inverse.attrs["lower"], inverse.attrs["unit"]
    return matmul(inverse, matmul(triangle(da, lower=lower, strict=unit), -inverse))


invert_triangular = Op(
    "invert_triangular",
    lambda a, lower, unit: infer_square(a),
    blas.invert_triangle,
    derivative=Tangent(_invert_triangular_tangent),
    cost=COSTLY,
    extent=same_extent,
    expand=lambda a, **flags: from_memory(*inverted_in_memory(a, **flags), a),
    samples=lambda: [
        sample(positive_definite(5), lower=lower, unit=unit)
        for lower, unit in [(True, False), (False, False), (True, True)]
    ],
)


# The Cholesky factor and its derivatives. Each reads the lower triangles of its operands.


def _lower_in_memory(a: Node, flip: bool) -> Node:
    return ref(triangle(flipped_if(flip, a), lower=not flip))


def _expand_cholesky(a: Node) -> Node:
    _, flip = unflipped(a)
    work = _lower_in_memory(a, flip)
    blas.potrf(work, flip=flip)
    return from_memory(work, flip, a)


cholesky = Op(
    "cholesky",
    infer_square,
    blas.factor_positive,
    derivative=Tangent(lambda factor, da: cholesky_push(factor, da)),
    cost=COSTLY,
    extent=same_extent,
    expand=_expand_cholesky,
    unroll=small_matrices.cholesky,
    samples=lambda: [sample(positive_definite(size)) for size in (3, 6)],
)
"""The lower factor. If the matrix has none, some element of the diagonal is not positive."""


def _solved_with_factor(solve: Any, factor: Any, transposed: Any, b: Any) -> Any:
    return solve(transposed, solve(factor, b, lower=True, unit=False), lower=False, unit=False)


def _solution_reference(x: Any, factor: Any, a: Any, b: Any, *, lower: bool) -> Any:
    factor = blas.factor_positive(a if lower else a.T)
    return _solved_with_factor(solve_triangular.reference, factor, factor.T, b)


def _solution_tangent(x: Apply, _x: Any, _f: Any, da: Node | None, db: Node | None) -> Any:
    factor, lower = x.args[1], x.attrs["lower"]
    side = tangent_right_side(da and triangle(da, lower=lower), x, db)
    if da is not None:  # The mirror image. So written, its reverse transposes no square matrix.
        side += flipped(matmul(flipped(-x), triangle(da, lower=lower, strict=True)))
    return side and _solved_with_factor(solve_triangular, factor, flipped(factor), side)


def _infer_cholesky_solution(x: Any, factor: Any, a: Any, b: Any, lower: bool) -> Any:
    infer_solution(a, b)
    return infer_solution(factor, x)


def _solution_sample(lower: bool) -> Sample:
    a, b = positive_definite(6), reals(6, 4)
    x = _solution_reference(None, None, a, b, lower=lower)
    return sample(x, blas.factor_positive(a), a, b, lower=lower)


cholesky_solution = Op(
    "cholesky_solution",
    _infer_cholesky_solution,
    _solution_reference,
    derivative=Tangent(_solution_tangent),
    cost=FREE,
    extent=same_extent,
    expand=lambda x, *_, lower: x,
    samples=lambda: [_solution_sample(lower) for lower in (True, False)],
)
"""(x, factor, a, b) -> `x`, which solves `a @ x == b`, as a function of `a` and `b` alone.

`a` is symmetric, and given by its `lower` or its upper triangle. The derivative takes two
substitutions with its Cholesky `factor`, where that of the factor would take cubic work.
"""


def _run_beside(routine: Op, factor: Node, d: Node) -> Node:
    """Runs an in-place routine of (d, factor) on a copy of the lower triangle of `d`."""
    memory, flip = in_memory(factor)
    work = _lower_in_memory(d, flip)
    routine(work, memory, flip=flip)
    return from_memory(work, flip, d)


def _expand_push(factor: Node, d: Node) -> Node:
    inner, flip = unflipped(_run_beside(blas.sygst, factor, d))
    halved = where(equal(*grid(inner)), 0.5 * inner, inner)
    return matmul_triangular(factor, flipped_if(flip, halved), lower=True)


def _less(d: Node | None, correction: Node) -> Node:
    return -correction if d is None else d - correction


def _push_tangent(pushed: Apply, d_factor: Node | None, dd: Node | None) -> Node:
    if d_factor is not None:
        product = matmul(pushed, flipped(triangle(d_factor, lower=True)))
        dd = _less(dd, product + flipped(product))
    return cholesky_push(pushed.args[0], dd)


def _pull_tangent(pulled: Apply, d_factor: Node | None, dd: Node | None) -> Node:
    if d_factor is not None:
        dd = _less(dd, matmul(pulled + flipped(pulled), triangle(d_factor, lower=True)))
    return cholesky_pull(pulled.args[0], dd)


def _beside_factor(name: str, reference: Any, derivative: Tangent, expand: Any) -> Op:
    """Declares an op of (factor, d) that is linear in `d`."""
    return Op(
        name,
        lambda factor, d: infer_square(infer_solution(factor, d)),
        reference,
        derivative=derivative,
        cost=COSTLY,
        extent=lambda node, axis: (node.args[1], axis),
        expand=expand,
        samples=lambda: [sample(positive_definite(5), reals(5, 5))],
    )


cholesky_push: Op = _beside_factor(
    "cholesky_push",
    blas.push_through_factor,
    Tangent(_push_tangent, lambda d, node, n: cholesky_pull(node.args[0], d)),
    _expand_push,
)
"""(L, d) -> the factor's tangent: the lower triangle X with tril(X @ L.T + L @ X.T) = tril(d)."""

cholesky_pull: Op = _beside_factor(
    "cholesky_pull",
    blas.pull_through_factor,
    Tangent(_pull_tangent, lambda d, node, n: cholesky_push(node.args[0], d)),
    partial(_run_beside, blas.potrf_reverse),
)
"""The transpose of `cholesky_push`: the lower triangle G with tril((G + G.T) @ L) = tril(d)."""
