"""Operations on the representation of floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.ir import Op
from anfora.ir.op import COSTLY
from anfora.ir.types import FLOAT, INT, Tensor, Type, expect
from anfora.llvm.code import DOUBLE, I32, I64, Value
from anfora.ops.derivative_rules import ZERO, Slopes
from anfora.ops.elementwise.common import broadcast_shape, elementwise, formula, math_routine
from anfora.ops.samples import reals, sample

_WIDEST_SHIFT = 4096
"""An exponent that takes every float to zero or infinity, so larger ones are clamped to it."""


def _infer_bits(x: Any) -> Type:
    expect(x.dtype == FLOAT, "needs float64")
    return Tensor(INT, broadcast_shape([x]))


float_bits = elementwise(
    "float_bits",
    lambda x: x.view(np.int64),
    ZERO,
    formula(lambda x: x.to("bitcast", I64)),
    infer=_infer_bits,
    samples=lambda: [sample(reals(4, 5)), sample(-1.5)],
)
"""The int64 that has the bits of a float64."""

nextafter = elementwise(
    "nextafter",
    np.nextafter,
    Slopes(lambda x, y, z: 1.0, None),
    formula(lambda x, y: x.code.pure_call("nextafter" if x.type == DOUBLE else "nextafterf", x, y)),
    cost=COSTLY,
)


def _clamped_ldexp(x: Any, exponent: Any) -> Any:
    return np.ldexp(x, np.clip(exponent, -_WIDEST_SHIFT, _WIDEST_SHIFT).astype(np.int32))


def _scaled(x: Value, exponent: Value) -> Value:
    code = x.code
    highest = exponent.like(_WIDEST_SHIFT)
    clamped = code.intrinsic("maxnum", code.intrinsic("minnum", exponent, highest), -highest)
    return code.pure_call("ldexp", x, clamped.to("fptosi", I32))


ldexp: Op = elementwise(
    "ldexp",
    _clamped_ldexp,
    Slopes(lambda x, exponent, z: ldexp(1, exponent), None),
    math_routine("ldexp", _scaled),
    cost=COSTLY,
)
"""`x * 2 ** int(exponent)`. The exponent is a float, as operands have one dtype."""
