"""Reverse passes of solves, sums and gathers that do less than the plain rules would."""

import numpy as np
import pytest
import scipy.linalg

import anfora
from tests.optimizer.test_matrix_routines import cubic_work, positive_definite, random
from tests.support.harness import assert_gradient, assert_same, copies_of, translated


def by_substitutions(a, b):
    factor = np.linalg.cholesky(a)
    half = scipy.linalg.solve_triangular(factor, b, lower=True)
    return scipy.linalg.solve_triangular(factor, half, lower=True, trans="T")


def by_general_solves(a, b):
    factor = np.linalg.cholesky(a)
    return np.linalg.solve(factor.T, np.linalg.solve(factor, b))


def in_a_loop(a, b):
    factor = scipy.linalg.cho_factor(a)
    for _ in range(len(a) // 4):
        b = np.tanh(scipy.linalg.cho_solve(factor, b))
    return b


CHOLESKY_SOLVES = {
    "upper": lambda a, b: scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), b),
    "lower": lambda a, b: scipy.linalg.cho_solve((np.linalg.cholesky(a), True), b[:, 0]),
    "assumed": lambda a, b: scipy.linalg.solve(a.T, b, assume_a="pos"),
    "substitutions": by_substitutions,
    "general solves": by_general_solves,
    "in a loop": in_a_loop,
}


def lopsided(size):
    """Its triangles differ, so that it shows which of them is read."""
    return positive_definite(size) + 0.02 * random(size, size, seed=2)


@pytest.mark.parametrize("solve", CHOLESKY_SOLVES.values(), ids=CHOLESKY_SOLVES)
def test_cholesky_solve_is_reversed_without_its_factorisation(solve):
    def loss(args):
        return np.sum(np.sin(solve(*args)))

    args = [lopsided(20), random(20, 6, seed=1)]
    assert_same(loss, args)
    assert_gradient(loss, copies_of(args))
    assert "potrf_reverse" not in cubic_work(anfora.grad(loss), args)


def test_second_derivative_of_a_cholesky_solve_whose_parts_are_used_too():
    def loss(a):
        factor = np.linalg.cholesky(a)
        half = scipy.linalg.solve_triangular(factor, np.cos(a[:, :3]), lower=True)
        whole = scipy.linalg.solve_triangular(factor.T, half)
        return np.sum(np.sin(whole) * half) + np.sum(np.log(np.diag(factor)))

    gradient, direction = anfora.grad(loss), random(9, 9, seed=1)
    assert_gradient(loss, copies_of(lopsided(9)))
    assert_gradient(lambda a: np.sum(gradient(a) * direction), copies_of(lopsided(9)))


@pytest.mark.parametrize("trace", [np.trace, lambda x: np.sum(np.diag(x) ** 2)])
def test_trace_of_a_solution_shares_the_inverse_of_a_determinant(trace):
    def loss(args):
        a, b = args
        return trace(np.linalg.solve(a, b)) + np.linalg.slogdet(a)[1]

    gradient = anfora.grad(loss)
    for size in (20, 21, 22):
        args = [lopsided(size), random(size, size, seed=1)]
        assert_gradient(loss, copies_of(args), compiled=gradient)
    assert cubic_work(gradient, args) == {"getrf": 1, "trtri": 1, "trsm": 3, "gemm": 1}


@pytest.mark.parametrize("special", [1.0, 0.0, np.inf, np.nan])
def test_solve_with_a_diagonal_matrix(special):
    v = random(20)
    v[3] = special
    assert_same(lambda a, v: np.linalg.solve(a, np.diag(v)), lopsided(20), v)


def test_gradient_of_a_shift_needs_no_product_of_matrices():
    def loss(mean, x, w):
        return np.sum(np.sin((x - mean) @ w))

    args = random(30), random(50, 30, seed=1), random(30, 40, seed=2)
    assert cubic_work(anfora.grad(loss), *args) == {"gemm": 1}
    mean, x, w = args
    expected = -np.sum(np.cos((x - mean) @ w) @ w.T, axis=0)
    np.testing.assert_allclose(anfora.grad(loss)(*args), expected, atol=1e-11)


@pytest.mark.parametrize(
    "block",
    [
        lambda a, i, j: a[i][:, j],
        lambda a, i, j: a[:, j][i, :],
        lambda a, i, j: np.take(a, i, axis=0).T[j],
    ],
)
def test_rows_then_columns_are_one_gather(block):
    i, j = np.array([3, -1, 3, 0, 7, 9]), np.array([2, 2, -4, 11, 5])

    def loss(a):
        return np.sum(np.sin(block(a, i, j)) ** 3)

    a = random(20, 30)
    assert_same(block, a, i, j)
    assert_same(block, a, i, j + 25)
    assert_gradient(loss, copies_of(a))
    names = [x.op.name for x in translated(anfora.grad(loss), (a,)).program.nodes()]
    assert names.count("gather") == names.count("scatter_add") == 1


def power_iteration(p, steps):
    matrix = np.zeros((40, 40))
    for i in range(40):
        matrix[i] = np.cos(p[0] * i + p[1] * np.arange(40))
    x = np.ones(40)
    for _ in range(steps):
        x = np.tanh(matrix @ x / 9) + np.triu(matrix).T @ x / 30
    return x @ x


def changing_matrix(p, steps):
    matrix, x = np.cos(p[0] * np.arange(1600.0)).reshape(40, 40), np.ones(40)
    for step in range(steps):
        x = np.tanh(matrix @ x / 9)
        matrix[step % 40] = p[1] * x
    return x @ x


@pytest.mark.parametrize("steps", [0, 1, 31, 32, 33, 70])
def test_outer_products_of_a_loop_are_gathered_unless_the_matrix_changes(steps):
    p = np.array([0.3, 0.7])
    for function, is_gathered in (power_iteration, True), (changing_matrix, False):
        report = anfora.explain(anfora.grad(function), p, steps)
        assert bool(report.fired["gather_outer_products"]) == is_gathered
        assert_gradient(function, copies_of(p, steps))
