"""Bounds on 64-bit integers, found by looking a few definitions back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from anfora.analysis.nesting import regions_of, site_of
from anfora.ir import Apply, Constant, Node, Parameter
from anfora.ir.types import INT
from anfora.ops.arrays.sizes import dim
from anfora.ops.containers import tuple_getitem
from anfora.ops.control import call, loop, switch
from anfora.ops.elementwise.arithmetic import add, multiply, subtract
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import where

Interval = tuple[int, int]
"""The least and the greatest value, both included."""

EVERYTHING: Interval = (-(2**63), 2**63 - 1)
_SIZES: Interval = (0, 2**56)
_DEPTH, _MOST_COUNTER_NODES = 7, 64
MOST_STEP = 256
"""The greatest change of a counter."""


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


def is_counter(node: Node) -> bool:
    """Whether an integer starts small, and only ever changes by small constants.

    It would take years to overflow.
    """
    pending, seen = [node], {node}
    for value in pending:
        sources = _sources_of_counter(value)
        if sources is None or len(seen) > _MOST_COUNTER_NODES:
            return False
        pending += (new := [x for x in sources if x not in seen])
        seen.update(new)
    return True


def _sources_of_counter(value: Node) -> Sequence[Node] | None:
    if isinstance(value, Apply) and value.op in (add, subtract):
        steps = [
            x for x in value.args if isinstance(x, Constant) and abs(int(x.value)) <= MOST_STEP
        ]
        if steps:
            return [x for x in value.args if x not in steps]
    if isinstance(value, Apply) and value.op in (where, switch):
        return value.args[1:]
    site, slot = None, -1
    if isinstance(value, Parameter):
        site, slot = site_of(value.graph), value.graph.parameters.index(value) - 1
    elif isinstance(value, Apply) and value.op is tuple_getitem:
        site, slot = value.args[0], value.attrs["index"]  # type: ignore[assignment]
    if isinstance(site, Apply) and slot >= 0 and site.op in (loop, call) and regions_of(site):
        ends = [region.results[slot + (site.op is loop)] for region in regions_of(site)]
        return [*ends, *site.args[2:][slot:][:1]]
    low, high = interval(value)
    return () if max(-low, high) <= _SIZES[1] else None
