"""`scipy.linalg.eig` and `eigvals`, of one matrix or of a pencil."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import refuse, require, usually
from anfora.library.core.matrices import (
    LinAlgError,
    adjoint,
    for_each,
    from_pairs,
    in_double,
    is_complex,
    to_pairs,
)
from anfora.library.core.registry import Array
from anfora.library.core.solutions import derivative_order, implicit, slopes_if, with_slopes_of
from anfora.library.linalg.decompositions import factorised
from anfora.library.linalg.linear_systems import try_to_solve
from anfora.library.numpy.complex_numbers import from_parts
from anfora.library.scipy.linalg import flag, lapack_dtype, squares
from anfora.ops.linalg import factorisations, general_eig

_linalg = implements_in("scipy.linalg")
_pencil_eig: Any = general_eig.pencil_eig

_TIED, _LOST_IN_ROUNDING = 1e-7, 1e-13
"""Gaps that count as ties: beside the eigenvalue itself, and beside the largest."""
_NOT_SIMPLE = "eig(a, b) has derivatives only of simple eigenvalues, and only if b is regular"
_FREE_PHASE = "the complex eigenvectors of eig(a, b) have no derivative, as their phase is free"
_USE_EIGH = "If a and b are Hermitian, use eigh(a, b)."


def _unpacked(vectors: Array, imag: Array) -> Array:
    """Complex vectors, from LAPACK's and the imaginary parts of their eigenvalues."""
    result = vectors.astype(complex)
    for k in range(0 if is_complex(vectors) else len(imag) - 1):
        if imag[k] > 0:
            result[:, k] = from_parts(vectors[:, k].real, vectors[:, k + 1].real)
            result[:, k + 1] = np.conj(result[:, k])
    return result


def _normalised(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=0)


def _left_vectors(a: Array, values: Array, right: Array) -> Array:
    (packed,) = factorised(general_eig.left_eigenvectors, a, (a.dtype, *a.shape))
    found = _unpacked(packed, values.imag)
    if not derivative_order():
        return found
    # They are the rows of the inverse, each turned so that its largest element stays real.
    model = adjoint(try_to_solve(right, np.eye(len(a)))[0])
    pivots = np.argmax(np.where(found.imag == 0, abs(found.real), 0), axis=0), np.arange(len(a))
    return with_slopes_of(_normalised(model * (found[pivots] / model[pivots])), found)


def _of_matrix(a: Array, left: bool, right: bool) -> list[Array]:
    outputs = (np.dtype(complex), len(a)), (np.dtype(complex), *a.shape)
    if not left and not right:
        return list(factorised(factorisations.eigvals, a, outputs[0]))
    values, vectors = factorised(factorisations.eig, a, *outputs)
    return [values, *([_left_vectors(a, values, vectors)] if left else []), *[vectors] * right]


def _with_slopes(values: Array, vectors: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """In the basis of the vectors, the unknown has the values on its diagonal, and their mixing."""

    def residual(x: Array) -> Array:
        mixing = np.where(is_diagonal, 1, x)
        return moving @ mixing - mixing * np.diagonal(x)

    moving, is_regular = try_to_solve(b @ vectors, a @ vectors)
    is_diagonal, gaps, sizes = np.eye(len(a), dtype=bool), values[:, None] - values, abs(values)
    is_tied = abs(gaps) <= _TIED * sizes + _LOST_IN_ROUNDING * np.max(sizes, initial=0)
    factors = np.where(is_diagonal, -1, np.where(is_tied, 0, 1 / gaps))
    x = implicit(np.diag(values), residual, lambda r: r * factors)
    is_simple = (np.sum(is_tied, axis=0) == 1) & (is_regular and np.all(np.isfinite(values)))
    moved = with_slopes_of(_normalised(vectors @ np.where(is_diagonal, 1, x)), vectors)
    is_real = (values.imag == 0) & (not is_complex(a))
    moved = slopes_if(is_simple, moved, _NOT_SIMPLE, _USE_EIGH)
    moved = slopes_if(is_real, moved, _FREE_PHASE, _USE_EIGH)
    return slopes_if(is_simple, np.diagonal(x), _NOT_SIMPLE, _USE_EIGH), moved


def _of_pencil(a: Array, b: Array, right: bool) -> list[Array]:
    ratios, packed, failed = _pencil_eig(to_pairs(a), to_pairs(b))
    require(not failed, LinAlgError, "the QZ iteration failed")
    ratios = from_pairs(ratios, rank=2)
    above = ratios[:, 0] if is_complex(a) else from_parts(ratios[:, 0], ratios[:, 1])
    undefined = complex(np.nan, np.nan if np.any(above.imag) else 0)
    values = np.where(ratios[:, -1] != 0, above / ratios[:, -1], np.where(above, np.inf, undefined))
    vectors = _normalised(_unpacked(from_pairs(packed, rank=2), above.imag))
    if derivative_order():
        values, vectors = _with_slopes(values, vectors, a, b)
    return [values, *[vectors] * right]


@_linalg
def eig(
    a: Array,
    b: Array = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    def of_one(a: Array, b: Array = None) -> list[Array]:
        return _of_matrix(a, left, right) if b is None else _of_pencil(a, b, right)

    left, right = flag(left), flag(right)
    if left and b is not None:
        refuse("the left eigenvectors of a pencil are not supported")
    given = tuple([squares(x, check_finite) for x in (a, b) if x is not None])
    size, dtype = given[0].shape[-1], np.result_type(lapack_dtype(*given), 1j)
    require(given[-1].shape[-1] == size, ValueError, "a and b must have the same shape")
    outputs = [(dtype, size)] + [(dtype, size, size)] * (left + right)
    values, *vectors = for_each(of_one, tuple([in_double(x, *given) for x in given]), *outputs)
    if not vectors:
        return values
    if any(is_complex(x) for x in given):
        return (values, *vectors)
    return usually(
        not np.any(values.imag),
        lambda: (values, *[x.real.copy() for x in vectors]),
        lambda: (values, *vectors),
    )


@_linalg
def eigvals(  # What follows `overwrite_a` by position depends on the release.
    a: Array, b: Array = None, overwrite_a: bool = False, *, check_finite: bool = True
) -> Array:
    return eig(a, b, right=False, check_finite=check_finite)
