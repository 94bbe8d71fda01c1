"""Positive definite bands, Toeplitz matrices and complex LU factors."""

import numpy as np
from scipy import linalg

from tests.library.scipy.matrix_checks import assert_two_orders, normal, slow, weighted
from tests.support.harness import assert_same
from tests.support.taylor import assert_derivative, by_grad

SYSTEM = normal(4, 5) + np.array([[0], [0], [6], [0]])
COMPLEX = SYSTEM + 1j * normal(4, 5, seed=2)


def test_band():
    assert_two_orders(lambda x: weighted(linalg.solveh_banded(x[:3], x[3])), SYSTEM)


@slow
def test_toeplitz():
    point = normal(3, 5) + 5 * np.eye(3, 5)
    assert_two_orders(lambda x: weighted(linalg.solve_toeplitz((x[0], x[1]), x[2])), point)


def test_complex_systems():
    def solutions(x):
        bands = (
            linalg.solveh_banded(x[:3], x[3]),
            linalg.solveh_banded(x[2:], x[0].real, lower=True),
        )
        return bands, linalg.solve_toeplitz(x[2], x[:2].T), linalg.lu_factor(x[:, :4])

    assert_same(solutions, COMPLEX)


@slow
def test_complex_factors():
    def factored(x):
        factors = linalg.lu_factor(x[0] + 1j * x[1])
        return weighted(factors[0], linalg.lu_solve(factors, x[0, 0]))

    assert_derivative(factored, by_grad, [normal(2, 4, 4)], radius=5e-3)
