"""`tabulate`: costly work that two nested loops repeat is done once, in a table.

    for t in range(n):                          kernel = (1 + arange(n - 1)) ** -p
        for s in range(t):              ->      for t in range(n):
            y[t] += x[s] * (t - s) ** -p            for s in range(t):
                                                        y[t] += x[s] * kernel[t - s - 1]

The work depends on the loops only through one integer, its *key*. The table has just the keys that
the loops come to, so it holds no infinity of its own for a derivative to meet.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from anfora.analysis.aliases import Aliases
from anfora.analysis.loops import multiples, plain_loops
from anfora.ir import Apply, Builder, Graph, Node, Program, constant_of, integer
from anfora.ir.op import COSTLY
from anfora.ir.types import INT, is_scalar, scalar
from anfora.ops.arrays.creation import positions
from anfora.ops.arrays.views import element_at
from anfora.ops.control import check
from anfora.ops.elementwise.arithmetic import cast
from anfora.ops.elementwise.extrema import maximum, minimum
from anfora.ops.elementwise.logic import where
from anfora.optimizer.speculation import WRONG_GUESS, can_run_again

_MOST_TRIPS = 2**24


class _Affine(NamedTuple):
    """The integer `outer * i + inner * j + rest`, for the trips `i` and `j` of a nest."""

    outer: int
    inner: int
    rest: Counter[Node | None]

    def at(self, i: Node, j: Node) -> Node:
        terms = (integer(n) if x is None else x * n for x, n in self.rest.items() if n)
        return sum(terms, i * self.outer + j * self.inner)


class _Nest(NamedTuple):
    site: Apply
    outer: Graph
    inner: Graph

    def is_invariant(self, value: Node | None) -> bool:
        return value is None or value.graph is None or not value.graph.is_within(self.outer)

    def affine(self, value: Node) -> _Affine | None:
        """An integer's form, if no trip of either loop changes it by more than one."""
        rest = multiples(value)
        outer, inner = (rest.pop(body.parameters[0], 0) for body in (self.outer, self.inner))
        if max(abs(outer), abs(inner)) > 1:
            return None
        is_affine = all(self.is_invariant(x) for x, n in rest.items() if n)
        return _Affine(outer, inner, rest) if is_affine else None


def tabulate(program: Program) -> int:
    """Compute before two nested loops what depends only on a sum or difference of their trips."""
    loops = plain_loops(program)
    sites = {body: site for site, body in loops}
    found = []
    for site, body in loops:
        if site.graph in sites:
            nest = _Nest(sites[site.graph], site.graph, body)
            if count := nest.affine(_unclamped(site.args[0])):
                found += [(nest, count, *each) for each in _keyed_work(nest)]
    if not found or not can_run_again(program, Aliases(program)):
        return 0
    for each in found:
        _tabulate(*each)
    return len(found)


def _unclamped(count: Node) -> Node:
    if isinstance(count, Apply) and count.op is maximum and constant_of(count.args[1]) == 0:
        return count.args[0]
    return count


def _keyed_work(nest: _Nest) -> list[tuple[_Affine, list[Apply]]]:
    """Each key that has costly work, with that work. It starts with the key's cast to a float."""
    statements, found = nest.inner.body(), []
    for start in statements:
        if start.op is not cast or start.args[0].type != scalar(INT) or start.dtype.kind != "f":
            continue
        work = {start: None}
        for node in statements:
            varying = {x for x in node.args if not nest.is_invariant(x)}
            if node.op.is_elementwise and is_scalar(node.type) and set() < varying <= work.keys():
                work[node] = None
        key = nest.affine(start.args[0])
        if key and key.inner and any(x.op.cost >= COSTLY for x in work):
            found.append((key, list(work)))
    return found


def _tabulate(nest: _Nest, count: _Affine, key: _Affine, work: list[Apply]) -> None:
    start = work[0]
    with Builder(nest.site, start.position) as builder:
        least, size = _range_of(key, nest.site.args[0], count)
        tables: dict[Node, Node] = {start.args[0]: positions(size) + least}
        for node in work:
            builder.position = node.position
            tables[node] = node.op(*(tables.get(x, x) for x in node.args), **node.attrs)
    for node in work[1:]:
        if readers := [x for x in node.uses if x not in tables]:
            with Builder(node):
                node.replace(element_at(tables[node], [start.args[0] - least]), readers)


def _range_of(key: _Affine, trips: Node, count: _Affine) -> tuple[Node, Node]:
    """The least key, and the number of keys, for an outer loop's trips and an inner one's count."""
    zero: Node = integer(0)
    first, last, first_count = zero, trips - 1, count.at(zero, zero)
    is_modest = (trips < _MOST_TRIPS) & (first_count > -_MOST_TRIPS) & (first_count < _MOST_TRIPS)
    check(is_modest | (trips < 1), error=WRONG_GUESS)
    # Leave out the trips in which the inner loop does not run.
    if count.outer > 0:
        first = maximum(1 - first_count, 0)
    elif count.outer < 0:
        last = minimum(first_count - 1, last)
    is_run = (zero < trips) & (first <= last) & (zero < count.at(first, zero))
    origin = key.at(first, zero)
    a, b, c = (
        key.at(i, j) - origin
        for i, j in ((last, zero), *((i, count.at(i, zero) - 1) for i in (first, last)))
    )
    low, high = minimum(minimum(a, 0), minimum(b, c)), maximum(maximum(a, 0), maximum(b, c))
    return origin + low, where(is_run, high - low + 1, 0)
