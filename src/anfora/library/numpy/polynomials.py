"""Polynomials as vectors of coefficients, the highest power first."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import positions
from anfora.library.core.intrinsics import as_array, as_size, refuse, require
from anfora.library.core.registry import Array, implements, staged
from anfora.ops.elementwise.pinned import product_or_zero

_of_unknown_slope = staged(lambda zeros: product_or_zero(zeros, np.nan))


def _horner(coefficients: Array, x: Array) -> Array:
    sizes = np.broadcast_shapes(coefficients.shape[1:], np.shape(x))
    total = np.zeros(sizes, np.result_type(coefficients, x))[()]
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@implements(np.polyval)
def polyval(p: Array, x: Array) -> Array:
    return _horner(as_array(p), as_array(x))


def _coefficients(p: Array) -> Array:
    if np.ndim(p) > 1:
        refuse("the coefficients of a polynomial must be a vector")
    return np.atleast_1d(p)


@implements(np.polyder)
def polyder(p: Array, m: int = 1) -> Array:
    p = _coefficients(p)
    require(m >= 0, ValueError, "Order of derivative must be positive (see polyint)")
    for _ in tuple(range(m)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements(np.polyint)
def polyint(p: Array, m: int = 1, k: Array = None) -> Array:
    p, constants = _coefficients(p), np.atleast_1d(0.0 if k is None else k)
    require(m >= 0, ValueError, "Order of integral must be positive (see polyder)")
    require(len(constants) == 1 or len(constants) >= m, ValueError, "k is too short")
    for n in tuple(range(m)):
        p = np.append(p / np.arange(len(p), 0, -1), constants[n % len(constants)])
    return p


def _same_degree(a1: Array, a2: Array) -> list[Array]:
    a1, a2 = _coefficients(a1), _coefficients(a2)
    return [np.pad(p, (max(len(a1), len(a2)) - len(p), 0)) for p in (a1, a2)]


@implements(np.polyadd)
def polyadd(a1: Array, a2: Array) -> Array:
    return np.add(*_same_degree(a1, a2))


@implements(np.polysub)
def polysub(a1: Array, a2: Array) -> Array:
    return np.subtract(*_same_degree(a1, a2))


def trimmed(p: Array) -> Array:
    """`p` without its leading zeros. The result has no place for their slopes, so those are NaN."""
    p = _coefficients(p)
    kept = np.trim_zeros(p, "f")
    dropped = p[: len(p) - len(kept)]
    kept = kept if len(kept) else np.zeros(1, p.dtype)
    if p.dtype.kind not in "fc":
        return kept
    return kept - np.sum(_of_unknown_slope(dropped.real) + _of_unknown_slope(dropped.imag))


@implements(np.polymul)
def polymul(a1: Array, a2: Array) -> Array:
    return np.convolve(trimmed(a1), trimmed(a2))


@implements(np.vander)
def vander(x: Array, N: Any = None, increasing: bool = False) -> Array:
    x = as_array(x)
    require(x.ndim == 1, ValueError, "x must be a one-dimensional array or sequence.")
    count = len(x) if N is None else as_size(N)
    require(count >= 0, ValueError, "negative dimensions are not allowed")
    factors = np.where(positions(count, 1, 2) == 0, 1, as_array(x, np.result_type(x, int))[:, None])
    powers = np.cumprod(factors, 1)
    return powers if increasing else powers[:, ::-1].copy()
