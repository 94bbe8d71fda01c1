"""Sparse matrices on the path of a derivative."""

import numpy as np
import pytest
from scipy import sparse as sp

import anfora
from anfora.frontend.host.running import HostOp
from tests.library.scipy.sparse_checks import (
    COLUMNS,
    FIXED,
    ROWS,
    X,
    assert_higher_orders,
    assert_results_and_gradient,
    differences,
    triplets,
)
from tests.support.releases import since

pytestmark = [
    pytest.mark.usefixtures("open_world"),
    pytest.mark.filterwarnings("ignore::PendingDeprecationWarning"),
    pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning"),
]
slow = pytest.mark.slow

OLD, BAND = sp.csc_matrix(FIXED), sp.diags([1.0, -2.0, 1.0], [-1, 0, 1], (4, 4))
BLOCKED = sp.kron(sp.eye(2), np.array([[1.0, 2.0], [0.0, 3.0]]))
MASK, CHOSEN = np.array([True, False, True]), np.array([3, 0, 3, -2])


def constructors(x):
    a = sp.csc_matrix((x[:4], [2, 0, 1, 1], [0, 2, 2, 4]))
    return sp.csr_array(triplets(x)), sp.coo_matrix(triplets(x), shape=(4, 5)), a, a.T


def conversions(x):
    a = sp.csr_matrix(x.reshape(2, 3))
    return a, a.tocsc(), a.tocoo(), a.todia(), a.todense(), sp.csc_array(a), a.astype(complex)


def storage(x):
    a, b = sp.csr_array(triplets(x)), sp.coo_matrix(triplets(x))
    return a.data, a.indices, a.indptr, b.data, b.row, b.coords[1], a.nnz, a.shape[1], np.ndim(b)


def diagonals(x):
    a = sp.diags([x[:3], x[2:], 2.0], [1, 0, -2])
    return a, a.data, a.offsets, a.tocsr(), a.T, a @ x[:4], sp.diags_array(x, offsets=-1)


def more_diagonals(x):
    a = sp.spdiags(x.reshape(2, 3), [1, -1], 4, 3)
    b = sp.dia_array((x.reshape(2, 3), [0, 1]), shape=(3, 3))
    return a, a.diagonal(1), b * x[0], b + b.T, sp.eye(4) - x[0] * BAND, b @ np.outer(x[:3], x)


def sums(x):
    a = sp.coo_array(triplets(x))
    return a + FIXED, OLD - a, a - a.T.T, -a, a + x[:4], x[0] * OLD / x[1], sum([a])


def reductions(x):
    a, b = sp.coo_matrix(triplets(x)), sp.coo_array(triplets(x))
    return a.sum(), a.sum(axis=1), b.sum(0), a.mean(0), a.diagonal(), b.trace(1), np.sum(b)


def dense_products(x):
    a, m = sp.coo_matrix(triplets(x)), np.outer(x[:4], x[3:])
    return a * x[:4], x[:3] @ a, a @ m, m * a, FIXED.dot(x[2:]), FIXED.T @ x[:3], BLOCKED @ m


def with_matrices(x):
    a, m = sp.coo_matrix(triplets(x)), np.matrix(np.outer(x[:4], x[3:]))
    return a * m, m @ a, a - m.T, a.multiply(a.sum(axis=1))


def sparse_products(x):
    return sp.coo_matrix(triplets(x)) * OLD.T, FIXED.T @ sp.diags_array(x[2:5]) @ FIXED


def powers(x):
    a = sp.csr_matrix(triplets(x))
    return a[:, :3] ** 2, a.power(3), a.tanh(), abs(sp.coo_array(triplets(x + 0.1)))


def elementwise(x):
    a = sp.coo_array(triplets(x))
    return a * FIXED, OLD.multiply(x[:4]), a * x[3:, None], a / (2 + x[:4]), BAND.multiply(x[:4])


def selections(x):
    a = sp.csr_array(triplets(x))
    return a[MASK][:, CHOSEN], a[1:, ::-2], a[2, 0], a[[0, 2], [2, 0]]


def selections_of_matrices(x):
    a = sp.csc_matrix(triplets(x))
    return a[np.ix_(MASK, CHOSEN)], a[-1], a[:, 0], a[ROWS, COLUMNS], sp.tril(a), sp.triu(a, 1)


def stacks(x):
    a = sp.coo_matrix(triplets(x))
    grid = sp.bmat([[a, None], [BAND, OLD.T]], format="csr")
    return grid, sp.vstack([a, x[None, 2:]]), sp.hstack([OLD, x[0] * OLD])


def vector_as_a_row(x):
    return (sp.vstack([sp.coo_matrix(triplets(x)), x[2:]]),)


def more_stacks(x):
    a = sp.coo_matrix(triplets(x))
    return sp.block_diag([a, x.reshape(2, 3), FIXED]), sp.block_array([[a], [OLD]], dtype=complex)


def kronecker(x):
    a = sp.diags([x[:4], x[3:]], [0, 1])
    return sp.kron(a, sp.identity(3)), sp.kron(FIXED, a, "csc"), sp.kronsum(a, BAND)


def kronecker_in_blocks(x):
    a = sp.kron(sp.eye(2), x[2:].reshape(2, 2))
    return a, a + BAND, a.tocsr(), x[0] * BLOCKED


def in_place(x):
    values = x * 2
    a, b, c = sp.coo_array(triplets(values)), FIXED.copy(), FIXED
    a *= x[0]
    a.data[1] = x[2] ** 2
    b.data = b.data * x[1:]
    b.data += 1
    c += a
    return values, a, b, c


def assigned(x):
    a = sp.csr_matrix(triplets(x))
    data = a.data
    a[2, 0] = x[1] ** 2
    a[1, :] = 0
    a.setdiag(x[3:])
    return a, data


def filled(x):
    a = sp.lil_matrix((6, 6))
    for i in range(5):
        a[i, i] += x[i]
        a[i, i + 1] = a[i + 1, i] = -x[i] * a[i, i]
    a[0, :] = 0
    return a.tocsr(), a @ x


def filled_by_blocks(x):
    a, b = sp.lil_array((4, 4)), BAND.todok()
    for i in range(3):
        a[np.ix_([i, i + 1], [i, i + 1])] += np.outer(x[i : i + 2], x[i + 2 : i + 4])
    b[-1, 0] = x[0]
    b.setdiag(x[2:])
    return a, b, a[1:, :-1].tocsc()


def accumulated(x):
    total = sp.csr_matrix((3, 4))
    for i in range(20):
        total = total + sp.coo_matrix(([x[i % 6]], ([i % 3], [i % 4])), shape=(3, 4))
    return (total,)


def complex_and_integer(x):
    a = sp.csr_array(triplets(x + 1j * x[::-1]))
    return a.conj().T @ x[:3], a.real, (FIXED != 0) @ x[:4], sp.eye_array(6, dtype=int) * x[0]


@pytest.mark.parametrize(
    "function",
    [
        *(constructors, diagonals, sums, dense_products, sparse_products, selections, filled),
        *(
            pytest.param(function, marks=slow)
            for function in (
                *(conversions, storage, more_diagonals, reductions, with_matrices, powers),
                *(elementwise, selections_of_matrices, stacks, more_stacks, kronecker),
                *(kronecker_in_blocks, in_place, assigned, filled_by_blocks, accumulated),
                complex_and_integer,
            )
        ),
        pytest.param(vector_as_a_row, marks=[slow, since("scipy", 1, 14, "stacking a vector")]),
    ],
)
def test_results_and_gradient(function):
    assert_results_and_gradient(function)


@slow
def test_higher_orders():
    def energy(x):
        a = sp.diags([x[:4], x[3:]], [0, 1]) @ BAND.tocsr()
        return np.sum(np.sin(a[1:] @ x[2:]))

    assert_higher_orders(energy)


def test_hidden_zero_does_not_meet_infinity():
    def product(x):
        return x[0], sp.csr_array(np.diag(x[3:])) @ np.array([1.0, np.inf, 1.0])

    np.testing.assert_array_equal(anfora.grad(product, has_aux=True)(X)[1], product(X)[1])


def test_data_that_would_lose_a_derivative_is_an_error():
    gradient = anfora.grad(lambda x: np.sum(sp.csr_array(x[None]).data))
    np.testing.assert_array_equal(gradient(X + 1), np.ones(6))
    with pytest.raises(ValueError, match="lose its derivative"):
        gradient(X)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: sp.coo_array(triplets(x), shape=(2, 4)).sum(), ValueError),
        (lambda x: sp.coo_array((x, (ROWS - 1, COLUMNS))).sum(), ValueError),
        (lambda x: sp.csr_array((x, COLUMNS, [0, 7])).sum(), ValueError),
        (lambda x: (FIXED @ x).sum(), ValueError),
        (lambda x: (x[0] * FIXED + 1).sum(), NotImplementedError),
        (lambda x: (x[0] * FIXED)[3, 0], IndexError),
    ],
)
def test_errors(function, error):
    for version in (function, anfora.grad(function)):
        with pytest.raises(error):
            version(X)


def test_method_that_is_not_compiled_has_no_derivative():
    with pytest.raises(anfora.CompileError, match="max"):
        anfora.grad(lambda x: (x[0] * FIXED).max())(X)


def test_lists_of_a_lil_matrix_are_its_own():
    def cleared(x, first):
        a = sp.lil_matrix((6, 6))
        a[0, 1], a[2, 2] = first(x), 3.0
        a.rows[2], a.data[2] = [], []
        return x @ (a @ x)

    gradient = anfora.grad(cleared)
    np.testing.assert_allclose(gradient(X, lambda x: 2.0), [2 * X[1], 2 * X[0], 0, 0, 0, 0])
    with pytest.raises(anfora.CompileError, match="runs in CPython"):
        gradient(X, lambda x: x[0])


# Matrices that were made beforehand


def diffuse(x, a):
    for _ in range(50):
        x = x + 0.1 * (a @ x) + 0.1 * (a.T @ np.sin(x))
        x[0] = 0.5
    return x @ x


def test_loop_reads_a_constant_matrix_once(monkeypatch):
    a, gradient, runs = BAND.tocsr(), anfora.grad(diffuse), []
    gradient(X[:4], a)
    run = HostOp._run
    monkeypatch.setattr(HostOp, "_run", lambda op, *args: runs.append(op) or run(op, *args))
    a.data *= 0.5
    expected = differences(lambda x: diffuse(x, a), X[:4])
    np.testing.assert_allclose(gradient(X[:4], a), expected, atol=1e-8)
    assert len(runs) == 3


def changed_by_cpython(x, a, data):
    for _ in range(20):
        x = x + 0.1 * (a @ x)
        a.setdiag(a.diagonal() * 0.9)
    return x @ x


def changed_through_its_data(x, a, data):
    for _ in range(20):
        x = x + 0.1 * (a @ x)
        data *= 0.9
    return x @ x


@pytest.mark.parametrize("function", [changed_by_cpython, changed_through_its_data])
def test_loop_sees_changes_to_a_matrix(function):
    def call(version, x):
        return version(x, a := BAND.tocsr(), a.data)

    expected = differences(lambda x: call(function, x), X[:4])
    np.testing.assert_allclose(call(anfora.grad(function), X[:4]), expected, atol=1e-8)


@pytest.mark.parametrize("same", [lambda a: a.tolil(), sp.lil_matrix])
def test_write_reaches_the_callers_lil_matrix(same):
    def cleared(x, a):
        same(a)[0, 0] = 0
        return np.sum(a @ x)

    gradient = anfora.grad(cleared)(X[:4], a := BAND.tolil())
    assert (a[0, 0], gradient.tolist()) == (0, [1, 0, 0, -1])


# As the differentiated argument


def bilinear(a):
    return np.sum(np.sin(a @ X[:4]))


def slopes_of_bilinear(a):
    return np.outer(np.cos(a @ X[:4]), X[:4])


@pytest.mark.parametrize("cls", [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.dia_matrix])
def test_gradient_has_the_class_and_the_pattern(cls):
    a = cls(FIXED, copy=True)
    a.data.flat[0] = 0
    pattern, gradient = a.copy(), anfora.grad(bilinear)(a)
    pattern.data[...] = 1
    assert (type(gradient), gradient.nnz, gradient.data.shape) == (cls, a.nnz, a.data.shape)
    np.testing.assert_allclose(gradient.toarray(), slopes_of_bilinear(a) * pattern.toarray())


def test_gradient_within_containers():
    def loss(p):
        return bilinear(p["pair"][0]) * p["pair"][1] + np.sum(p["links"] @ p["x"])

    links = sp.eye_array(6, dtype=int, format="csr")
    gradient = anfora.grad(loss)({"pair": (OLD, 2.0), "links": links, "x": X})
    expected = 2 * slopes_of_bilinear(OLD) * (OLD != 0).toarray()
    np.testing.assert_allclose(gradient["pair"][0].toarray(), expected)
    np.testing.assert_allclose([gradient["pair"][1], *gradient["x"]], [bilinear(OLD), *[1] * 6])
    assert gradient["links"] is None


@slow
def test_tangents_and_cotangents_of_a_sparse_argument():
    v, slopes = FIXED.power(2), slopes_of_bilinear(FIXED) * (FIXED != 0).toarray()
    assert anfora.jvp(bilinear, (FIXED,), (v,))[1] == pytest.approx(np.sum(slopes * v.toarray()))
    np.testing.assert_allclose(anfora.vjp(bilinear, FIXED)[1](2.0)[0].toarray(), 2 * slopes)
    expected = np.outer(-np.sin(FIXED @ X[:4]) * (v @ X[:4]), X[:4]) * (FIXED != 0).toarray()
    np.testing.assert_allclose(anfora.hvp(bilinear)(FIXED, v).toarray(), expected)
    with pytest.raises(ValueError, match="same places"):
        anfora.jvp(bilinear, (FIXED,), (sp.csr_array(FIXED.toarray()[::-1]),))


@slow
def test_check_grads_moves_the_entries():
    anfora.check_grads(lambda a, x: np.sin(a @ x), (FIXED, X[:4]))
    assert anfora.flatten([FIXED])[0].tolist() == FIXED.data.tolist()


def test_tangent_of_a_zero_entry_is_kept():
    value, tangent = anfora.jvp(lambda x: sp.csr_array(x[None]), (X,), (np.ones(6),))
    assert (value.nnz, tangent.nnz) == (5, 6)
