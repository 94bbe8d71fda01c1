"""The products with which a derivative passes a value that is pinned at zero or at infinity.

Note [Pinned values]

One operand *pins* an op's result if it makes that result independent of the other. A dose of zero
stays zero in `dose / k`, whatever `k` is. So `(dose / k) ** 0.8` has slope zero in `k`, although
the chain rule multiplies that zero by an infinite slope.

Going forward the zero comes first, and `scale` keeps it. Going back the infinity comes first. It
travels as a cotangent until it meets the op that pins the value, where it is dropped for `k` and
handed on to `dose`. If `dose` moves after all, its derivative is thus still infinite.

`k / dose` is the mirror image: it stays infinite, and `1 / (1 + k / dose)` is constant. Going back
the zero comes first. Going forward the pinned infinity gets the tangent zero. An infinity with a
finite tangent is pinned too, since one at a pole has an infinite tangent.

A product of two zeros that both move pins neither, or `cbrt(x * x * x)` would get the slope zero.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op, constant_of
from anfora.llvm.code import Code, Value
from anfora.ops.derivative_rules import Slopes
from anfora.ops.elementwise.arithmetic import scale, scale_each
from anfora.ops.elementwise.common import elementwise
from anfora.ops.samples import reals, sample


def is_dropped(d: Any, own: Any, other: Any, *, forward: bool) -> Any:
    """Where `scale_pinned` is zero, for the arrays of NumPy or of JAX."""
    stays_infinite = (abs(other) == math.inf) & (abs(d) < math.inf) & forward
    return (d == 0) | ((own != 0) & ((other == 0) | stays_infinite))


def _emit(code: Code, node: Apply, d: Value, slope: Value, own: Value, other: Value) -> Value:
    pins = other.equals(0)
    if node.attrs["forward"]:
        is_infinite = code.intrinsic("fabs", other).equals(math.inf)
        pins |= is_infinite & (code.intrinsic("fabs", d) < math.inf)
    return code.select(d.equals(0) | (own.differs(0) & pins), 0, d * slope)


def _fold(d: Node, slope: Node, own: Node, other: Node, *, forward: bool) -> Node | None:
    known = constant_of(other)
    never_pins = (known and math.isfinite(known)) or (own is other and not forward)
    has_whole_shape = not (own.shape or other.shape) or d.shape == slope.shape == own.shape
    return scale(d, slope) if never_pins and has_whole_shape else None


class _PinnedSlopes(Slopes):
    def apply(self, node: Apply, operand: int, d: Node) -> Node | None:
        if operand == 0:
            return scale_pinned(d, *node.args[1:], **node.attrs)
        return scale_each(d, node.args[0]) if operand == 1 else None


scale_pinned: Op = elementwise(
    "scale_pinned",
    lambda d, slope, own, other, forward: np.where(
        is_dropped(d, own, other, forward=forward), 0, d * slope
    ),
    _PinnedSlopes(lambda d, slope, *_: slope, lambda d, *_: d, None, None),
    _emit,
    arity=4,
    infer=lambda *types, forward: scale.infer(scale.infer(*types[:2]), scale.infer(*types[2:])),
    fold=_fold,
    samples=lambda: [
        sample(reals(4, 5), reals(1, 5), reals(4, 5, seed=1), 0.5, forward=forward)
        for forward in (False, True)
    ],
)
"""(d, slope, own, other) -> `scale(d, slope)`, but zero where `other` pins an op's result.

`own` and `other` are that op's operands, and `slope` is its slope in `own`. `forward` says that `d`
is a tangent.
"""

product_or_zero = elementwise(
    "product_or_zero",
    scale.reference,
    Slopes(
        *scale.derivative.slopes,
        joint=scale.derivative.joint,
        term=lambda n, t, zero, factor: scale_each(zero, t) if n else scale(t, factor),
    ),
    scale.emit,
)
"""As `scale`, for a slope such as that of `x * log(x)`, where zero times infinity is zero.

Ordinary programs meet that case, so speculation never makes this a plain product.
"""

SCALINGS = (scale, scale_each, scale_pinned)
"""The products of a tangent or a cotangent, which is their first operand, with their second."""
