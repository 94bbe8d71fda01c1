"""Arrays of unlike dtype or rank, and tuples of unlike length, where paths meet."""

import numpy as np
import pytest

import anfora
from tests.support.compare import difference, gradient_difference


def unit_or_identity(x):
    q = np.array([1, 0, 0]) if x[0] < 0 else x / np.linalg.norm(x)
    return q * 2


def vector_or_matrix(x):
    a = np.outer(x, x) if x[0] < 0 else x
    return a.T * len(a.shape) if a.shape == (3, 3) else np.sin(a)


def pair_or_triple(x):
    parts = (x[0], x[1]) if x[0] < 0 else (x[0], x[1], x[2])
    return np.array([len(parts) * parts[-1], sum(parts) ** 2])


def widens_in_a_long_loop(x):
    total = np.zeros(3, int)
    while total[1] < 3 * x[0]:
        total = total + x**2
    return total


def listed(x):
    rows = [x * n if n < 20 * x[0] else np.outer(x, x) for n in range(300)]
    return rows[int(x[1] * 10)]


@pytest.mark.parametrize(
    "function", [unit_or_identity, vector_or_matrix, pair_or_triple, widens_in_a_long_loop, listed]
)
def test_both_paths(function):
    def total(x):
        return np.sum(np.sin(function(x))) + x[0]

    compiled, gradient = anfora.jit(function), anfora.grad(total)
    for x in (np.array([0.7, 0.45, 1.3]), np.array([-0.7, 0.45, 1.3])):
        assert difference(compiled(x), function(x)) is None
        assert gradient_difference(total, lambda x=x: (x.copy(),), gradient(x)) is None


def test_write_reaches_the_array_that_was_chosen():
    def clear(vector, matrix):
        (vector if vector[0] > 0 else matrix)[0] = 0

    compiled = anfora.jit(clear)
    for first, sums in ((1.0, (2.0, 4.0)), (-1.0, (1.0, 2.0))):
        vector, matrix = np.array([first, 2.0]), np.ones((2, 2))
        compiled(vector, matrix)
        assert (vector.sum(), matrix.sum()) == sums


def test_rank_that_keeps_growing_is_refused():
    def grow(x):
        while x.sum() < 100:
            x = 2 * x[None]
        return x

    with pytest.raises(anfora.CompileError, match="before the loop"):
        anfora.jit(grow)(np.ones(2))
