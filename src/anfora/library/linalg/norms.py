"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import ordered_axes, other_axes, some_axes
from anfora.library.core.intrinsics import as_array, require, root_of_squares
from anfora.library.core.matrices import (
    LinAlgError,
    as_matrices,
    as_squares,
    for_each,
    real_dtype,
    squared_modulus,
)
from anfora.library.core.registry import Array, implements
from anfora.library.linalg.linear_systems import try_to_solve
from anfora.library.numpy.reductions import inexact, keeping


def _empty_maximum() -> Any:
    return 0 if releases.norms_take_empty_arrays() else None


def _flat_at_zero(x: Array) -> Array:
    """The same values. A norm has slope zero at zero, whatever its formula gives there."""
    return np.where(x == 0, 0, x)[()]


def _vector_norm(x: Array, order: Any, axes: tuple[int, ...]) -> Array:
    require(not isinstance(order, str), ValueError, "Invalid norm order for vectors")
    if order is None or order == 2:
        return root_of_squares(np.sum(squared_modulus(x), axes))
    if order == 1:
        return np.sum(np.abs(x), axes)
    if order == 0:
        return np.sum(x != 0, axes, real_dtype(x.dtype))
    if order == np.inf:
        return np.max(np.abs(x), axes, initial=_empty_maximum())
    if order == -np.inf:
        return np.min(np.abs(x), axes)
    return _flat_at_zero(np.sum(np.abs(x) ** float(order), axes)) ** (1 / float(order))


def _matrix_norm(x: Array, order: Any) -> Array:
    """The norm of the matrices in the last two axes."""
    if order is None or isinstance(order, str):
        require(order in (None, "fro", "f", "nuc"), ValueError, "Invalid norm order for matrices.")
        if order == "nuc":
            return _flat_at_zero(np.sum(np.linalg.svdvals(x), -1))
        return _vector_norm(x, 2, (x.ndim - 2, x.ndim - 1))
    if abs(order) == 2:
        sizes = np.linalg.svdvals(x)
    else:
        require(abs(order) in (1, np.inf), ValueError, "Invalid norm order for matrices.")
        sizes = np.sum(np.abs(x), -2) if abs(order) == 1 else np.sum(np.abs(x), -1)
    return _flat_at_zero(
        np.max(sizes, -1, initial=_empty_maximum()) if order > 0 else np.min(sizes, -1)
    )


@implements(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    x = inexact(x)
    require(not isinstance(axis, list), TypeError, "'axis' must be None, an integer or a tuple")
    axes = some_axes(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return keeping(_vector_norm(x, ord, axes), axes, keepdims)
    require(len(axes) == 2, ValueError, "Improper number of dimensions to norm.")
    matrices = np.transpose(x, other_axes(axes, x.ndim) + ordered_axes(axis, x.ndim))
    return keeping(_matrix_norm(matrices, ord), axes, keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(x: Array, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    axes = some_axes(axis, np.ndim(x))
    return keeping(_vector_norm(inexact(x), ord, axes), axes, keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def cond(x: Array, p: Any = None) -> Array:
    x = as_matrices(inexact(x))
    require(min(x.shape[-2:]) > 0, LinAlgError, "cond is not defined on empty arrays")
    if p is None or (not isinstance(p, str) and abs(p) == 2):
        values = np.linalg.svdvals(x)
        first, last = values[..., 0], values[..., -1]
        ratio = last / first if p is not None and p < 0 else first / last
    else:
        outputs = (x.dtype, *as_squares(x).shape[-2:]), (np.dtype(bool),)
        inverse, exists = for_each(try_to_solve, (x, np.eye(x.shape[-1])), *outputs)
        ratio = _matrix_norm(x, p) * _matrix_norm(
            np.where(as_array(exists)[..., None, None], inverse, np.nan), p
        )
        ratio = ratio if releases.cond_is_always_real() else ratio.astype(x.dtype)
    return np.where(np.isnan(ratio) & ~np.any(np.isnan(x), (-2, -1)), np.inf, ratio)[()]
