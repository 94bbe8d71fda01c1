"""The solvers of `scipy.sparse.linalg` on the path of a derivative."""

import numpy as np
import pytest
import topology
from scipy import sparse as sp
from scipy.sparse import linalg

import anfora
from tests.library.scipy.sparse_checks import (
    X,
    assert_higher_orders,
    assert_results_and_gradient,
    differences,
)
from tests.support.harness import assert_gradient, copies_of

pytestmark = pytest.mark.usefixtures("open_world")
slow = pytest.mark.slow

LOAD = np.arange(1.0, 7.0)
PIVOTED = sp.csc_array(np.roll(np.diag(LOAD + 2), 2, 0) + np.eye(6, k=1) + np.eye(6, k=-3))
"""It needs rows exchanged, and is not symmetric."""
FACTORS, SOLVE = linalg.splu(PIVOTED), linalg.factorized(PIVOTED)
MASS = sp.diags_array(1 + LOAD / 10, format="csc")


def general(x):
    return PIVOTED + sp.diags_array(x)


def definite(x):
    return sp.diags([x[1:], 4 + x + LOAD, x[1:]], [-1, 0, 1], format="csr")


def heat_rod(k):
    stiffness = sp.diags([-k[1:-1], k[:-1] + k[1:], -k[1:-1]], [-1, 0, 1], format="csc")
    return np.sum(linalg.spsolve(stiffness, np.ones(len(k) - 1)))


def test_heat_rod():
    assert_gradient(heat_rod, copies_of(np.linspace(1, 2, 9)))


@slow
def test_topology():
    assert_gradient(topology.objective, lambda: topology.make_args("small"))


def rod_from_lists(x):
    rows, columns, values = [], [], []
    for e in range(len(x) - 1):
        rows += [e, e, e + 1, e + 1]
        columns += [e, e + 1, e, e + 1]
        values += [x[e] + 2, -x[e] - 2, -x[e] - 2, x[e] + 2]
    stiffness = sp.coo_matrix((values, (rows, columns))).tolil()
    stiffness[0, :] = 0
    stiffness[0, 0] = 1
    return (linalg.spsolve(stiffness.tocsr(), LOAD),)


def solved(x):
    return linalg.spsolve(general(x), x), linalg.spsolve(PIVOTED.T, np.outer(x, x[:2]))


def solved_in_other_forms(x):
    return linalg.spsolve(general(x * 1j), x[:, None]), linalg.spsolve(A=definite(x), b=LOAD)


def factorised(x):
    lu = linalg.splu(general(x), permc_spec="NATURAL")
    return lu.solve(LOAD), lu.solve(np.outer(x, x[:2]), trans="T")


def factorised_complex(x):
    return (linalg.splu(general(x * 1j)).solve(x + 1j, "H"),)


def factorised_beforehand(x):
    solve = linalg.factorized(PIVOTED)
    return FACTORS.solve(x, "T"), SOLVE(x), solve(x)


def stepped(x):
    step, u = linalg.factorized(general(x)), LOAD
    for _ in range(20):
        u = step(5 * np.sin(u))
    return (u,)


def triangular(x):
    a = sp.diags_array([x + 3, x[2:]], offsets=[0, -2], format="csr")
    unit = linalg.spsolve_triangular(a.T, np.outer(x, x[:2]), lower=False, unit_diagonal=True)
    return linalg.spsolve_triangular(a, x), unit


def iterated(x):
    return (
        *linalg.cg(definite(x), x, rtol=1e-13),
        *linalg.gmres(general(x), LOAD, x0=x, rtol=1e-13, atol=0),
    )


def iterated_in_other_ways(x):
    a = definite(x)
    return (
        linalg.cg(a, x, rtol=1e-13, M=sp.diags(1 / a.diagonal()))[0],
        linalg.bicgstab(a.toarray(), x * 1j + 1, rtol=1e-13)[0],
        linalg.minres(MASS, x, rtol=1e-13)[0],
    )


def modes(x):
    values, vectors = linalg.eigsh(definite(x), 2, v0=LOAD)
    return values, vectors**2


def modes_with_mass(x):
    mass = MASS + sp.diags_array(x**2)
    values, vectors = linalg.eigsh(definite(x), k=2, M=mass, sigma=0.0)
    return values, vectors**2, linalg.eigsh(mass, 3, which="SA", return_eigenvectors=False)


@pytest.mark.parametrize(
    "function",
    [
        *(factorised_beforehand, modes),
        *(
            pytest.param(function, marks=slow)
            for function in (
                *(
                    rod_from_lists,
                    solved,
                    solved_in_other_forms,
                    factorised,
                    factorised_complex,
                    stepped,
                ),
                *(triangular, iterated, iterated_in_other_ways, modes_with_mass),
            )
        ),
    ],
)
def test_results_and_gradient(function):
    assert_results_and_gradient(function)


@slow
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sum(linalg.splu(general(x)).solve(np.sin(x)) ** 2),
        lambda x: np.sum(linalg.gmres(general(x), np.sin(x), rtol=1e-14)[0] ** 2),
        lambda x: (pair := modes(x))[0][0] + pair[1][3, 1],
    ],
    ids=["splu", "gmres", "eigsh"],
)
def test_higher_orders(function):
    assert_higher_orders(function)


def test_matrix_argument_is_tidied_as_scipy_does_it():
    def first(x, a):
        return linalg.spsolve(a, x)[0]

    assert_gradient(first, lambda: (X.copy(), MASS.tocsr() @ PIVOTED.tocsr()))


def test_singular_matrix():
    both = anfora.value_and_grad(lambda x: np.sum(linalg.spsolve(sp.diags(x, format="csc"), LOAD)))
    with pytest.warns(linalg.MatrixRankWarning):
        value, gradient = both(X)
    assert np.all(np.isnan([value, *gradient]))


def test_singular_matrix_has_no_factors():
    with pytest.raises(RuntimeError, match="singular"):
        anfora.grad(lambda x: linalg.splu(sp.diags(x, format="csc")).solve(LOAD)[0])(X)


def test_solver_that_did_not_converge_has_no_derivative():
    def first(x, steps):
        return linalg.cg(MASS, x, rtol=1e-12, maxiter=steps)[0][0]

    gradient = anfora.grad(first)
    np.testing.assert_allclose(gradient(X, 50), differences(lambda x: first(x, 50), X), atol=1e-6)
    with pytest.raises(anfora.CompileError, match="did not converge"):
        gradient(X, 1)


@slow
def test_repeated_eigenvalue_has_no_derivative():
    with pytest.raises(anfora.CompileError, match="repeated"):
        anfora.grad(lambda x: linalg.eigsh(sp.diags(x), 1)[0][0])(np.array([1.0, 2, 3, 4, 5, 5]))


def test_linear_operator_is_refused():
    def first(x):
        return linalg.cg(linalg.LinearOperator((6, 6), lambda v: (x + 3) * v), LOAD)[0][0]

    with pytest.raises(anfora.CompileError, match="LinearOperator"):
        anfora.grad(first)(X)
