"""The parts of complex numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.intrinsics import as_array, read_only_view_of
from anfora.library.core.registry import Array, array_attribute, array_method, implements
from anfora.ops.elementwise.complex_numbers import complex_part, make_complex


def from_parts(real: Array, imaginary: Array) -> Array:
    """The complex array with these parts, which are float arrays of one shape and dtype."""
    return make_complex(as_array(real), as_array(imaginary))


def _part(z: Any, imaginary: bool) -> Any:
    part: Any = complex_part(as_array(z), imaginary=imaginary)
    if isinstance(z, np.generic):
        return part[()]
    return float(part) if isinstance(z, complex) else part


@implements(np.real)
@array_attribute("real")
def real(val: Array) -> Array:
    if as_array(val).dtype.kind == "c":
        return _part(val, False)
    if isinstance(val, bool):
        return int(val)
    return val if isinstance(val, (int, float, np.generic)) else as_array(val)


@implements(np.imag)
@array_attribute("imag")
def imag(val: Array) -> Array:
    if as_array(val).dtype.kind == "c":
        return _part(val, True)
    if isinstance(val, (int, float, np.generic)):
        return type(real(val))(0)
    return read_only_view_of(np.zeros_like(val), np.zeros_like(val))


@array_method("conj")
@array_method("conjugate")
def _conjugate(a: Array) -> Array:
    if as_array(a).dtype.kind != "c":
        return real(a)
    return complex(np.conjugate(a)) if type(a) is complex else np.conjugate(a)


@implements(np.angle)
def angle(z: Array, deg: bool = False) -> Array:
    z = as_array(z)
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return np.degrees(radians) if deg else radians
