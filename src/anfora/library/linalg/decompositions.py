"""Eigenvalues, singular values and QR."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.intrinsics import constant, refuse, require, usually
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    as_matrices,
    as_squares,
    for_each,
    from_pairs,
    hermitian,
    in_double,
    inexact_dtype,
    is_complex,
    real_dtype,
    to_pairs,
)
from anfora.library.core.registry import Array, implements
from anfora.ops.linalg import factorisations
from anfora.ops.linalg.bases import completed

_EighResult: Any = type(np.linalg.eigh(np.eye(1)))
_EigResult: Any = type(np.linalg.eig(np.eye(1)))
_SVDResult: Any = type(np.linalg.svd(np.eye(1)))
_QRResult: Any = type(np.linalg.qr(np.eye(1)))


def factorised(op: Any, a: Array, *outputs: Any, **attributes: Any) -> tuple[Array, ...]:
    """Apply an op to each matrix. The outputs are as in `for_each`."""

    def factors(matrix: Array) -> list[Array]:
        results = op(to_pairs(matrix), **attributes)
        for failed in results[len(outputs) :]:
            require(not failed, LinAlgError, "the decomposition did not converge")
        pairs = zip(results, outputs, strict=False)
        return [from_pairs(result, rank=len(output) - 1) for result, output in pairs]

    return for_each(factors, (in_double(a),), *outputs)


def _is_lower(triangle: str) -> bool:
    letter = constant(triangle, "the choice of a triangle").upper()
    require(letter in ("L", "U"), ValueError, "UPLO argument must be 'L' or 'U'")
    return bool(letter == "L")


@implements(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> Any:
    op = factorisations.eigh_lower if _is_lower(UPLO) else factorisations.eigh_upper
    a = as_squares(a)
    values, vectors = (real_dtype(a.dtype), a.shape[-1]), (inexact_dtype(a.dtype), *a.shape[-2:])
    return _EighResult(*factorised(op, a, values, vectors))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    a = as_squares(a) if _is_lower(UPLO) else np.swapaxes(as_squares(a), -1, -2)
    return factorised(factorisations.eigvalsh, a, (real_dtype(a.dtype), a.shape[-1]))[0]


def _complex_spectrum(a: Array) -> Any:
    """The dtype of the eigenvalues, once the matrices are checked."""
    require(np.all(np.isfinite(a)), LinAlgError, "Array must not contain infs or NaNs")
    return np.result_type(inexact_dtype(a.dtype), 1j)


def _real_if_possible(a: Array, *results: Array) -> Any:
    """Before 2.5, NumPy gives real results for real matrices whose eigenvalues are all real."""
    if is_complex(a) or releases.eigenvalues_are_always_complex():
        return results
    is_real = not np.any(results[0].imag)
    return usually(is_real, lambda: tuple([x.real.copy() for x in results]), lambda: results)


@implements(np.linalg.eig)
def eig(a: Array) -> Any:
    a = as_squares(a)
    dtype, size = _complex_spectrum(a), a.shape[-1]
    values, vectors = factorised(factorisations.eig, a, (dtype, size), (dtype, size, size))
    return _EigResult(*_real_if_possible(a, values, vectors))


@implements(np.linalg.eigvals)
def eigvals(a: Array) -> Array:
    a = as_squares(a)
    (values,) = factorised(factorisations.eigvals, a, (_complex_spectrum(a), a.shape[-1]))
    return _real_if_possible(a, values)[0]


def as_given(a: Array, is_hermitian: bool) -> Array:
    """The matrices that `a` stands for: if `is_hermitian`, only its lower triangle counts."""
    return hermitian(as_squares(a), True) if is_hermitian else as_matrices(a)


def _hermitian_svd(a: Array) -> Any:
    values, vectors = eigh(a)
    order = np.argsort(np.abs(values))[..., ::-1]
    values = np.take_along_axis(values, order, -1)
    vectors = np.take_along_axis(vectors, order[..., None, :], -1)
    signed = np.where(values[..., None, :] < 0, -vectors, vectors)
    return _SVDResult(vectors, np.abs(values), adjoint(signed))


def _full_svd(matrix: Array) -> Any:
    results: Any = factorisations.svd_full(matrix)
    u, values, vh, failed = results
    v: Array = completed(np.swapaxes(vh, 0, 1), len(values))
    return completed(u, len(values)), values, np.swapaxes(v, 0, 1), failed


def _complete_qr(matrix: Array) -> Any:
    results: Any = factorisations.qr(matrix, complete=True)
    return completed(results[0], min(matrix.shape[:2])), results[1]


@implements(np.linalg.svd)
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if not constant(compute_uv, "compute_uv"):
        return svdvals(as_given(a, hermitian))
    if constant(hermitian, "hermitian"):
        return _hermitian_svd(a)
    a = as_matrices(a)
    dtype, (rows, columns), count = inexact_dtype(a.dtype), a.shape[-2:], min(a.shape[-2:])
    is_full = constant(full_matrices, "full_matrices")
    op = _full_svd if is_full else factorisations.svd_reduced
    left = (dtype, rows, rows if is_full else count)
    right = (dtype, columns if is_full else count, columns)
    return _SVDResult(*factorised(op, a, left, (real_dtype(dtype), count), right))


@implements(np.linalg.svdvals)
def svdvals(x: Array, /) -> Array:
    a = as_matrices(x)
    return factorised(factorisations.singular_values, a, (real_dtype(a.dtype), min(a.shape[-2:])))[
        0
    ]


@implements(np.linalg.qr)
def qr(a: Array, mode: str = "reduced") -> Any:
    if constant(mode, "the mode") in ("raw", "f", "full", "e", "economic"):
        refuse(f"qr with mode={mode!r} is not supported")
    require(mode in ("reduced", "complete", "r"), ValueError, "Unrecognized mode")
    a = as_matrices(a)
    dtype, (rows, columns) = inexact_dtype(a.dtype), a.shape[-2:]
    inner = rows if mode == "complete" else min(rows, columns)
    outputs = (dtype, rows, inner), (dtype, inner, columns)
    if mode == "complete":
        return _QRResult(*factorised(_complete_qr, a, *outputs))
    q, r = factorised(factorisations.qr, a, *outputs, complete=False)
    return r if mode == "r" else _QRResult(q, r)
