"""Best profit of a two-product firm under logit demand, searched by Nelder-Mead."""

import math

import numpy as np


def nelder_mead(f, start, step=0.5, iterations=90):
    points = [np.array(start)] + [start + step * e for e in np.eye(len(start))]
    simplex = [(f(p), p) for p in points]
    for _ in range(iterations):
        simplex.sort(key=lambda vertex: vertex[0])
        (f_best, best), *_, (f_worst, worst) = simplex
        if f_worst - f_best < 1e-14:
            break
        centre = np.mean([p for _, p in simplex[:-1]], axis=0)

        def probe(t):
            p = centre + t * (centre - worst)
            return f(p), p

        reflected = probe(1)
        if reflected[0] < f_best:
            simplex[-1] = min(reflected, probe(2), key=lambda vertex: vertex[0])
        elif reflected[0] < simplex[-2][0]:
            simplex[-1] = reflected
        elif (contracted := probe(-0.5))[0] < f_worst:
            simplex[-1] = contracted
        else:
            simplex[1:] = [(f((p + best) / 2), (p + best) / 2) for _, p in simplex[1:]]
    return min(simplex, key=lambda vertex: vertex[0])


def objective(market, costs):
    def loss(prices):
        appeal = [
            math.exp(q - market["sensitivity"] * p) for q, p in zip(market["quality"], prices)
        ]
        return -sum(a * (p - c) for a, p, c in zip(appeal, prices, costs)) / (1 + sum(appeal))

    value, _ = nelder_mead(loss, [c + 1.0 for c in costs])
    return -value


def make_args():
    return {"quality": [2.0, 2.8], "sensitivity": 0.9}, (1.0, 1.7)
