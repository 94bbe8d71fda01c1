"""`cg`, `gmres` and their like: SciPy's own result, with the derivatives of the exact solution.

Each derivative is one more solve by the same method, in reverse mode with the transpose.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anfora.ir import Node
from anfora.library.core.array_likes import makes_array_likes
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import refuse
from anfora.library.core.matrices import from_pairs, to_pairs
from anfora.library.core.registry import Array, staged
from anfora.library.core.solutions import ADVICE, NOT_CONVERGED, in_scipy, scipys, slopes_if
from anfora.library.scipy.sparse.arithmetic import is_sparse
from anfora.library.scipy.sparse.constructors import as_sparse
from anfora.library.scipy.sparse.direct_solvers import LINALG, for_scipy, with_slopes_of_system
from anfora.ops.linalg.external_maps import external_map


def as_operator(A: Any) -> Any:
    """A sparse or dense matrix as a sparse one. Nothing else shows its entries."""
    if not (is_sparse(A) or isinstance(A, np.ndarray)):
        refuse(
            "this solver has a derivative only for a sparse or a dense matrix, and not for a "
            "LinearOperator",
            "Pass the matrix itself.",
        )
    return as_sparse(A)


def _called(name: str, /, *args: Any, **options: Any) -> Any:
    """CPython runs it."""
    linalg = scipys("sparse.linalg")
    x, info = getattr(linalg, name)(*args, **options)
    return x.copy(), np.int64(info)


class _Inverse(NamedTuple):
    """The function of an `external_map`. It takes complex vectors as pairs. CPython runs it."""

    method: str | None
    """What to try before a sparse LU. If neither gives a solution, the result is NaN."""

    def __call__(self, b: Any, values: Any, rows: Any, columns: Any, *, is_transposed: bool) -> Any:
        csr_array = scipys("sparse:csr_array")
        if is_complex := b.ndim == 2:
            b, values = b @ [1, 1j], values @ [1, 1j]
        a = csr_array((values, (rows, columns)), (len(b), len(b)), np.result_type(float, b))
        # Some of the methods test for a breakdown by absolute sizes.
        scale = np.max(abs(b), initial=0) or 1
        x = self._solve(a.T.conj() if is_transposed else a, b.astype(a.dtype) / scale) * scale
        return np.stack([x.real, x.imag], -1) if is_complex else x

    def _solve(self, a: Any, b: Any) -> Any:
        linalg = scipys("sparse.linalg")

        def is_solution(x: Any, tolerance: float) -> bool:
            return bool(np.linalg.norm(a @ x - b) <= tolerance * np.linalg.norm(b))

        if self.method and np.all(np.isfinite(b)):
            x, _ = _called(self.method, a, b, rtol=1e-12, maxiter=2 * len(b))
            if is_solution(x, 1e-9):
                return x
        try:
            x = linalg.splu(a.tocsc()).solve(b)
        except RuntimeError:
            return b * np.nan
        return x if is_solution(x, 1e-4) else b * np.nan


@staged
def _solved(b: Node, values: Node, rows: Node, columns: Node, method: str | None) -> Node:
    operands = to_pairs(b), to_pairs(values), rows, columns
    x: Node = from_pairs(external_map(*operands, function=_Inverse(method), is_transposed=False), 1)
    return x


def _define(name: str) -> None:
    @makes_array_likes(LINALG, name)
    def solver(A: Any, b: Any, x0: Any = None, *, M: Any = None, **options: Any) -> Any:
        if options.get("callback") is not None or "shift" in options:
            refuse(f"{name}() with a callback or a shift has no derivative")
        a, b = as_operator(A), np.asarray(b)
        steering = stop_gradient({"x0": x0, "M": M, **options})
        x, info = in_scipy(_called, name, for_scipy(A, a), stop_gradient(b), **steering)
        listed = a._listed()
        constants = stop_gradient(listed.values).astype(x.dtype), listed.rows, listed.columns

        def inverse(residual: Array) -> Array:
            # A preconditioner may not be transposed, and without it the method may stall.
            return _solved(residual, *constants, name if M is None else None)

        x = with_slopes_of_system(x, listed, b.ravel(), inverse)
        return slopes_if(info == 0, x, NOT_CONVERGED, ADVICE), int(info)


for _name in ("cg", "cgs", "bicg", "bicgstab", "gmres", "lgmres", "minres"):
    _define(_name)
