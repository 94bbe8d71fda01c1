"""Convolution and window functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, as_size, require
from anfora.library.core.registry import Array, implements


def _vectors(a: Array, v: Array, mode: str) -> tuple[Array, Array]:
    a, v = as_array(a), as_array(v)
    require(a.ndim == 1 and v.ndim == 1, ValueError, "the operands must be vectors")
    require(len(a) > 0 and len(v) > 0, ValueError, "the operands cannot be empty")
    require(mode in ("full", "same", "valid"), ValueError, "mode must be full, same or valid")
    dtype = np.result_type(a, v)
    return as_array(a, dtype), as_array(v, dtype)


def _convolved(a: Array, v: Array, mode: str, leans_right: bool = False) -> Array:
    """Adds one shifted copy of the longer vector for each element of the shorter."""
    signal, taps = (a, v) if len(a) >= len(v) else (v, a)
    overhang = len(taps) - 1
    if mode == "same":
        skipped, size = (overhang + leans_right) // 2, len(signal)
    elif mode == "full":
        skipped, size = 0, len(signal) + overhang
    else:
        skipped, size = overhang, len(signal) - overhang
    result = np.zeros(size, a.dtype)
    for k in range(len(taps)):
        start, source = max(k - skipped, 0), max(skipped - k, 0)
        count = min(size - start, len(signal) - source)
        part = result[start : start + count]
        part += taps[k] * signal[source : source + count]
    return result


@implements(np.convolve)
def convolve(a: Array, v: Array, mode: str = "full") -> Array:
    a, v = _vectors(np.atleast_1d(a), np.atleast_1d(v), mode)
    return _convolved(a, v, mode)


@implements(np.correlate)
def correlate(a: Array, v: Array, mode: str = "valid") -> Array:
    a, v = _vectors(a, v, mode)
    return _convolved(a, v[::-1].conj(), mode, leans_right=len(a) < len(v))


def _window(size: Any, shape: Any) -> Array:
    """A window of `size` points: the function `shape`, sampled evenly from -1 to 1."""
    count = as_size(size)
    places = np.arange(1 - count, count, 2) / max(count - 1, 1)
    return np.where(count == 1, 1.0, shape(places))


@implements(np.hanning)
def hanning(M: int) -> Array:
    return _window(M, lambda t: 0.5 + 0.5 * np.cos(np.pi * t))


@implements(np.hamming)
def hamming(M: int) -> Array:
    return _window(M, lambda t: 0.54 + 0.46 * np.cos(np.pi * t))


@implements(np.blackman)
def blackman(M: int) -> Array:
    return _window(M, lambda t: 0.42 + 0.5 * np.cos(np.pi * t) + 0.08 * np.cos(2 * np.pi * t))


@implements(np.bartlett)
def bartlett(M: int) -> Array:
    return _window(M, lambda t: 1 - abs(t))
