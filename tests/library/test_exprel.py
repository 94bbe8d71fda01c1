"""`scipy.special.exprel`, whose derivatives cancel in closed form."""

import mpmath
import numpy as np
import pytest
from scipy.special import exprel

import anfora
from tests.support import exact

SIZES = np.concatenate([[0, 1e-300, 1e-17, 1e-8, 1e-3, 40, 700], np.linspace(0.01, 9, 60)])
POINTS = np.concatenate([SIZES, -SIZES, [-1e8]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_values_are_scipys(dtype):
    extremes = [] if dtype is np.int64 else [np.inf, -np.inf, np.nan]
    x = np.array([*POINTS, 90, 712, 1e4, *extremes]).astype(dtype)
    expected = exprel(x)
    found = anfora.jit(lambda x: exprel(x))(x)
    np.testing.assert_allclose(found, expected, rtol=4 * np.finfo(expected.dtype).eps, strict=True)


def slope_of(function):
    return anfora.grad(lambda x: np.sum(function(x)))


@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_derivatives_are_accurate_to_rounding(order):
    function = exprel
    for _ in range(order):
        function = slope_of(function)
    with mpmath.workdps(50):
        expected = [float(exact.exprel(mpmath.mpf(x), order)) for x in POINTS]
    found = function(np.array([*POINTS, 1e4, np.inf, -np.inf]))
    np.testing.assert_allclose(found, [*expected, np.inf, np.inf, 0], rtol=1e-14)
