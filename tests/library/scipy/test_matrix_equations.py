"""The equations of Sylvester, Lyapunov and Riccati."""

import numpy as np
import pytest
from scipy import linalg

import anfora
from tests.library.scipy.matrix_checks import assert_two_orders, normal, slow, weighted
from tests.support.harness import assert_same
from tests.support.taylor import assert_derivative, by_grad

EYE = np.eye(3)
POINTS = [normal(4, 3, 3) / 5, np.zeros((4, 3, 3))]
"""At zero, each of the equations below has one repeated eigenvalue."""
RICCATI = [linalg.solve_continuous_are, linalg.solve_discrete_are]


def test_sylvester_and_lyapunov():
    def solutions(x):
        a, b, q = x[0] + EYE, x[1, :2, :2] + EYE[:2, :2], x[2] + 1
        return weighted(linalg.solve_sylvester(a, b, q[:, :2]), linalg.solve_lyapunov(a, q))

    assert_two_orders(solutions, *POINTS)


def test_discrete_lyapunov():
    assert_two_orders(lambda x: weighted(linalg.solve_discrete_lyapunov(x[0], x[1] + 1)), *POINTS)


@slow
def test_complex_linear_equations():
    def solutions(x):
        a, q = x[0] + 1j * x[1], x[2] + 1j * x[3] + 1
        stein = linalg.solve_discrete_lyapunov(a, q, method="bilinear")
        return weighted(stein, linalg.solve_sylvester(a + EYE, a.T + 1j * EYE, q))

    assert_derivative(solutions, by_grad, POINTS)


def test_eigenvalue_near_minus_one_costs_no_digits():
    a = np.array([[-1 + 2.0**-30, 0.0], [0.5, 0.25]])
    found = anfora.jit(lambda a, q: linalg.solve_discrete_lyapunov(a, q))(a, np.diag([0.0, 1.0]))
    np.testing.assert_allclose(found[1, 1], 16 / 15, rtol=1e-13)


def test_singular_equation_has_no_slope():
    gradient = anfora.grad(lambda a: linalg.solve_lyapunov(a, EYE)[0, 0])
    with pytest.raises(anfora.CompileError, match="singular"):
        gradient(np.diag([1.0, -1.0, 2.0]))


@slow
@pytest.mark.parametrize("solver", RICCATI)
def test_riccati(solver):
    def cost(x):
        r = x[3, :2, :2] @ x[3, :2, :2].T + EYE[:2, :2]
        a = x[0] + np.eye(3, k=1)
        return weighted(solver(a, (x[1] + EYE)[:, 1:], x[2] + x[2].T + 2 * EYE, r))

    assert_two_orders(cost, *POINTS)


@slow
@pytest.mark.parametrize("solver", RICCATI)
def test_generalised_complex_riccati(solver):
    def cost(x):
        a, b, e, s = x[0] + 1j * x[1], x[1] + EYE * 1j, x[2] + EYE, x[3] / 3
        return weighted(solver(a, b, EYE, EYE, e, s, balanced=False))

    assert_derivative(cost, by_grad, POINTS)


def test_badly_scaled_regulator():
    def gain(weight):
        a, b = np.eye(2, k=1), np.array([[0.0], [1.0]])
        return linalg.solve_continuous_are(a, b, np.diag([weight, 0.0]), 1e-8)[0, 1]

    found, expected = anfora.value_and_grad(gain)(4e12), gain(4e12)
    # The square of the element is weight * 1e-8.
    np.testing.assert_allclose(found, [expected, 1e-8 / (2 * expected)], rtol=1e-10)


@slow
def test_sizes_beyond_the_blocks_of_lapack():
    a, b = normal(90, 90) / 12, normal(90, 30)
    assert_same(lambda a, b: linalg.solve_discrete_are(a, b, a @ a.T, np.eye(30)), a, b)


@slow
def test_balancing_that_changes_e_is_an_error():
    """SciPy then solves another equation, or fails."""
    scales = np.array([1, 30, 900.0])
    solve = anfora.jit(lambda a, e: linalg.solve_continuous_are(a, EYE, EYE, EYE, e))
    with pytest.raises(ValueError, match="balanced=False"):
        solve(normal(3, 3) * scales / scales[:, None], EYE + 0.1)
