"""Polynomials that are fitted to a signal: `savgol_filter` and `detrend`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import legendre

from anfora.library.core import releases
from anfora.library.core.axes import aligned, along, key_along, one_axis
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import (
    as_array,
    constant,
    is_known,
    refuse,
    require,
    require_supported,
)
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import scipys
from anfora.library.numpy.reductions import inexact
from anfora.library.scipy.image_filters import convolve1d

_signal = implements_in("scipy.signal")


@folded
def _smoothing_weights(span: int, degree: int, derivative: int) -> Array:
    return scipys("signal:savgol_coeffs")(span, degree, derivative)


@folded
def _window_fit(span: int, degree: int, derivative: int) -> tuple[Array, Array]:
    """The matrices from a window to its polynomial, and from that to its derivative's values."""
    places, step = np.linspace(-1, 1, span), 2 / max(span - 1, 1)
    derived = legendre.legder(np.eye(degree + 1), derivative, step)
    return np.linalg.pinv(legendre.legvander(places, degree)).T, legendre.legval(places, derived)


@_signal
def savgol_filter(
    x: Array,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: Any = 1.0,
    axis: int = -1,
    mode: str = "interp",
    cval: Any = 0.0,
) -> Array:
    is_mode = constant(mode, "the mode") in ("mirror", "constant", "nearest", "interp", "wrap")
    require(is_mode, ValueError, "mode must be 'mirror', 'constant', 'nearest', 'wrap' or 'interp'")
    if np.iscomplexobj(x):
        refuse("savgol_filter is only supported for real signals")
    x, span = inexact(x), constant(window_length, "the window's length")
    weights = _smoothing_weights(span, polyorder, deriv) / delta**deriv
    if mode != "interp":
        return convolve1d(x, weights, axis, None, mode, cval)
    require(span <= x.shape[axis], ValueError, "the window must not be longer than the signal")
    lines, half = np.moveaxis(x, axis, -1), span // 2
    y = convolve1d(lines, weights, mode="constant")
    to_polynomial, to_values = _window_fit(span, polyorder, deriv)
    if half:
        for window, ends in ((slice(span), slice(half)), (slice(-span, None), slice(-half, None))):
            samples = lines[..., window]
            is_taken = np.all(np.isfinite(samples)) or not releases.savgol_checks_its_ends()
            require(is_taken, ValueError, "the signal's ends must be finite")
            y[..., ends] = samples @ to_polynomial @ to_values[:, ends] / delta**deriv
    return np.moveaxis(y, -1, axis)


def _without_line(x: Array, axis: int) -> Array:
    size = x.shape[axis]
    ramp = aligned(np.arange(size) - (size - 1) / 2, axis, x.ndim)
    centred = x - np.mean(x, axis, keepdims=True)
    # The sum of the ramp's squares is at least a half, unless there is a single sample.
    slope = np.sum(centred * ramp, axis, keepdims=True) / max(np.sum(ramp * ramp), 0.5)
    return as_array(centred - slope * ramp, x.dtype)


@_signal
def detrend(
    data: Array, axis: int = -1, type: str = "linear", bp: Any = 0, overwrite_data: bool = False
) -> Array:
    is_type = constant(type, "the type of trend") in ("linear", "l", "constant", "c")
    require(is_type, ValueError, "Trend type must be 'linear' or 'constant'.")
    if type in ("constant", "c"):
        return as_array(data) - np.mean(data, axis, keepdims=True)
    if constant(overwrite_data, "overwrite_data"):
        refuse("detrend cannot overwrite its data in compiled code", "Assign its result.")
    x = inexact(data)
    size, axis = x.shape[axis], one_axis(axis, x.ndim)
    require(size > 0 and np.all(np.isfinite(x)), ValueError, "data must be finite, and not empty")
    if is_known(bp) and bp == 0:
        return _without_line(x, axis)
    breaks = np.sort(np.append(bp, (0, size)))
    require(breaks[-1] == size, ValueError, "Breakpoints must be less than the length of the data")
    require_supported(breaks[0] == 0, "breakpoints cannot be negative in compiled code")
    result = np.empty(x.shape, x.dtype)
    for n in range(len(breaks) - 1):
        piece = slice(breaks[n], breaks[n + 1])
        if breaks[n] < breaks[n + 1]:
            result[key_along(axis, piece)] = _without_line(along(x, axis, piece), axis)
    return result
