"""The classical recursive filters, as functions of their cut-off frequencies.

SciPy gives the coefficients. Their derivatives come from the zeros and poles of its analog
prototype, which are moved to the band, and for a digital filter onto the plane of z.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.array_likes import in_cpython, makes_array_likes
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import as_array, constant, refuse
from anfora.library.core.registry import Array, folded
from anfora.library.core.solutions import in_scipy, scipys, with_slopes_of

_design = makes_array_likes("scipy.signal")
_BANDS = {
    **dict.fromkeys(["lowpass", "low", "lp", "l"], "lowpass"),
    **dict.fromkeys(["highpass", "high", "hp", "h"], "highpass"),
    **dict.fromkeys(["bandpass", "band", "pass", "bp"], "bandpass"),
    **dict.fromkeys(["bandstop", "bands", "stop", "bs"], "bandstop"),
}


@folded
def _band(name: str) -> str:
    if name.lower() not in _BANDS:
        raise ValueError(f"'{name}' is an invalid bandtype for filter.")
    return _BANDS[name.lower()]


@folded
def _prototype(family: str, is_inverted: bool, *shape: Any, **options: Any) -> Any:
    """The zeros, poles and gain of the analog low-pass or high-pass filter that cuts off at 1."""
    band = "highpass" if is_inverted else "lowpass"
    zeros, poles, gain = scipys(f"signal:{family}")(*shape, 1, band, True, "zpk", **options)
    return zeros.astype(complex), np.atleast_1d(poles).astype(complex), float(gain)


def _split(roots: Array, low: Any, high: Any) -> Array:
    """The two roots that each of a prototype's becomes, for a band between these edges."""
    middle = roots * ((high - low) / 2)
    offset = np.sqrt(middle * middle - low * high)
    return np.concatenate([middle + offset, middle - offset])


def _moved(prototype: Any, edges: Array) -> tuple[Array, Array, Any]:
    """The analog filter that has this cut-off, or these two."""
    zeros, poles, gain = prototype
    excess = len(poles) - len(zeros)
    if edges.ndim == 0:
        return zeros * edges, poles * edges, gain * edges**excess
    low, high = edges
    zeros = np.concatenate([_split(zeros, low, high), np.zeros(excess)])
    return zeros, _split(poles, low, high), gain * (high - low) ** excess


def _bilinear(zeros: Array, poles: Array, gain: Any) -> tuple[Array, Array, Any]:
    """The digital filter for s = (z - 1) / (z + 1), which puts the zeros at infinity at -1."""
    at_nyquist = np.full(len(poles) - len(zeros), -1.0)
    gain = gain * (np.prod(1 - zeros) / np.prod(1 - poles)).real
    return np.concatenate([(1 + zeros) / (1 - zeros), at_nyquist]), (1 + poles) / (1 - poles), gain


def _polynomial(roots: Array) -> Array:
    """The monic one with these roots, which come in conjugate pairs."""
    coefficients = np.zeros(len(roots) + 1, complex)
    coefficients[0] = 1
    for root in roots:
        coefficients[1:] = coefficients[1:] - root * coefficients[:-1]
    return coefficients.real.copy()


def _pairing(sos: Array, zeros: Array, poles: Array) -> Array:
    """CPython runs it. For each section, the places of its two zeros and of its two poles."""
    places = np.empty((len(sos), 2, 2), int)
    for side, roots in enumerate((zeros, poles)):
        free = np.array(roots)
        for n, section in enumerate(sos.reshape(-1, 2, 3)):
            for k, root in enumerate(np.roots(section[side])):
                places[n, side, k] = np.argmin(abs(free - root))
                free[places[n, side, k]] = np.inf
    return places


def _sections_like(model: Array, zeros: Array, poles: Array, gain: Any) -> Array:
    """Second-order sections that pair the roots as those of `model` do."""
    padding = np.zeros(len(poles) % 2)
    roots = np.stack([np.concatenate([zeros, padding]), np.concatenate([poles, padding])])
    places = in_cpython(_pairing, model, *stop_gradient((roots[0], roots[1])))
    sos = np.ones((roots.shape[1] // 2, 6))
    for n in range(len(sos)):
        for side in range(2):
            first, second = roots[side, places[n, side, 0]], roots[side, places[n, side, 1]]
            sos[n, 3 * side + 1] = -(first + second).real
            sos[n, 3 * side + 2] = (first * second).real
    sos[0, :3] *= gain
    return sos


def _with_value(formula: Array, value: Array) -> Array:
    """SciPy's own coefficients, whose last bits matter to a narrow filter."""
    return with_slopes_of(formula, value.reshape(formula.shape))


def _designed(
    family: str,
    shape: tuple[Any, ...],
    Wn: Array,
    btype: str,
    analog: bool,
    output: str,
    fs: Any,
    **options: Any,
) -> Any:
    """`shape` is the order and any ripples, which must be constants."""
    band, analog, edges = _band(btype), constant(analog, "analog"), as_array(Wn, float)
    if constant(output, "the form of a filter") not in (("ba",) if analog else ("ba", "sos")):
        refuse("this form of a filter has no derivative", "Use 'ba', or 'sos' for a digital one.")
    if edges.ndim > 1:
        refuse("Wn must be one frequency, or the two edges of a band")
    prototype = _prototype(family, band in ("highpass", "bandstop"), *shape, **options)
    design, (cut_off, rate) = scipys(f"signal:{family}"), stop_gradient((edges, fs))
    value = in_scipy(design, *shape, cut_off, btype, analog, output, fs=rate, **options)
    edges = edges.reshape(()) if band in ("lowpass", "highpass") else edges
    if analog:
        zeros, poles, gain = _moved(prototype, edges)
    else:
        warped = np.tan(np.pi * edges / (2 if fs is None else fs))
        zeros, poles, gain = _bilinear(*_moved(prototype, warped))
    if output == "sos":
        return _with_value(_sections_like(value, zeros, poles, gain), value)
    b, a = value
    return _with_value(gain * _polynomial(zeros), b), _with_value(_polynomial(poles), a)


@_design
def butter(
    N: int, Wn: Array, btype: str = "low", analog: bool = False, output: str = "ba", fs: Any = None
) -> Any:
    return _designed("butter", (N,), Wn, btype, analog, output, fs)


@_design
def cheby1(
    N: int,
    rp: float,
    Wn: Array,
    btype: str = "low",
    analog: bool = False,
    output: str = "ba",
    fs: Any = None,
) -> Any:
    return _designed("cheby1", (N, rp), Wn, btype, analog, output, fs)


@_design
def cheby2(
    N: int,
    rs: float,
    Wn: Array,
    btype: str = "low",
    analog: bool = False,
    output: str = "ba",
    fs: Any = None,
) -> Any:
    return _designed("cheby2", (N, rs), Wn, btype, analog, output, fs)


@_design
def ellip(
    N: int,
    rp: float,
    rs: float,
    Wn: Array,
    btype: str = "low",
    analog: bool = False,
    output: str = "ba",
    fs: Any = None,
) -> Any:
    return _designed("ellip", (N, rp, rs), Wn, btype, analog, output, fs)


@_design
def bessel(
    N: int,
    Wn: Array,
    btype: str = "low",
    analog: bool = False,
    output: str = "ba",
    norm: str = "phase",
    fs: Any = None,
) -> Any:
    return _designed("bessel", (N,), Wn, btype, analog, output, fs, norm=norm)
