"""Which BLAS and LAPACK routines dense models come down to, and that the results stay NumPy's."""

from collections import Counter

import numpy as np
import pytest
import scipy.linalg

import anfora
from tests.support.harness import assert_same_outcome, copies_of, interpreted, translated

CUBIC = {"syrk", "trmm", "trtri", "potrf", "potrf_reverse", "sygst", "getrf"}
SIZE = 270
"""Three panels of the reverse of a Cholesky factorisation, of which one is narrow."""


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def positive_definite(size):
    root = random(size, size)
    return root @ root.T / size + np.eye(size)


def cubic_work(compiled, *args):
    """The routines that take more than a vector, by name."""
    nodes = translated(compiled, args, "lowered").program.nodes()
    calls = [x for x in nodes if x.op.name in (*CUBIC, "gemm", "trsm")]
    return Counter(x.op.name for x in calls if all(1 not in arg.shape for arg in x.args))


def by_solves(k, y):
    factor = np.linalg.cholesky(k)
    weights = np.linalg.solve(factor.T, np.linalg.solve(factor, y))
    return y @ weights + 2 * np.linalg.slogdet(factor)[1]


def by_cho_solve(k, y):
    factor = scipy.linalg.cho_factor(k.T)
    return y @ scipy.linalg.cho_solve(factor, y) + 2 * np.sum(np.log(np.diag(factor[0])))


def by_inverse(k, y):
    return y @ np.linalg.inv(k) @ y + np.linalg.slogdet(k)[1]


def by_lu(k, y):
    return y @ np.linalg.solve(k, y) + np.linalg.slogdet(k)[1]


CHOLESKY, LU = {"potrf": 1, "potrf_reverse": 1}, {"getrf": 1, "trtri": 1, "trsm": 1}


@pytest.mark.parametrize(
    ("likelihood", "work"),
    [(by_solves, CHOLESKY), (by_cho_solve, CHOLESKY), (by_inverse, LU), (by_lu, LU)],
)
def test_gaussian_likelihood_factorises_once(likelihood, work):
    k, y, compiled = positive_definite(SIZE), random(SIZE), anfora.value_and_grad(likelihood)
    assert cubic_work(compiled, k, y) == work
    weights = np.linalg.solve(k, y)
    slope = np.linalg.inv(k) - np.outer(weights, weights)
    if work is CHOLESKY:
        slope = np.tril(slope) + np.tril(slope, -1)
    value, gradient = compiled(k, y)
    assert value == pytest.approx(likelihood(k, y), rel=1e-12)
    np.testing.assert_allclose(gradient, slope, atol=1e-11)


def unit_lower(a):
    return np.tril(a, -1) / len(a) + np.eye(len(a))


def with_identity(a):
    return scipy.linalg.solve_triangular(a.T / len(a), np.eye(len(a)), unit_diagonal=True)


FORMS = {
    "gram": (lambda a, b: (-a) @ a.T + b.T @ b, {"syrk": 2}),
    # The full products only run if a result is not finite.
    "triangle": (lambda a, b: np.triu(a) @ b.T + b @ np.tril(a), {"trmm": 2, "gemm": 2}),
    "inverse": (lambda a, b: np.linalg.inv(a.T), LU),
    "triangular inverse": (
        lambda a, b: np.linalg.inv(unit_lower(a)) + with_identity(b),
        {"trtri": 2},
    ),
    "transposed sides": (lambda a, b: np.linalg.solve(unit_lower(a).T, b.T), {"trsm": 1}),
    "scaled by any number": (lambda a, b: np.linalg.inv(b[0, 0] * unit_lower(a)), LU),
    "chain": (lambda a, b: a @ b @ a[0], {"gemm": 1}),
}


@pytest.mark.parametrize(("function", "work"), FORMS.values(), ids=FORMS)
def test_structure_chooses_the_routine(function, work):
    args = random(64, 64), random(64, 64, seed=1)
    assert cubic_work(anfora.jit(function), *args) == work
    assert_same_outcome(function, copies_of(*args))
    assert_same_outcome(function, copies_of(*args), interpreted(function, "lowered"))


def test_gradient_of_a_gram_matrix_is_one_product():
    a, weights = random(40, 33), random(40, 40, seed=1)
    gradient = anfora.grad(lambda a, weights: np.sum(weights * (a @ a.T)))
    assert cubic_work(gradient, a, weights) == {"gemm": 1}
    np.testing.assert_allclose(gradient(a, weights), (weights + weights.T) @ a, atol=1e-12)


def test_outer_product_of_a_reverse_pass_goes_last():
    a, b, v = random(64, 64), random(64, 64, seed=1), random(64)
    gradient = anfora.grad(lambda a, b, v: np.sum(a @ b @ v))
    assert cubic_work(gradient, a, b, v) == {}
    np.testing.assert_allclose(gradient(a, b, v), np.tile(b @ v, (64, 1)), atol=1e-12)


def test_product_that_no_trip_changes_is_made_once():
    def function(a, v, trips):
        for _ in range(trips):
            v = a @ a @ v
        return v

    assert cubic_work(anfora.jit(function), random(64, 64), random(64), 3) == {"gemm": 1}


def test_products_of_a_dozen_rows_call_nothing():
    assert cubic_work(anfora.jit(lambda a: a @ a), random(12, 12)) == {}


def test_singular_triangle_raises_as_numpy_does():
    def function(a):
        return np.linalg.solve(np.triu(a), a[0])

    assert_same_outcome(function, copies_of(np.diag([1.0, 2.0, 0.0, 1.0, 3.0])))


def test_singular_factor_gives_no_finite_inverse():
    def function(c):
        return scipy.linalg.cho_solve((c, True), np.eye(5))

    assert not np.isfinite(anfora.jit(function)(np.diag([1.0, 2.0, 0.0, 1.0, 3.0]))[2, 2])
