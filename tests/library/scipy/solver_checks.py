"""Holds the derivatives of a function with a solver against those of its closed form."""

import numpy as np

import anfora


def assert_first_order(function, exact, x, rtol=1e-6):
    """`exact` must take complex numbers, by which its gradient is found to rounding."""
    x = np.array(x, float)
    value, gradient = anfora.value_and_grad(function)(x)
    np.testing.assert_allclose(value, exact(x), rtol)
    np.testing.assert_allclose(gradient, gradient_of(exact, x), rtol, rtol * abs(gradient).max())


def assert_forward_and_second_order(function, exact, x, rtol=1e-5):
    x = np.array(x, float)
    v = np.cos(np.arange(len(x)) + 0.5)
    np.testing.assert_allclose(anfora.jvp(function, (x,), (v,))[1], gradient_of(exact, x) @ v, rtol)
    curvature = (gradient_of(exact, x + 1e-5 * v) - gradient_of(exact, x - 1e-5 * v)) / 2e-5
    found = anfora.hvp(function)(x, v)
    np.testing.assert_allclose(found, curvature, rtol, rtol * abs(curvature).max())


def gradient_of(exact, x):
    return np.array([exact(x + 1e-30j * step).imag for step in np.eye(len(x))]) * 1e30
