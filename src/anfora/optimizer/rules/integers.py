"""Removes the tests on integers that their ranges decide, which is most checks of bounds."""

from __future__ import annotations

from anfora.analysis.bounds import is_less
from anfora.analysis.ranges import MOST_STEP, fits, interval, is_counter, unwrapped
from anfora.ir import Apply, Constant, Node, constant_of
from anfora.ir.types import INT, scalar
from anfora.ops.elementwise import arithmetic
from anfora.ops.elementwise.arithmetic import negative
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import less, less_equal
from anfora.optimizer.patterns import X, Y, rule

_TESTED = {
    arithmetic.add_overflows: arithmetic.add,
    arithmetic.subtract_overflows: arithmetic.subtract,
    arithmetic.multiply_overflows: arithmetic.multiply,
}
"""The arithmetic that each test for overflow is about."""


def _are_integers(x: Node, y: Node) -> bool:
    return bool(x.type == y.type == scalar(INT))


@rule(less[X, Y], less_equal[X, Y])
def decided_comparison(node: Apply, x: Node, y: Node) -> Node | None:
    """A comparison of integers is a constant, if their ranges or a loop's count decide it."""
    if not _are_integers(x, y):
        return None
    (x_low, x_high), (y_low, y_high), gap = interval(x), interval(y), int(node.op is less)
    if x_high + gap <= y_low or is_less(x, y, gap):
        return Constant(True)
    if isinstance(x, Apply) and x.op is negative and y_low >= 0:  # The lower bound of an index.
        return Constant(True) if is_less(y, x.args[0], 1) else None
    return Constant(False) if x_low + gap > y_high else None


@rule(maximum[X, Y])
def decided_maximum(node: Apply, x: Node, y: Node) -> Node | None:
    """The maximum of integers whose ranges do not overlap is the larger."""
    return x if _are_integers(x, y) and interval(x)[0] >= interval(y)[1] else None


@rule(minimum[X, Y])
def decided_minimum(node: Apply, x: Node, y: Node) -> Node | None:
    """The minimum of integers whose ranges do not overlap is the smaller."""
    return x if _are_integers(x, y) and interval(x)[1] <= interval(y)[0] else None


@rule(*(test[X, Y] for test in _TESTED))
def no_overflow(node: Apply, x: Node, y: Node) -> Node | None:
    """Arithmetic on integers of small enough ranges cannot overflow. Nor can a count."""
    is_safe = _are_integers(x, y) and fits(unwrapped(_TESTED[node.op], interval(x), interval(y)))
    step = constant_of(y) if node.op is not arithmetic.multiply_overflows else None
    is_counted = step is not None and abs(step) <= MOST_STEP and is_counter(x)
    return Constant(False) if is_safe or is_counted else None
