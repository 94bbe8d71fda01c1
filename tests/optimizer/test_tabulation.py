"""`tabulate` fires however the nest is spelled, and its table has just the keys that are used."""

import math

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same_outcome, assert_same_with_gradient, copies_of

pytestmark = pytest.mark.thorough

X = np.random.default_rng(0).uniform(0.2, 1.0, 30)


def earlier_events(x, n, m):
    total = 0.0
    for t in range(n):
        for s in range(t + m):
            total += x[s] * (t + m - s) ** -x[0]
    return total


def later_events(x, n, m):
    total = 0.0
    for s in range(n):
        for t in range(s + 1, m):
            total += x[s] * math.log((t - s) * x[1])
    return total


def cohorts(x, n, m):
    total = 0.0
    for season in range(1, n):
        for age in range(m, 0, -1):
            total += x[age] * x[2] ** (age + season)
    return total


def coupons(x, n, m):
    total = 0.0
    for bond in range(n):
        for year in range(m):
            total += x[bond] / (1 + x[3]) ** year
    return total


@pytest.mark.parametrize("function", [earlier_events, later_events, cohorts, coupons])
def test_nest_gets_a_table(function):
    gradient = anfora.grad(function)
    assert anfora.explain(gradient, X, 14, 13).fired["tabulate"] == 1
    assert_same_with_gradient(function, X, 14, 13)
    compiled = anfora.jit(function)
    for counts in [(0, 5), (5, 0), (1, 1), (9, -4), (3, -9), (-2, 7), (20, 4), (40, 40)]:
        assert_same_outcome(function, copies_of(X, *counts), compiled)


@pytest.mark.parametrize(
    ("function", "m"), [(earlier_events, 0), (earlier_events, -3), (later_events, 9)]
)
def test_table_has_no_key_that_the_loops_skip(function, m, compilations):
    """The key 0 would give an infinite slope, and so a second compilation."""
    assert np.isfinite(anfora.grad(function)(X, 14, m)).all()
    assert [request.speculates for request in compilations] == [True]


def test_error_in_tabulated_work_is_raised():
    x = X.copy()
    x[1] = -1.0
    assert_same_outcome(later_events, copies_of(x, 14, 13))
