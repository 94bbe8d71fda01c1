"""Convolution and correlation in any dimension, by direct sums or by FFT."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import in_cpython
from anfora.library.core.axes import is_unit, some_axes
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import (
    as_array,
    constant,
    is_known,
    refuse,
    require,
    require_supported,
)
from anfora.library.core.matrices import inexact_dtype, is_complex
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import scipys
from anfora.library.scipy.windows import extended, window_sums

_signal = implements_in("scipy.signal")
_PADDING = {
    **dict.fromkeys(["fill", "pad"], "constant"),
    **dict.fromkeys(["wrap", "circular"], "wrap"),
    **dict.fromkeys(["symm", "symmetric"], "symmetric"),
}


def _operands(in1: Array, in2: Array, mode: str) -> tuple[Array, Array]:
    a, b = as_array(in1), as_array(in2)
    require(a.ndim == b.ndim, ValueError, "in1 and in2 should have the same dimensionality")
    if a.ndim == 0 or np.result_type(a, b).kind not in "fc":
        refuse("a convolution needs arrays, and floats in one of them", "Use astype.")
    is_mode = constant(mode, "the mode") in ("full", "same", "valid")
    require(is_mode, ValueError, "mode must be 'valid', 'same' or 'full'")
    return a, b


def _covers(a: Array, b: Array, axes: tuple[int, ...], least: int = 0) -> Any:
    """Whether `a` is as large as `b` along these axes. Sizes up to `least` broadcast, and pass."""
    result = True
    for axis in axes:
        result &= (a.shape[axis] >= b.shape[axis]) | (a.shape[axis] <= least)
    return result


def _require_nested(a: Array, b: Array, axes: tuple[int, ...], least: int = 0) -> None:
    message = "For 'valid' mode, one must be at least as large as the other in every dimension"
    require(_covers(a, b, axes, least) | _covers(b, a, axes, least), ValueError, message)


def _kept(first: int, second: int, full: int, mode: str) -> slice:
    """The middle of a result of the size `full` that a mode keeps, for operands of these sizes."""
    size = first if mode == "same" else full if mode == "full" else abs(first - second) + 1
    return slice((full - size) // 2, (full - size) // 2 + size)


def _fast_length(least: int) -> int:
    """A length that has only small factors, and is at most a quarter more than needed."""
    unit, length = 1 << max((least - 1).bit_length() - 4, 0), 0
    for factor in (16, 15, 12, 10, 9):
        length = factor * unit if factor * unit >= least else length
    return length


def _by_fft(a: Array, b: Array, mode: str, axes: tuple[int, ...]) -> Array:
    dtype = inexact_dtype(a.dtype, b.dtype)
    a, b, sizes = as_array(a, dtype), as_array(b, dtype), (a.shape, b.shape)
    # Along an axis of size 1, a convolution is a product that broadcasts.
    long = tuple([n for n in axes if not (is_unit(a.shape[n]) or is_unit(b.shape[n]))])
    if long:
        lengths = tuple([_fast_length(a.shape[n] + b.shape[n] - 1) for n in long])
        there, back = (
            (np.fft.fftn, np.fft.ifftn) if is_complex(a) else (np.fft.rfftn, np.fft.irfftn)
        )
        full = back(there(a, lengths, long) * there(b, lengths, long), lengths, long)
    else:
        full = a * b
    key = []
    for n, (first, second) in tuple(enumerate(zip(*sizes, strict=True))):
        if n in axes:
            key.append(_kept(first, second, first + second - 1, mode))
        else:
            key.append(_kept(first, second, full.shape[n], "same" if mode == "same" else "full"))
    return full[tuple(key)].copy()


@implements_in("scipy.signal", "oaconvolve")
@_signal
def fftconvolve(in1: Array, in2: Array, mode: str = "full", axes: Any = None) -> Array:
    a, b = _operands(in1, in2, mode)
    axes = some_axes(axes, a.ndim)
    require(len(axes) > 0, ValueError, "when provided, axes cannot be empty")
    if a.size == 0 or b.size == 0:
        return np.zeros(0)
    if mode == "valid":
        _require_nested(a, b, axes, least=1)
    return _by_fft(a, b, mode, axes)


def _slid(a: Array, weights: Array, mode: str, lean: int, padding: str, fill: Any = 0) -> Array:
    """A correlation with borders. If `lean` is 1, an even window of "same" reaches further back."""
    if mode != "valid":
        for axis, span in tuple(enumerate(weights.shape)):
            before = span - 1 if mode == "full" else (span - 1 + lean) // 2
            after = span - 1 if mode == "full" else span - 1 - before
            a = extended(a, axis, before, after, padding, fill)
    return window_sums(a, weights)


def _directly(a: Array, b: Array, mode: str) -> Array:
    if a.ndim == 1:
        if mode != "same":
            return np.convolve(a, b, mode)  # type: ignore[call-overload]
        return np.convolve(a, b)[_kept(len(a), len(b), len(a) + len(b) - 1, mode)].copy()
    if mode != "same" and b.size > a.size:
        a, b = b, a
    return _slid(a, np.flip(b), mode, 1, "constant")


@folded
def _scipy_takes_fft(first: tuple[int, ...], second: tuple[int, ...], mode: str) -> bool:
    """SciPy's own choice is followed, since it decides how far a NaN or an infinity spreads."""
    operands = (np.broadcast_to(0.0, shape) for shape in (first, second))
    return bool(scipys("signal:choose_conv_method")(*operands, mode) == "fft")


def _takes_fft(a: Array, b: Array, mode: str, method: str) -> bool:
    is_method = constant(method, "the method") in ("auto", "direct", "fft")
    require(is_method, ValueError, "method must be 'auto', 'direct' or 'fft'")
    if method != "auto":
        return method == "fft"
    if is_known(a.shape) and is_known(b.shape):
        return _scipy_takes_fft(a.shape, b.shape, mode)
    return bool(in_cpython(_scipy_takes_fft, a.shape, b.shape, mode))


@_signal
def convolve(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    a, b = _operands(in1, in2, mode)
    dtype, axes = np.result_type(a, b), tuple(range(a.ndim))
    _refuse_empty(a, b)
    if mode == "valid":
        _require_nested(a, b, axes)
    a, b = as_array(a, dtype), as_array(b, dtype)
    return _by_fft(a, b, mode, axes) if _takes_fft(a, b, mode, method) else _directly(a, b, mode)


def _refuse_empty(a: Array, b: Array) -> None:
    if is_known(a.size * b.size) and a.size * b.size == 0:
        refuse("this convolution of an empty array is not supported")
    require_supported(a.size * b.size > 0, "an empty array cannot be convolved in compiled code")


@_signal
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    a, b = _operands(in1, in2, mode)
    return convolve(a, np.conjugate(np.flip(b)) if is_complex(b) else np.flip(b), mode, method)


@folded
def _padding(boundary: str) -> str:
    if boundary not in _PADDING:
        raise ValueError("boundary must be 'fill', 'wrap' or 'symm'")
    return _PADDING[boundary]


def _planes(in1: Array, in2: Array, mode: str, fillvalue: Any) -> tuple[Array, Array]:
    a, b = _operands(in1, in2, mode)
    require(a.ndim == 2, ValueError, "the inputs must both be 2-D arrays")
    if not np.isscalar(fillvalue) or np.iscomplexobj(fillvalue):
        refuse("fillvalue must be a real number in compiled code")
    _refuse_empty(a, b)
    if mode == "valid":
        _require_nested(a, b, (0, 1))
    return as_array(a, np.result_type(a, b)), as_array(b, np.result_type(a, b))


@_signal
def convolve2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Array:
    a, b = _planes(in1, in2, mode, fillvalue)
    if mode == "valid" and b.size > a.size:
        a, b = b, a
    return _slid(a, np.flip(b), mode, 1, _padding(boundary), fillvalue)


@_signal
def correlate2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Array:
    (a, b), padding = _planes(in1, in2, mode, fillvalue), _padding(boundary)
    if mode == "valid" and b.size > a.size:
        return np.flip(window_sums(b, np.conjugate(a))).copy()
    return _slid(a, np.conjugate(b), mode, 0, padding, fillvalue)
