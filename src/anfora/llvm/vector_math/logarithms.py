"""Logarithms and inverse hyperbolic functions."""

from __future__ import annotations

import math
from fractions import Fraction

from anfora.llvm.code import Value
from anfora.llvm.vector_math import coefficients
from anfora.llvm.vector_math.floats import (
    LN2,
    bits_of,
    copysign,
    fabs,
    fma,
    format_of,
    from_bits,
    multiply_add,
    polynomial,
    select,
    shift_right,
    sqrt,
    with_exponent,
)

_LN10 = Fraction("2.302585092994045684017991454684364207601")


def _exponent_field(x: Value) -> Value:
    """The biased exponent of the power of two within a factor of sqrt(2) of a normal `x`."""
    carry = bits_of(x.like(1.0)) - bits_of(x.like(math.sqrt(0.5)))
    return shift_right(bits_of(x) + carry, format_of(x).fraction_bits)


def _unbiased(field: Value, x: Value) -> Value:
    """A biased exponent's value, as a float like `x`. AVX2 has no conversion from 64 bits."""
    format_ = format_of(x)
    return from_bits(field | bits_of(x.like(format_.rounder))) - (format_.rounder + format_.bias)


def reduce_logarithm(x: Value) -> tuple[Value, Value]:
    """(k, f) with x = 2**k * (1 + f), and 1 + f between sqrt(1/2) and sqrt(2)."""
    format_ = format_of(x)
    is_subnormal = x < format_.tiny
    normal = select(is_subnormal, x * 2.0**format_.fraction_bits, x)
    field = _exponent_field(normal)
    f = from_bits(bits_of(normal) - ((field - format_.bias) << format_.fraction_bits)) - 1.0
    return _unbiased(field, x) - select(is_subnormal, x.like(format_.fraction_bits), 0.0), f


def log_near_one(f: Value) -> Value:
    """log(1 + f) = 2 atanh(s) = f - s * (f - tail), for the `f` of `reduce_logarithm`."""
    s = f / (f + 2.0)
    square = s * s
    return multiply_add(s, multiply_add(square, polynomial(square, coefficients.LOG), -f), f)


def _add_multiple(k: Value, unit: Fraction, rest: Value) -> Value:
    high, low = format_of(k).split(unit)
    return fma(k, high, multiply_add(k, low, rest))


def with_limits(x: Value, logarithm: Value) -> Value:
    """`logarithm` where `x` is positive and finite, and elsewhere log's -inf, inf or NaN."""
    outside = select(x.equals(0.0), x.like(-math.inf), math.nan)
    return select(x > 0.0, select(x < math.inf, logarithm, x), outside)


def log(x: Value) -> Value:
    k, f = reduce_logarithm(x)
    return with_limits(x, _add_multiple(k, LN2, log_near_one(f)))


def log2(x: Value) -> Value:
    k, f = reduce_logarithm(x)
    return with_limits(x, multiply_add(log_near_one(f), float(1 / LN2), k))


def log10(x: Value) -> Value:
    k, f = reduce_logarithm(x)
    return with_limits(x, _add_multiple(k, LN2 / _LN10, log_near_one(f) * float(1 / _LN10)))


def _log1p(x: Value, doublings: Value | None = None) -> Value:
    """log((1 + x) * 2**doublings)"""
    rounded = x + 1.0
    field = _exponent_field(rounded)
    # f comes from x and not from the rounded sum. 2**-k may be subnormal, but not four times it.
    scale = with_exponent(2 * format_of(x).bias + 2 - field)
    f = multiply_add(x * scale, 0.25, multiply_add(scale, 0.25, -1.0))
    k = _unbiased(field, x)
    if doublings is not None:
        k += doublings
    return with_limits(rounded, _add_multiple(k, LN2, log_near_one(f)))


def log1p(x: Value) -> Value:
    return copysign(_log1p(x), x)


def _log1p_or_of_twice(x: Value, excess: Value) -> Value:
    """log(1 + excess), or log(2 x) for x so large that they agree and `excess` may overflow."""
    is_large = x > 2.0 ** format_of(x).fraction_bits
    return _log1p(select(is_large, x, excess), select(is_large, x.like(1.0), 0.0))


def asinh(x: Value) -> Value:
    size = fabs(x)
    excess = multiply_add(size, size / (sqrt(multiply_add(x, x, 1.0)) + 1.0), size)
    return copysign(_log1p_or_of_twice(size, excess), x)


def acosh(x: Value) -> Value:
    above = select(x < 1.0, math.nan, x - 1.0)
    return _log1p_or_of_twice(x, above + sqrt(multiply_add(above, above, above * 2.0)))


def atanh(x: Value) -> Value:
    size = fabs(x)
    return copysign(_log1p(size / (1.0 - size) * 2.0) * 0.5, x)
