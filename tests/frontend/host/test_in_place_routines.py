"""BLAS and SciPy write to an operand only for some values and layouts, which a copy must keep."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from scipy.linalg import blas

import anfora
from tests.support.harness import assert_same, assert_same_outcome

X = np.array([1.0, 2.0, 3.0])
A = np.array([[1.0, 2, 3], [4, 5, 7], [2, 9, 1]])


def added_in_place(a):
    blas.daxpy(X, y := np.ones(3), a=a)
    return y.sum() + a


@pytest.mark.parametrize(
    "function", [added_in_place, lambda a: blas.daxpy(X, np.ones(3), a=a).sum() + a]
)
@pytest.mark.parametrize("a", [0.0, 1.0])
def test_a_write_that_blas_skips_still_cuts_the_derivative(function, a):
    assert_same(function, a)
    with pytest.raises(anfora.CompileError, match="derivative passes through"):
        anfora.grad(function)(a)


def test_a_routine_that_only_reads_does_not():
    def function(x):
        print(blas.ddot(y := x * x, y))
        return y.sum()

    assert np.array_equal(anfora.grad(function)(X), 2 * X)


def factorised_temporary(a):
    return scipy.linalg.lu(2 * a, overwrite_a=True)


def factorised_argument(a):
    return scipy.linalg.lu(a, overwrite_a=True)


def factorised_and_read(a):
    *_, upper = scipy.linalg.lu(b := 2 * a, overwrite_a=True)
    upper[0, 0] = 9.0
    return b


def updated_temporary(a):
    return blas.dgemm(1.0, a.T, a, 1.0, c=np.asfortranarray(2 * a), overwrite_c=True) + a


def updated_and_read(a):
    blas.dger(2.0, X, X, a=(b := np.asfortranarray(2 * a)), overwrite_a=True)
    return b


def added_to_a_column(a):
    blas.daxpy(X, (b := 2 * a)[:, 0])
    return b


@pytest.mark.parametrize(
    ("function", "order"),
    [
        (factorised_argument, "C"),
        (factorised_and_read, "C"),
        *itertools.product((factorised_temporary, updated_temporary), "CF"),
    ],
)
def test_same_where_the_layout_is_known_or_does_not_show(function, order):
    assert_same_outcome(function, lambda: (A.copy(order),))


@pytest.mark.parametrize(
    ("function", "order"),
    [
        (factorised_argument, "F"),
        (factorised_and_read, "F"),
        (updated_and_read, "C"),
        (added_to_a_column, "C"),
    ],
)
def test_refused_where_it_would_show(function, order):
    with pytest.raises(anfora.CompileError, match="depends on the array's layout"):
        anfora.jit(function)(A.copy(order))
