"""Means, variances and covariances."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import count_over, ordered_axes, other_axes, sizes_at, some_axes
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.matrices import squared_modulus
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, implements, staged
from anfora.library.numpy.creation import as_mask
from anfora.library.numpy.reductions import inexact, masked
from anfora.library.numpy.shapes import broadcast_copy
from anfora.ops.differentiation.transforms import with_slopes_of

_with_slopes_of = staged(with_slopes_of)


def count_of_terms(a: Array, axis: Any, keepdims: bool, where: Array) -> Any:
    """How many elements go into each result of a reduction."""
    if where is True:
        return count_over(a, some_axes(axis, a.ndim))
    return np.sum(broadcast_copy(as_mask(where), a.shape), axis, keepdims=keepdims)


def _divided(total: Array, count: Any) -> Array:
    """`total / count`, in the dtype of the total."""
    quotient = total / count
    return quotient if quotient.dtype == total.dtype else quotient.astype(total.dtype)


@implements(np.mean, method=True)
@with_out(3)
def mean_(
    a: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False, *, where: Array = True
) -> Array:
    a = inexact(a) if dtype is None else as_array(a)
    total = np.sum(a, axis, dtype, keepdims=keepdims, where=where)
    return _divided(total, count_of_terms(a, axis, keepdims, where))


def freedom_lost(ddof: Any, correction: Any) -> Any:
    """The delta degrees of freedom, from whichever of the two arguments is given."""
    if correction is None:
        return ddof
    require(ddof == 0, ValueError, "ddof and correction can't be provided simultaneously.")
    return correction


@implements(np.var, method=True)
@with_out(3)
def var(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: Any = None,
) -> Array:
    a = as_array(a)
    if dtype is not None and (np.dtype(dtype).kind != "f" or a.dtype.kind == "c"):
        refuse(f"a variance of {a.dtype} in the dtype {np.dtype(dtype)} is not supported")
    if mean is None:
        mean = mean_(a, axis, dtype, keepdims=True, where=where)
    squares = squared_modulus(masked(as_array(a - mean), where, 0))
    freedom = count_of_terms(a, axis, keepdims, where) - freedom_lost(ddof, correction)
    freedom = float(max(freedom, 0)) if where is True else np.maximum(freedom, 0)
    return _divided(np.sum(inexact(squares), axis, dtype, keepdims=keepdims), freedom)


@implements(np.std, method=True)
@with_out(3)
def std(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: Any = None,
) -> Array:
    ddof = freedom_lost(ddof, correction)
    return np.sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=where, mean=mean))


@implements(np.ptp)
@with_out(2)
def ptp(a: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims))


def _weights_for(a: Array, weights: Array, axis: Any) -> Array:
    """The weights, ready to broadcast against `a`. They have its shape, or that of its `axis`."""
    if weights.ndim == a.ndim and weights.shape == a.shape:
        return weights
    require(axis is not None, TypeError, "Axis must be specified when the shapes differ.")
    axes = ordered_axes(axis, a.ndim)
    fits = weights.shape == sizes_at(a, axes)
    require(fits, ValueError, "Shape of weights must be consistent with shape of a along the axis.")
    spare = other_axes(axes, a.ndim)
    return np.moveaxis(weights[(..., *[None] * len(spare))], tuple(range(len(axes))), axes)


@implements(np.average)
def average(
    a: Array,
    axis: Any = None,
    weights: Array = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    a = as_array(a)
    axis = None if axis is None else ordered_axes(axis, a.ndim)
    if weights is None:
        result = mean_(a, axis, keepdims=keepdims)
        total = result.dtype.type(count_of_terms(a, axis, keepdims, True))
    else:
        weights = _weights_for(a, as_array(weights), axis)
        weights = as_array(weights, np.result_type(inexact(a), weights))
        total = np.sum(weights, axis, keepdims=keepdims)
        require(np.all(total != 0), ZeroDivisionError, "Weights sum to zero, can't be normalized")
        result = np.sum(a * weights, axis, keepdims=keepdims) / total
    if constant(returned, "`returned`"):
        return result, np.full(result.shape, total)[()]
    return result


def _variables(m: Array, rowvar: bool, dtype: Any) -> Array:
    require(np.ndim(m) <= 2, ValueError, "the observations have more than 2 dimensions")
    rows = np.atleast_2d(as_array(m, dtype))
    return rows if rowvar or np.ndim(m) == 1 else rows.T


def _observation_weights(weights: Array, count: int) -> Array:
    weights = as_array(weights, float)
    require(weights.shape == (count,), RuntimeError, "there must be one weight for each sample")
    require(not np.any(weights < 0), ValueError, "weights cannot be negative")
    return weights


@implements(np.cov)
def cov(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Array = None,
    aweights: Array = None,
    *,
    dtype: Any = None,
) -> Array:
    ddof, rowvar = int(not bias) if ddof is None else ddof, constant(rowvar, "`rowvar`")
    require(ddof == int(ddof), ValueError, "ddof must be integer")
    dtype = np.result_type(m, m if y is None else y, np.float64) if dtype is None else dtype
    x = _variables(m, rowvar, dtype)
    if y is not None:
        x = np.concatenate([x, _variables(y, rowvar or len(np.atleast_2d(y)) == 1, dtype)])
    count = x.shape[1]
    if fweights is None and aweights is None:
        weighted = x = x - mean_(x, 1, keepdims=True)
        freedom = float(count - ddof)
    else:
        repeats = np.ones(count) if fweights is None else _observation_weights(fweights, count)
        require(np.all(repeats == np.rint(repeats)), TypeError, "fweights must be integer")
        trust = 1.0 if aweights is None else _observation_weights(aweights, count)
        weights = repeats * trust
        x = as_array(x - average(x, 1, weights, keepdims=True), dtype)
        weighted = x * weights
        freedom = float(np.sum(weights) - ddof * np.sum(weights * trust) / np.sum(weights))
    products = x @ weighted.conj().T
    return np.squeeze(as_array(products * np.divide(1, max(freedom, 0.0)), products.dtype))


@implements(np.corrcoef)
def corrcoef(x: Array, y: Array = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    c = cov(x, y, rowvar, dtype=dtype)
    if c.ndim == 0:
        return c / c
    deviations = np.sqrt(np.diagonal(c).real)
    c = c / deviations[:, None] / deviations
    if c.dtype.kind == "c":
        return _within_one(c.real) + 1j * _within_one(c.imag)
    return _within_one(c)


def _within_one(correlations: Array) -> Array:
    """Clips to [-1, 1]. Only rounding goes beyond, so the derivatives are not clipped."""
    return _with_slopes_of(correlations, np.clip(correlations, -1, 1))
