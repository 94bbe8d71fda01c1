"""Powers, roots, exponentials and trigonometry."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anfora.ir import Apply, Node, Op
from anfora.ir.op import COSTLY
from anfora.llvm.code import Code, Value
from anfora.llvm.externals import find_ufunc
from anfora.llvm.vector_math.lanes import fill_gaps
from anfora.ops.derivative_rules import Pinning, Slopes
from anfora.ops.differentiation.transforms import stop_gradient
from anfora.ops.elementwise.arithmetic import DIVISION_COST
from anfora.ops.elementwise.common import NUMBERS, by_kind, elementwise, libm
from anfora.ops.elementwise.extrema import maximum
from anfora.ops.elementwise.logic import equal, where
from anfora.ops.elementwise.pinned import product_or_zero
from anfora.ops.samples import NEAR_ZERO, points

_POSITIVE, _WITHIN_ONE = (0.1, 3.0), (-0.9, 0.9)


def c_function(
    reference: Any,
    c_name: str,
    *slopes: Callable[..., Node],
    flat: tuple[int, ...] = (),
    is_steep: bool = False,
    **facts: Any,
) -> Op:
    """Declares the op for a ufunc that libm has as `c_name`. See `Slopes` for its derivative."""
    rule, emit = Slopes(*slopes, flat=flat, is_steep=is_steep), libm(c_name)
    return elementwise(reference.__name__, reference, rule, emit, cost=COSTLY, **facts)


sqrt = elementwise(
    "sqrt",
    np.sqrt,
    Slopes(lambda x, y: 0.5 * (1 / y)),
    by_kind(f="llvm.sqrt"),
    domain=_POSITIVE,
    cost=2 * DIVISION_COST,
)
cbrt = c_function(np.cbrt, "cbrt", lambda x, y: 1 / (3 * y * y))
exp = c_function(np.exp, "exp", lambda x, y: y, flat=(0,), is_steep=True)
exp2 = c_function(np.exp2, "exp2", lambda x, y: y * math.log(2), flat=(0,), is_steep=True)
expm1 = c_function(
    np.expm1,
    "expm1",
    lambda x, y: exp(x),
    flat=(0,),
    is_steep=True,
    special_samples=points(*NEAR_ZERO),
)
log = c_function(np.log, "log", lambda x, y: 1 / x, domain=_POSITIVE)
log2 = c_function(np.log2, "log2", lambda x, y: 1 / math.log(2) / x, domain=_POSITIVE)
log10 = c_function(np.log10, "log10", lambda x, y: 1 / math.log(10) / x, domain=_POSITIVE)
log1p = c_function(
    np.log1p,
    "log1p",
    lambda x, y: 1 / (1 + x),
    domain=_WITHIN_ONE,
    special_samples=points(*NEAR_ZERO),
)

sin: Op = c_function(np.sin, "sin", lambda x, y: cos(x))
cos: Op = c_function(np.cos, "cos", lambda x, y: -sin(x))
tan = c_function(np.tan, "tan", lambda x, y: 1 + y * y, domain=_WITHIN_ONE)
arcsin = c_function(np.arcsin, "asin", lambda x, y: 1 / sqrt(1 - x * x), domain=_WITHIN_ONE)
arccos = c_function(np.arccos, "acos", lambda x, y: -1 / sqrt(1 - x * x), domain=_WITHIN_ONE)
arctan = c_function(np.arctan, "atan", lambda x, y: 1 / (1 + x * x), flat=(0,))


def _over_squared_radius(leg: Node, x: Node, y: Node) -> Node:
    """`leg / (x * x + y * y)`, in units in which the squares neither overflow nor vanish."""
    unit = 1 / maximum(abs(stop_gradient(x)), abs(stop_gradient(y)))
    x, y = x * unit, y * unit
    return leg * unit * (unit / (x * x + y * y))


arctan2 = c_function(
    np.arctan2,
    "atan2",
    lambda y, x, z: _over_squared_radius(x, x, y),
    lambda y, x, z: -_over_squared_radius(y, x, y),
    flat=(0, 1),
    special_samples=points((0, 1), (1, 0), (1e-20, 1e-20), (1e200, 1e200)),
)
hypot = c_function(
    np.hypot,
    "hypot",
    lambda x, y, z: where(equal(z, 0), 0, x / z),
    lambda x, y, z: where(equal(z, 0), 0, y / z),
)

sinh: Op = c_function(np.sinh, "sinh", lambda x, y: cosh(x), is_steep=True)
cosh: Op = c_function(np.cosh, "cosh", lambda x, y: sinh(x), is_steep=True)
tanh = c_function(
    np.tanh, "tanh", lambda x, y: 1 - y * y, flat=(0,), special_samples=points(*NEAR_ZERO, 800)
)
arcsinh = c_function(
    np.arcsinh, "asinh", lambda x, y: 1 / hypot(x, 1), special_samples=points(0, 1e200)
)
arccosh = c_function(
    np.arccosh,
    "acosh",
    lambda x, y: 1 / (sqrt(x - 1) * sqrt(x + 1)),
    domain=(1.1, 3.0),
    special_samples=points(1 + 1e-9, 1e200),
)
arctanh = c_function(np.arctanh, "atanh", lambda x, y: 1 / (1 - x * x), domain=_WITHIN_ONE)


def _integer_power(base: Value, exponent: Value) -> Value:
    code = base.code
    result, square = code.spill(base.like(1)), code.spill(base)
    rest = code.spill(exponent)
    with code.loop(int(base.type[1:])) as (_, done):
        bits, factor = code.load(base.type, rest), code.load(base.type, square)
        code.jump_if(bits.equals(0), done)
        product = code.load(base.type, result)
        code.store(result, code.select((bits & 1).equals(1), product * factor, product))
        code.store(square, factor * factor)
        code.store(rest, code.binary("lshr", bits, bits.like(1)))
    return code.load(base.type, result)


def _power_reference(x: Any, y: Any) -> Any:
    if x.dtype.kind != "i":
        return np.power(x, y)
    unsigned = f"u{x.dtype.itemsize}"  # NumPy raises on a negative exponent; this op is total.
    return np.power(x.astype(unsigned), y.astype(unsigned)).astype(x.dtype)


def _emit_power_slope(code: Code, node: Apply, x: Value, y: Value) -> Any:
    raised: Any = power.emit
    lower = code.select(y.equals(0), 1, y - 1)
    value = raised(code, node, x, y)  # LLVM merges this with the power that it is the slope of.
    size = code.intrinsic("fabs", value)
    is_normal = (size >= float(np.finfo(node.dtype).tiny)) & (size < math.inf) & x.differs(0)
    if code.access_group:  # A vector loop has no branches. A zero base is no rarity there.
        at_zero = code.select(x.equals(0) & (lower > 0), x.like(0), math.nan)
        known = code.select(is_normal, value / x, at_zero)
        return y * fill_gaps(
            "pow", lambda *args: args[0].code.pure_call("pow", *args), known, x, lower
        )
    quotient = code.spill(value / x)
    with code.when(~is_normal, rarely=True):
        code.store(quotient, raised(code, node, x, lower))
    return y * code.load(x.type, quotient)


power_slope: Op = elementwise(
    "power_slope",
    lambda x, y: y * np.power(x, np.where(y == 0, y + 1, y - 1)),
    Slopes(
        lambda x, y, z: product_or_zero(y, power_slope(x, y - 1)),
        lambda x, y, z: power(x, y - 1) + product_or_zero(z, log(x)),
    ),
    _emit_power_slope,
    domain=_POSITIVE,
    cost=COSTLY,
    special_samples=points((2, 0), (2, 1), (1, 2)),
)
"""The slope of `x ** y` in `x`."""


def _slope_in_exponent(x: Node, y: Node, z: Node) -> Node:
    """The slope of `z = x ** y` in `y`. That of `0 ** y` is zero, even where it jumps."""
    return product_or_zero(where(equal(x, 0) & (y <= 0), 0, z), log(x))


power: Op = elementwise(
    "power",
    _power_reference,
    Pinning(lambda x, y, z: power_slope(x, y), _slope_in_exponent, flat=(1,), is_steep=True),
    by_kind(f=libm("pow"), iu=lambda code, _, x, y: code.inline(_integer_power, x, y)),
    kinds=NUMBERS,
    domain=_POSITIVE,
    cost=2 * COSTLY,
    special_samples=points((2, 0), (2, 1e-17), (1, 1), (1e-9, 2)),
)


def _gap(x: Node, y: Node) -> Node:
    """`x - y`, but zero for equal infinities."""
    return where(equal(x, y) & equal(abs(x), math.inf), 0, x - y)


def _share(gap: Node) -> Node:
    """1 / (1 + exp(-gap)), from the same exponential as `logaddexp` and without overflow."""
    small = exp(-abs(gap))
    return where(gap < 0, small, 1) / (1 + small)


logaddexp = elementwise(
    "logaddexp",
    np.logaddexp,
    Slopes(
        lambda x, y, z: logistic(_gap(x, y)), lambda x, y, z: logistic(-_gap(x, y)), flat=(0, 1)
    ),
    None,
    expand=lambda x, y: maximum(x, y) + log1p(exp(-abs(_gap(x, y)))),
    cost=2 * COSTLY,
    special_samples=points((0, 0), (1e-17, 0), (800, 800), (0, 800), (1, -math.inf)),
)
logistic: Op = elementwise(
    "logistic",
    lambda x: find_ufunc("scipy.special.expit")(x),
    Slopes(lambda x, y: y * logistic(-x), flat=(0,)),
    None,
    expand=_share,
    cost=COSTLY,
    special_samples=points(*NEAR_ZERO, 800, -800),
)
"""`1 / (1 + exp(-x))`, which is SciPy's `expit`."""
