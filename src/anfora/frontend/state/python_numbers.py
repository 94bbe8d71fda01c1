"""Arithmetic on Python's own bools, ints and floats, which raises where NumPy's does not."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from anfora.frontend.state.checks import (
    BEYOND_64_BITS,
    beyond_64_bits,
    require,
    require_supported,
    throw,
)
from anfora.frontend.state.numbers import node_of, type_of
from anfora.frontend.state.values import Number, Value, is_huge, python_number
from anfora.ir import Constant, Node, Op, constant_of
from anfora.ir.types import BOOL, COMPLEX, FLOAT, INT
from anfora.library.ufuncs.complex_formulas import ON_COMPLEX
from anfora.library.ufuncs.lowerings import COMPARISONS, lowering_of, raised_to
from anfora.ops.arrays.creation import broadcast_like
from anfora.ops.elementwise import arithmetic
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.complex_numbers import parts_of_complex
from anfora.ops.elementwise.logic import equal, left_shift, not_equal, right_shift, where
from anfora.ops.elementwise.transcendental import power

_OVERFLOW_TESTS: dict[np.ufunc, Op] = {
    np.add: arithmetic.add_overflows,
    np.subtract: arithmetic.subtract_overflows,
    np.multiply: arithmetic.multiply_overflows,
}
_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_ON_BITS = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_ON_INTEGERS = (*_ON_BITS, np.left_shift, np.right_shift, np.invert)
_ON_COMPLEX = (
    *(np.add, np.subtract, np.multiply, np.divide, np.power),
    *(np.negative, np.positive, np.absolute, np.equal, np.not_equal),
)
_LOWEST, _EXACT = -(2**63), 2**53


def python_arithmetic(ufunc: np.ufunc, *values: Value) -> Value:
    """Apply the operator that `ufunc` stands for to Python numbers, with Python's errors."""
    kinds = {type_of(value)[0] for value in values}
    is_defined = ufunc in _ON_COMPLEX if COMPLEX in kinds else ufunc is not np.matmul
    if not is_defined or (FLOAT in kinds and ufunc in _ON_INTEGERS):
        throw(TypeError, f"unsupported operand type(s) for {ufunc.__name__}")
    if COMPLEX in kinds:
        return python_number(_complex_arithmetic(ufunc, *(node_of(x, COMPLEX) for x in values)))
    if ufunc in COMPARISONS and any(map(is_huge, values)):
        return python_number(compare_with_huge(ufunc, *values))
    if ufunc in COMPARISONS and kinds == {INT, FLOAT}:
        return python_number(_compare_exactly(ufunc, *values))
    is_negative_power = ufunc is np.power and isinstance(values[1], int) and values[1] < 0
    if FLOAT in kinds or ufunc is np.divide or is_negative_power:
        dtype = FLOAT
    else:
        dtype = BOOL if kinds == {BOOL} and ufunc in _ON_BITS else INT
    if dtype == INT and any(map(is_huge, values)):
        beyond_64_bits()
    nodes = [node_of(value, dtype) for value in values]
    if ufunc in _DIVISIONS:
        require(not_equal(nodes[1], 0), ZeroDivisionError, "division by zero")
    if ufunc is np.power:
        return python_number((_float_power if dtype == FLOAT else _integer_power)(*nodes))
    if dtype == INT:
        _check_integers(ufunc, *nodes)
    lower = lowering_of(ufunc)
    assert lower is not None
    return python_number(lower(*nodes))


def _complex_arithmetic(ufunc: np.ufunc, *nodes: Node) -> Node:
    is_nonzero = [cast(node, dtype=BOOL) for node in nodes]
    if ufunc is np.divide:
        require(is_nonzero[1], ZeroDivisionError, "complex division by zero")
    if ufunc is np.power:
        real, imaginary = parts_of_complex(nodes[1])
        is_defined = is_nonzero[0] | (equal(imaginary, 0) & ~(real < 0))
        require(is_defined, ZeroDivisionError, "0.0 to a negative or complex power")
    result = ON_COMPLEX[ufunc](*nodes)
    if ufunc in (np.power, np.absolute):
        are_finite = ON_COMPLEX[np.isfinite](nodes[0]) & ON_COMPLEX[np.isfinite](nodes[-1])
        is_infinite = ON_COMPLEX[np.isinf](cast(result, dtype=COMPLEX))
        require(~(is_infinite & are_finite), OverflowError, "result too large")
    return result


def _check_integers(ufunc: np.ufunc, x: Node, y: Node | None = None) -> None:
    if y is None:
        if ufunc in (np.negative, np.absolute):
            require_supported(not_equal(x, _LOWEST), OverflowError, BEYOND_64_BITS)
    elif ufunc in _OVERFLOW_TESTS:
        require_supported(~_OVERFLOW_TESTS[ufunc](x, y), OverflowError, BEYOND_64_BITS)
    elif ufunc is np.floor_divide:
        require_supported(not_equal(x, _LOWEST) | not_equal(y, -1), OverflowError, BEYOND_64_BITS)
    elif ufunc in (np.left_shift, np.right_shift):
        require(y >= 0, ValueError, "negative shift count")
        if ufunc is np.left_shift:
            require_supported(
                equal(right_shift(left_shift(x, y), y), x), OverflowError, BEYOND_64_BITS
            )


def _integer_power(x: Node, y: Node) -> Node:
    message = "an int to a negative power would be a float: write float(x) ** n"
    require_supported(y >= 0, ValueError, message)
    exact, estimate = raised_to(x, y), raised_to(cast(x, dtype=FLOAT), cast(y, dtype=FLOAT))
    # A result that wrapped is at least 2**64 from the true one.
    require_supported(
        abs(estimate - cast(exact, dtype=FLOAT)) < 2.0**63, OverflowError, BEYOND_64_BITS
    )
    return exact


def _float_power(x: Node, y: Node) -> Node:
    is_finite = (abs(x) < math.inf) & (abs(y) < math.inf)
    is_pole = (y < 0) & equal(x, 0) & (y > -math.inf)
    require(~is_pole, ZeroDivisionError, "0.0 cannot be raised to a negative power")
    is_complex = not_equal(arithmetic.floor(y), y) & (x < 0) & is_finite
    require_supported(
        ~is_complex, ValueError, "a negative number to a fractional power would be complex"
    )
    result = power(x, y) if constant_of(y) == 0.5 else raised_to(x, y)
    require(~(equal(abs(result), math.inf) & is_finite), OverflowError, "result too large")
    return result


def compare_with_huge(ufunc: np.ufunc, left: Value, right: Value) -> Node:
    """A comparison in which one side is a constant int beyond 64 bits.

    The other side is of floats, or of ints, all of which the constant's sign decides.
    """
    huge, other = (left, right) if is_huge(left) else (right, left)

    def outcome(huge_side: Any, other_side: Any) -> Any:
        return ufunc(*((huge_side, other_side) if huge is left else (other_side, huge_side)))

    if type_of(other)[0].kind != "f":
        return broadcast_like(Constant(outcome(np.sign(huge), 0)), node_of(other))
    x, compare = node_of(other), lowering_of(ufunc)
    assert compare is not None
    near = float(max(-sys.float_info.max, min(huge, sys.float_info.max)))
    by_floats = compare(*((near, x) if huge is left else (x, near)))
    return where(equal(x, near), bool(outcome(np.sign(huge - int(near)), 0)), by_floats)


def _compare_exactly(ufunc: np.ufunc, left: Value, right: Value) -> Node:
    """Compare an int with a float as Python does, without rounding the int."""
    compare = lowering_of(ufunc)
    assert compare is not None
    x, y = node_of(left, FLOAT), node_of(right, FLOAT)
    if any(not isinstance(v, Number) and abs(v) < _EXACT for v in (left, right)):
        return compare(x, y)
    # Where they round to one float, that is a whole number, and only 2**63 is beyond an int.
    i, j = (cast(node_of(value), dtype=INT) for value in (left, right))
    is_float_left = type_of(left)[0] == FLOAT
    tie = where(x >= 2.0**63, compare(int(is_float_left), int(not is_float_left)), compare(i, j))
    return where(equal(x, y), tie, compare(x, y))
