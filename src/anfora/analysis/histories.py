"""Finds the loads of cells that are never written again, in an array that is still being filled.

Such an array is a *history*. Each trip writes a new part of it, and reads only parts behind that:

    for t in range(n):
        y[t] += y[:t] @ kernel[:t]

A reverse pass can read those cells again, so it needs no copy of them.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from anfora.analysis.aliases import Aliases, base_of, views_to
from anfora.analysis.bounds import Sum, is_at_most, last_of, plus
from anfora.analysis.loops import multiples
from anfora.analysis.nesting import regions_of, site_of
from anfora.analysis.trips import lies_within
from anfora.ir import Apply, Graph, Node, constant_of
from anfora.ops.arrays.memory import accumulate, store
from anfora.ops.arrays.views import assume_size, index, recast, slice_
from anfora.ops.control import call, grad, loop

_MOST_WRITES = 16


class _Span(NamedTuple):
    """The least and the greatest index that a view has on one axis of its base."""

    first: Sum
    last: Sum


def is_settled(read: Apply, aliases: Aliases) -> bool:
    """Whether no write after this load can reach the cells that it reads."""
    base = base_of(read.args[0])
    if not (aliases.is_root(base) and aliases.group(base).is_direct):
        return False
    writes, spans = aliases.writes_to.get(base, []), _spans_of(read.args[0])
    if len(writes) > _MOST_WRITES or not any(spans):
        return False
    return all(_misses(write, read, spans, base, aliases) for write in writes)


def _spans_of(view: Node) -> list[_Span | None]:
    spans: list[_Span | None] = [None] * base_of(view).ndim
    axes = list(range(len(spans)))
    for step in views_to(view):
        if step.op is index:
            for axis, position in zip(step.attrs["axes"], step.args[1:], strict=True):
                spans[axes[axis]] = _within(spans[axes[axis]], multiples(position), Counter())
            axes = [x for n, x in enumerate(axes) if n not in step.attrs["axes"]]
        elif step.op is slice_ and constant_of(step.args[3]) == 1:
            axis, (start, count) = axes[step.attrs["axis"]], step.args[1:3]
            spans[axis] = _within(spans[axis], multiples(start), last_of(count))
        elif step.op not in (recast, assume_size):
            break  # Further views only narrow these spans.
    return spans


def _within(outer: _Span | None, start: Sum, extent: Sum) -> _Span:
    first = plus(outer.first, start) if outer else start
    return _Span(first, plus(first, extent))


def _path_to(node: Apply, graph: Graph | None) -> list[Apply] | None:
    """The statements from one of `graph` down to the node, through loops and branches."""
    path = [node]
    while path[0].graph is not graph:
        if (site := site_of(path[0].graph)) is None:
            return None
        path.insert(0, site)
    return path


def _misses(
    write: Apply, read: Apply, spans: list[_Span | None], base: Node, aliases: Aliases
) -> bool:
    """Whether every run of a write that comes after a load leaves its cells alone."""
    paths = _path_to(write, base.graph), _path_to(read, base.graph)
    if paths[0] is None or paths[1] is None:
        return False
    written = _spans_of(write.args[0]) if write.op in (store, accumulate) else []
    for writer, reader in zip(paths[0], paths[1], strict=False):
        if writer is not reader:
            return writer.graph is not reader.graph or aliases.is_before(writer, reader)
        if writer.op is loop:
            pairs = [(x, y) for x, y in zip(written, spans, strict=False) if x and y]
            if any(_is_behind(*pair, writer, by=1) for pair in pairs):
                return True
            if not any(_is_behind(*pair, writer, by=0) for pair in pairs):
                return False  # Or else later trips miss, and only this one is in question.
        elif writer.op not in (call, grad):
            return False
    return False


def _is_behind(written: _Span, read: _Span, site: Apply, *, by: int) -> bool:
    """Whether the written span moves on in each trip, with the read one at least `by` behind."""
    (body,) = regions_of(site)
    for edge, other, way in ((written.first, read.last, 1), (written.last, read.first, -1)):
        own = [x for x, times in edge.items() if times and x is not None and lies_within(x, body)]
        if own == [body.parameters[0]] and edge[own[0]] * way > 0:
            return is_at_most(plus(plus(Counter(), other, way), edge, -way), -by)
    return False
