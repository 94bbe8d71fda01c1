"""Mean height of each node's neighbours in a mesh: array code on slices of about three
elements, whose length is data."""

import numpy as np

KIND = "loops"


def objective(params, offsets, neighbours):
    total = 0.0
    for node in range(len(params)):
        around = neighbours[offsets[node] : offsets[node + 1]]
        total += (params[around].sum() - len(around) * params[node]) ** 2
    return total


def rewritten(params, offsets, neighbours):
    total = 0.0
    for node in range(len(params)):
        height = 0.0
        for k in range(offsets[node], offsets[node + 1]):
            height += params[neighbours[k]]
        total += (height - (offsets[node + 1] - offsets[node]) * params[node]) ** 2
    return total


def make_args(size):
    rng = np.random.default_rng(0)
    n = 10 if size == "small" else 20_000
    offsets = np.concatenate([[0], np.cumsum(rng.integers(2, 5, n))])
    return rng.standard_normal(n), offsets, rng.integers(0, n, offsets[-1])
