"""Powers and roots."""

from __future__ import annotations

import math
from fractions import Fraction

from anfora.llvm.code import DOUBLE, FLOAT, I32, Value
from anfora.llvm.vector_math import coefficients
from anfora.llvm.vector_math.exponentials import Octave, saturated
from anfora.llvm.vector_math.floats import (
    LN2,
    bits_of,
    clamp,
    copysign,
    fabs,
    fma,
    format_of,
    from_bits,
    is_moderate,
    multiply_add,
    polynomial,
    select,
    shift_right,
    sqrt,
)
from anfora.llvm.vector_math.logarithms import reduce_logarithm, with_limits


def _exact_sum(larger: Value, smaller: Value) -> tuple[Value, Value]:
    """The rounded result, and what the rounding lost."""
    total = larger + smaller
    return total, (larger - total) + smaller


def _exact_product(a: Value, b: Value | float) -> tuple[Value, Value]:
    product = a * b
    return product, fma(a, b, -product)


def _long_log(x: Value) -> tuple[Value, Value]:
    """Two doubles whose sum is log(x) to some 63 bits: k log(2) + 2 s + 2 s**3 / 3 + ..."""
    k, f = reduce_logarithm(x)
    inverse = x.like(1.0) / (f + 2.0)
    s = f * inverse
    s_low = fma(-s, f, multiply_add(s, -2.0, f)) * inverse
    square, square_low = _exact_product(s, s)
    cube, cube_low = _exact_product(s, square)
    two_thirds, two_thirds_low = format_of(x).split(Fraction(2, 3))
    cubic, low = _exact_product(cube, two_thirds)
    low = multiply_add(multiply_add(s, square_low, cube_low), two_thirds, low)
    low = multiply_add(s_low, multiply_add(square, 2.0, 2.0), low)
    higher = multiply_add(square, polynomial(square, coefficients.LONG_LOG), two_thirds_low)

    short_ln2 = math.floor(LN2 * 2**40) / 2**40  # Its product with any k is exact.
    low = multiply_add(k, float(LN2 - Fraction(short_ln2)), low)
    high = k * short_ln2
    for term in (s * 2.0, cubic):
        high, lost = _exact_sum(high, term)
        low += lost
    high, low = _exact_sum(high, multiply_add(cube, higher, low))
    return with_limits(x, high), low


def _long_exp(high: Value, low: Value) -> Value:
    """exp(high + low), so close before its last rounding that an exact result stays exact."""
    x = saturated(high)
    octave, (ln2, ln2_low) = Octave.nearest(x, float(1 / LN2)), format_of(x).split(LN2)
    r = fma(octave.k, -ln2, x)
    r_low = multiply_add(octave.k, -ln2_low, select(x.equals(high), low, 0.0))
    head, lost = _exact_sum(x.like(1.0), r)
    tail = multiply_add(r * r, polynomial(r, coefficients.EXP), lost)
    first, second = octave.factors()
    return (head + multiply_add(r_low, head + tail, tail)) * first * second


def _float_power(x: Value, y: Value) -> Value:
    """x**y for floats with x >= 0. It works in doubles, of which it needs some 33 bits."""
    k, f = reduce_logarithm(x)
    k, f, y = (value.to("fpext", DOUBLE) for value in (with_limits(x, k), f, y))
    s = f / (f + 2.0)
    exponent = y * multiply_add(s, polynomial(s * s, coefficients.SHORT_LOG2), k)
    exponent = clamp(exponent, -200.0, 200.0)
    octave = Octave.nearest(exponent, 1.0)
    fraction = polynomial(exponent - octave.k, coefficients.SHORT_EXP2)
    return (fraction * octave.power()).to("fptrunc", FLOAT)


def _double_power(x: Value, y: Value) -> Value:
    high, low = _long_log(x)
    product, lost = _exact_product(y, high)
    return _long_exp(product, multiply_add(y, low, lost))


def _is_fractional(x: Value) -> Value:
    return x.code.intrinsic("trunc", x).differs(x)


def pow_(x: Value, y: Value) -> Value:
    """x**y, but NaN for 0**0, 1**inf and the like, which are left to the scalar routine."""
    size = (_float_power if x.type == FLOAT else _double_power)(fabs(x), y)
    is_fractional = _is_fractional(y)
    signed = select(_is_fractional(y * 0.5) & ~is_fractional, copysign(size, x), size)
    return select((x < 0.0) & is_fractional, math.nan, signed)


def hypot(x: Value, y: Value) -> Value:
    square = x * x + y * y
    is_safe = is_moderate(square) | (x.equals(0.0) & y.equals(0.0))
    return select(is_safe, sqrt(square), math.nan)


def _rough_cbrt(x: Value) -> Value:
    """The cube root within 4%, from the bits of a float being nearly linear in its logarithm."""
    format_, bits = format_of(x), bits_of(x)
    dropped = 0 if x.type == FLOAT else 32
    top = shift_right(bits, dropped).to("trunc", I32) if dropped else bits
    offset = round((2 * format_.bias / 3 - 0.033) * 2 ** (format_.fraction_bits - dropped))
    top = (top.to("sitofp", FLOAT) * (1 / 3)).to("fptosi", I32) + offset
    return from_bits(top.to("zext", format_.integer) << dropped if dropped else top)


def cbrt(x: Value) -> Value:
    size = fabs(x)
    root = _rough_cbrt(size)
    for _ in range(1 if x.type == FLOAT else 2):  # Halley's steps, then one of Newton's.
        cube = root * root * root
        root *= multiply_add(size, 2.0, cube) / multiply_add(cube, 2.0, size)
    square = root * root
    root -= fma(square, root, -size) / (square * 3.0)
    unsafe = select(x.equals(0.0), x, math.nan)
    return select(is_moderate(size), copysign(root, x), unsafe)
