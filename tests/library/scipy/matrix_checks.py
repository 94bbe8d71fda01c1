"""What the tests of SciPy's linear algebra share."""

import numpy as np
import pytest

import anfora
from tests.support.taylor import TOLERANCES, fitted

slow = pytest.mark.slow


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def weighted(*parts):
    """A number that depends on each real and imaginary part in its own way."""
    total = 0.0
    for part in parts:
        weights = np.cos(np.arange(part.size) + 1.0).reshape(part.shape)
        total += np.sum(weights * part.real + weights**2 * part.imag)
    return total


def assert_two_orders(function, *points, radius=2e-2):
    """The value, the slope in both modes and the curvature, against SciPy's values nearby."""

    @anfora.jit
    def derivatives(x, v):
        found, pushed = anfora.jvp(anfora.value_and_grad(function), (x,), (v,))
        return found[0], np.sum(found[1] * v), pushed[0], np.sum(pushed[1] * v)

    for x in points:
        v = normal(*x.shape, seed=1)
        value, *slopes = derivatives(x.copy(), v)
        assert value == pytest.approx(function(x), rel=1e-11, abs=1e-12)
        for order, slope in zip((1, 1, 2), slopes, strict=True):
            expected = fitted(function, x, v, order, radius)
            assert abs(slope - expected) <= TOLERANCES[order] * max(abs(expected), 1e-2)
