"""Validation error of a smoothed total-variation denoiser solved with L-BFGS."""

from collections import deque

import numpy as np


def lbfgs(fun, x, args=(), memory=5, maxiter=80, callback=None):
    pairs = deque(maxlen=memory)
    f, g = fun(x, *args)
    for _ in range(maxiter):
        if np.linalg.norm(g, np.inf) < 1e-8:
            break
        d, alphas = -g, []
        for s, y in reversed(pairs):
            alphas.append(s @ d / (s @ y))
            d -= alphas[-1] * y
        if pairs:
            s, y = pairs[-1]
            d *= s @ y / (y @ y)
        for (s, y), alpha in zip(pairs, alphas[::-1]):
            d += (alpha - y @ d / (s @ y)) * s
        t = 1.0
        while (trial := fun(x + t * d, *args))[0] > f + 1e-4 * t * (g @ d) and t > 1e-8:
            t /= 2
        if d @ (trial[1] - g) > 0:
            pairs.append((t * d, trial[1] - g))
        x, (f, g) = x + t * d, trial
        if callback is not None:
            callback(f)
    return x


def simulate(hyper, noisy, clean):
    evaluations = 0

    def energy(u, weight, eps):
        nonlocal evaluations
        evaluations += 1
        jump = u[1:] - u[:-1]
        size = np.sqrt(jump**2 + eps**2)
        grad = u - noisy
        grad[1:] += weight * jump / size
        grad[:-1] -= weight * jump / size
        return 0.5 * np.sum((u - noisy) ** 2) + weight * size.sum(), grad

    history = []
    u = lbfgs(energy, noisy.copy(), args=tuple(np.exp(hyper)), callback=history.append)
    return {"solution": u, "history": history, "evaluations": evaluations}


def objective(hyper, noisy, clean):
    return np.sum((simulate(hyper, noisy, clean)["solution"] - clean) ** 2)


def make_args():
    clean = np.repeat([0.0, 1.0, 0.3], 6)
    return np.array([-1.8, -1.2]), clean + np.random.default_rng(12).normal(0, 0.15, 18), clean
