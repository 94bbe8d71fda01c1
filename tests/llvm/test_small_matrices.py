"""The products and substitutions that stay in registers, at each kind of edge of their tiles."""

import numpy as np
import pytest
import scipy.linalg

import anfora
from tests.optimizer.test_matrix_routines import random
from tests.support.harness import assert_gradient, assert_same, assert_same_outcome, copies_of


def products(out, a, b, at, bt):
    out[1:, 2:] += 2 * a @ b
    return a @ b, -at.T @ b, a @ bt.T, at.T @ bt.T, a[1:, 1:] @ b[1:, :-1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sizes", [(16, 16, 16), (13, 5, 7), (7, 31, 19), (32, 32, 32), (5, 33, 9)])
def test_products_in_every_layout(sizes, dtype):
    rows, inner, columns = sizes
    shapes = [(rows + 1, columns + 2), (rows, inner), (inner, columns), sizes[1::-1], sizes[:0:-1]]
    args = [np.round(4 * random(*shape, seed=n)).astype(dtype) for n, shape in enumerate(shapes)]
    assert_same(products, *args)


def test_small_product_calls_no_blas_and_spreads_what_is_not_finite():
    def function(a, b):
        return a @ b

    a, b = random(13, 14), random(14, 15, seed=1)
    a[3, 4], b[4, 5], b[13, 14] = np.inf, 0.0, np.nan
    assert_same(function, a, b)
    assert "gemm" not in anfora.explain(anfora.jit(function), a, b).ir("llvm")


def solutions(a, b):
    return (
        np.linalg.inv(a),
        np.linalg.solve(a, b),
        scipy.linalg.solve_triangular(a, b, lower=True),
        scipy.linalg.solve_triangular(a, b, trans=1, unit_diagonal=True),
        scipy.linalg.solve_triangular(a, b.T.copy().T * 2, lower=False),
        scipy.linalg.solve_triangular(a, np.eye(len(a)), unit_diagonal=True),
    )


def system(size, sides):
    return random(size, size) / size + 2 * np.eye(size), random(size, sides, seed=1)


def test_substitutions_of_every_size():
    compiled = anfora.jit(solutions)
    for size, sides in [(7, 3), (12, 8), (5, 17), (2, 2), (41, 9), (256, 10), (257, 10), (6, 0)]:
        assert_same_outcome(solutions, copies_of(*system(size, sides)), compiled)


def test_right_sides_that_lie_by_columns():
    def function(args):
        a, b = args
        return np.sum(np.sin(scipy.linalg.solve_triangular(a, b.T) + np.linalg.solve(a.T, b.T)))

    a, b = system(19, 11)
    assert_same(function, [a, b.T.copy()])
    assert_gradient(function, copies_of([a, b.T.copy()]))
