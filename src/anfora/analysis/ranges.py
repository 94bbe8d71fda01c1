"""Bounds on 64-bit integers, found by looking a few definitions back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from anfora.analysis.nesting import site_of
from anfora.ir import Apply, Constant, Node, Parameter
from anfora.ir.types import INT
from anfora.ops.arrays.sizes import dim
from anfora.ops.control import loop
from anfora.ops.elementwise.arithmetic import add, multiply, subtract
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import where

Interval = tuple[int, int]
"""The least and the greatest value, both included."""

EVERYTHING: Interval = (-(2**63), 2**63 - 1)
_SIZES: Interval = (0, 2**56)
_DEPTH = 7


_COUNTS: dict[Node, Node] = {}
"""For the trip number of each loop that is being built, a bound on that loop's count."""


@contextmanager
def counting(trip: Node, count: Node) -> Iterator[None]:
    """Let `interval` know that `trip < count` in a body whose loop is not yet built."""
    _COUNTS[trip] = count
    try:
        yield
    finally:
        del _COUNTS[trip]


def interval(node: Node, depth: int = _DEPTH) -> Interval:
    """The least and greatest value that an integer scalar can have."""
    if isinstance(node, Constant):
        return int(node.value), int(node.value)
    if not depth or node.dtype != INT:
        return EVERYTHING
    if isinstance(node, Parameter):
        site, count = site_of(node.graph), _COUNTS.get(node)
        if site is not None and site.op is loop and node is node.graph.parameters[0]:
            count = site.args[0]
        if count is not None:
            return 0, max(interval(count, depth - 1)[1] - 1, 0)
    elif isinstance(node, Apply):
        if node.op is dim:
            return _SIZES
        if node.op in (add, subtract, multiply, maximum, minimum, where):
            exact = unwrapped(node.op, *(interval(arg, depth - 1) for arg in node.args[-2:]))
            return exact if fits(exact) else EVERYTHING
    return EVERYTHING


def unwrapped(op: object, x: Interval, y: Interval) -> Interval:
    """The bounds of an op's result if it could not wrap around."""
    if op is add:
        return x[0] + y[0], x[1] + y[1]
    if op is subtract:
        return x[0] - y[1], x[1] - y[0]
    if op is multiply:
        products = [a * b for a in x for b in y]
        return min(products), max(products)
    low, high = (min, max) if op is where else (max, max) if op is maximum else (min, min)
    return low(x[0], y[0]), high(x[1], y[1])


def fits(bounds: Interval) -> bool:
    """Whether an i64 holds all these values."""
    return EVERYTHING[0] <= bounds[0] and bounds[1] <= EVERYTHING[1]


def is_below_by_count(small: Node, large: Node, margin: int) -> bool:
    """Whether `small + margin <= large`, since `small` follows a trip and `large` its loop's count.

    That is so of `i + 1 < n` within `for i in range(n - 1)`.
    """
    trip, ahead = _with_offset(small)
    if not isinstance(trip, Parameter) or trip is not trip.graph.parameters[0]:
        return False
    if (site := site_of(trip.graph)) is None or site.op is not loop:
        return False
    limit, beyond = _with_offset(large)
    bounds = [site.args[0]]
    for bound in bounds:  # Each is greater than the trip.
        if isinstance(bound, Apply) and bound.op is minimum:
            bounds += bound.args
        elif isinstance(bound, Apply) and bound.op is maximum and Constant(0) in bound.args:
            bounds += bound.args[bound.args[0] == Constant(0) :][:1]
        base, offset = _with_offset(bound)
        if base is limit and offset - 1 + ahead + margin <= beyond:
            return True
    return False


def _with_offset(node: Node) -> tuple[Node, int]:
    """An integer as another plus a constant, which is too small for any real count to wrap."""
    offset = 0
    while isinstance(node, Apply) and node.op in (add, subtract):
        first, second = node.args
        if node.op is add and isinstance(first, Constant):
            first, second = second, first
        if not isinstance(second, Constant) or abs(int(second.value)) > _SIZES[1]:
            break
        offset += int(second.value) * (1 if node.op is add else -1)
        node = first
    return node, offset
