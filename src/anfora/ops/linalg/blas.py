"""BLAS and LAPACK on memory, in place. Linear algebra expands to these.

A `flip` attribute says that the memory holds the transpose of the matrix that is meant.
"""

from __future__ import annotations

import importlib
import inspect
from typing import Any

import numpy as np

from anfora.ir import Apply, Effect, Op
from anfora.ir.types import UNIT, Ref, Type, expect
from anfora.llvm import matrices
from anfora.llvm.code import Code
from anfora.llvm.matrices import Matrix
from anfora.llvm.values import View
from anfora.ops.derivative_rules import LATE


def scipy_lapack(name: str, matrix: Any) -> Any:
    """SciPy's wrapper of a LAPACK routine, for the dtype of `matrix`."""
    return importlib.import_module("scipy.linalg").get_lapack_funcs(name, (matrix,))


def _routine(
    name: str, compute: Any, emit: Any, writes: tuple[int, ...] = (0,), *, strided: bool = False
) -> Op:
    """Declares an op that works in place, and does nothing if its first operand is empty.

    `compute` is the reference. It gives a list of the new contents of the first operands.
    The memory must be contiguous. If the routine is `strided`, only each row must be.
    """
    signature = inspect.signature(compute)

    def infer(*operands: Any, **flags: Any) -> Type:
        signature.bind(*operands, **flags)
        expect(len(operands[0].shape) == 2 and operands[0].dtype.kind == "f", "needs a matrix")
        expect(all(isinstance(x, Ref) for x in operands), "needs memory")
        expect(strided or all(x.contiguous for x in operands), "needs dense memory")
        return UNIT

    def reference(*operands: Any, **flags: Any) -> tuple[()]:
        if operands[0].size:
            for target, value in zip(operands, compute(*operands, **flags), strict=False):
                target[...] = value
        return ()

    def emit_unless_empty(code: Code, node: Apply, *views: View) -> None:
        rows, columns = map(code.integer, views[0].shape)
        with code.when((rows > 0) & (columns > 0)):
            emit(*views, **node.attrs)

    return Op(
        name,
        infer,
        reference,
        derivative=LATE,
        effects=Effect.READ | Effect.WRITE,
        writes=writes,
        emit=emit_unless_empty,
    )


def _meant(memory: Any, flip: bool) -> Any:
    return memory.T if flip else memory


# Products


def _gemm_reference(
    out: Any, a: Any, b: Any, *, flip_a: bool, flip_b: bool, factor: float, adds: bool = False
) -> list[Any]:
    product = factor * (_meant(a, flip_a) @ _meant(b, flip_b))
    return [out + product if adds else product]


def _emit_gemm(
    out: View, a: View, b: View, *, flip_a: bool, flip_b: bool, factor: float, adds: bool = False
) -> None:
    factors = Matrix.of(a, flip_a), Matrix.of(b, flip_b)
    matrices.multiply(Matrix.of(out), *factors, factor, kept=float(adds))


gemm = _routine("gemm", _gemm_reference, _emit_gemm, strided=True)
"""(out, a, b): writes `factor * a @ b` to `out`, or `adds` it."""


def _emit_gemmt(out: View, a: View, b: View, *, flip_a: bool, flip_b: bool, factor: float) -> None:
    matrices.multiply_symmetric(Matrix.of(out), Matrix.of(a, flip_a), Matrix.of(b, flip_b), factor)


gemmt = _routine("gemmt", _gemm_reference, _emit_gemmt, strided=True)
"""(out, a, b): as `gemm`, for a product that is symmetric, so that about half is computed."""


def _emit_syrk(out: View, a: View, *, flip: bool, factor: float) -> None:
    matrices.multiply_by_own_transpose(Matrix.of(out), Matrix.of(a, flip), factor)


syrk = _routine(
    "syrk",
    lambda out, a, *, flip, factor: [factor * (_meant(a, flip) @ _meant(a, not flip))],
    _emit_syrk,
    strided=True,
)
"""(out, a): writes `factor * a @ a.T` to `out`."""


# Triangles. `lower` describes the matrix that is meant.


def apply_triangle(a: Any, b: Any, *, inverse: bool, lower: bool, unit: bool) -> Any:
    """Multiply by a triangle, or solve with it. A zero pivot gives infinities, as in BLAS."""
    if not b.size:
        return b
    name = "trsm" if inverse else "trmm"
    routine = importlib.import_module("scipy.linalg").get_blas_funcs(name, (a, b))
    return routine(1.0, a, b, lower=lower, diag=unit)


def _triangle_routine(name: str, inverse: bool) -> Op:
    def compute(b: Any, a: Any, *, flip_a: bool, flip_b: bool, lower: bool, unit: bool) -> Any:
        a, b = _meant(a, flip_a), _meant(b, flip_b)
        return [_meant(apply_triangle(a, b, inverse=inverse, lower=lower, unit=unit), flip_b)]

    def emit(b: View, a: View, *, flip_a: bool, flip_b: bool, **flags: bool) -> None:
        out, triangle = Matrix.of(b, flip_b), Matrix.of(a, flip_a)
        matrices.apply_triangle(out, triangle, inverse=inverse, **flags)

    return _routine(name, compute, emit)


trmm, trsm = _triangle_routine("trmm", inverse=False), _triangle_routine("trsm", inverse=True)
"""(b, a): overwrite `b` with `a @ b`, and with `inv(a) @ b`, for a triangular `a`."""


def invert_triangle(a: Any, *, lower: bool, unit: bool) -> Any:
    """The inverse of a triangular matrix. That of a singular one is a triangle of NaN."""
    if not (unit or np.all(np.diagonal(a))):
        return (np.tril if lower else np.triu)(np.full_like(a, np.nan))
    return apply_triangle(a, np.eye(len(a), dtype=a.dtype), inverse=True, lower=lower, unit=unit)


trtri = _routine(
    "trtri",
    lambda a, *, lower, unit: [invert_triangle(a, lower=lower, unit=unit)],
    lambda a, **flags: matrices.invert_triangle(Matrix.of(a), **flags),
)
"""Inverts a triangle in place. The other must be zero, and a `unit` diagonal must hold its ones."""


# Cholesky factors. The matrices that are meant are zero above the diagonal.


def factor_positive(a: Any) -> Any:
    """The lower Cholesky factor, as far as LAPACK gets with it."""
    return np.tril(scipy_lapack("potrf", a)(a, lower=True)[0]) if a.size else a


def _divided_by_both(triangle: Any, a: Any, *, lower: bool) -> Any:
    """inv(triangle) @ S @ inv(triangle).T, where S is symmetric with the lower triangle of `a`."""
    result = np.tril(a) + np.tril(a, -1).T
    for _ in range(2):
        result = apply_triangle(triangle, result.T, inverse=True, lower=lower, unit=False)
    return result


def _with_half_diagonal(a: Any) -> Any:
    return np.tril(a) - np.diag(np.diagonal(a) / 2)


def push_through_factor(factor: Any, d: Any) -> Any:
    """The reference of `cholesky_push`: a Cholesky factor's tangent, from the matrix's tangent."""
    return np.tril(factor) @ _with_half_diagonal(_divided_by_both(factor, d, lower=True))


def pull_through_factor(factor: Any, d: Any) -> Any:
    """The reference of `cholesky_pull`: a matrix's cotangent, from that of its Cholesky factor."""
    product = np.tril(factor).T @ np.tril(d)
    return _with_half_diagonal(_divided_by_both(factor.T, product, lower=False))


def _on_lower(name: str, compute: Any, emit: Any) -> Op:
    """Declares a routine on lower triangles, with one `flip` for all its matrices."""
    return _routine(
        name,
        lambda *args, flip: [_meant(compute(*(_meant(x, flip) for x in args)), flip)],
        lambda *args, flip: emit(*(Matrix.of(x, flip) for x in args)),
    )


potrf = _on_lower(
    "potrf", factor_positive, lambda a: a.call_lapack("potrf", a.half(True), a.rows, *a.memory)
)
"""Overwrites a matrix with its Cholesky factor."""
sygst = _on_lower(
    "sygst",
    lambda a, factor: np.tril(_divided_by_both(factor, a, lower=True)),
    lambda a, factor: a.call_lapack("sygst", 1, a.half(True), a.rows, *a.memory, *factor.memory),
)
"""(a, factor): overwrites the symmetric `a` with `inv(factor) @ a @ inv(factor).T`."""
potrf_reverse = _on_lower(
    "potrf_reverse", lambda d, factor: pull_through_factor(factor, d), matrices.pull_back_cholesky
)
"""(d, factor): overwrites the cotangent `d` of a Cholesky factor with that of the matrix."""


# LU factors


def _getrf_reference(a: Any, _: Any) -> list[Any]:
    factors, pivots, _ = scipy_lapack("getrf", a)(a.T)
    return [factors.T, pivots + 1]


def _emit_getrf(a: View, pivots: View) -> None:
    matrix = Matrix.of(a)
    matrix.call_lapack("getrf", *matrix.stored_shape, *matrix.memory, pivots.data)


getrf = _routine("getrf", _getrf_reference, _emit_getrf, writes=(0, 1))
"""(a, pivots): overwrites `a.T` with its LU factors. The pivots count from 1."""
