"""`quad` and its kin, against closed forms."""

import numpy as np
import pytest
from scipy.integrate import IntegrationWarning, dblquad, quad, tplquad

import anfora
from tests.library.scipy.solver_checks import assert_first_order, assert_forward_and_second_order

slow = pytest.mark.slow
inf = np.inf
CASES = {
    "limits": (
        lambda p: quad(lambda x, k: np.cos(k * x), p[1], p[2], args=(p[0],))[0],
        lambda p: (np.sin(p[0] * p[2]) - np.sin(p[0] * p[1])) / p[0],
        [30.0, 2.0, 0.3],
    ),
    "no_width": (
        lambda p: 1 + quad(np.exp, p[0], p[1])[0],
        lambda p: 1 + np.exp(p[1]) - np.exp(p[0]),
        [0.5, 0.5],
    ),
    "infinite": (
        lambda p: (
            quad(lambda x: np.exp(-p[0] * x), p[1], inf)[0]
            + quad(np.exp, -inf, p[1])[0]
            + quad(lambda x: np.exp(-p[0] * (x - p[1]) ** 2), -inf, inf)[0]
        ),
        lambda p: np.exp(-p[0] * p[1]) / p[0] + np.exp(p[1]) + np.sqrt(np.pi / p[0]),
        [1.3, 0.4],
    ),
    "singular": (
        lambda p: quad(lambda x: (1 - x) ** -p[0], 0, 1)[0],
        lambda p: 1 / (1 - p[0]),
        [0.6],
    ),
    "turning_point": (
        lambda p: quad(lambda x: x / np.sqrt(p[0] ** 2 - x * x), 0, p[0])[0] ** 2,
        lambda p: p[0] ** 2,
        [1.7],
    ),
    "fixed_jump": (
        lambda p: quad(lambda x: x if x > 1 else 0.0, 0, p[0])[0],
        lambda p: (p[0] ** 2 - 1) / 2,
        [1.7],
    ),
    "moving_jump": (
        lambda p: quad(lambda x: x if x > p[0] else 0.0, 0, 2, points=[p[0]])[0],
        lambda p: (4 - p[0] ** 2) / 2,
        [0.7],
    ),
    "at_rest": (
        lambda p: quad(lambda x: 1 + p[0] * np.cos(90 * x), 0, 3)[0],
        lambda p: 3 + p[0] * np.sin(270) / 90,
        [0.0],
    ),
    "double": (
        lambda p: dblquad(lambda y, x, k: k * k * x * y, 0, p[0], 0, lambda x: p[1] * x, (p[2],))[
            0
        ],
        lambda p: p[2] ** 2 * p[1] ** 2 * p[0] ** 4 / 8,
        [1.2, 0.7, 2.0],
    ),
    "triple": (
        lambda p: tplquad(lambda z, y, x: z, 0, p[0], 0, 1, 0, lambda x, y: x + 0 * y)[0],
        lambda p: p[0] ** 3 / 6,
        [1.2],
    ),
    "complex": (
        lambda p: quad(lambda x: np.exp(1j * p[0] * x), 0, 1, complex_func=True)[0].imag,
        lambda p: (1 - np.cos(p[0])) / p[0],
        [1.2],
    ),
}
QUICK = "limits", "singular", "turning_point", "fixed_jump", "at_rest"


@pytest.mark.parametrize("name", [pytest.param(x, marks=() if x in QUICK else slow) for x in CASES])
def test_gradient(name):
    assert_first_order(*CASES[name])


@slow
@pytest.mark.parametrize("name", ["limits", "infinite", "moving_jump"])
def test_forward_mode_and_second_order(name):
    assert_forward_and_second_order(*CASES[name])


def test_value_and_error_are_scipys():
    def function(k, a, b):
        return quad(lambda x: np.exp(-abs(x)) / (1 + k * x * x), a, b)

    compiled = anfora.jit(function)
    for args in (
        (1.0, 0.0, 1.0),
        (400.0, 3.0, 0.0),
        (2.0, 0.5, inf),
        (2.0, -inf, inf),
        (1.0, 2.0, 2.0),
    ):
        (value, error), expected = compiled(*args), function(*args)
        assert type(value) is type(error) is float
        assert value == pytest.approx(expected[0], 1e-10)
        assert error < 2e-8


def test_a_divergent_integral_warns_and_has_no_derivative():
    def function(power):
        return quad(lambda x: x**-power, 0, 1)[0]

    with pytest.warns(IntegrationWarning), pytest.raises(anfora.CompileError, match="converge"):
        anfora.grad(function)(1.5)
