"""Exponentials and hyperbolic functions."""

from __future__ import annotations

from dataclasses import dataclass

from anfora.llvm.code import Value
from anfora.llvm.vector_math import coefficients
from anfora.llvm.vector_math.floats import (
    LN2,
    at_most,
    bits_of,
    clamp,
    copysign,
    fabs,
    fma,
    format_of,
    multiply_add,
    polynomial,
    select,
    shift_right,
    with_exponent,
)


@dataclass(frozen=True)
class Octave:
    """The integer k of a result that is near 2**k."""

    k: Value
    _twice_biased: Value
    """Its low bits are k plus twice the exponent bias, so that each half has one bias."""

    @classmethod
    def nearest(cls, x: Value, factor: float) -> Octave:
        """The octave whose k is the integer nearest to `x * factor`."""
        offset = format_of(x).rounder + 2 * format_of(x).bias
        shifted = multiply_add(x, factor, offset)
        return cls(shifted - offset, bits_of(shifted))

    def power(self, less: int = 0) -> Value:
        """2**(k - less), which must be a normal number."""
        return with_exponent(self._twice_biased - (format_of(self.k).bias + less))

    def factors(self) -> tuple[Value, Value]:
        """Two factors of 2**k, which reach both the subnormals and infinity."""
        half = shift_right(self._twice_biased, 1)
        return with_exponent(half), with_exponent(self._twice_biased - half)

    def times_one_plus(self, excess: Value) -> Value:
        """2**k * (1 + excess)"""
        first, second = self.factors()
        return multiply_add(excess, first, first) * second


def saturated(x: Value, unit: float = float(LN2)) -> Value:
    """`x`, clamped to just beyond where 2**(x / unit) rounds to zero and to infinity."""
    format_ = format_of(x)
    return clamp(x, -(format_.bias + format_.fraction_bits + 2) * unit, (format_.bias + 1.2) * unit)


def reduce_exponential(x: Value) -> tuple[Octave, Value]:
    """(k, e) with exp(x) = 2**k * (1 + e)."""
    octave, (high, low) = Octave.nearest(x, float(1 / LN2)), format_of(x).split(LN2)
    r = multiply_add(octave.k, -low, fma(octave.k, -high, x))
    return octave, multiply_add(r * r, polynomial(r, coefficients.EXP), r)


def exp(x: Value) -> Value:
    octave, excess = reduce_exponential(saturated(x))
    return octave.times_one_plus(excess)


def exp2(x: Value) -> Value:
    x = saturated(x, 1.0)
    octave = Octave.nearest(x, 1.0)
    r = x - octave.k
    return octave.times_one_plus(r * polynomial(r, coefficients.EXP2))


def _unless_tiny(x: Value, result: Value) -> Value:
    """`result`, but `x` itself where that is tiny: scaled steps would lose subnormals and -0."""
    return select(fabs(x) < 2.0 ** -(format_of(x).fraction_bits + 2), x, result)


def expm1(x: Value) -> Value:
    octave, excess = reduce_exponential(clamp(x, -40.0, (format_of(x).bias + 1.2) * float(LN2)))
    half = octave.power(less=1)
    return _unless_tiny(x, multiply_add(half, excess, half - 0.5) * 2.0)


def _quarter_exponential(x: Value) -> tuple[Value, Value]:
    """(s, e) with exp(|x|) / 4 = s * (1 + e), which is finite for as long as cosh(x) is."""
    octave, excess = reduce_exponential(at_most(fabs(x), (format_of(x).bias + 2.2) * float(LN2)))
    return octave.power(less=2), excess


def sinh(x: Value) -> Value:
    scale, excess = _quarter_exponential(x)
    quarter = multiply_add(scale, excess, scale - 0.25)  # expm1(|x|) / 4
    size = multiply_add(quarter / (quarter + 0.25), 0.5, quarter * 2.0)
    return _unless_tiny(x, copysign(size, x))


def cosh(x: Value) -> Value:
    scale, excess = _quarter_exponential(x)
    quarter = multiply_add(scale, excess, scale)
    return multiply_add(quarter, 2.0, x.like(0.125) / quarter)


def tanh(x: Value) -> Value:
    octave, excess = reduce_exponential(at_most(fabs(x), 20.0) * 2.0)
    scale = octave.power()
    grown = multiply_add(scale, excess, scale - 1.0)  # expm1(2 |x|)
    return copysign(grown / (grown + 2.0), x)
