"""The analytic signal, and the frequency response of a filter."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import aligned, one_axis, positions
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, as_size, refuse, require
from anfora.library.core.registry import Array
from anfora.library.scipy.signal.recursive_filters import as_sections

_signal = implements_in("scipy.signal")
_TURN = 2 * np.pi


@_signal
def hilbert(x: Array, N: int | None = None, axis: int = -1) -> Array:
    x = as_array(x)
    require(np.isrealobj(x), ValueError, "x must be real.")
    size = x.shape[axis] if N is None else as_size(N)
    require(size > 0, ValueError, "N must be positive.")
    spectrum, bins = np.fft.fft(x, N, axis), positions(size)
    # A positive frequency takes over the share of its negative.
    gains = np.where(bins == 0, 1, 1 + np.sign(size - 2 * bins)).astype(spectrum.real.dtype)
    return np.fft.ifft(spectrum * aligned(gains, one_axis(axis, x.ndim), x.ndim), axis=axis)


def _coefficients(given: Array) -> Array:
    vector = np.atleast_1d(given)
    if vector.ndim > 1 or vector.dtype not in (np.float64, np.int64):
        refuse("a frequency response is only supported for vectors of float64", "Use astype.")
    return vector


def _angles(worN: Any, whole: bool, fs: Any, has_end: bool) -> Array:
    """The frequencies that `worN` asks for, in radians for each sample."""
    if fs is None or not np.isscalar(fs) or np.iscomplexobj(worN):
        refuse("fs must be a number, and the frequencies real")
    worN = 512 if worN is None else worN
    if np.ndim(worN) > 0 or as_array(worN).dtype.kind == "f":
        return _TURN * np.atleast_1d(as_array(worN, float)) / fs
    require(worN >= 0, ValueError, "worN must be nonnegative")
    return np.linspace(0, _TURN if whole else np.pi, as_size(worN), has_end and not whole)


def _response(b: Array, a: Array, angles: Array) -> Array:
    delay = np.exp(-1j * angles)
    return np.polyval(b[::-1], delay) / np.polyval(a[::-1], delay)


@_signal
def freqz(
    b: Array,
    a: Array = 1,
    worN: Any = 512,
    whole: bool = False,
    plot: Any = None,
    fs: Any = _TURN,
    include_nyquist: bool = False,
) -> tuple[Array, Array]:
    if plot is not None:
        refuse("freqz cannot plot in compiled code")
    angles = _angles(worN, whole, fs, include_nyquist)
    return angles * (fs / _TURN), _response(_coefficients(b), _coefficients(a), angles)


@implements_in("scipy.signal", "sosfreqz")
@_signal
def freqz_sos(
    sos: Array, worN: Any = 512, whole: bool = False, fs: Any = _TURN
) -> tuple[Array, Array]:
    sos, angles = as_sections(sos), _angles(worN, whole, fs, False)
    require(len(sos) > 0, ValueError, "Cannot compute frequencies with no sections")
    response = np.ones(angles.shape, complex)
    for section in sos:
        response = response * _response(_coefficients(section[:3]), section[3:], angles)
    return angles * (fs / _TURN), response
