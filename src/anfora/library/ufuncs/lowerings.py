"""NumPy's and SciPy's ufuncs, as functions from nodes of one dtype to a node."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from anfora.ir import OPS, Constant, Node, constant_of
from anfora.ir.types import BOOL, FLOAT
from anfora.library.core import releases
from anfora.library.core.by_name import is_member
from anfora.library.ufuncs.complex_formulas import ON_COMPLEX
from anfora.library.ufuncs.special import SPECIAL, SPECIAL_ON_COMPLEX
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.differentiation.transforms import with_slopes_of
from anfora.ops.elementwise import arithmetic, transcendental
from anfora.ops.elementwise.arithmetic import cast, copysign
from anfora.ops.elementwise.divisors import gcd
from anfora.ops.elementwise.floats import float_bits, ldexp, nextafter
from anfora.ops.elementwise.logic import bitwise_xor, equal, not_equal, right_shift, where

Lowering = Callable[..., Node]
"""Builds a ufunc's result from its operands, which have one dtype."""

COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_MOST_MULTIPLIED_POWER = 16
_EACH_BYTE = 0x0101010101010101


def raised_to(x: Node, y: Node) -> Node:
    """`x ** y`. A small constant power is made of products, and a power of 0.5 is a square root."""
    exponent = constant_of(y)
    if exponent == 0.5:
        return transcendental.sqrt(x)
    if exponent not in range(-_MOST_MULTIPLIED_POWER, _MOST_MULTIPLIED_POWER + 1):
        return transcendental.power(x, y)
    if exponent < 0:
        return _product_power(1 / x, int(-exponent))
    return _product_power(x, int(exponent))


def _power(x: Node, y: Node) -> Node:
    if not releases.power_operator_is_the_ufunc():  # Only the operator takes square roots.
        if x.shape and constant_of(y) == 0.5:
            return where(equal(x, -math.inf), math.inf, raised_to(x, y) + 0.0)
        return raised_to(x, y)
    if x.dtype.kind != "f" or not x.shape or y.shape or constant_of(y) is not None:
        return raised_to(x, y)
    # NumPy takes the square root for a scalar exponent of 0.5, which differs at minus infinity.
    return where(equal(y, 0.5) & equal(x, -math.inf), math.nan, raised_to(x, y))


def _product_power(x: Node, exponent: int) -> Node:
    if exponent < 2:
        return x if exponent else broadcast_like(Constant(1, x.dtype), x)
    half = _product_power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _on_floats(lower: Lowering, otherwise: Lowering) -> Lowering:
    return lambda x: lower(x) if x.dtype.kind == "f" else otherwise(x)


def _always(answer: bool) -> Lowering:
    return lambda x: broadcast_like(Constant(answer), x)


def _truth(x: Node) -> Node:
    return cast(x, dtype=BOOL)


def _same(x: Node) -> Node:
    return x


def _heaviside(x: Node, at_zero: Node) -> Node:
    step = where(not_equal(x, x), math.nan, cast(x > 0, dtype=x.dtype))
    return where(equal(x, 0), at_zero, step)


def _logaddexp2(x: Node, y: Node) -> Node:
    is_second = x < y
    larger, smaller = where(is_second, y, x), where(is_second, x, y)
    gap = where(equal(x, y) & equal(abs(x), math.inf), 0, smaller - larger)
    return larger + transcendental.log1p(transcendental.exp2(gap)) * math.log2(math.e)


def _modf(x: Node) -> tuple[Node, Node]:
    whole = arithmetic.trunc(x)
    fraction = where(equal(abs(x), math.inf), 0, x - whole)
    return with_slopes_of(fraction, copysign(fraction, x)), whole


def _frexp(x: Node) -> tuple[Node, Node]:
    wide = cast(x, dtype=FLOAT)
    # A subnormal is scaled up first, so that its exponent shows in the exponent bits.
    is_tiny = abs(wide) < 2.0**-1022
    field = right_shift(float_bits(abs(where(is_tiny, wide * 2.0**54, wide))), 52)
    has_exponent = not_equal(field, 0) & not_equal(field, 0x7FF)
    exponent = where(has_exponent, field - where(is_tiny, 1022 + 54, 1022), 0)
    return ldexp(x, cast(-exponent, dtype=x.dtype)), cast(exponent, dtype=np.dtype(np.int32))


def _spacing(x: Node) -> Node:
    return nextafter(x, where(x < 0, -math.inf, Constant(math.inf, x.dtype))) - x


def _bitwise_count(x: Node) -> Node:
    """Adds up the bits in fields of 2, then 4, then 8, and then all those fields at once."""
    bits = cast(cast(abs(x), dtype=np.dtype(f"u{x.dtype.itemsize}")), dtype=np.dtype(np.uint64))
    for width, mask in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        bits = (bits & mask * _EACH_BYTE) + (right_shift(bits, width) & mask * _EACH_BYTE)
    return cast(right_shift(bits * _EACH_BYTE, 56), dtype=np.dtype(np.uint8))


WITH_TWO_OUTPUTS: dict[np.ufunc, Callable[..., tuple[Node, Node]]] = {
    np.divmod: lambda x, y: (x // y, x % y),
    np.modf: _modf,
    np.frexp: _frexp,
}
_LOWERINGS: dict[np.ufunc, Lowering] = {
    **{op.reference: op for op in OPS.values() if isinstance(op.reference, np.ufunc)},
    np.power: _power,
    np.float_power: transcendental.power,
    np.heaviside: _heaviside,
    np.logaddexp2: _logaddexp2,
    np.lcm: lambda x, y: abs(x) // gcd(x, y) * abs(y),
    np.ldexp: lambda x, exponent: ldexp(x, cast(exponent, dtype=x.dtype)),
    np.spacing: _spacing,
    np.bitwise_count: _bitwise_count,
    np.positive: _same,
    np.conjugate: _same,
    np.fabs: abs,
    np.reciprocal: lambda x: (
        1 / x if x.dtype.kind == "f" else cast(1 / cast(x, dtype=FLOAT), dtype=x.dtype)
    ),
    np.square: lambda x: x * x,
    np.greater: lambda x, y: OPS["less"](y, x),
    np.greater_equal: lambda x, y: OPS["less_equal"](y, x),
    np.logical_and: lambda x, y: _truth(x) & _truth(y),
    np.logical_or: lambda x, y: _truth(x) | _truth(y),
    np.logical_xor: lambda x, y: bitwise_xor(_truth(x), _truth(y)),
    np.logical_not: lambda x: ~_truth(x),
    np.isnan: lambda x: not_equal(x, x),
    np.isinf: _on_floats(lambda x: equal(abs(x), math.inf), _always(False)),
    np.isfinite: _on_floats(lambda x: abs(x) < math.inf, _always(True)),
    np.signbit: lambda x: copysign(1, x) < 0,
    np.floor: _on_floats(arithmetic.floor, _same),
    np.ceil: _on_floats(arithmetic.ceil, _same),
    np.trunc: _on_floats(arithmetic.trunc, _same),
    np.fmax: lambda x, y: where((x < y) | not_equal(x, x), y, x),
    np.fmin: lambda x, y: where((y < x) | not_equal(x, x), y, x),
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.radians: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.degrees: lambda x: x * (180 / math.pi),
}


def is_special(ufunc: np.ufunc) -> bool:
    """Whether it is SciPy's. Its lowering may then take unlike dtypes, and give a tuple."""
    return is_member(ufunc, "scipy.special") or is_member(ufunc, "scipy.special._ufuncs")


def lowering_of(ufunc: np.ufunc) -> Lowering | None:
    """The lowering of a ufunc for real operands, if it takes those. None if it is not supported."""
    if is_special(ufunc):
        name = ufunc.__name__
        return SPECIAL.get(name) or SPECIAL_ON_COMPLEX.get(name) or _LOWERINGS.get(ufunc)
    return _LOWERINGS.get(ufunc)


def complex_lowering_of(ufunc: np.ufunc) -> Lowering | None:
    special = SPECIAL_ON_COMPLEX.get(ufunc.__name__) if is_special(ufunc) else None
    return special or ON_COMPLEX.get(ufunc)


def numpy_ufuncs() -> list[np.ufunc]:
    return [*_LOWERINGS, *WITH_TWO_OUTPUTS]
