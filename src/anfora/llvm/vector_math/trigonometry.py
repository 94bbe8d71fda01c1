"""Circular functions and their inverses."""

from __future__ import annotations

import math

from anfora.llvm.code import Value
from anfora.llvm.vector_math import coefficients
from anfora.llvm.vector_math.floats import (
    PI,
    bits_of,
    copysign,
    fabs,
    fma,
    format_of,
    from_bits,
    is_moderate,
    multiply_add,
    odd_series,
    polynomial,
    select,
    sqrt,
)


def _reduce_angle(x: Value) -> tuple[Value, Value, Value]:
    """(k, sin r, cos r) with |x| = k pi / 2 + r. Only the low bits of k count.

    They are NaN where x is too large for three parts of pi.
    """
    format_, size = format_of(x), fabs(x)
    r = select(size < 2.0 ** (format_.fraction_bits - 6), size, math.nan)
    shifted = multiply_add(size, 2 / math.pi, format_.rounder)
    k = shifted - format_.rounder
    for part in format_.split(PI / 2, 3):
        r = fma(k, -part, r)
    square = r * r
    cosine = multiply_add(square, polynomial(square, coefficients.COS), 1.0)
    return bits_of(shifted), odd_series(r, coefficients.SIN), cosine


def _is_odd(k: Value) -> Value:
    return (k & 1).differs(0)


def _negated_by(x: Value, sign: Value) -> Value:
    """`x`, negated where the top bit of the integer `sign` is set."""
    return from_bits(bits_of(x) ^ (sign & bits_of(x.like(-0.0))))


def _to_top(k: Value, bit: int) -> Value:
    """Shift an integer so that this bit becomes its top one."""
    return k << (int(k.type[1:]) - 1 - bit)


def sin(x: Value) -> Value:
    k, sine, cosine = _reduce_angle(x)
    size = select(_is_odd(k), cosine, sine)
    return _negated_by(size, _to_top(k, 1) ^ bits_of(x))


def cos(x: Value) -> Value:
    k, sine, cosine = _reduce_angle(x)
    return _negated_by(select(_is_odd(k), sine, cosine), _to_top(k + 1, 1))


def tan(x: Value) -> Value:
    k, sine, cosine = _reduce_angle(x)
    ratio = select(_is_odd(k), cosine, sine) / select(_is_odd(k), sine, cosine)
    return _negated_by(ratio, _to_top(k, 0) ^ bits_of(x))


def _first_quadrant_angle(y: Value, x: Value) -> Value:
    """atan2(y, x) for x, y >= 0, from the nearest multiple of pi / 4. That takes one division."""
    is_steep = y > x
    small, large = select(is_steep, x, y), select(is_steep, y, x)
    is_diagonal = small > large * math.tan(math.pi / 8)
    ratio = select(is_diagonal, small - large, small) / select(is_diagonal, small + large, large)
    angle = odd_series(ratio, coefficients.ATAN) + select(is_diagonal, x.like(math.pi / 4), 0.0)
    return select(is_steep, math.pi / 2 - angle, angle)


def atan(x: Value) -> Value:
    return copysign(_first_quadrant_angle(fabs(x), x.like(1.0)), x)


def atan2(y: Value, x: Value) -> Value:
    angle = _first_quadrant_angle(fabs(y), fabs(x))
    angle = copysign(select(x < 0.0, math.pi - angle, angle), y)
    return select(is_moderate(fabs(x) + fabs(y)), angle, math.nan)


def _reduce_arcsine(x: Value) -> tuple[Value, Value]:
    """Whether |x| is above a half, and acos(|x|) / 2 if it is, or else asin(|x|)."""
    size = fabs(x)
    is_large = size > 0.5
    square = select(is_large, multiply_add(size, -0.5, 0.5), x * x)
    sine = select(is_large, sqrt(square), size)
    return is_large, multiply_add(sine * square, polynomial(square, coefficients.ASIN), sine)


def asin(x: Value) -> Value:
    is_large, angle = _reduce_arcsine(x)
    return copysign(select(is_large, multiply_add(angle, -2.0, math.pi / 2), angle), x)


def acos(x: Value) -> Value:
    is_large, angle = _reduce_arcsine(x)
    signed = copysign(angle, x)
    from_end = multiply_add(signed, 2.0, select(x < 0.0, x.like(math.pi), 0.0))
    return select(is_large, from_end, math.pi / 2 - signed)
