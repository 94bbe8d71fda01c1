"""The `cmath` module, which raises where NumPy would give NaN or infinity."""

from __future__ import annotations

import cmath
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import require
from anfora.library.core.registry import implements
from anfora.library.python.math_module import as_real, is_near


def _as_complex(z: Any) -> Any:
    require(not isinstance(z, str), TypeError, "must be real number, not str")
    return np.complex128(complex(z))


def _define(target: Any, compute: Any, is_outside: Any = None) -> None:
    def function(z: Any, /) -> complex:
        z = _as_complex(z)
        if is_outside is not None:
            require(not is_outside(z.real, z.imag), ValueError, "math domain error")
        result = compute(z)
        require(np.isfinite(result) | ~np.isfinite(z), OverflowError, "math range error")
        return complex(result)

    implements(target)(function)


def _is_zero(x: Any, y: Any) -> Any:
    return (x == 0) & (y == 0)


def _has_no_phase(size: Any, angle: Any) -> Any:
    return np.isinf(angle) & ~np.isnan(size)


_define(cmath.sqrt, np.sqrt)
_define(cmath.exp, np.exp, lambda x, y: _has_no_phase(x, y) & (x > -np.inf))
_define(cmath.log10, np.log10, _is_zero)
_define(cmath.sinh, np.sinh, _has_no_phase)
_define(cmath.cosh, np.cosh, _has_no_phase)
_define(cmath.tanh, np.tanh, lambda x, y: np.isinf(y) & np.isfinite(x))
_define(cmath.sin, np.sin, lambda x, y: _has_no_phase(y, x))
_define(cmath.cos, np.cos, lambda x, y: _has_no_phase(y, x))
_define(cmath.tan, np.tan, lambda x, y: np.isinf(x) & np.isfinite(y))
_define(cmath.asinh, np.arcsinh)
_define(cmath.acosh, np.arccosh)
_define(cmath.atanh, np.arctanh, lambda x, y: _is_zero(abs(x) - 1, y))
_define(cmath.asin, np.arcsin)
_define(cmath.acos, np.arccos)
_define(cmath.atan, np.arctan, lambda x, y: _is_zero(x, abs(y) - 1))


@implements(cmath.log)
def log(z: Any, /, *base: Any) -> complex:
    require(len(base) < 2, TypeError, "log expected at most 2 arguments")
    z = _as_complex(z)
    if not base:
        require(z != 0, ValueError, "math domain error")
        return complex(np.log(z))
    divisor = log(*base)
    require(divisor != 0, ValueError, "math domain error")
    return complex(np.log(z)) / divisor


@implements(cmath.phase)
def phase(z: Any, /) -> float:
    return float(np.angle(_as_complex(z)))


@implements(cmath.polar)
def polar(z: Any, /) -> tuple[float, float]:
    z = _as_complex(z)
    require(np.isfinite(np.abs(z)) | ~np.isfinite(z), OverflowError, "math range error")
    return float(np.abs(z)), phase(z)


@implements(cmath.rect)
def rect(r: Any, phi: Any, /) -> complex:
    r, phi = as_real(r), as_real(phi)
    require(not (_has_no_phase(r, phi) & (r != 0)), ValueError, "math domain error")
    if r == 0 and not np.isfinite(phi):
        return 0j
    if phi == 0 and not np.isfinite(r):
        return complex(r, np.copysign(1.0, r) * phi)
    return complex(np.inf if np.isinf(r) & np.isnan(phi) else r * np.cos(phi), r * np.sin(phi))


def _define_test(target: Any, test: Any) -> None:
    implements(target)(lambda z, /: bool(test(_as_complex(z))))


_define_test(cmath.isnan, np.isnan)
_define_test(cmath.isinf, np.isinf)
_define_test(cmath.isfinite, np.isfinite)


@implements(cmath.isclose)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> bool:
    return is_near(_as_complex(a), _as_complex(b), rel_tol, abs_tol)
