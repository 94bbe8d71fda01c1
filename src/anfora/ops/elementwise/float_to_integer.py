"""What a cast to an integer gives for NaN, infinities and other floats that do not fit.

C leaves that undefined, so NumPy's result depends on the processor and on the compiler that built
it. Each converts exactly to an integer of 32 or 64 bits, which then wraps, and gives constants
beyond that range. The range and the constants are found by asking NumPy.

NumPy's vectorised loops may differ again from its scalar one, which is the one that is followed.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from anfora.ir.types import DType
from anfora.llvm.code import I32, I64, Value, register_type


class Conversion(NamedTuple):
    """Floats between `low` and `high`, both excluded, are truncated and then wrap around."""

    low: float
    high: float
    below: int
    above: int
    of_nan: int


@cache
def numpy_conversion(source: DType, target: DType) -> Conversion:
    def converted(number: float) -> int:
        with np.errstate(invalid="ignore"):
            return int(np.array([number], source).astype(target)[0])

    def wraps_beyond(bound: float) -> bool:
        following = np.nextafter(source.type(bound), source.type(2 * bound))
        number = float(max(following, source.type(bound + math.copysign(1, bound)), key=abs))
        return (converted(number) - int(number)) % (1 << 8 * target.itemsize) == 0

    low = next((x for x in (-1.0, -(2.0**31)) if not wraps_beyond(x)), -(2.0**63))
    high = next((x for x in (2.0**31, 2.0**32, 2.0**63) if not wraps_beyond(x)), 2.0**64)
    return Conversion(low, high, *map(converted, (-math.inf, math.inf, math.nan)))


def emit_conversion(x: Value, source: DType, target: DType) -> Value:
    code, type_, rule = x.code, register_type(target), numpy_conversion(source, target)
    exact = x.to("fptosi", I32 if max(-rule.low, rule.high) <= 2.0**31 else I64)
    if rule.high > 2.0**63:
        exact = code.select(x < 2.0**63, exact, x.to("fptoui", I64))
    if exact.type != type_:
        exact = exact.to("trunc", type_)
    beyond = code.select(x > 0, exact.like(rule.above), rule.below)
    beyond = code.select(x.equals(x), beyond, rule.of_nan)
    return code.select((x > rule.low) & (x < rule.high), exact, beyond)
