"""Algebra that is exact for every float: NaN, infinities and the sign of zero included."""

from __future__ import annotations

import math

import numpy as np

from anfora.ir import Apply, Constant, Node
from anfora.ops.arrays.creation import broadcast, broadcast_like, stack
from anfora.ops.elementwise.arithmetic import (
    accumulate_n,
    add,
    cast,
    divide,
    multiply,
    negative,
    subtract,
)
from anfora.ops.elementwise.logic import where
from anfora.ops.elementwise.pinned import SCALINGS
from anfora.optimizer.patterns import X, Y, rule


@rule(multiply[X, 1], divide[X, 1])
def unit_factor(node: Apply, x: Node) -> Node:
    """x * 1  ->  x,  and  x / 1  ->  x"""
    return x


@rule(negative[negative[X]])
def double_negation(node: Apply, x: Node) -> Node:
    """-(-x)  ->  x"""
    return x


@rule(add[X, negative[Y]], subtract[X, negative[Y]])
def negated_operand(node: Apply, x: Node, y: Node) -> Node:
    """x + -y  ->  x - y,  and  x - -y  ->  x + y"""
    return subtract(x, y) if node.op is add else add(x, y)


@rule(divide[X, Y])
def divide_by_power_of_two(node: Apply, x: Node, y: Node) -> Node | None:
    """x / 4  ->  x * 0.25"""
    if not isinstance(y, Constant):
        return None
    fraction, exponent = math.frexp(y.value)
    return multiply(x, 1 / y.value) if abs(fraction) == 0.5 and abs(exponent) < 100 else None


def _before_broadcast(operand: Node) -> Node:
    """The smallest tensor that broadcasts to the operand."""
    while isinstance(operand, Apply):
        if operand.op is broadcast or (operand.op is stack and len(operand.args) == 1):
            operand = operand.args[0]
        elif operand.op.is_view and not (inner := _before_broadcast(operand.args[0])).shape:
            return inner
        else:
            break
    return operand


_SUNK_INTO = (add, subtract, multiply, divide, negative, accumulate_n, where, *SCALINGS)


@rule(*(op[...] for op in _SUNK_INTO))
def sink_broadcast(node: Apply) -> Node | None:
    """broadcast(x) * y  ->  x * y, so that work on a uniform value is done once."""
    if not node.shape or (operands := tuple(map(_before_broadcast, node.args))) == node.args:
        return None
    return broadcast_like(node.op(*operands, **node.attrs), node)


@rule(cast[cast[X]])
def widen_and_back(node: Apply, x: Node) -> Node | None:
    """A cast to a wider dtype and back does nothing."""
    between = node.args[0].dtype
    is_lossless = x.dtype.kind == between.kind and np.can_cast(x.dtype, between)
    return x if is_lossless and x.dtype == node.dtype else None
