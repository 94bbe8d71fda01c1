"""Logit traffic assignment on a road graph with congestion and link tolls."""

import math
from collections import defaultdict, deque


def simple_paths(edges, origin, destination):
    neighbours = {}
    for u, v in edges:
        neighbours.setdefault(u, []).append(v)
    found, queue = [], deque([(origin,)])
    while queue:
        path = queue.popleft()
        if path[-1] == destination:
            found.append(list(zip(path, path[1:])))
            continue
        queue.extend(path + (v,) for v in neighbours.get(path[-1], ()) if v not in path)
    return found


def simulate(tolls, roads, trips, theta=0.4, iterations=20):
    routes = {od: simple_paths(roads, *od) for od in trips}
    flow = {edge: 0 for edge in roads}
    for k in range(1, iterations + 1):
        time = {e: t0 * (1 + 0.15 * (flow[e] / cap) ** 4) for e, (t0, cap) in roads.items()}
        loaded = defaultdict(float)
        for od, demand in trips.items():
            if not routes[od]:
                raise ValueError("no route from {} to {}".format(*od))
            weights = [
                math.exp(-theta * sum(time[e] + tolls.get(e, 0) for e in r)) for r in routes[od]
            ]
            for route, w in zip(routes[od], weights):
                for edge in route:
                    loaded[edge] += demand * w / sum(weights)
        flow.update({e: f + (loaded[e] - f) / k for e, f in flow.items()})
    return flow, time


def objective(tolls, roads, trips):
    flow, time = simulate(tolls, roads, trips)
    return sum(flow[e] * time[e] for e in roads) / sum(trips.values())


def make_args():
    roads = {
        ("A", "B"): (4.0, 30),
        ("A", "C"): (6.0, 40),
        ("B", "C"): (1.0, 20),
        ("C", "B"): (1.5, 20),
        ("B", "D"): (7.0, 40),
        ("C", "D"): (3.5, 30),
    }
    return {("B", "C"): 1.0, ("C", "D"): 0.5}, roads, {("A", "D"): 55.0, ("B", "D"): 15.0}
