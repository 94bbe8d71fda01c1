"""`is` between arrays that come from the caller."""

import numpy as np
import pytest

import anfora

pytestmark = pytest.mark.usefixtures("open_world")


def distance(x, y):
    return 0.0 if x is y else np.sum((x - y[0]) ** 2) + 1.0


def test_arrays_that_differ_are_two_objects():
    x, gradient = np.array([1.0, 2.0]), anfora.grad(distance)
    assert gradient(x, np.array([1.0, 3.0])).tolist() == [0.0, 2.0]
    assert gradient(x, np.array([2.0, 2.0, 2.0])).tolist() == [-2.0, 0.0]


def test_equal_arrays_are_refused_when_a_run_meets_them():
    x, compiled = np.array([1.0, np.nan]), anfora.jit(distance)
    assert compiled(np.ones(2), x) == 1.0
    with pytest.raises(anfora.CompileError, match="two equal arrays"):
        compiled(x, x)
