"""The steps that math functions are made of, for either floating-point type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from anfora.llvm.code import DOUBLE, FLOAT, I32, I64, Value

LN2 = Fraction("0.693147180559945309417232121458176568075500134360255254120680")
PI = Fraction("3.141592653589793238462643383279502884197169399375105820974945")


@dataclass(frozen=True)
class Format:
    """An IEEE 754 binary format."""

    scalar: type[np.floating[Any]]
    integer: str
    """The LLVM integer type of the same width."""
    fraction_bits: int
    bias: int

    @property
    def tiny(self) -> float:
        """The least normal number."""
        return 2.0 ** (1 - self.bias)

    @property
    def rounder(self) -> float:
        """Adding this leaves the nearest integer in the low bits of the sum."""
        return 1.5 * 2.0**self.fraction_bits

    def split(self, number: Fraction, count: int = 2) -> list[float]:
        """Numbers of this type, each far below the last, that add up to `number`."""
        parts: list[float] = []
        for _ in range(count):
            parts.append(float(self.scalar(float(number - sum(map(Fraction, parts))))))
        return parts


_FORMATS = {FLOAT: Format(np.float32, I32, 23, 127), DOUBLE: Format(np.float64, I64, 52, 1023)}


def format_of(x: Value) -> Format:
    return _FORMATS[x.type]


def bits_of(x: Value) -> Value:
    return x.to("bitcast", format_of(x).integer)


def from_bits(bits: Value) -> Value:
    return bits.to("bitcast", FLOAT if bits.type == I32 else DOUBLE)


def shift_right(bits: Value, count: int) -> Value:
    """A logical shift, since AVX2 has no arithmetic shift of 64 bits."""
    return bits.code.binary("lshr", bits, bits.like(count))


def with_exponent(field: Value) -> Value:
    """The power of two whose exponent field is the low bits of `field`."""
    return from_bits(field << _FORMATS[FLOAT if field.type == I32 else DOUBLE].fraction_bits)


def fma(a: Value, b: Any, c: Any) -> Value:
    """a * b + c with one rounding, which the extra-precision steps rely on."""
    return a.code.intrinsic("fma", a, a.like(b), a.like(c))


def multiply_add(a: Value, b: Any, c: Any) -> Value:
    """a * b + c, fused only on processors where that is fast."""
    return a.code.intrinsic("fmuladd", a, a.like(b), a.like(c))


def fabs(x: Value) -> Value:
    return x.code.intrinsic("fabs", x)


def sqrt(x: Value) -> Value:
    return x.code.intrinsic("sqrt", x)


def copysign(size: Value, sign: Value) -> Value:
    return size.code.intrinsic("copysign", size, sign)


def select(condition: Value, if_true: Any, if_false: Any) -> Value:
    return condition.code.select(condition, if_true, if_false)


def at_most(x: Value, high: float) -> Value:
    """The lesser of `x` and `high`. NaN passes through."""
    return select(x > high, high, x)


def clamp(x: Value, low: float, high: float) -> Value:
    return at_most(select(x < low, low, x), high)


def is_moderate(size: Value) -> Value:
    """Whether a magnitude is far enough from overflow and underflow for a few steps to be safe."""
    format_ = format_of(size)
    return (size > format_.tiny * 2.0**format_.fraction_bits) & (size < 2.0 ** (format_.bias - 4))


def polynomial(x: Value, by_type: Mapping[str, Sequence[float]]) -> Value:
    """Evaluate at `x` the polynomial for its type, whose coefficients are lowest degree first.

    This is Estrin's scheme, whose chains are short. The constant is added last, for accuracy.
    """
    constant, *terms = map(x.like, by_type[x.type])
    power = x
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [multiply_add(high, power, low) for low, high in pairs] + unpaired
        power *= power
    return multiply_add(terms[0], x, constant)


def odd_series(x: Value, tail: Mapping[str, Sequence[float]]) -> Value:
    """x + x**3 * tail(x**2)"""
    square = x * x
    return multiply_add(x * square, polynomial(square, tail), x)
