"""Throughput of a multiclass closed queueing network by memoised mean-value analysis."""

from enum import Enum, auto
from functools import lru_cache

import numpy as np


class Station(Enum):
    QUEUE = auto()
    DELAY = auto()


def objective(speeds, demands, kinds, population, price=0.05):
    service = (demands / speeds).tolist()
    stations = range(len(kinds))

    @lru_cache(maxsize=None)
    def solve(jobs):
        lengths = [0.0 for _ in stations]
        throughput = [0.0] * len(jobs)
        for c, count in enumerate(jobs):
            if count == 0:
                continue
            seen, _ = solve(jobs[:c] + (count - 1,) + jobs[c + 1 :])
            wait = [
                service[c][k] * (1 if kinds[k] is Station.DELAY else 1 + seen[k]) for k in stations
            ]
            throughput[c] = count / sum(wait)
            for k in stations:
                lengths[k] += throughput[c] * wait[k]
        return lengths, throughput

    assert all(n >= 0 for n in population), f"negative population in {population}"
    _, throughput = solve(tuple(population))
    return price * np.sum(speeds**2) - sum(throughput)


def make_args():
    demands = np.array([[0.3, 0.5, 2.0], [0.6, 0.2, 3.0]])
    return np.array([1.2, 0.9, 1.0]), demands, [Station.QUEUE, Station.QUEUE, Station.DELAY], [4, 3]
