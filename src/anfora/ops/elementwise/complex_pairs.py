"""Arithmetic on a complex number that is held as two real nodes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from anfora.ir import Constant, Node
from anfora.ops.elementwise.logic import equal, not_equal, where
from anfora.ops.elementwise.transcendental import cos, cosh, exp, sin, sinh


class Complex(NamedTuple):
    """The number x + iy. An operator's other operand is one too, or a real number or node.

    A node must stand on the right.
    """

    x: Node
    y: Node

    def like(self, x: float, y: float = 0.0) -> Complex:
        """The constant x + iy, in this number's dtype."""
        return Complex(Constant(x, self.x.dtype), Constant(y, self.x.dtype))

    @property
    def is_zero(self) -> Node:
        return equal(self.x, 0) & equal(self.y, 0)

    @property
    def is_nan(self) -> Node:
        return not_equal(self.x, self.x) | not_equal(self.y, self.y)

    @property
    def times_i(self) -> Complex:
        return Complex(-self.y, self.x)

    def __neg__(self) -> Complex:
        return Complex(-self.x, -self.y)

    def __add__(self, other: Any) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.x + other.x, self.y + other.y)
        return Complex(self.x + other, self.y)

    def __sub__(self, other: Any) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.x - other.x, self.y - other.y)
        return Complex(self.x - other, self.y)

    def __rsub__(self, other: float) -> Complex:
        return Complex(other - self.x, -self.y)

    def __mul__(self, other: Any) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.x * other.x - self.y * other.y, self.x * other.y + self.y * other.x)
        return Complex(self.x * other, self.y * other)

    def __truediv__(self, other: Any) -> Complex:
        if isinstance(other, Complex):
            return _quotient(self, other)
        return Complex(self.x / other, self.y / other)

    def __rtruediv__(self, other: float) -> Complex:
        return _quotient(self.like(other), self)

    def __radd__(self, other: float) -> Complex:
        return self + other

    def __rmul__(self, other: Any) -> Complex:
        return self.__mul__(other)


def complex_where(condition: Node, z: Complex, w: Complex) -> Complex:
    return Complex(where(condition, z.x, w.x), where(condition, z.y, w.y))


def _quotient(z: Complex, w: Complex) -> Complex:
    """Smith's method, which never squares the divisor's parts."""
    is_wide = abs(w.x) >= abs(w.y)
    large, small = complex_where(is_wide, w, Complex(w.y, w.x))
    first, second = complex_where(is_wide, z, Complex(z.y, z.x))
    ratio = small / large
    size = large + small * ratio
    twist = where(is_wide, second - first * ratio, first * ratio - second)
    quotient = Complex((first + second * ratio) / size, twist / size)
    # An infinite factor that is not selected would still meet zeros in a derivative.
    return complex_where(w.is_zero, z * where(w.is_zero, *w.like(math.inf, 1)), quotient)


def _times_odd(factor: Node, y: Node, function: Callable[[Node], Node]) -> Node:
    """`factor * function(y)` for an odd function, exact at zero even for an infinite factor."""
    return where(equal(y, 0) & ~(abs(factor) < math.inf), y, factor * function(y))


def complex_exp(z: Complex) -> Complex:
    size = exp(z.x)
    return Complex(size * cos(z.y), _times_odd(size, z.y, sin))


def complex_sinh(z: Complex) -> Complex:
    return Complex(sinh(z.x) * cos(z.y), _times_odd(cosh(z.x), z.y, sin))


def complex_cosh(z: Complex) -> Complex:
    return Complex(cosh(z.x) * cos(z.y), _times_odd(sinh(z.x), z.y, sin))


def complex_sin(z: Complex) -> Complex:
    x, y = complex_sinh(z.times_i)
    return Complex(y, -x)


def complex_cos(z: Complex) -> Complex:
    return complex_cosh(z.times_i)


def exp_of_either(z: Any) -> Any:
    """The exponential of a node or of a `Complex`, for a formula that serves both."""
    return complex_exp(z) if isinstance(z, Complex) else exp(z)
