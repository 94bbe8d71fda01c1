"""Ops that restore NumPy's result where work on a triangle has met an infinity or a NaN.

NumPy multiplies by the zeros of a triangular matrix, and so spreads those values further. They
always show in the result, so one look at it says whether the full routine must run after all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Node, Op, active_builder
from anfora.ir.types import Type
from anfora.ops.arrays.gufuncs import Gufunc, in_python
from anfora.ops.arrays.reductions import reduce_min
from anfora.ops.arrays.sizes import same_extent, sizes_of
from anfora.ops.arrays.views import with_type
from anfora.ops.containers import items_of
from anfora.ops.control import branch
from anfora.ops.derivative_rules import Tangent
from anfora.ops.linalg.products import (
    expand_matmul,
    expect_matrices,
    flipped_if,
    in_memory,
    infer_solution,
    matmul,
)
from anfora.ops.samples import reals, sample

_SOLVE = Gufunc(
    "numpy.linalg._umath_linalg.solve", "(m,m),(m,n)->(m,n)", "ff->f", "dd->d", strided=True
)


def is_all_finite(matrix: Node) -> Node:
    return reduce_min(abs(matrix) < np.inf, axes=(0, 1))


def _solution_reference(a: Any, b: Any) -> Any:
    try:
        return np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        return np.full_like(b, np.nan)


def _solution(quick: Node, a: Node, b: Node) -> Node:
    if not _SOLVE.is_installed():
        return in_python(solution_unless_finite, [(b.dtype, sizes_of(b))], quick, a, b)[0]
    memory, flip = in_memory(a)
    return _SOLVE(_SOLVE.loop_for(a.dtype.char), flipped_if(flip, memory), b)[0]


def _infer(quick: Type, a: Type, b: Type) -> Type:
    expect_matrices(quick, infer_solution(a, b))
    return quick


def _unless_finite(name: str, reference: Any, redo: Callable[[Node, Node, Node], Node]) -> Op:
    def expand(quick: Node, a: Node, b: Node) -> Node:
        with active_builder().nested("finite") as kept:
            kept.graph.set_results([quick])
        with active_builder().nested("in_full") as redone:
            redone.graph.set_results([with_type(redo(quick, a, b), quick.type)])
        return items_of(branch(is_all_finite(quick), kept.graph, redone.graph))[0]

    return Op(
        name,
        _infer,
        lambda quick, a, b: quick if np.isfinite(quick).all() else reference(a, b),
        derivative=Tangent(lambda _, d_quick, da, db: d_quick),
        extent=same_extent,
        expand=expand,
        samples=lambda: [
            sample(reals(20, 2), np.eye(20), reals(20, 2)),
            sample(*(x.astype("f4") for x in (np.full((20, 2), np.nan), np.eye(20), reals(20, 2)))),
        ],
    )


product_unless_finite = _unless_finite(
    "product_unless_finite", np.matmul, lambda _, a, b: expand_matmul(a, b) or matmul(a, b)
)
"""(quick, a, b) -> `quick` if that is finite, and otherwise `a @ b`."""
solution_unless_finite: Op = _unless_finite(
    "solution_unless_finite", _solution_reference, _solution
)
"""(quick, a, b) -> `quick` if that is finite, and otherwise `np.linalg.solve(a, b)`."""
