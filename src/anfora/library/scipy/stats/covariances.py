"""The mean and the covariance of an elliptical distribution, as SciPy reads and checks them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import constant, require
from anfora.library.core.matrices import LinAlgError, hermitian
from anfora.library.core.registry import Array
from anfora.library.core.solutions import scipys, without_slopes
from anfora.library.scipy.linalg import cho_solve
from anfora.library.scipy.stats.multivariate import floats

_NEGLIGIBLE = 1e6 * float(np.finfo(float).eps)
"""SciPy takes an eigenvalue for zero if it is at most this part of the largest."""
_OFF_SUPPORT = 1e3 * _NEGLIGIBLE
"""Likewise for the distance of a point from the range of a singular covariance."""
_MARGIN = 1e3


def centre_and_spread(centre: Array, spread: Array) -> tuple[Array, Array]:
    """A vector, and a matrix or the vector of its diagonal."""
    spread = floats(1.0 if spread is None else spread)
    if centre is None:
        centre = np.zeros(len(spread) if spread.ndim > 1 else 1)
    centre = floats(centre)
    size = constant(centre.size, "the dimension of a distribution")
    if size == 1:
        return centre.reshape(1), spread.reshape(1)
    require(centre.ndim == 1, ValueError, "the mean must be a vector of length {}", size)
    require(spread.ndim <= 2, ValueError, "the covariance must be at most two-dimensional")
    for length in spread.shape:
        require(length == size, ValueError, "the covariance must have {} rows and columns", size)
    return centre, np.full(size, spread) if spread.ndim == 0 else spread


def as_matrix(spread: Array) -> Array:
    return np.diag(spread) if spread.ndim == 1 else spread


class Factored(NamedTuple):
    root: Array
    """The Cholesky factor, or the diagonal of a diagonal one."""
    log_det: Array
    rank: int
    beyond: Array = None
    """If the covariance may be singular: maps a point to its part outside the range, ..."""
    reach: Array = None
    """... which must be shorter than this."""


def _kept(eigenvalues: Array, may_be_singular: bool) -> Array:
    floor = _NEGLIGIBLE * np.max(np.abs(eigenvalues))
    message = "The input matrix must be symmetric positive semidefinite."
    require(np.min(eigenvalues) >= -floor, ValueError, message)
    message = (
        "When `allow_singular is False`, the input matrix must be symmetric positive definite."
    )
    require(may_be_singular or np.min(eigenvalues) > floor, LinAlgError, message)
    return eigenvalues > floor


def _is_clearly_regular(matrix: Array) -> bool:
    """Far cheaper than the eigenvalues. None of those exceeds the trace."""
    try:
        np.linalg.cholesky(matrix - _NEGLIGIBLE * np.trace(matrix) * np.eye(len(matrix)))
    except LinAlgError:
        return False
    return True


def _is_far_from_singular(root: Array, trace: Array) -> bool:
    """By two steps of inverse iteration, which cost far less than a factorisation.

    The margin lets the start have as little as a millionth of the least eigenvector.
    """
    vector = np.cos(np.arange(1.0, len(root) + 1) ** 2)
    for _ in (0, 1):
        vector = cho_solve((root, True), vector * trace, check_finite=False)
    return bool(np.linalg.norm(vector) < (_MARGIN * _NEGLIGIBLE) ** -2)


def factored(spread: Array, may_be_singular: bool) -> Factored:
    """Only the lower triangle of a matrix is used."""
    require(np.all(np.isfinite(spread)), ValueError, "array must not contain infs or NaNs")
    if constant(may_be_singular, "allow_singular"):
        return _factored_on_range(as_matrix(spread))
    if spread.ndim == 1:
        _kept(spread, False)
        return Factored(np.sqrt(spread), np.sum(np.log(spread)), len(spread))
    held = stop_gradient(spread)
    try:
        root = np.linalg.cholesky(spread)
    except LinAlgError:
        _kept(np.linalg.eigvalsh(held), False)
        raise
    if not (
        _is_far_from_singular(stop_gradient(root), np.trace(held)) or _is_clearly_regular(held)
    ):
        _kept(np.linalg.eigvalsh(held), False)
    return Factored(root, 2 * np.sum(np.log(np.diag(root))), len(root))


def _factored_on_range(spread: Array) -> Factored:
    """A singular matrix is made regular, with its largest eigenvalue in place of the zeros."""
    matrix, size = hermitian(spread, lower=True), len(spread)
    beyond, rank, largest, filler = np.zeros((size, size)), size, 1.0, 1.0
    if not _is_clearly_regular(held := stop_gradient(matrix)):
        values, vectors = np.linalg.eigh(held)
        is_kept = _kept(values, True)
        rank, largest = int(np.sum(is_kept)), float(values[-1])
        if rank < size:
            filler = largest if rank else 1.0
            beyond = (vectors * ~is_kept) @ vectors.T
            filled = (vectors * np.where(is_kept, values, filler)) @ vectors.T
            matrix = without_slopes(filled, matrix, "a singular covariance has no derivative")
    root = np.linalg.cholesky(matrix)
    log_det = 2 * np.sum(np.log(np.diag(root))) - (size - rank) * np.log(filler)
    return Factored(root, log_det, rank, beyond, _OFF_SUPPORT * largest)


def squared_distances(x: Array, centre: Array, factors: Factored) -> tuple[Array, Array]:
    """Mahalanobis's, of the points along the last axis; and which lie outside the range."""
    x = floats(x)
    if x.ndim == 1 and len(centre) == 1:
        x = x[:, None]
    offsets = np.atleast_2d(x) - centre
    is_outside: Array = False
    require(offsets.shape[-1] == len(centre), ValueError, "the points have too many components")
    if factors.beyond is not None:
        is_outside = np.zeros(offsets.shape[:-1], bool)
        if factors.rank < len(centre):
            excess = offsets @ factors.beyond
            is_outside = ~(np.sqrt(np.sum(excess * excess, -1)) < factors.reach)
            offsets = offsets - excess
    if factors.root.ndim == 1:
        return np.sum(np.square(offsets * (1 / factors.root)), -1), is_outside
    solve, columns = scipys("linalg:solve_triangular"), offsets.reshape(-1, len(centre)).T
    white = solve(factors.root, columns, lower=True, check_finite=False)
    return np.sum(white * white, 0).reshape(offsets.shape[:-1]), is_outside
