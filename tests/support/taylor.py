"""Holds derivatives along one direction against a polynomial fitted to CPython's values."""

import math

import numpy as np

import anfora


def fitted(function, x, v, order, radius=2e-2):
    """No node lies at `x` itself, so this sees only the smooth function around it."""
    nodes = np.cos(np.pi * (np.arange(12) + 0.5) / 12)
    values = [function(x + radius * t * v) for t in nodes]
    coefficient = np.polynomial.polynomial.polyfit(nodes, values, 9)[order]
    return coefficient * math.factorial(order) / radius**order


def by_grad(f):
    return lambda x, v: np.sum(anfora.grad(f)(x) * v)


def by_jvp(f):
    return lambda x, v: anfora.jvp(f, (x,), (v,))[1]


def by_vjp(f):
    return lambda x, v: np.sum(anfora.vjp(f, x)[1](1.0)[0] * v)


def by_hvp(f):
    return lambda x, v: np.sum(anfora.hvp(f)(x, v) * v)


def by_hessian(f):
    return lambda x, v: v.ravel() @ anfora.hessian(f)(x).reshape(v.size, -1) @ v.ravel()


def by_grad_of_grad(f):
    return lambda x, v: by_grad(lambda y: by_grad(f)(y, v))(x, v)


def by_jvp_of_jvp(f):
    return lambda x, v: by_jvp(lambda y: by_jvp(f)(y, v))(x, v)


def by_jvp_of_hvp(f):
    return lambda x, v: by_jvp(lambda y: by_hvp(f)(y, v))(x, v)


ORDERS = {
    **dict.fromkeys((by_grad, by_jvp, by_vjp), 1),
    **dict.fromkeys((by_hvp, by_hessian, by_grad_of_grad, by_jvp_of_jvp), 2),
    by_jvp_of_hvp: 3,
}
TOLERANCES = {1: 1e-8, 2: 1e-6, 3: 1e-5}


def assert_derivative(function, way, points, radius=2e-2, backend=None):
    compiled, order = anfora.jit(way(function), backend=backend), ORDERS[way]
    for x in points:
        v = np.random.default_rng(1).standard_normal(x.shape)
        expected = fitted(function, x, v, order, radius)
        tolerance = TOLERANCES[order] * max(abs(expected), 1e-2)
        assert abs(compiled(x.copy(), v) - expected) <= tolerance
