"""Linear algebra keeps the user's grouping, and spreads infinities and NaNs as NumPy's does."""

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same, assert_same_outcome, copies_of

RANDOM = np.random.default_rng(0)
# Differences of large timestamps are exact. Any other grouping loses all their digits.
D = (np.eye(70, k=1) - np.eye(70))[:-1]
X = 1.7e15 + RANDOM.integers(0, 10, (70, 70))
W = RANDOM.uniform(0.5, 1.5, 70)

CHAINS = {
    "from the left": lambda D, X, w: (D @ X) @ w,
    "from the right": lambda D, X, w: w @ (X.T @ D.T),
    "transposed": lambda D, X, w: np.dot(w[None], np.dot(D, X).T),
    "complex": lambda D, X, w: (D @ X) @ (1j * w),
    "row by row": lambda D, X, w: np.array([(D @ X) @ (k * w) for k in range(20)]),
    "einsum's path": lambda D, X, w: np.einsum(
        "ij,jk,k", D, X, w, optimize=["einsum_path", (0, 1), (0, 1)]
    ),
    "einsum's own order": lambda D, X, w: np.einsum(
        "ij,jk,kl", D[:3], X, np.diag(w), optimize=True
    ),
    "multi_dot of three": lambda D, X, w: np.linalg.multi_dot([D, X[:, :2], np.diag(w)[:2, :60]]),
    "multi_dot of four": lambda D, X, w: np.linalg.multi_dot(
        [D.T, D, X[:, :2], np.diag(w)[:2, :60]]
    ),
}


@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_grouping_stands(chain):
    assert_same(chain, D, X, W)


def test_grouping_stands_in_derivatives():
    def loss(w, D, X):
        return np.sum(((D @ X) @ w) ** 2)

    steps = D @ X
    value, gradient = anfora.value_and_grad(loss)(W, D, X)
    assert value == pytest.approx(loss(W, D, X), rel=1e-12)
    np.testing.assert_allclose(gradient, 2 * steps.T @ (steps @ W), rtol=1e-10)
    np.testing.assert_allclose(anfora.hvp(loss)(W, W, D, X), gradient, rtol=1e-10)
    tangent = anfora.jvp(lambda X: (D @ X) @ W, (X,), (X,))[1]
    np.testing.assert_allclose(tangent, steps @ W, rtol=1e-10)


ON_TRIANGLES = {
    "products": lambda a, b: (np.tril(a) @ b, b @ np.triu(a)),
    "solves": lambda a, b: (np.linalg.solve(np.tril(a), b), np.linalg.solve(np.triu(a), b[:, 9])),
    "small solve": lambda a, b: np.linalg.solve(np.tril(a[28:31, 28:31]), b[28:31, 9]),
}


@pytest.mark.parametrize("function", ON_TRIANGLES.values(), ids=ON_TRIANGLES)
def test_zeros_of_a_triangle_spread_what_is_not_finite(function):
    a, compiled = np.eye(64) + RANDOM.normal(size=(64, 64)) / 64, anfora.jit(function)
    for odd in (0.5, np.nan, np.inf):
        b = a.T.copy()
        b[30, 9] = odd
        assert_same_outcome(function, copies_of(a, b), compiled)


def test_zeros_of_a_triangle_spread_a_nan_within_it():
    def function(a):
        lower = np.tril(a)
        return np.linalg.inv(lower), np.linalg.det(lower), np.linalg.slogdet(lower.T)[1]

    a, compiled = np.eye(20) + RANDOM.normal(size=(20, 20)) / 20, anfora.jit(function)
    for odd in (0.5, np.nan):
        a[12, 5] = odd
        assert_same_outcome(function, copies_of(a), compiled)
