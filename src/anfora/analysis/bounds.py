"""Proves inequalities between indices, from the counts of the loops that they lie in.

Indices and counts are far from overflowing, so this treats their arithmetic as exact.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

from anfora.analysis.loops import multiples
from anfora.analysis.nesting import site_of
from anfora.ir import Apply, Node, Parameter, constant_of, integer
from anfora.ops.control import loop
from anfora.ops.elementwise.extrema import maximum, minimum

Sum: TypeAlias = "Counter[Node | None]"
"""Multiples of nodes, with the constant term under None."""
_MOST_STEPS, _MOST_FACTOR = 4, 2**16


def plus(first: Sum, second: Sum, factor: int = 1) -> Sum:
    total = Counter(first)
    total.update({node: factor * times for node, times in second.items()})
    return total


def last_of(count: Node) -> Sum:
    """The last of `count` places. There is taken to be one, so `max(n, 0)` is `n`."""
    while isinstance(count, Apply) and count.op is maximum and integer(0) in count.args:
        count = count.args[count.args[0] == integer(0)]
    return plus(multiples(count), Counter({None: -1}))


def is_at_most(total: Sum, limit: int, steps: int = _MOST_STEPS) -> bool:
    """Whether a sum is provably at most `limit`, wherever all its nodes are in scope."""
    terms = [(node, times) for node, times in total.items() if times and node is not None]
    if not terms:
        return total[None] <= limit
    for node, times in terms if steps >= len(terms) - 1 and steps else ():
        for bound in _bounds_of(node, is_upper=times > 0):
            others = plus(total, Counter({node: times}), -1)
            if is_at_most(plus(others, bound, times), limit, steps - 1):
                return True
    return False


def _bounds_of(node: Node, *, is_upper: bool) -> Iterator[Sum]:
    if isinstance(node, Apply) and node.op is (minimum if is_upper else maximum):
        yield from map(multiples, node.args)
    elif isinstance(node, Parameter) and node is node.graph.parameters[0]:
        if (site := site_of(node.graph)) and site.op is loop:
            yield last_of(site.args[0]) if is_upper else Counter()


def is_less(small: Node, large: Node, margin: int) -> bool:
    """Whether `small + margin <= large` follows from a loop's count, as `i < n` does."""
    terms = multiples(small)
    if constant_of(large) is not None or not any(isinstance(x, Parameter) for x in terms):
        return False
    others = multiples(large)
    may_wrap = any(abs(times) > _MOST_FACTOR for times in (*terms.values(), *others.values()))
    return not may_wrap and is_at_most(plus(terms, others, -1), -margin)
