"""Holds code with sparse matrices against SciPy: its results, and slopes by differences."""

import numpy as np
from scipy import sparse

import anfora
from tests.support.compare import difference

X = np.array([0.7, -0.4, 1.3, 2.1, 0.0, -1.6])
"""The zero is there for SciPy to drop."""
ROWS, COLUMNS = np.array([0, 2, 1, 2, 0, 2]), np.array([1, 0, 1, 3, 2, 0])
FIXED = sparse.csr_array(np.array([[1.0, 0, 0, 2], [0, -3, 0, 0], [4, 0, 5, 0]]))


def triplets(x):
    """Of a 3 by 4 matrix. Two are in one place."""
    return x, (ROWS, COLUMNS)


def shown(result):
    """All that a user can rely on."""
    if sparse.issparse(result):
        return type(result).__name__, result.nnz, result.toarray()
    return type(result).__name__, np.asarray(result)


def total_of(results):
    total = 0.0
    for result in results:
        numbers = result.toarray() if sparse.issparse(result) else np.asarray(result)
        numbers = np.ravel(numbers.real + 2 * numbers.imag)
        total += np.sum(np.sin(0.3 * numbers + np.arange(len(numbers))))
    return total


def differences(function, x, step=1e-6):
    steps = step * np.eye(len(x))
    return np.array([(function(x + s) - function(x - s)) / (2 * step) for s in steps])


def assert_results_and_gradient(function, x=X):
    """`function` gives a tuple."""

    def with_results(x):
        results = function(x)
        return total_of(results), results

    gradient, results = anfora.grad(with_results, has_aux=True)(x.copy())
    for n, pair in enumerate(zip(results, function(x.copy()), strict=True)):
        fault = difference(*map(shown, pair), f"result {n}")
        assert fault is None, fault
    expected = differences(lambda x: total_of(function(x)), x)
    np.testing.assert_allclose(gradient, expected, rtol=1e-6, atol=1e-7)


def assert_higher_orders(function, x=X, tolerance=1e-5):
    """Forward mode, and forward over reverse, for a scalar function."""
    v = np.cos(np.arange(len(x)))
    along = differences(lambda t: function(x + t * v), np.zeros(1))[0]
    np.testing.assert_allclose(anfora.jvp(function, (x,), (v,))[1], along, rtol=tolerance)
    slopes = [differences(function, x + t * v, 1e-4) for t in (1e-4, -1e-4)]
    expected = (slopes[0] - slopes[1]) / 2e-4
    found = anfora.hvp(function)(x, v)
    np.testing.assert_allclose(found, expected, atol=10 * tolerance * np.max(abs(expected)))
