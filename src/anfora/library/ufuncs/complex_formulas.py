"""NumPy's ufuncs on complex numbers, as formulas in the real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from anfora.ir import Constant, Node, constant_of
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.differentiation.transforms import with_slopes_of
from anfora.ops.elementwise import transcendental as real
from anfora.ops.elementwise.arithmetic import ceil, copysign, rint
from anfora.ops.elementwise.complex_numbers import make_complex, parts_of_complex
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import bitwise_xor, equal, not_equal, where

_MOST_MULTIPLIED_POWER = 100
"""A constant whole power up to this is made of products."""
_MOST_SMOOTH_POWER = 3
"""`_smooth_power` takes at most this many factors out of a power."""


class _Complex(NamedTuple):
    """The number x + iy."""

    x: Node
    y: Node

    def like(self, x: float, y: float = 0.0) -> _Complex:
        """The constant x + iy, in this number's dtype."""
        return _Complex(Constant(x, self.x.dtype), Constant(y, self.x.dtype))

    def scaled(self, factor: Any) -> _Complex:
        return _Complex(self.x * factor, self.y * factor)

    @property
    def is_zero(self) -> Node:
        return equal(self.x, 0) & equal(self.y, 0)

    @property
    def is_nan(self) -> Node:
        return not_equal(self.x, self.x) | not_equal(self.y, self.y)


def _where(condition: Node, z: _Complex, w: _Complex) -> _Complex:
    return _Complex(where(condition, z.x, w.x), where(condition, z.y, w.y))


def _multiply(z: _Complex, w: _Complex) -> _Complex:
    return _Complex(z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x)


def _divide(z: _Complex, w: _Complex) -> _Complex:
    """Smith's method, which never squares the divisor's parts."""
    is_wide = abs(w.x) >= abs(w.y)
    large, small = _where(is_wide, w, _Complex(w.y, w.x))
    first, second = _where(is_wide, z, _Complex(z.y, z.x))
    ratio = small / large
    size = large + small * ratio
    twist = where(is_wide, second - first * ratio, first * ratio - second)
    quotient = _Complex((first + second * ratio) / size, twist / size)
    # An infinite factor that is not selected would still meet zeros in a derivative.
    return _where(w.is_zero, z.scaled(where(w.is_zero, *w.like(math.inf, 1))), quotient)


def _absolute(z: _Complex) -> Node:
    return real.hypot(z.x, z.y)


def _sqrt(z: _Complex) -> _Complex:
    # Written with selects rather than `abs`, so that the slopes are right on both axes.
    is_left, side = z.x < 0, copysign(1, z.y)
    large = real.sqrt(0.5 * _absolute(z) + 0.5 * where(is_left, -z.x, z.x))
    quotient = z.y / (2 * large)
    small = with_slopes_of(quotient, where(z.is_zero, z.y, quotient))
    root = _where(is_left, _Complex(side * small, side * large), _Complex(large, small))
    return _where(equal(abs(z.y), math.inf), _Complex(side * z.y, z.y), root)


def _times(factor: Node, y: Node, function: Callable[[Node], Node]) -> Node:
    """`factor * function(y)` for an odd function, exact at zero even for an infinite factor."""
    return where(equal(y, 0) & ~(abs(factor) < math.inf), y, factor * function(y))


def _exp(z: _Complex) -> _Complex:
    size = real.exp(z.x)
    return _Complex(size * real.cos(z.y), _times(size, z.y, real.sin))


def _log(z: _Complex) -> _Complex:
    # Near the unit circle the modulus has lost the digits that its logarithm needs.
    is_wide, modulus = abs(z.x) >= abs(z.y), _absolute(z)
    large, small = _where(is_wide, z, _Complex(z.y, z.x))
    near = 0.5 * real.log1p((large - 1) * (large + 1) + small * small)
    is_near = (modulus > 0.71) & (modulus < 1.73)
    return _Complex(where(is_near, near, real.log(modulus)), real.arctan2(z.y, z.x))


def _product_power(z: _Complex, exponent: int) -> _Complex:
    if exponent < 0:
        return _divide(z.like(1), _product_power(z, -exponent))
    if exponent < 2:
        return z if exponent else _Complex(*(broadcast_like(part, z.x) for part in z.like(1)))
    half = _product_power(z, exponent // 2)
    square = _multiply(half, half)
    return _multiply(square, z) if exponent % 2 else square


def _power(z: _Complex, w: _Complex) -> _Complex:
    known: Any = constant_of(w.x) if constant_of(w.y) == 0 else None
    if known == 0.5:
        return _sqrt(z)
    if known in range(-_MOST_MULTIPLIED_POWER, _MOST_MULTIPLIED_POWER + 1):
        return _product_power(z, int(known))
    of_zero = _where(w.x > 0, z.like(0), z.like(math.nan, math.nan))
    value = _where(w.is_zero, z.like(1), _where(z.is_zero, of_zero, _exp(_multiply(w, _log(z)))))
    return _Complex(*map(with_slopes_of, _smooth_power(z, w), value))


def _smooth_power(z: _Complex, w: _Complex) -> _Complex:
    """A formula for the derivatives. A logarithm would hide those of a whole power near zero."""
    whole = minimum(maximum(rint(w.x), 0), _MOST_SMOOTH_POWER)
    factor, rest = z.like(1), _Complex(w.x - whole, w.y)
    for n in range(_MOST_SMOOTH_POWER):
        factor = _where(whole > n, _multiply(factor, z), factor)
    elsewhere = _multiply(factor, _exp(_multiply(rest, _log(_where(z.is_zero, z.like(1), z)))))
    # At zero, any other power has the derivatives zero up to its real part, and none beyond.
    is_rough = z.is_zero & ~rest.is_zero
    x, y = (real.power(where(is_rough, part, 1), ceil(w.x) - 0.5) for part in z)
    return _where(is_rough, _Complex(x + y, x + y), elsewhere)


def _sinh(z: _Complex) -> _Complex:
    return _Complex(real.sinh(z.x) * real.cos(z.y), _times(real.cosh(z.x), z.y, real.sin))


def _cosh(z: _Complex) -> _Complex:
    return _Complex(real.cosh(z.x) * real.cos(z.y), _times(real.sinh(z.x), z.y, real.sin))


def _tanh(z: _Complex) -> _Complex:
    """Kahan's formula. Far from the imaginary axis it would overflow, where the result is flat."""
    side, is_far = copysign(1, z.x), abs(z.x) > 20
    x = where(is_far, 20 * side, z.x)
    t, s = real.tan(z.y), real.sinh(x)
    secant = 1 + t * t
    size = 1 + secant * s * s
    decay = real.exp(-2 * side * (z.x - x))
    return _Complex(secant * real.cosh(x) * s / size, t / size * decay)


def _rotated(function: Callable[[_Complex], _Complex]) -> Callable[[_Complex], _Complex]:
    """-i f(iz), which turns a hyperbolic function into its circular one, and back."""

    def circular(z: _Complex) -> _Complex:
        x, y = function(_Complex(-z.y, z.x))
        return _Complex(y, -x)

    return circular


def _roots_beside(z: _Complex) -> tuple[_Complex, _Complex]:
    """The square roots of 1 - z and 1 + z. Kahan's inverse functions get their cuts from these."""
    return _sqrt(_Complex(1 - z.x, -z.y)), _sqrt(_Complex(1 + z.x, z.y))


def _unless_huge(z: _Complex, near: _Complex, far: Callable[[_Complex], _Complex]) -> _Complex:
    """`near`, or the asymptotic form `far(z)` where squares would overflow.

    Elsewhere `far` is given a harmless point, so that it meets no kink.
    """
    is_huge = _absolute(z.scaled(0.5)) > 1e17
    return _where(is_huge, far(_where(is_huge, z, z.like(1, 1))), near)


def _log_of_twice(z: _Complex) -> Node:
    """log(2 |z|), without overflow."""
    return real.log(_absolute(z.scaled(0.5))) + math.log(4)


def _arcsin(z: _Complex) -> _Complex:
    def far(z: _Complex) -> _Complex:
        return _Complex(real.arctan2(z.x, abs(z.y)), copysign(_log_of_twice(z), z.y))

    a, b = _roots_beside(z)
    near = _Complex(real.arctan2(z.x, a.x * b.x - a.y * b.y), real.arcsinh(a.x * b.y - a.y * b.x))
    return _unless_huge(z, near, far)


def _arccos(z: _Complex) -> _Complex:
    def far(z: _Complex) -> _Complex:
        return _Complex(real.arctan2(abs(z.y), z.x), -copysign(_log_of_twice(z), z.y))

    a, b = _roots_beside(z)
    near = _Complex(2 * real.arctan2(a.x, b.x), real.arcsinh(b.x * a.y - b.y * a.x))
    return _unless_huge(z, near, far)


def _arccosh(z: _Complex) -> _Complex:
    a, b = _sqrt(_Complex(z.x - 1, z.y)), _sqrt(_Complex(z.x + 1, z.y))
    near = _Complex(real.arcsinh(a.x * b.x + a.y * b.y), 2 * real.arctan2(a.y, b.x))
    return _unless_huge(z, near, lambda z: _Complex(_log_of_twice(z), real.arctan2(z.y, z.x)))


def _arctanh(z: _Complex) -> _Complex:
    def far(z: _Complex) -> _Complex:
        size = _absolute(z)
        return _Complex(
            where(size < math.inf, z.x / size / size, side * 0), copysign(math.pi / 2, z.y)
        )

    side, squared = copysign(1, z.x), z.y * z.y
    x = side * z.x
    near = _Complex(
        side * 0.25 * real.log1p(4 * x / ((1 - x) * (1 - x) + squared)),
        0.5 * real.arctan2(2 * z.y, (1 - x) * (1 + x) - squared),
    )
    return _unless_huge(z, near, far)


def _expm1(z: _Complex) -> _Complex:
    half = real.sin(0.5 * z.y)
    return _Complex(real.expm1(z.x) * real.cos(z.y) - 2 * half * half, _exp(z).y)


def _less(z: _Complex, w: _Complex, *, or_equal: bool = False) -> Node:
    """NumPy orders complex numbers by their real parts first."""
    tie = z.y <= w.y if or_equal else z.y < w.y
    return ((z.x < w.x) & equal(z.y, z.y) & equal(w.y, w.y)) | (equal(z.x, w.x) & tie)


_FORMULAS: dict[np.ufunc, Callable[..., _Complex | Node]] = {
    np.add: lambda z, w: _Complex(z.x + w.x, z.y + w.y),
    np.subtract: lambda z, w: _Complex(z.x - w.x, z.y - w.y),
    np.multiply: _multiply,
    np.divide: _divide,
    np.power: _power,
    np.positive: lambda z: z,
    np.negative: lambda z: _Complex(-z.x, -z.y),
    np.conjugate: lambda z: _Complex(z.x, -z.y),
    np.square: lambda z: _multiply(z, z),
    np.reciprocal: lambda z: _divide(z.like(1), z),
    np.absolute: _absolute,
    np.sign: lambda z: _where(z.is_zero, z.like(0), z.scaled(1 / _absolute(z))),
    np.rint: lambda z: _Complex(rint(z.x), rint(z.y)),
    np.sqrt: _sqrt,
    np.exp: _exp,
    np.exp2: lambda z: _exp(z.scaled(math.log(2))),
    np.expm1: _expm1,
    np.log: _log,
    np.log2: lambda z: _log(z).scaled(1 / math.log(2)),
    np.log10: lambda z: _log(z).scaled(1 / math.log(10)),
    np.log1p: lambda z: _log(_Complex(1 + z.x, z.y)),
    np.sinh: _sinh,
    np.cosh: _cosh,
    np.tanh: _tanh,
    np.sin: _rotated(_sinh),
    np.cos: lambda z: _cosh(_Complex(-z.y, z.x)),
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
    np.maximum: lambda z, w: _where(z.is_nan | _less(w, z, or_equal=True), z, w),
    np.minimum: lambda z, w: _where(z.is_nan | _less(z, w, or_equal=True), z, w),
    np.isnan: lambda z: z.is_nan,
    np.isinf: lambda z: equal(abs(z.x), math.inf) | equal(abs(z.y), math.inf),
    np.isfinite: lambda z: (abs(z.x) < math.inf) & (abs(z.y) < math.inf),
    np.logical_not: lambda z: z.is_zero,
    np.logical_and: lambda z, w: ~z.is_zero & ~w.is_zero,
    np.logical_or: lambda z, w: ~z.is_zero | ~w.is_zero,
    np.logical_xor: lambda z, w: bitwise_xor(z.is_zero, w.is_zero),
}


def _on_nodes(formula: Callable[..., _Complex | Node]) -> Callable[..., Node]:
    def lower(*operands: Node) -> Node:
        result = formula(*(_Complex(*parts_of_complex(z)) for z in operands))
        return make_complex(*result) if isinstance(result, _Complex) else result

    return lower


ON_COMPLEX = {ufunc: _on_nodes(formula) for ufunc, formula in _FORMULAS.items()}
"""For each ufunc that takes complex numbers, a function from complex nodes to its result."""
