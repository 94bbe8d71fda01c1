"""The derivatives of Bessel functions, and the spherical ones, which are Python in SciPy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core import releases
from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.library.core.matrices import is_complex
from anfora.library.core.registry import Array
from anfora.library.scipy.special_ufuncs import special_ufunc


def _define_derivative(name: str, ufunc: str, below: int, above: int) -> None:
    """A function's slope is the mean of its neighbours in order, which have these signs."""

    @implements_in("scipy.special", name)
    def derivative(v: Array, z: Array, n: int = 1) -> Array:
        count, function = constant(n, "the order of a derivative"), special_ufunc(ufunc)
        if not isinstance(count, (int, np.integer)):
            refuse(f"{name} takes an integer as `n` in compiled code")
        require(count >= 0, ValueError, "n must be a non-negative integer")
        if count == 0:
            return function(v, z)
        lowest = as_array(v) - count
        total = below**count * function(lowest, z)
        for k in tuple(range(1, count + 1)):
            weight = float(math.comb(count, k) * below ** (count - k) * above**k)
            total = total + weight * function(lowest + 2 * k, z)
        return total / 2.0**count


_define_derivative("jvp", "jv", 1, -1)
_define_derivative("yvp", "yv", 1, -1)
_define_derivative("ivp", "iv", 1, 1)
_define_derivative("kvp", "kv", -1, -1)
_define_derivative("h1vp", "hankel1", 1, -1)
_define_derivative("h2vp", "hankel2", 1, -1)


def _spherical(kind: str, derivative: bool) -> Any:
    suffix = "_d" if constant(derivative, "`derivative`") else ""
    return special_ufunc(f"_spherical_{kind}{suffix}")


def _define_spherical(kind: str, odd_order: int) -> None:
    """The function is odd where the order has the parity of `odd_order`, and else even."""

    @implements_in("scipy.special", f"spherical_{kind}")
    def spherical(n: Array, z: Array, derivative: bool = False) -> Array:
        function, order, x = _spherical(kind, derivative), as_array(n, np.long), as_array(z)
        if is_complex(x) or not releases.spherical_bessels_are_reflected():
            return function(order, x)
        value = as_array(function(order, np.where(x < 0, -x, x)), float)
        is_odd = (as_array(n) % 2 == 0) == ((odd_order + bool(derivative)) % 2 == 0)
        return np.where((x < 0) & is_odd, -value, value)[()]


_define_spherical("jn", 1)
_define_spherical("yn", 0)
_define_spherical("in", 1)


@implements_in("scipy.special")
def spherical_kn(n: Array, z: Array, derivative: bool = False) -> Array:
    function, order, x = _spherical("kn", derivative), as_array(n, np.long), as_array(z)
    if is_complex(x) or not releases.spherical_bessels_are_reflected():
        return function(order, x)
    # Only the routine for complex numbers takes negative ones. It is quick at zero.
    reflected = function(order, np.where(x < 0, x, 0) + 0j).real
    return np.where(x < 0, reflected, function(order, x))[()]
