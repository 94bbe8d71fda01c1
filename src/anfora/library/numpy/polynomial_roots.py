"""From the coefficients of a polynomial to its roots, and back."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import polynomial

from anfora.library.core import releases
from anfora.library.core.derivative_intrinsics import stop_gradient
from anfora.library.core.intrinsics import require, require_supported, usually
from anfora.library.core.registry import Array, implements
from anfora.library.core.solutions import with_slopes_of
from anfora.library.numpy.reductions import inexact


def _companion_roots(p: Array) -> Array:
    """The roots of `p`, which has neither leading nor trailing zeros, as eigenvalues."""
    companion = np.eye(max(len(p) - 1, 0), k=-1, dtype=p.dtype)
    companion[:1] = -p[1:] / p[:1]
    found = np.linalg.eigvals(companion)
    if p.dtype.kind == "c" or not releases.eigenvalues_are_always_complex():
        return found
    return usually(not np.any(found.imag), lambda: found.real.copy(), lambda: found)


def _following(p: Array, found: Array) -> Array:
    """The roots `found`, with their derivatives by all of `p`, its zeros at either end too.

    Each of Newton's steps doubles the number of terms of the roots' Taylor series that are right.
    """
    model, slope = found, np.polyder(p)
    for _ in range(3):
        model = model - np.polyval(p, model) / np.polyval(slope, model)
    return with_slopes_of(model.astype(found.dtype), found)


@implements(np.roots)
def roots(p: Array) -> Array:
    require(
        np.ndim(p) > 0 or releases.roots_take_scalars(),
        TypeError,
        "the coefficients must be a sequence",
    )
    p = np.atleast_1d(inexact(p))
    require(p.ndim == 1, ValueError, "Input must be a rank-1 array.")
    led = np.trim_zeros(stop_gradient(p), "f")
    core = np.trim_zeros(led, "b")
    message = "compiled code takes the roots of a single term only if it is of float64"
    require_supported(len(core) > 1 or p.dtype == np.float64, message)
    found = np.pad(_companion_roots(core), (0, len(led) - len(core)))
    # The values choose the dtype. Within an arm it is settled, so the model's matches it.
    if found.dtype.kind == "c":
        return _following(p, found.astype(np.result_type(p, 1j)))
    return _following(p, found.real)


@implements(polynomial.polyroots)
def polyroots(c: Array) -> Array:
    return np.sort(roots(np.atleast_1d(c)[::-1]))


def _monic(zeros: Array) -> Array:
    """The product of `x - zero` over the zeros, the highest power first."""
    p = np.zeros(len(zeros) + 1, zeros.dtype)
    p[0] = 1
    for zero in zeros:
        p[1:] = p[1:] - zero * p[:-1]
    return p


@implements(np.poly)
def poly(seq_of_zeros: Array) -> Array:
    given = np.atleast_1d(inexact(seq_of_zeros))
    is_square = given.ndim == 2 and given.shape[0] == given.shape[1] and len(given) > 0
    require(given.ndim == 1 or is_square, ValueError, "input must be 1d or non-empty square 2d.")
    require_supported(len(given) > 0, "compiled code cannot make a polynomial of no roots")
    return _real_if_paired(np.linalg.eigvals(given) if given.ndim == 2 else given)


def _real_if_paired(zeros: Array) -> Array:
    p = _monic(zeros)
    if p.dtype.kind != "c":
        return p
    is_paired = np.all(np.sort(zeros) == np.sort(np.conj(zeros)))
    return usually(is_paired, lambda: p.real.copy(), lambda: p)


@implements(polynomial.polyfromroots)
def polyfromroots(roots: Array) -> Array:
    zeros = np.atleast_1d(inexact(roots))
    require(zeros.ndim == 1, ValueError, "Coefficient array is not 1-d")
    return _monic(zeros.astype(np.result_type(zeros, np.float64)))[::-1].copy()
