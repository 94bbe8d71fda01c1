"""The functions of `math` that make no rounding error, or only one at the end."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.library.core.intrinsics import require
from anfora.library.core.registry import Array, implements
from anfora.library.python.math_module import as_real

_MOST_PARTIALS = 2100
"""The most partial sums that `fsum` needs. They do not overlap, so one for each binary place."""
_BEYOND_ANY_EXPONENT = 2200


def _division_operands(x: Any, y: Any) -> tuple[Any, Any]:
    x, y = as_real(x), as_real(y)
    is_defined = (np.isfinite(x) & (y != 0)) | np.isnan(x) | np.isnan(y)
    require(is_defined, ValueError, "math domain error")
    return x, y


@implements(math.fmod)
def fmod(x: Any, y: Any, /) -> float:
    return float(np.fmod(*_division_operands(x, y)))


@implements(math.remainder)
def remainder(x: Any, y: Any, /) -> float:
    x, y = _division_operands(x, y)
    side, period = np.copysign(1.0, x), np.abs(y)
    # Taking away an even multiple first leaves a tie to go to the even quotient.
    rest = np.fmod(side * x, 2 * period)
    if 2 * rest > period:
        rest -= period
        if 2 * rest >= period:
            rest -= period
    return float(side * rest)


@implements(math.modf)
def modf(x: Any, /) -> tuple[float, float]:
    fraction, whole = np.modf(as_real(x))
    return float(fraction), float(whole)


@implements(math.frexp)
def frexp(x: Any, /) -> tuple[float, int]:
    fraction, exponent = np.frexp(as_real(x))
    return float(fraction), int(exponent)


@implements(math.ldexp)
def ldexp(x: Any, i: Any, /) -> float:
    require(isinstance(i, int), TypeError, "Expected an int as second argument to ldexp.")
    x = as_real(x)
    result = np.ldexp(x, max(min(i, _BEYOND_ANY_EXPONENT), -_BEYOND_ANY_EXPONENT))
    require(np.isfinite(result) | ~np.isfinite(x), OverflowError, "math range error")
    return float(result)


@implements(math.ulp)
def ulp(x: Any, /) -> float:
    x = np.abs(as_real(x))
    above = np.nextafter(x, np.inf)
    return float(above - x if np.isfinite(above) else x - np.nextafter(x, 0.0))


def _sum_and_error(x: Any, y: Any) -> tuple[Any, Any]:
    large, small = (y, x) if abs(x) < abs(y) else (x, y)
    total = large + small
    return total, small - (total - large)


def _grow(partials: Array, count: int, x: Any) -> int:
    """Add `x` to the exact sum that ascending partials hold. Gives their new number."""
    kept = 0
    for k in range(count):
        x, error = _sum_and_error(x, partials[k])
        if error != 0:
            partials[kept] = error
            kept += 1
    require(np.isfinite(x), OverflowError, "intermediate overflow in fsum")
    partials[kept] = x  # Even a zero, which may have a slope.
    return kept + 1


def _rounded_sum(partials: Array, count: int) -> Any:
    total = error = np.float64(0)
    while count and error == 0:
        count -= 1
        total, error = _sum_and_error(total, partials[count])
    # What looks like a tie is none if the smaller partials lean the same way.
    if count and (error < 0) == (partials[count - 1] < 0):
        if (total + 2 * error) - total == 2 * error:
            total += 2 * error
    return total


@implements(math.fsum)
def fsum(seq: Any, /) -> float:
    partials, count = np.empty(_MOST_PARTIALS), 0
    special = infinities = np.float64(0)
    for item in seq:
        x = as_real(item)
        if np.isfinite(x):
            count = _grow(partials, count, x)
        else:
            special, infinities, count = special + x, infinities + (x if np.isinf(x) else 0.0), 0
    require(not np.isnan(infinities), ValueError, "-inf + inf in fsum")
    return float(_rounded_sum(partials, count) if special == 0 else special)
