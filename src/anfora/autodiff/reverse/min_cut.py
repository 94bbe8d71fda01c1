"""The cheapest set of vertices that separates sources from sinks in a directed graph.

See Note [The min cut] in `residuals.py` for its use. It is found from a maximum flow, by shortest
augmenting paths. SciPy has one, but importing it would take longer than most compiles do.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)

_SOURCE, _SINK = -1, -2


def min_cut(
    costs: Mapping[Vertex, float],
    edges: Iterable[tuple[Vertex, Vertex]],
    sources: Mapping[Vertex, float],
    sinks: Iterable[Vertex],
) -> list[Vertex]:
    """Of the cheapest cuts, the one nearest to the sinks.

    `costs` has the price of cutting each vertex. `sources` has the price, which may be infinite, of
    leaving a source on the sinks' side.
    """
    # Vertex n is an edge from 2n to 2n + 1. The search runs backwards, from the sink.
    entry = {vertex: 2 * n for n, vertex in enumerate(costs)}
    spare: dict[int, dict[int, float]] = defaultdict(dict)

    def connect(tail: int, head: int, capacity: float = math.inf) -> None:
        spare[head][tail], spare[tail][head] = capacity, 0

    for vertex, cost in costs.items():
        connect(entry[vertex], entry[vertex] + 1, cost)
    for tail, head in edges:
        connect(entry[tail] + 1, entry[head])
    for vertex, price in sources.items():
        connect(_SOURCE, entry[vertex], price)
    for vertex in sinks:
        connect(entry[vertex] + 1, _SINK)

    while _SOURCE in (reached := _search(spare)):
        # One search serves every path that it found to a source.
        for last in [v for v in spare[_SOURCE] if v in reached]:
            path, step = [(last, _SOURCE)], last
            while step != _SINK:
                path.append((reached[step], step))
                step = reached[step]
            flow = min(spare[a][b] for a, b in path)
            for a, b in path if flow else ():
                spare[a][b] -= flow
                spare[b][a] += flow
    return [v for v, n in entry.items() if n + 1 in reached and n not in reached]


def _search(spare: dict[int, dict[int, float]]) -> dict[int, int]:
    """Breadth-first search from the sink over spare capacity, with each vertex's predecessor."""
    reached, frontier = {_SINK: _SINK}, [_SINK]
    for here in frontier:
        for there, capacity in spare[here].items():
            if capacity and there not in reached:
                reached[there] = here
                if there != _SOURCE:
                    frontier.append(there)
    return reached
