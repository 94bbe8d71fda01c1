"""Rules that spare linear algebra some work. Unlike the others, they may change the rounding.

They change no more: the user's grouping stands, and an infinity or a NaN spreads as in NumPy.
"""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import TypeGuard

from anfora.analysis.nesting import site_of
from anfora.analysis.triangles import (
    Diagonals,
    half,
    is_diagonal,
    is_identity,
    is_lower,
    selected_by,
    support,
)
from anfora.ir import Apply, Constant, Graph, Node, Op
from anfora.ops.arrays.creation import is_zero, positions
from anfora.ops.arrays.diagonal import diagonal_view
from anfora.ops.arrays.memory import accumulate, load, ref
from anfora.ops.arrays.reductions import reduce_sum, sum_over
from anfora.ops.arrays.sizes import dim, resolve_size
from anfora.ops.arrays.views import expand_dims, squeeze, transpose, with_type
from anfora.ops.control import loop
from anfora.ops.elementwise.arithmetic import add, negative
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.transcendental import log
from anfora.ops.linalg import lu
from anfora.ops.linalg.determinants import det
from anfora.ops.linalg.non_finite import (
    is_all_finite,
    product_unless_finite,
    solution_unless_finite,
)
from anfora.ops.linalg.products import (
    diagonal,
    flipped,
    flipped_if,
    grid,
    identity_like,
    matmul,
    unflipped,
)
from anfora.ops.linalg.triangular import (
    cholesky,
    cholesky_pull,
    cholesky_push,
    cholesky_solution,
    invert_triangular,
    matmul_triangular,
    solve_triangular,
)
from anfora.optimizer.patterns import X, Y, Z, rule
from anfora.optimizer.scalarise import is_small

_LEAST_TRIANGLE = 64
"""A smaller product gains less from its zeros than it loses by copying its other operand."""
_LEAST_SAVED_PRODUCTS = 4096
_LARGE_SIZE = 1000
"""What a size that is not known is taken to be, in estimates of work."""


def _is_square(matrix: Node) -> bool:
    return resolve_size(matrix, 0) == resolve_size(matrix, 1)


def _is_derived(product: Node) -> bool:
    """Whether a reverse pass made this product, rather than the user."""
    return isinstance(product, Apply) and bool(product.attrs.get("derived"))


# Triangles


@rule(lu.solve[X, ...], lu.inverse[X, ...])
def solve_by_substitution(node: Apply, x: Node) -> Node | None:
    """A triangular matrix is solved with, or inverted, without being factorised."""
    if is_small(x.type) or (lower := is_lower(x)) is None:
        return None  # A small system is solved in registers, where a second way costs too much.
    if node.op is lu.inverse:
        inverse = invert_triangular(x, lower=lower, unit=False)
        return solution_unless_finite(inverse, x, identity_like(x))
    flip = node.attrs["flip"]
    system = flipped_if(flip, x), node.args[3]
    solution = solve_triangular(*system, lower=lower != flip, unit=False)
    return solution_unless_finite(solution, *system)


@rule(*(op[X, Y, ...] for op in (lu.is_regular, lu.det_sign, lu.log_det, det)))
def pivots_of_triangle(node: Apply, x: Node, y: Node) -> Node | None:
    """The determinant of a triangular matrix is read off its diagonal."""
    if (lower := is_lower(x)) is None:
        return None
    if node.op is lu.log_det:
        return sum_over(log(abs(diagonal(x))), (0,)) + _spread_by_elimination(x)
    if x is y:  # This is what the rule itself builds.
        return None
    upper = flipped_if(lower, x)  # It is its own LU factorisation, and no rows are swapped.
    if node.op is det:
        order = with_type(positions(dim(x, axis=0)), node.args[2].type)
        return det(upper, upper, order) + _spread_by_elimination(x)
    return lu.det_sign(upper, upper, 0) if node.op is lu.det_sign else lu.is_regular(upper, upper)


def _spread_by_elimination(matrix: Node) -> Node:
    """NaN if an element off the diagonal is not finite, as that would reach a pivot. Else zero."""
    is_clean = is_all_finite(where(equal(*grid(matrix)), 0, matrix))
    return where(is_clean, Constant(-0.0, matrix.dtype), math.nan)


@rule(lu.solve[...], solve_triangular[...])
def solve_with_identity(node: Apply) -> Node | None:
    """solve(a, eye)  ->  inverse(a), which skips the zeros and has a cheaper derivative."""
    *system, side = node.args
    if is_small(side.type) or not (_is_square(side) and is_identity(side)):
        return None
    if node.op is solve_triangular:
        return with_type(invert_triangular(*system, **node.attrs), node.type)
    return with_type(flipped_if(node.attrs["flip"], lu.inverse(*system)), node.type)


@rule(lu.solve[...])
def solve_with_diagonal(node: Apply) -> Node | None:
    """solve(a, diag(v))  ->  inverse(a) * v, as in the reverse of a solution's trace."""
    *system, side = node.args
    if is_small(side.type) or is_identity(side) or not (_is_square(side) and is_diagonal(side)):
        return None
    flip, weights = node.attrs["flip"], expand_dims(diagonal_view(side, axis=0), axes=(0,))
    quick = with_type(flipped_if(flip, lu.inverse(*system)) * weights, node.type)
    return solution_unless_finite(quick, flipped_if(flip, system[0]), side)


def _is_made_by(node: Node, op: Op, **attrs: bool) -> TypeGuard[Apply]:
    return isinstance(node, Apply) and node.op is op and dict(node.attrs) == attrs


@rule(solve_triangular[transpose[cholesky[X]], Y])
def solve_with_both_factors(node: Apply, x: Node, y: Node) -> Node | None:
    """solve(L.T, solve(L, b)), where L = cholesky(x), is differentiated in x and not through L."""
    factor, _ = unflipped(node.args[0])
    first = y.args[0] if _is_made_by(y, solution_unless_finite) else y
    if not (
        _is_made_by(node, solve_triangular, lower=False, unit=False)
        and _is_made_by(first, solve_triangular, lower=True, unit=False)
        and first.args[0] is factor
    ):
        return None
    if is_small(x.type) or any(user.op is cholesky_solution for user in node.uses):
        return None
    matrix, flip = unflipped(x)
    solution = solve_triangular(*node.args, **node.attrs)
    return cholesky_solution(solution, factor, matrix, first.args[1], lower=not flip)


@rule(matmul[X, Y])
def triangular_product(node: Apply, x: Node, y: Node) -> Node | None:
    """A large product with a triangular matrix skips its zeros."""
    is_large = all(size is None or size >= _LEAST_TRIANGLE for size in (*x.shape, *y.shape))
    if not is_large or node.dtype.kind != "f" or _is_transpose_of(x, y) or _is_transpose_of(y, x):
        return None  # BLAS has a routine for `a @ a.T` that saves as much.
    if _is_square(x) and (lower := is_lower(x)) is not None:
        return with_type(_by_triangle(node, x, y, lower), node.type)
    if _is_square(y) and (lower := is_lower(y)) is not None:
        return with_type(flipped(_by_triangle(node, flipped(y), flipped(x), not lower)), node.type)
    return None


def _by_triangle(node: Apply, triangle: Node, other: Node, lower: bool) -> Node:
    product = matmul_triangular(triangle, other, lower=lower)
    return product if _is_derived(node) else product_unless_finite(product, triangle, other)


def _is_transpose_of(matrix: Node, other: Node) -> bool:
    return isinstance(matrix, Apply) and matrix.op is transpose and matrix.args[0] is other


def _equal_within(diagonals: Diagonals, matrix: Node) -> Node:
    """A matrix, simpler if possible, that has the same elements on these diagonals."""
    if not isinstance(matrix, Apply):
        return matrix
    if matrix.op is transpose:
        inner = _equal_within(diagonals.flipped, matrix.args[0])
        return matrix if inner is matrix.args[0] else flipped(inner)
    kept = []
    if matrix.op is add:
        kept = [term for term in matrix.args if support(term).meets(diagonals)]
    elif matrix.op is where and (mask := selected_by(matrix.args[0])) and mask.holds(diagonals):
        kept = [matrix.args[1]]
    return kept[0] if len(kept) == 1 and kept[0].type == matrix.type else matrix


_ON_TRIANGLES = (solve_triangular, matmul_triangular, invert_triangular, cholesky)


@rule(*(op[...] for op in (*_ON_TRIANGLES, cholesky_push, cholesky_pull)))
def unread_triangle(node: Apply) -> Node | None:
    """What only changes the triangle that an op does not read is not computed for it."""
    args, place = list(node.args), 0 if node.op in _ON_TRIANGLES else 1
    args[place] = _equal_within(half(node.attrs.get("lower", True)), args[place])
    return None if args[place] is node.args[place] else node.op(*args, **node.attrs)


@rule(accumulate[diagonal_view[ref[X]], Y])
def add_to_diagonal(node: Apply, x: Node, y: Node) -> Node | None:
    """An addition to the diagonal of new zeros becomes one to the whole, which can be promoted."""
    view = node.args[0]
    assert isinstance(view, Apply)
    memory = view.args[0]
    others = [user for user in memory.uses if user is not view]
    is_whole = all(user.op in (load, accumulate) and user.graph is node.graph for user in others)
    if not (is_whole and _is_only_used_here(view, node) and memory.graph is node.graph):
        return None
    if x.ndim != 2 or y.ndim != 1 or y.dtype.kind != "f" or not is_zero(x):
        return None
    return accumulate(memory, where(equal(*grid(x)), expand_dims(y, axes=(0,)), -0.0))


# Chains of products


def _is_only_used_here(inner: Node, node: Apply) -> bool:
    """Whether `node` is the only user of `inner`, and lies in the same graph."""
    return isinstance(inner, Apply) and len(inner.uses) == 1 and inner.graph is node.graph


@rule(transpose[matmul[X, Y]])
def transposed_product(node: Apply, x: Node, y: Node) -> Node | None:
    """(x @ y).T  ->  y.T @ x.T, as BLAS reads a transpose for free and a loop does not."""
    if 1 in node.shape or is_small(node.type) or not _is_only_used_here(node.args[0], node):
        return None
    product = node.args[0]
    assert isinstance(product, Apply)
    return matmul(flipped(y), flipped(x), **product.attrs)


@rule(reduce_sum[matmul[X, Y]], reduce_sum[negative[matmul[X, Y]]])
def sum_of_product(node: Apply, x: Node, y: Node) -> Node | None:
    """sum(x @ y, axis=0)  ->  sum(x, axis=0) @ y, in a reverse pass, and so for the other axis."""
    (terms,), axes = node.args, node.attrs["axes"]
    product = terms.args[0] if _is_made_by(terms, negative) else terms
    is_alone = _is_only_used_here(terms, node) and _is_only_used_here(product, node)
    if not (is_alone and _is_derived(product) and axes) or is_small(product.type):
        return None
    if node.dtype.kind != "f" or all(product.shape[axis] == 1 for axis in axes):
        return None
    factors = [x, y]
    for axis in axes:
        factors[axis] = expand_dims(sum_over(factors[axis], (axis,)), axes=(axis,))
    total = squeeze(matmul(*factors, derived=True), axes=axes)
    return total if product is terms else -total


def _may_leave_loop(node: Node, body: Graph) -> bool:
    """Whether `body` is a loop's, and the node depends on none of its parameters."""
    if (site := site_of(body)) is None or site.op is not loop:
        return False
    pending, seen = [node], set()
    while pending:
        if (source := pending.pop()).graph is body and source not in seen:
            if not isinstance(source, Apply):
                return False
            seen.add(source)
            pending += source.args
    return True


@rule(matmul[matmul[X, Y], Z], matmul[X, matmul[Y, Z]])
def regroup_products(node: Apply, x: Node, y: Node, z: Node) -> Node | None:
    """(x @ y) @ z  <->  x @ (y @ z), in a reverse pass, if that saves over half the work."""
    from_left = node.args[1] is z and node.args[0] is not x
    inner = node.args[not from_left]
    if not (_is_derived(node) and _is_derived(inner) and _is_only_used_here(inner, node)):
        return None

    def work(a: int, b: int, c: int, d: int) -> tuple[int, int]:
        """The multiplications now and once regrouped, for a-by-b, b-by-c and c-by-d."""
        left, right = a * c * (b + d), b * d * (a + c)
        return (left, right) if from_left else (right, left)

    sizes = (*x.shape, *z.shape)
    old, new = work(*(_LARGE_SIZE if size is None else size for size in sizes))
    if old < 2 * new + _LEAST_SAVED_PRODUCTS or _may_leave_loop(inner, node.graph):
        return None
    # A size that is not known may also be small, and then not much must be lost.
    extremes = itertools.product(*((1, _LARGE_SIZE) if n is None else (n,) for n in sizes))
    if any(new > 3 * old for old, new in itertools.starmap(work, extremes)):
        return None
    times = partial(matmul, derived=True)
    return times(x, times(y, z)) if from_left else times(times(x, y), z)
