"""The functions of `scipy.special` that are not ufuncs, and `np.i0`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.axes import some_axes
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, as_index, constant, refuse, require
from anfora.library.core.matrices import inexact_dtype, is_complex
from anfora.library.core.registry import Array, implements, staged
from anfora.library.numpy.complex_numbers import from_parts
from anfora.library.scipy.special_ufuncs import special_ufunc
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise import special
from anfora.ops.elementwise.special import logarithms

_binom, _digamma, _gamma, _i0, _zeta = map(
    staged, (special.binom, special.digamma, special.gamma, special.i0, special.zeta)
)
_lambertw_real, _lambertw_imag = staged(logarithms.lambertw_real), staged(logarithms.lambertw_imag)
_stop_gradient = staged(stop_gradient)
_special = implements_in("scipy.special")


def _as_real(x: Array, *others: Array) -> Array:
    x = as_array(x)
    dtype = inexact_dtype(np.result_type(x, *others))
    if dtype.kind == "c":
        refuse("this function is not supported for complex numbers")
    return as_array(x, dtype)


def _broadcast(x: Array, y: Array, dtype: Any) -> tuple[Array, Array]:
    require(not (is_complex(x) or is_complex(y)), TypeError, "this function takes real numbers")
    first, second = np.broadcast_arrays(x, y)
    return as_array(first, dtype), as_array(second, dtype)


def _finite_or_zero(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0)


def _peak(x: Array, axis: Any, initial: Any = None) -> Array:
    """The maximum, as a shift that cancels. It has no derivative, so a tie is no kink."""
    peak = np.max(x, axis, keepdims=True, initial=initial)
    return _stop_gradient(peak) if peak.dtype.kind == "f" else peak


def _weighted_exponentials(x: Array, b: Array, axes: tuple[int, ...]) -> tuple[Array, ...]:
    """(shift, leading, rest) with sum(b * exp(x - shift)) == leading + rest."""
    present = x if b is None else np.where(b == 0, -np.inf, x)
    peak = _peak(present, axes, -np.inf)
    shift = _finite_or_zero(peak)
    terms, leading = np.exp(x - shift), as_array(present == peak, x.dtype)
    # Taking 1 from a peak's term, rather than masking it, keeps its higher derivatives.
    rest = terms - leading
    if b is not None:  # A term of weight zero still has a slope in its weight, unless it overflows.
        leading, rest = b * leading, b * np.where((b == 0) & ~np.isfinite(rest), 0, rest)
    return shift, np.sum(leading, axes, keepdims=True), np.sum(rest, axes, keepdims=True)


@_special
def logsumexp(
    a: Array, axis: Any = None, b: Array = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    x = _as_real(a) if b is None else _as_real(a, b if np.isscalar(b) else as_array(b))
    is_usual = x.dtype == float or (b is None and as_array(a).dtype.kind == "f")
    is_usual = is_usual and as_array(a).dtype.itemsize >= 4 and (x.ndim > 0 or not keepdims)
    if not (is_usual or releases.logsumexp_promotes_as_usual()):
        releases.refuse_older("this form of logsumexp")
    require(x.size > 0 or releases.logsumexp_takes_empty_arrays(), ValueError, "the array is empty")
    x = np.atleast_1d(x)
    if b is not None:
        x, b = _broadcast(x, as_array(b), x.dtype)
    axes = some_axes(axis, x.ndim)
    shift, leading, rest = _weighted_exponentials(x, b, axes)
    # A rest that is far outweighed would lose its digits in the sum.
    is_small = np.abs(rest) < 0.5 * np.abs(leading)
    bulk = np.where(is_small, leading, leading + rest)
    result = np.log(np.abs(bulk) if return_sign else bulk) + shift
    result, sign = result + np.log1p(np.where(is_small, rest / leading, 0)), np.sign(bulk)
    if not constant(keepdims, "keepdims"):
        result, sign = np.squeeze(result, axes)[()], np.squeeze(sign, axes)[()]
    return (result, sign) if constant(return_sign, "return_sign") else result


@_special
def softmax(x: Array, axis: Any = None) -> Array:
    x = as_array(x)
    terms = np.exp(x - _peak(x, axis))
    return terms / np.sum(terms, axis, keepdims=True)


@_special
def log_softmax(x: Array, axis: Any = None) -> Array:
    x = as_array(x)
    shifted = x - _finite_or_zero(_peak(x, axis))
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


@_special
def zeta(x: Array, q: Array = None) -> Array:
    return special_ufunc("_riemann_zeta")(x) if q is None else special_ufunc("_zeta")(x, q)


@_special
def multigammaln(a: Array, d: int) -> Array:
    x = as_array(a)
    require(np.ndim(d) == 0 and np.floor(d) == d, ValueError, "d should be a positive integer")
    require(not np.any(x <= 0.5 * (d - 1)), ValueError, "condition a > 0.5 * (d-1) not met")
    halves = as_array(0.5 * np.arange(as_index(d)), np.result_type(x, 0.5))
    terms = special_ufunc("gammaln")(x[..., None] - halves)
    return np.float64(d * (d - 1) * 0.25 * math.log(math.pi)) + np.sum(terms, -1)


@_special
def softplus(x: Array) -> Array:
    return np.logaddexp(0, x)


@_special
def polygamma(n: Array, x: Array) -> Array:
    order, x = _broadcast(as_array(n), as_array(x), float)
    factor = (-1.0) ** (order + 1) * _gamma(order + 1)
    return np.where(order == 0, _digamma(x), factor * _zeta(order + 1, x))


@_special
def lambertw(z: Array, k: Array = 0) -> Array:
    z, k = np.broadcast_arrays(as_array(z, complex), as_array(k, int))
    operands = z.real, z.imag, as_array(k, float)
    return from_parts(_lambertw_real(*operands), _lambertw_imag(*operands))[()]


def _refuse_exact_arrays(*values: Array) -> None:
    if any(np.ndim(value) > 0 for value in values):
        refuse("exact=True is not supported for arrays, whose dtype would depend on their values")


@_special
def factorial(n: Array, exact: bool = False) -> Array:
    require(as_array(n).dtype.kind in "iuf", ValueError, "factorial takes integers or floats")
    if constant(exact, "exact"):
        _refuse_exact_arrays(n)
        require(as_array(n).dtype.kind != "f", ValueError, "exact=True only supports integers")
        return math.factorial(n) if n >= 0 else 0
    x = as_array(n)
    if not releases.factorial_gives_doubles():
        if x.dtype.itemsize < 8:
            releases.refuse_older("factorial of short numbers")
        if not isinstance(n, np.ndarray) and x.ndim == 0 and n < 0:
            return 0
    following = _as_real(x + 1)  # A short integer wraps here, as it does in SciPy.
    if releases.gamma_takes_short_ints_as_float32():
        following = as_array(following, np.result_type(x.dtype, np.float32))
    value = _gamma(following)
    result = np.where(x < 0, 0, as_array(value, float))
    if isinstance(n, np.ndarray):
        return result
    # For a scalar, only the results that SciPy knows without `gamma` are float64 in any case.
    return value[()] if value.dtype == np.float32 and n > 0 and n != 1 else result[()]


@_special
def comb(N: Array, k: Array, *, exact: bool = False, repetition: bool = False) -> Array:
    if constant(exact, "exact"):
        _refuse_exact_arrays(N, k)
        require(int(N) == N and int(k) == k, ValueError, "exact=True only supports integers")
        if k == 0 and releases.comb_repeats_nothing_once():
            return int(N >= 0)
        total = int(N + k - 1 if repetition else N)
        return math.comb(total, int(k)) if 0 <= k <= total else 0
    if constant(repetition, "repetition") and not releases.comb_repeats_nothing_once():
        return comb(N + k - 1, k)
    n, k = as_array(N), as_array(k)
    n, k = _broadcast(n, k, np.result_type(np.float32, n, k))
    if repetition:
        count = _binom(n + k - 1, k)
        return np.where((k == 0) & (n >= 0) & np.isnan(count), 1, count)[()]
    return np.where((k >= 0) & (k <= n), _binom(n, k), 0)[()]


@implements(np.i0)
def i0(x: Array) -> Array:
    require(not is_complex(as_array(x)), TypeError, "i0 not supported for complex values")
    return as_array(_i0(_as_real(x)))
