"""Elementwise functions that are not ufuncs, and comparisons of whole arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.intrinsics import as_array, as_index, is_known, refuse, require
from anfora.library.core.outputs import with_out
from anfora.library.core.registry import Array, array_method, implements
from anfora.library.numpy.complex_numbers import from_parts
from anfora.library.numpy.reductions import inexact

_SINC_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(11, -1, -1))
"""The coefficients of sin(x) / x in the square of x, the highest first."""


@array_method("clip")
def _clipped(a: Array, min: Array = None, max: Array = None, out: Array = None) -> Array:
    a = as_array(a)
    if not releases.clip_takes_any_limits():
        require(min is not None or max is not None, ValueError, "One of max or min must be given")
    elif a.dtype.kind in "iu" and a.dtype != np.int64:
        # A Python int beyond the dtype's range is no limit.
        limits = np.iinfo(a.dtype)
        if isinstance(min, int):
            min = limits.min if min < limits.min else min
        if isinstance(max, int) and a.dtype != np.uint64:
            max = limits.max if max > limits.max else max
    a = as_array(a, np.result_type(*[x for x in (a, min, max) if x is not None]))
    if max is None:
        return np.positive(a, out=out) if min is None else np.maximum(a, min, out=out)
    return np.minimum(a if min is None else np.maximum(a, min), max, out=out)


@implements(np.clip)
def clip(
    a: Array,
    a_min: Array = ...,
    a_max: Array = ...,
    out: Array = None,
    *,
    min: Array = None,
    max: Array = None,
) -> Array:
    if a_min is ... and a_max is ... and releases.clip_takes_any_limits():
        return _clipped(a, min, max, out)
    require(a_min is not ... and a_max is not ..., TypeError, "clip() needs both a_min and a_max")
    require(min is None and max is None, ValueError, "the limits of clip() are given twice")
    return _clipped(a, a_min, a_max, out)


def _on_parts(function: Any, a: Array) -> Array:
    if a.dtype.kind != "c":
        return function(a)
    return from_parts(function(a.real), function(a.imag))


@implements(np.round, np.around, method=True)
@with_out(2)
def round_(a: Array, decimals: int = 0) -> Array:
    is_array, a, places = isinstance(a, np.ndarray), as_array(a), as_index(decimals)
    if a.dtype.kind == "b" or (is_known(places) and abs(places) > 308):
        refuse(f"rounding {a.dtype} in this way is not supported")
    unit = 10.0 ** abs(places)
    if a.dtype.kind in "iu":
        if places < 0:
            return (np.rint(a / unit) * unit).astype(a.dtype)
        is_same = is_array and a.ndim > 0 and not releases.round_copies_integers()
        return a if is_same else np.positive(a)
    if places == 0:
        return np.rint(a)
    if places > 0:
        return _on_parts(lambda x: np.rint(x * unit) / unit, a)
    return _on_parts(lambda x: np.rint(x / unit) * unit, a)


@implements(np.fix)
def fix(x: Array, out: Array = None) -> Array:
    return np.trunc(x, out=out)


@implements(np.isposinf)
def isposinf(x: Array, out: Array = None) -> Array:
    require(np.isrealobj(x), TypeError, "the sign of a complex infinity is ambiguous")
    return np.equal(x, np.inf, out=out)


@implements(np.isneginf)
def isneginf(x: Array, out: Array = None) -> Array:
    require(np.isrealobj(x), TypeError, "the sign of a complex infinity is ambiguous")
    return np.equal(x, -np.inf, out=out)


@implements(np.nan_to_num)
def nan_to_num(
    x: Array, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    def finite(part: Array) -> Array:
        limits = np.finfo(part.dtype)
        highest = as_array(limits.max if posinf is None else posinf, part.dtype)
        lowest = as_array(limits.min if neginf is None else neginf, part.dtype)
        bounded = np.where(part == np.inf, highest, np.where(part == -np.inf, lowest, part))
        return np.where(part != part, as_array(nan, part.dtype), bounded)

    result = np.array(x, copy=copy)
    if result.dtype.kind in "fc":
        result[...] = _on_parts(finite, result)
    return result[()]


@implements(np.sinc)
def sinc(x: Array) -> Array:
    angle = np.pi * inexact(x)
    # The derivatives of the quotient cancel near zero, and those of the series do not.
    is_small = np.abs(angle) < 1
    near, far = np.where(is_small, angle, 0), np.where(is_small, 1, angle)
    series = 0.0
    for coefficient in _SINC_SERIES:
        series = series * (near * near) + coefficient
    return np.where(is_small, series, np.sin(far) / far)[()]


def _operand(x: Array) -> Array:
    return x if type(x) in (int, float, complex) else as_array(x)


@implements(np.isclose)
def isclose(
    a: Array, b: Array, rtol: Array = 1e-05, atol: Array = 1e-08, equal_nan: bool = False
) -> Array:
    a, b = _operand(a), b * 1.0 if type(b) in (int, float, complex) else inexact(b)
    is_near = np.less_equal(abs(a - b), _operand(atol) + _operand(rtol) * abs(b)) & np.isfinite(b)
    return is_near | (a == b) | (np.isnan(a) & np.isnan(b) & bool(equal_nan))


@implements(np.allclose)
def allclose(
    a: Array, b: Array, rtol: Array = 1e-05, atol: Array = 1e-08, equal_nan: bool = False
) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Array, a2: Array, equal_nan: bool = False) -> bool:
    a1, a2 = as_array(a1), as_array(a2)
    if a1.shape != a2.shape:
        return False
    return bool(np.all((a1 == a2) | (np.isnan(a1) & np.isnan(a2) & bool(equal_nan))))


@implements(np.array_equiv)
def array_equiv(a1: Array, a2: Array) -> bool:
    for size, other in zip(np.shape(a1)[::-1], np.shape(a2)[::-1], strict=False):
        if size != other and size != 1 and other != 1:
            return False
    return bool(np.all(as_array(a1) == as_array(a2)))
