"""Error functions, relatives of the gamma function, and complete elliptic integrals."""

from __future__ import annotations

import math
from fractions import Fraction

from anfora.llvm.code import Value
from anfora.llvm.vector_math import coefficients
from anfora.llvm.vector_math.exponentials import reduce_exponential, saturated
from anfora.llvm.vector_math.floats import (
    LN2,
    at_most,
    copysign,
    fabs,
    fma,
    format_of,
    multiply_add,
    polynomial,
    select,
    sqrt,
)
from anfora.llvm.vector_math.logarithms import log, log_near_one, reduce_logarithm

_DIGAMMA_ZERO = Fraction("1.4616321449683623412626595423257213284682")


def erf(x: Value) -> Value:
    """(1 - g) + g * (1 - erfcx(|x|)), where g = exp(-x**2). Neither term cancels near zero."""
    octave, excess = reduce_exponential(saturated(-(x * x)))
    first, second = octave.factors()
    scale = first * second
    complement = multiply_add(-scale, excess, 1.0 - scale)
    size = at_most(fabs(x), 6.0)
    t = size / (size + 3.0)
    rise = size * multiply_add(t, polynomial(t, coefficients.ERF), 2 / math.sqrt(math.pi))
    return copysign(multiply_add(octave.times_one_plus(excess), rise, complement), x)


def erfc(x: Value) -> Value:
    size = at_most(fabs(x), 28.0)
    t = (size - 3.0) / (size + 3.0)
    divisor = multiply_add(size, polynomial(t, coefficients.ERFC), 1.0)
    lost = fma(size, size, -(size * size))  # The exponential magnifies the square's rounding.
    octave, excess = reduce_exponential(saturated(-(x * x)))
    tail = octave.times_one_plus(multiply_add(-lost, excess + 1.0, excess)) / divisor
    return select(x < 0.0, 2.0 - tail, tail)


def lgamma(x: Value) -> Value:
    """Covers finite positive numbers. Others give NaN, and are left to the scalar routine."""
    k, f = reduce_logarithm(x)
    ln2, ln2_low = format_of(x).split(LN2)
    log_rest = multiply_add(k, ln2_low, log_near_one(f))

    # Up to 4, the zeros at 1 and 2 are factored out. Below 3/4, gamma(x) = gamma(x + 1) / x.
    is_small = x < 0.75
    above_one = select(is_small, x, x - 1.0)
    t = (above_one - 0.5) / (above_one + 2.5)
    near = above_one * (above_one - 1.0) / polynomial(t, coefficients.LGAMMA)
    near += select(is_small, -fma(k, ln2, log_rest), 0.0)

    inverse = x.like(1.0) / x
    series = polynomial(inverse * inverse, coefficients.STIRLING)
    rest = multiply_add(inverse, series, (math.log(2 * math.pi) - 1) / 2)
    far = multiply_add(x - 0.5, fma(k, ln2, -1.0) + log_rest, rest)
    is_covered = (x > 0.0) & (x < math.inf)
    return select(is_covered, select(x < 4.0, near, far), math.nan)


def digamma(x: Value) -> Value:
    """Covers positive numbers. Others give NaN, and are left to the scalar routine."""
    inverse = x.like(1.0) / x

    # Up to 4, the zero is factored out. Below 1, digamma(x) = digamma(x + 1) - 1 / x.
    is_small = x < 1.0
    zero, zero_low = format_of(x).split(_DIGAMMA_ZERO)
    past_zero = x - select(is_small, x.like(zero - 1.0), zero) - zero_low
    t = (past_zero - 0.5) / (past_zero + 3.5)
    near = past_zero / polynomial(t, coefficients.DIGAMMA) - select(is_small, inverse, 0.0)

    series = multiply_add(inverse, polynomial(inverse * inverse, coefficients.DIGAMMA_TAIL), -0.5)
    far = multiply_add(inverse, series, log(x))
    return select(x > 0.0, select(x < 4.0, near, far), math.nan)


def _complete_elliptic(m: Value, first: Value, second: Value) -> Value:
    """The integral of (first * cos**2 + second * sin**2) / sqrt(1 - m * sin**2), up to pi / 2.

    Gauss's transformation takes it to a smaller `m`, and has only positive terms. These steps cover
    m from 0 to 1 - 1e-8. Others give NaN, and are left to the scalar routine.
    """
    geometric, arithmetic = sqrt(complement := 1.0 - m), m.like(1.0)
    earlier, first = first, first + second
    for step in range(7):
        second = multiply_add(earlier, geometric, second) * 2.0
        product, arithmetic = geometric * arithmetic, geometric + arithmetic
        earlier, first = first, first + second / arithmetic
        geometric = sqrt(product) * 2.0 if step < 6 else geometric
    is_covered = (complement > 1e-8) & (m >= 0.0)
    return select(is_covered, first / arithmetic * (math.pi / 4), math.nan)


def ellipk(m: Value) -> Value:
    return _complete_elliptic(m, m.like(1.0), m.like(1.0))


def ellipe(m: Value) -> Value:
    return _complete_elliptic(m, m.like(1.0), 1.0 - m)


def ellipd(m: Value) -> Value:
    return _complete_elliptic(m, m.like(0.0), m.like(1.0))
