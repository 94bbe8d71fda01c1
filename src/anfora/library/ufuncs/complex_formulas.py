"""NumPy's ufuncs on complex numbers, as formulas in the real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Node, constant_of
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.differentiation.transforms import with_slopes_of
from anfora.ops.elementwise import transcendental as real
from anfora.ops.elementwise.arithmetic import ceil, copysign, rint
from anfora.ops.elementwise.complex_numbers import make_complex, parts_of_complex
from anfora.ops.elementwise.complex_pairs import (
    Complex,
    complex_cos,
    complex_cosh,
    complex_exp,
    complex_sin,
    complex_sinh,
    complex_where,
)
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import bitwise_xor, equal, not_equal, where

_MOST_MULTIPLIED_POWER = 100
"""A constant whole power up to this is made of products."""
_MOST_SMOOTH_POWER = 3
"""`_smooth_power` takes at most this many factors out of a power."""


def _absolute(z: Complex) -> Node:
    return real.hypot(z.x, z.y)


def _sqrt(z: Complex) -> Complex:
    # Written with selects rather than `abs`, so that the slopes are right on both axes.
    is_left, side = z.x < 0, copysign(1, z.y)
    large = real.sqrt(0.5 * _absolute(z) + 0.5 * where(is_left, -z.x, z.x))
    quotient = z.y / (2 * large)
    small = with_slopes_of(quotient, where(z.is_zero, z.y, quotient))
    root = complex_where(is_left, Complex(side * small, side * large), Complex(large, small))
    return complex_where(equal(abs(z.y), math.inf), Complex(side * z.y, z.y), root)


def _log(z: Complex) -> Complex:
    # Near the unit circle the modulus has lost the digits that its logarithm needs.
    is_wide, modulus = abs(z.x) >= abs(z.y), _absolute(z)
    large, small = complex_where(is_wide, z, Complex(z.y, z.x))
    near = 0.5 * real.log1p((large - 1) * (large + 1) + small * small)
    is_near = (modulus > 0.71) & (modulus < 1.73)
    return Complex(where(is_near, near, real.log(modulus)), real.arctan2(z.y, z.x))


def _product_power(z: Complex, exponent: int) -> Complex:
    if exponent < 0:
        return 1 / _product_power(z, -exponent)
    if exponent < 2:
        return z if exponent else Complex(*(broadcast_like(part, z.x) for part in z.like(1)))
    half = _product_power(z, exponent // 2)
    square = half * half
    return square * z if exponent % 2 else square


def _power(z: Complex, w: Complex) -> Complex:
    known: Any = constant_of(w.x) if constant_of(w.y) == 0 else None
    if known == 0.5:
        return _sqrt(z)
    if known in range(-_MOST_MULTIPLIED_POWER, _MOST_MULTIPLIED_POWER + 1):
        return _product_power(z, int(known))
    of_zero = complex_where(w.x > 0, z.like(0), z.like(math.nan, math.nan))
    value = complex_where(
        w.is_zero, z.like(1), complex_where(z.is_zero, of_zero, complex_exp(w * _log(z)))
    )
    return Complex(*map(with_slopes_of, _smooth_power(z, w), value))


def _smooth_power(z: Complex, w: Complex) -> Complex:
    """A formula for the derivatives. A logarithm would hide those of a whole power near zero."""
    whole = minimum(maximum(rint(w.x), 0), _MOST_SMOOTH_POWER)
    factor, rest = z.like(1), Complex(w.x - whole, w.y)
    for n in range(_MOST_SMOOTH_POWER):
        factor = complex_where(whole > n, factor * z, factor)
    elsewhere = factor * complex_exp(rest * _log(complex_where(z.is_zero, z.like(1), z)))
    # At zero, any other power has the derivatives zero up to its real part, and none beyond.
    is_rough = z.is_zero & ~rest.is_zero
    x, y = (real.power(where(is_rough, part, 1), ceil(w.x) - 0.5) for part in z)
    return complex_where(is_rough, Complex(x + y, x + y), elsewhere)


def _tanh(z: Complex) -> Complex:
    """Kahan's formula. Far from the imaginary axis it would overflow, where the result is flat."""
    side, is_far = copysign(1, z.x), abs(z.x) > 20
    x = where(is_far, 20 * side, z.x)
    t, s = real.tan(z.y), real.sinh(x)
    secant = 1 + t * t
    size = 1 + secant * s * s
    decay = real.exp(-2 * side * (z.x - x))
    return Complex(secant * real.cosh(x) * s / size, t / size * decay)


def _rotated(function: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """-i f(iz), which turns a hyperbolic function into its circular one, and back."""

    def circular(z: Complex) -> Complex:
        x, y = function(z.times_i)
        return Complex(y, -x)

    return circular


def _roots_beside(z: Complex) -> tuple[Complex, Complex]:
    """The square roots of 1 - z and 1 + z. Kahan's inverse functions get their cuts from these."""
    return _sqrt(Complex(1 - z.x, -z.y)), _sqrt(Complex(1 + z.x, z.y))


def _unless_huge(z: Complex, near: Complex, far: Callable[[Complex], Complex]) -> Complex:
    """`near`, or the asymptotic form `far(z)` where squares would overflow.

    Elsewhere `far` is given a harmless point, so that it meets no kink.
    """
    is_huge = _absolute(z * 0.5) > 1e17
    return complex_where(is_huge, far(complex_where(is_huge, z, z.like(1, 1))), near)


def _log_of_twice(z: Complex) -> Node:
    """log(2 |z|), without overflow."""
    return real.log(_absolute(z * 0.5)) + math.log(4)


def _arcsin(z: Complex) -> Complex:
    def far(z: Complex) -> Complex:
        return Complex(real.arctan2(z.x, abs(z.y)), copysign(_log_of_twice(z), z.y))

    a, b = _roots_beside(z)
    near = Complex(real.arctan2(z.x, a.x * b.x - a.y * b.y), real.arcsinh(a.x * b.y - a.y * b.x))
    return _unless_huge(z, near, far)


def _arccos(z: Complex) -> Complex:
    def far(z: Complex) -> Complex:
        return Complex(real.arctan2(abs(z.y), z.x), -copysign(_log_of_twice(z), z.y))

    a, b = _roots_beside(z)
    near = Complex(2 * real.arctan2(a.x, b.x), real.arcsinh(b.x * a.y - b.y * a.x))
    return _unless_huge(z, near, far)


def _arccosh(z: Complex) -> Complex:
    a, b = _sqrt(Complex(z.x - 1, z.y)), _sqrt(Complex(z.x + 1, z.y))
    near = Complex(real.arcsinh(a.x * b.x + a.y * b.y), 2 * real.arctan2(a.y, b.x))
    return _unless_huge(z, near, lambda z: Complex(_log_of_twice(z), real.arctan2(z.y, z.x)))


def _arctanh(z: Complex) -> Complex:
    def far(z: Complex) -> Complex:
        size = _absolute(z)
        return Complex(
            where(size < math.inf, z.x / size / size, side * 0), copysign(math.pi / 2, z.y)
        )

    side, squared = copysign(1, z.x), z.y * z.y
    x = side * z.x
    near = Complex(
        side * 0.25 * real.log1p(4 * x / ((1 - x) * (1 - x) + squared)),
        0.5 * real.arctan2(2 * z.y, (1 - x) * (1 + x) - squared),
    )
    return _unless_huge(z, near, far)


def _expm1(z: Complex) -> Complex:
    half = real.sin(0.5 * z.y)
    return Complex(real.expm1(z.x) * real.cos(z.y) - 2 * half * half, complex_exp(z).y)


def _less(z: Complex, w: Complex, *, or_equal: bool = False) -> Node:
    """NumPy orders complex numbers by their real parts first."""
    tie = z.y <= w.y if or_equal else z.y < w.y
    return ((z.x < w.x) & equal(z.y, z.y) & equal(w.y, w.y)) | (equal(z.x, w.x) & tie)


_FORMULAS: dict[np.ufunc, Callable[..., Complex | Node]] = {
    np.add: lambda z, w: z + w,
    np.subtract: lambda z, w: z - w,
    np.multiply: lambda z, w: z * w,
    np.divide: lambda z, w: z / w,
    np.power: _power,
    np.positive: lambda z: z,
    np.negative: lambda z: -z,
    np.conjugate: lambda z: Complex(z.x, -z.y),
    np.square: lambda z: z * z,
    np.reciprocal: lambda z: 1 / z,
    np.absolute: _absolute,
    np.sign: lambda z: complex_where(z.is_zero, z.like(0), z * (1 / _absolute(z))),
    np.rint: lambda z: Complex(rint(z.x), rint(z.y)),
    np.sqrt: _sqrt,
    np.exp: complex_exp,
    np.exp2: lambda z: complex_exp(z * math.log(2)),
    np.expm1: _expm1,
    np.log: _log,
    np.log2: lambda z: _log(z) * (1 / math.log(2)),
    np.log10: lambda z: _log(z) * (1 / math.log(10)),
    np.log1p: lambda z: _log(Complex(1 + z.x, z.y)),
    np.sinh: complex_sinh,
    np.cosh: complex_cosh,
    np.tanh: _tanh,
    np.sin: complex_sin,
    np.cos: complex_cos,
    np.tan: _rotated(_tanh),
    np.arcsin: _arcsin,
    np.arccos: _arccos,
    np.arctan: _rotated(_arctanh),
    np.arcsinh: _rotated(_arcsin),
    np.arccosh: _arccosh,
    np.arctanh: _arctanh,
    np.equal: lambda z, w: equal(z.x, w.x) & equal(z.y, w.y),
    np.not_equal: lambda z, w: not_equal(z.x, w.x) | not_equal(z.y, w.y),
    np.less: _less,
    np.less_equal: lambda z, w: _less(z, w, or_equal=True),
    np.greater: lambda z, w: _less(w, z),
    np.greater_equal: lambda z, w: _less(w, z, or_equal=True),
    np.maximum: lambda z, w: complex_where(z.is_nan | _less(w, z, or_equal=True), z, w),
    np.minimum: lambda z, w: complex_where(z.is_nan | _less(z, w, or_equal=True), z, w),
    np.isnan: lambda z: z.is_nan,
    np.isinf: lambda z: equal(abs(z.x), math.inf) | equal(abs(z.y), math.inf),
    np.isfinite: lambda z: (abs(z.x) < math.inf) & (abs(z.y) < math.inf),
    np.logical_not: lambda z: z.is_zero,
    np.logical_and: lambda z, w: ~z.is_zero & ~w.is_zero,
    np.logical_or: lambda z, w: ~z.is_zero | ~w.is_zero,
    np.logical_xor: lambda z, w: bitwise_xor(z.is_zero, w.is_zero),
}


def _on_nodes(formula: Callable[..., Complex | Node]) -> Callable[..., Node]:
    def lower(*operands: Node) -> Node:
        result = formula(*(Complex(*parts_of_complex(z)) for z in operands))
        return make_complex(*result) if isinstance(result, Complex) else result

    return lower


ON_COMPLEX = {ufunc: _on_nodes(formula) for ufunc, formula in _FORMULAS.items()}
"""For each ufunc that takes complex numbers, a function from complex nodes to its result."""
