"""Eigenvalues and eigenvectors, general, generalised, in subsets and tridiagonal."""

import numpy as np
import pytest
from scipy import linalg

import anfora
from tests.library.scipy.matrix_checks import assert_two_orders, normal, slow, weighted
from tests.support.harness import assert_same
from tests.support.taylor import assert_derivative, by_grad

FILTER = np.array([-0.5, 0.6, 0.1])
SPREAD = np.diag([1.0, 3.0, 6.0, 10.0])
TURNING = np.array([[1.0, 3, 0, 0], [-2, 1, 0, 0], [0, 0, 4, 0], [0, 0, 0, 7]])
NOISE = normal(4, 4) / 3


def companion(a):
    return np.vstack([-a, np.eye(2, 3)])


def through_eigenvectors(a):
    w, v = linalg.eig(companion(a))
    return (v @ np.diag(np.exp(w)) @ np.linalg.inv(v))[0, 1].real


@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.max(np.abs(np.linalg.eigvals(companion(a)))),
        *(
            pytest.param(function, marks=slow)
            for function in (
                lambda a: np.max(np.abs(np.roots(np.concatenate([[1.0], a])))),
                lambda a: np.max(np.abs(linalg.eigvals(companion(a).astype(complex)))),
                through_eigenvectors,
            )
        ),
    ],
)
def test_poles_of_a_filter(function):
    assert_derivative(function, by_grad, [FILTER])


@slow
def test_left_vectors():
    def projectors(a):
        w, left, _ = linalg.eig(a, left=True)
        return weighted((left * np.exp(w / 4)) @ left.T)  # Neither order nor sign counts.

    assert_derivative(projectors, by_grad, [TURNING + NOISE])


@slow
def test_pencil():
    def modes(x):
        w, v = linalg.eig(x[0], x[1])
        return weighted((v.real * np.sin(w.real / 4)) @ v.real.T)

    assert_two_orders(modes, np.stack([SPREAD + NOISE, np.eye(4) + NOISE.T / 4]), radius=1e-2)


@slow
def test_what_a_pencil_cannot_differentiate():
    @anfora.grad
    def gradient(a, weight):
        w, v = linalg.eig(a, np.eye(4))
        return np.sum(abs(w) ** 2) + weight * np.sum(v).real

    expected = anfora.grad(lambda a: np.sum(abs(np.linalg.eigvals(a + 0j)) ** 2))(TURNING + NOISE)
    np.testing.assert_allclose(gradient(TURNING + NOISE, 0.0), expected, atol=1e-12)
    with pytest.raises(anfora.CompileError, match="phase"):
        gradient(TURNING + NOISE, 1.0)
    with pytest.raises(anfora.CompileError, match="simple"):
        gradient(np.eye(4), 0.0)


@pytest.mark.parametrize("kind", [1, pytest.param(2, marks=slow), pytest.param(3, marks=slow)])
def test_subset_of_a_generalised_problem(kind):
    def modes(x):
        w, v = linalg.eigh(x[0], x[1], type=kind, subset_by_index=[1, 2])
        return weighted(w, v**2)

    assert_derivative(modes, by_grad, [np.stack([SPREAD + NOISE, np.eye(4) + NOISE / 4])])


@slow
def test_subset_that_holds_a_tie():
    def lowest(a):
        w, v = linalg.eigh(a, subset_by_index=[0, 1])
        return weighted((v * np.exp(w)) @ v.T)

    assert_two_orders(lowest, np.diag([1.0, 1.0, 3.0]), np.diag([1.0, 2.0, 4.0]) + 0.3)


@pytest.mark.parametrize("dtype", [float, pytest.param(complex, marks=slow)])
def test_each_driver_has_scipys_signs(dtype):
    def vectors(a, b):
        found = [linalg.eigh(a, driver=name)[1] for name in ("ev", "evd", "evx")]
        return found, linalg.eigh(a, b, driver="gv", lower=False)

    a = normal(6, 6) + (1j * normal(6, 6, seed=1) if dtype is complex else 0)
    assert_same(vectors, a, np.eye(6) + 0.5)


def test_signs_of_a_subset_stay_under_a_derivative():
    def total(a):
        return weighted(linalg.eigh(a, subset_by_index=[0, 4])[1])

    assert anfora.value_and_grad(total)(normal(7, 7))[0] == pytest.approx(total(normal(7, 7)))


def test_tridiagonal_levels():
    def levels(x):
        return weighted(linalg.eigvalsh_tridiagonal(x[:5], x[5:], "i", (0, 2)))

    assert_derivative(levels, by_grad, [normal(9)], radius=2e-3)


@slow
def test_tridiagonal_to_second_order():
    def states(x):
        w, v = linalg.eigh_tridiagonal(x[:5], x[5:], select="i", select_range=(1, 2))
        return weighted(w, v, linalg.eigvalsh_tridiagonal(x[:5], x[5:]))

    assert_two_orders(states, normal(9) + np.arange(9))


@slow
def test_stationary_distribution_by_null_space():
    def stationary(rates):
        generator = rates - np.diag(np.sum(rates, axis=1))
        p = linalg.null_space(generator.T)[:, 0]
        basis = linalg.orth(generator)
        return weighted(p / np.sum(p), basis @ basis.T)

    assert_two_orders(stationary, np.exp(NOISE), np.ones((4, 4)))
