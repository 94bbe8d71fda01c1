"""Holds functions of one vector, which give a tuple of results, against SciPy and differences."""

import numpy as np

import anfora
from tests.support.compare import difference, gradient_difference, leaves


def scored(function):
    """A function that gives a number to which each finite element contributes, and the results."""

    def score(p, *rest):
        parts = function(p, *rest)
        terms = [np.where(np.isfinite(x), np.real(x) + np.imag(x), 0.0) for x in parts]
        return sum([np.sum(np.sin(0.3 * x + 1.0)) for x in terms]), parts

    return score


def assert_values_and_gradient(function, p, *rest, compiled=None):
    score = scored(function)
    compiled = compiled or anfora.grad(score, has_aux=True)
    gradient, got = compiled(p, *rest)
    want = function(p, *rest)
    assert difference(got, want) is None
    assert [type(x) for x in leaves(got)] == [type(x) for x in leaves(want)]
    assert gradient_difference(lambda p: score(p, *rest)[0], lambda: (p,), gradient) is None


def assert_higher_derivatives(function, p):
    """The forward mode, and the reverse mode over that."""
    score, direction = scored(function), np.cos(np.arange(p.size)).reshape(p.shape)

    def total(p):
        return score(p)[0]

    compiled = anfora.value_and_grad(lambda p: anfora.jvp(total, (p,), (direction,))[1])
    slope, curvature = compiled(p)
    step = 1e-6
    quotient = (total(p + step * direction) - total(p - step * direction)) / (2 * step)
    assert np.isclose(slope, quotient, rtol=1e-6, atol=1e-8)
    assert gradient_difference(lambda p: compiled(p)[0], lambda: (p,), curvature) is None
