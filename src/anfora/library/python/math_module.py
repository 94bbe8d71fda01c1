"""The `math` module, which raises where NumPy would give NaN or infinity."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import require
from anfora.library.core.registry import implements
from anfora.ops.elementwise import special, transcendental


def as_real(x: Any) -> Any:
    """An argument of a `math` function as a NumPy float, whose arithmetic never raises."""
    require(not isinstance(x, str), TypeError, "must be real number, not str")
    return np.float64(float(x))


def _define(target: Any, compute: Any, is_outside: Any = None, can_overflow: bool = False) -> None:
    def function(x: Any, /) -> float:
        x = as_real(x)
        if is_outside is not None:
            require(not is_outside(x), ValueError, "math domain error")
        result = compute(x)
        if can_overflow:
            require(not (np.isinf(result) & np.isfinite(x)), OverflowError, "math range error")
        return float(result)

    implements(target)(function)


def _is_pole(x: Any) -> Any:
    return (x <= 0) & (np.floor(x) == x)


_define(math.sqrt, np.sqrt, lambda x: x < 0)
_define(math.cbrt, np.cbrt)
_define(math.exp, np.exp, can_overflow=True)
_define(math.exp2, np.exp2, can_overflow=True)
_define(math.expm1, np.expm1, can_overflow=True)
_define(math.log2, np.log2, lambda x: x <= 0)
_define(math.log10, np.log10, lambda x: x <= 0)
_define(math.log1p, np.log1p, lambda x: x <= -1)
_define(math.sin, np.sin, np.isinf)
_define(math.cos, np.cos, np.isinf)
_define(math.tan, np.tan, np.isinf)
_define(math.asin, np.arcsin, lambda x: abs(x) > 1)
_define(math.acos, np.arccos, lambda x: abs(x) > 1)
_define(math.atan, np.arctan)
_define(math.sinh, np.sinh, can_overflow=True)
_define(math.cosh, np.cosh, can_overflow=True)
_define(math.tanh, np.tanh)
_define(math.asinh, np.arcsinh)
_define(math.acosh, np.arccosh, lambda x: x < 1)
_define(math.atanh, np.arctanh, lambda x: abs(x) >= 1)
_define(math.erf, special.erf)
_define(math.erfc, special.erfc)
_define(math.gamma, special.gamma, _is_pole, can_overflow=True)
_define(math.lgamma, special.gammaln, lambda x: _is_pole(x) & np.isfinite(x), can_overflow=True)
_define(math.fabs, np.fabs)
_define(math.degrees, np.degrees)
_define(math.radians, np.radians)


@implements(math.log)
def log(x: Any, /, *base: Any) -> float:
    require(len(base) < 2, TypeError, "math.log requires 1 to 2 arguments")
    x = as_real(x)
    require(not x <= 0, ValueError, "math domain error")
    return float(np.log(x)) / log(*base) if base else float(np.log(x))


@implements(math.pow)
def pow_(x: Any, y: Any, /) -> float:
    x, y = as_real(x), as_real(y)
    result: Any = transcendental.power(x, y)
    if np.isfinite(x) & np.isfinite(y) & ~np.isfinite(result):
        require(np.isinf(result) & (x != 0), ValueError, "math domain error")
        raise OverflowError("math range error")
    return float(result)


def _define_binary(target: Any, compute: Any) -> None:
    implements(target)(lambda x, y, /: float(compute(as_real(x), as_real(y))))


_define_binary(math.atan2, np.arctan2)
_define_binary(math.copysign, np.copysign)
_define_binary(math.nextafter, np.nextafter)


def _define_test(target: Any, test: Callable[[Any], Any]) -> None:
    implements(target)(lambda x, /: bool(test(as_real(x))))


_define_test(math.isnan, np.isnan)
_define_test(math.isinf, np.isinf)
_define_test(math.isfinite, np.isfinite)


def _define_rounding(target: Any, rounding: Callable[[Any], Any]) -> None:
    implements(target)(lambda x, /: int(x if isinstance(x, int) else rounding(as_real(x))))


_define_rounding(math.floor, np.floor)
_define_rounding(math.ceil, np.ceil)


@implements(math.trunc)
def trunc(x: Any, /) -> int:
    require(isinstance(x, (int, float)), TypeError, "this type doesn't define __trunc__")
    return int(x)


@implements(math.prod)
def prod(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


def _length(coordinates: Any) -> float:
    total = np.float64(0)
    for x in coordinates:
        total = np.hypot(total, x)
    return float(total)


@implements(math.hypot)
def hypot(*coordinates: Any) -> float:
    if len(coordinates) == 2:
        return float(np.hypot(as_real(coordinates[0]), as_real(coordinates[1])))
    return _length(map(as_real, coordinates))


@implements(math.dist)
def dist(p: Any, q: Any, /) -> float:
    require(len(p) == len(q), ValueError, "both points must have the same number of dimensions")
    return _length(as_real(x) - as_real(y) for x, y in zip(p, q, strict=False))


def is_near(a: Any, b: Any, rel_tol: Any, abs_tol: Any) -> bool:
    """`isclose`, for both `math` and `cmath`."""
    relative, absolute = as_real(rel_tol), as_real(abs_tol)
    require(not (relative < 0 or absolute < 0), ValueError, "tolerances must be non-negative")
    gap = np.abs(a - b)
    is_within = (gap <= relative * np.abs(a)) | (gap <= relative * np.abs(b)) | (gap <= absolute)
    return bool((a == b) | (is_within & ~np.isinf(a) & ~np.isinf(b)))


@implements(math.isclose)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> bool:
    return is_near(as_real(a), as_real(b), rel_tol, abs_tol)
