"""Debiased entropic optimal-transport divergence between two weighted point clouds."""

import numpy as np


def softmin(values, eps, axis):
    low = values.min(axis=axis, keepdims=True)
    return np.squeeze(low, axis) - eps * np.log(np.exp((low - values) / eps).sum(axis))


def transport_cost(x, y, a=None, b=None, eps=0.5, tol=1e-10, max_iter=120):
    x, y = map(np.atleast_2d, (x, y))
    if a is None:
        a = np.ones(len(x)) / len(x)
    if b is None:
        b = np.full(y.shape[0], 1 / y.shape[0])
    assert abs(a.sum() - b.sum()) < 1e-9, "the two measures must have equal mass"
    diff = x[:, None, :] - np.expand_dims(y, 0)
    C = 0.5 * np.einsum("ijk,ijk->ij", diff, diff)
    f, g = np.zeros_like(a), np.zeros_like(b)
    for it in range(max_iter):
        f_old = f
        f = softmin(C - (g + eps * np.log(b)), eps, axis=1)
        g = softmin(C - (f + eps * np.log(a)).reshape(-1, 1), eps, axis=0)
        if it % 5 == 4 and np.abs(f - f_old).max() < tol:
            break
    return a @ f + b @ g


def objective(points, target, weights, options):
    cross = transport_cost(points, target, b=weights, **options)
    own = transport_cost(points, points, **options)
    other = transport_cost(target, target, weights, weights, **options)
    return cross - (own + other) / 2


def make_args():
    angle = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    weights = 2 + np.cos(angle)
    points = np.random.default_rng(13).normal(0, 0.6, (6, 2))
    return points, np.c_[np.cos(angle), np.sin(angle)], weights / weights.sum(), {"eps": 0.6}
