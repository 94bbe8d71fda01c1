"""The remainder of division towards zero, and common divisors."""

from __future__ import annotations

import numpy as np

from anfora.ir.op import COSTLY
from anfora.llvm.code import Value
from anfora.ops.derivative_rules import ZERO, Slopes
from anfora.ops.elementwise.arithmetic import rint
from anfora.ops.elementwise.common import INTEGERS, NUMBERS, by_kind, elementwise, formula


def _signed_rest(x: Value, y: Value) -> Value:
    # LLVM leaves both x % 0 and the lowest integer % -1 undefined.
    return x.code.binary("srem", x, x.code.select(y.equals(0) | y.equals(-1), 1, y))


def _unsigned_rest(x: Value, y: Value) -> Value:
    return x.code.binary("urem", x, x.code.select(y.equals(0), 1, y))


fmod = elementwise(
    "fmod",
    np.fmod,
    Slopes(lambda x, y, z: 1.0, lambda x, y, z: -rint((x - z) / y), flat=(1,)),
    by_kind(f="frem", i=formula(_signed_rest), u=formula(_unsigned_rest)),
    kinds=NUMBERS,
    cost=COSTLY,
)


def _euclid(x: Value, y: Value) -> Value:
    code = x.code
    larger, smaller = code.spill(x), code.spill(y)
    with code.loop(2 * int(x.type[1:])) as (_, done):  # Two steps at least halve the numbers.
        divisor = code.load(x.type, smaller)
        code.jump_if(divisor.equals(0), done)
        code.store(smaller, code.binary("urem", code.load(x.type, larger), divisor))
        code.store(larger, divisor)
    return code.load(x.type, larger)


gcd = elementwise(
    "gcd",
    np.gcd,
    ZERO,
    by_kind(
        i=lambda code, _, *args: code.inline(_euclid, *(code.select(x < 0, -x, x) for x in args)),
        u=lambda code, _, *args: code.inline(_euclid, *args),
    ),
    kinds=INTEGERS,
    cost=2 * COSTLY,
)
