"""`np.fft`, and the same transforms in `scipy.fft`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.axes import listed, one_axis, positions, some_axes
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, as_size, constant, ordered_like, require
from anfora.library.core.matrices import from_pairs, is_complex, real_dtype, to_pairs
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, implements, staged
from anfora.ops.arrays import fourier

_to_spectrum, _to_signal = staged(fourier.to_spectrum), staged(fourier.to_signal)


def _fitted(a: Array, size: int) -> Array:
    """`a`, cut short or padded with zeros to this size along the last axis."""
    result, kept = np.zeros((*a.shape[:-1], size), a.dtype), min(size, a.shape[-1])
    result[..., :kept] = a[..., :kept]
    return result


def _checked(size: int) -> int:
    require(size > 0, ValueError, "Invalid number of FFT data points ({}) specified.", size)
    return size


def _as_complex(a: Array) -> Array:
    return as_array(a, np.result_type(real_dtype(a.dtype), 1j))


def _conjugated(z: Array, is_wanted: bool) -> Array:
    return np.conjugate(z) if is_wanted else z


def _scaled(a: Array, size: int, power: float) -> Array:
    factor = 1 / size if power == 1 else size**-power
    return from_pairs(to_pairs(a) * factor, rank=a.ndim) if power else a


# Routines along one axis. Each divides by a `power` of the signal's length.


def _complex_to_complex(a: Array, n: int | None, axis: int, inverse: bool, power: float) -> Array:
    z, axis = _as_complex(a), one_axis(axis, a.ndim)
    _checked(a.shape[axis] if n is None else as_size(n))
    if n is not None:
        z = np.swapaxes(_fitted(np.swapaxes(z, axis, -1), as_size(n)), axis, -1)
    pairs = fourier.fft(to_pairs(z), inverse=inverse, axis=axis, power=power)
    return ordered_like(from_pairs(pairs, rank=a.ndim), [a])


def _real_to_complex(a: Array, n: int | None, axis: int, inverse: bool, power: float) -> Array:
    a = np.swapaxes(a, axis, -1)
    require(not is_complex(a), TypeError, "this transform takes real numbers")
    x, size = as_array(a, real_dtype(a.dtype)), _checked(a.shape[-1] if n is None else as_size(n))
    z = from_pairs(_to_spectrum(x if n is None else _fitted(x, size)), rank=a.ndim)
    return np.swapaxes(_scaled(_conjugated(z, inverse), size, power), axis, -1)


def _complex_to_real(a: Array, n: int | None, axis: int, inverse: bool, power: float) -> Array:
    z = _conjugated(_as_complex(np.swapaxes(a, axis, -1)), not inverse)
    size = _checked(2 * (z.shape[-1] - 1) if n is None else as_size(n))
    x = _to_signal(to_pairs(z if n is None else _fitted(z, size // 2 + 1)), size)
    return np.swapaxes(_scaled(x, size, power), axis, -1)


def _along(
    routine: Any, a: Array, n: int | None, axis: int, norm: str | None, inverse: bool
) -> Array:
    a, norm = as_array(a), constant(norm, "the normalisation")
    is_known = norm in (None, "backward", "ortho", "forward")
    require(is_known, ValueError, 'norm should be "backward", "ortho" or "forward".')
    has_axis = -a.ndim <= constant(axis, "an axis") < a.ndim
    require(has_axis or n is not None, IndexError, "there is no such axis")
    power = 0.5 if norm == "ortho" else float((norm == "forward") != inverse)
    return routine(a, n, axis, inverse, power)


def _chosen_axes(rank: int, s: Any, axes: Any) -> Any:
    if axes is None:
        return tuple(range(-(rank if s is None else len(listed(s))), 0))
    return constant(listed(axes), "the axes")


def _over(routine: Any, a: Array, s: Any, axes: Any, norm: str | None, inverse: bool) -> Array:
    """An FFT over several axes: `routine` along the last, and complex ones along the rest."""
    a = as_array(a)
    axes = _chosen_axes(a.ndim, s, axes)
    sizes = (None,) * len(axes) if s is None else listed(s)
    require(len(sizes) == len(axes), ValueError, "Shape and axes have different lengths.")
    if not axes:
        require(routine is _complex_to_complex, IndexError, "at least one axis must be transformed")
        return a
    steps = [
        (_complex_to_complex, size if size is None or size != -1 else a.shape[axis], axis)
        for size, axis in zip(sizes, axes, strict=True)
    ]
    steps[-1] = (routine, *steps[-1][1:])
    for step, size, axis in steps if routine is _complex_to_real else steps[::-1]:
        a = _along(step, a, size, axis, norm, inverse)
    return a


def _define(name: str, routine: Any, inverse: bool) -> None:
    """Registers an FFT along one axis, two and any number, with NumPy's and SciPy's signatures.

    SciPy's `overwrite_x` and `workers` only permit things, so they need not be acted on.
    """

    def one(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
        return _along(routine, a, n, axis, norm, inverse)

    def two(a: Array, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Array:
        return _over(routine, a, s, axes, norm, inverse)

    def many(a: Array, s: Any = None, axes: Any = None, norm: str | None = None) -> Array:
        return _over(routine, a, s, axes, norm, inverse)

    def scipy_one(
        x: Array,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
    ) -> Array:
        return _along(routine, x, n, axis, norm, inverse)

    def define_scipy(suffix: str, usual_axes: Any) -> None:
        @implements_in("scipy.fft", name + suffix)
        def transform(
            x: Array,
            s: Any = None,
            axes: Any = usual_axes,
            norm: str | None = None,
            overwrite_x: bool = False,
            workers: int | None = None,
        ) -> Array:
            # Unlike NumPy, SciPy checks these first, and never transforms an axis twice.
            some_axes(_chosen_axes(np.ndim(x), s, axes), np.ndim(x))
            return _over(routine, x, s, axes, norm, inverse)

    for suffix, function in (("", one), ("2", two), ("n", many)):
        if hasattr(np.fft, name + suffix):
            implements(getattr(np.fft, name + suffix))(with_out(4)(function))
    implements_in("scipy.fft", name)(scipy_one)
    define_scipy("2", (-2, -1))
    define_scipy("n", None)


_define("fft", _complex_to_complex, inverse=False)
_define("ifft", _complex_to_complex, inverse=True)
_define("rfft", _real_to_complex, inverse=False)
_define("irfft", _complex_to_real, inverse=True)
_define("hfft", _complex_to_real, inverse=False)
_define("ihfft", _real_to_complex, inverse=True)


def _resolution(n: int, d: Any) -> Any:
    require(isinstance(n, (int, np.integer)), ValueError, "n should be an integer")
    return 1.0 / (n * d)


@implements(np.fft.fftfreq)
@implements_in("scipy.fft")
def fftfreq(n: int, d: Any = 1.0) -> Array:
    step = _resolution(n, d)
    require(n >= 0, ValueError, "negative dimensions are not allowed")
    k = positions(as_size(n))
    return np.where(2 * k < n, k, k - n) * step


@implements(np.fft.rfftfreq)
@implements_in("scipy.fft")
def rfftfreq(n: int, d: Any = 1.0) -> Array:
    step = _resolution(n, d)
    return np.arange(n // 2 + 1) * step


def _shifted(x: Array, axes: Any, direction: int) -> Array:
    x = as_array(x)
    axes = tuple(range(x.ndim)) if axes is None else constant(listed(axes), "the axes")
    return np.roll(x, tuple([direction * (x.shape[axis] // 2) for axis in axes]), axes)


@implements(np.fft.fftshift)
@implements_in("scipy.fft")
def fftshift(x: Array, axes: Any = None) -> Array:
    return _shifted(x, axes, 1)


@implements(np.fft.ifftshift)
@implements_in("scipy.fft")
def ifftshift(x: Array, axes: Any = None) -> Array:
    return _shifted(x, axes, -1)
