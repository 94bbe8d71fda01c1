"""Sparse Jacobians and Hessians: their entries, their patterns, and how those last."""

import logging
import pickle

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.sparse
import trajectory

import anfora

X = np.random.default_rng(0).uniform(0.5, 1.5, 24)


def plan_of(sparse):
    (known,) = sparse._known.values()
    return known.plan


def directions_of(sparse):
    """Those of each mode, the probe aside."""
    return len(plan_of(sparse).column_seeds) - 1, len(plan_of(sparse).row_seeds)


def differences(function, x, *rest):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    columns = [np.ravel(function(x + h, *rest) - function(x - h, *rest)) for h in steps]
    return np.transpose(columns) / 2e-6


def assert_exact_pattern(sparse, function, *args):
    """The entries are those of differences, and no others are stored."""
    matrix, expected = sparse(*args), differences(function, *args)
    assert type(matrix) is scipy.sparse.csr_array
    np.testing.assert_allclose(matrix.toarray(), expected, 1e-6, 1e-8)
    assert matrix.nnz == np.count_nonzero(expected)
    return matrix


def layout_of(matrix):
    return matrix.indptr.tolist(), matrix.indices.tolist()


def band(u):
    r = u.copy()
    r[1:-1] = u[:-2] - 2 * u[1:-1] + u[2:] + np.exp(u[1:-1])
    return r


def in_a_loop(u):
    found, held = [], u[0]
    for i in range(1, len(u)):
        found.append(held * u[i] if i % 3 else np.sin(u[i]))
        held = u[i - 1]
    return np.array(found)


def by_recursion(u):
    def product(start, stop):
        middle = (start + stop) // 2
        return u[start] if middle == start else product(start, middle) * product(middle, stop)

    return np.array([product(i, i + 3) for i in range(len(u) - 2)])


def on_a_mesh(u):
    left, right = np.arange(40) * 7 % 24, np.arange(40) * 11 % 23
    out = np.zeros(24)
    np.add.at(out, left, u[left] * u[right])
    return out


def along_axes(u):
    table = u.reshape(6, 4)
    mixed = table @ np.arange(1.0, 21).reshape(4, 5)
    return np.concatenate([np.prod(table, 0), mixed.ravel(), np.roll(u, 2)[u.size // 2 :]])


def with_small_systems(u):
    return np.array([np.linalg.solve(np.diag(x) + 0.1, x**2) for x in u.reshape(4, 6)])


def under_a_fixed_mask(u):
    return np.where(np.arange(len(u)) == 3, np.sum(u**2), np.cumsum(u) if len(u) < 2 else u**2)


@pytest.mark.parametrize(
    "function",
    [band, in_a_loop, by_recursion, on_a_mesh, along_axes, with_small_systems, under_a_fixed_mask],
)
def test_patterns_are_exact(function):
    assert_exact_pattern(anfora.jacobian(function, sparse=True), function, X)


@pytest.mark.parametrize(
    ("mode", "directions"), [(None, (3, 1)), ("forward", (24, 0)), ("reverse", (4, 0))]
)
def test_a_dense_row(mode, directions):
    def f(u):
        return np.append(band(u), np.var(u))

    assert_exact_pattern(sparse := anfora.jacobian(f, mode=mode, sparse=True), f, X)
    assert directions_of(sparse) == directions


def test_a_dense_row_and_a_dense_column():
    def f(u):
        return np.append(u[1:] * u[0], np.sum(u**2))

    assert_exact_pattern(sparse := anfora.jacobian(f, sparse=True), f, X)
    assert directions_of(sparse) == (2, 1)


def test_hessian_of_an_arrow_takes_two_directions():
    def f(u):
        return np.sum(np.sin(u[-1] * u[:-1]))

    matrix = assert_exact_pattern(sparse := anfora.hessian(f, sparse=True), anfora.grad(f), X)
    assert directions_of(sparse) == (2, 0)
    assert (matrix != matrix.T).nnz == 0


def test_entries_that_happen_to_be_zero_stay():
    z, multipliers = trajectory.make_args("small")
    sparse = anfora.hessian(trajectory.objective, sparse=True)
    at_rest, matrix = sparse(0 * z, 0 * multipliers), sparse(z, multipliers)
    assert layout_of(at_rest) == layout_of(matrix)
    expected = differences(anfora.grad(trajectory.objective), z, multipliers)
    np.testing.assert_allclose(matrix.toarray(), expected, 1e-6, 1e-7)


def upwind(u, speeds):
    out = np.zeros(len(u))
    for i in range(1, len(u) - 1):
        out[i] = speeds[i] * (u[i] - u[i - 1] if speeds[i] > 0 else u[i + 1] - u[i]) * u[i]
    return out


def test_a_new_path_is_noticed_and_the_layout_settles():
    sparse, layouts = anfora.jacobian(upwind, sparse=True), []
    for speeds in (X, -X, X, X - 1):
        matrix = sparse(X, speeds)
        np.testing.assert_allclose(matrix.toarray(), differences(upwind, X, speeds), 1e-6, 1e-8)
        layouts.append(layout_of(matrix))
    assert layouts[0] != layouts[1] == layouts[2] == layouts[3]


def test_a_faint_new_entry_is_noticed():
    def f(u, source):
        return u + 1e-10 * u[source]

    sparse = anfora.jacobian(f, sparse=True)
    sparse(X, np.arange(24))
    assert sparse(X, np.arange(24)[::-1].copy())[0, 23] == 1e-10


def test_both_sides_of_a_moving_choice_are_in_the_pattern():
    sparse = anfora.jacobian(lambda u: np.where(u[1:] > u[:-1], u[1:], u[:-1] ** 2), sparse=True)
    assert sparse(X).nnz == 46
    assert layout_of(sparse(X)) == layout_of(sparse(2 - X))


def test_sizes_may_change():
    sparse = anfora.jacobian(lambda u, n: u[1:n] * u[: n - 1], sparse=True)
    for size, n in [(24, 24), (24, 9), (10, 9), (24, 1), (24, 24)]:
        expected = differences(lambda u, n=n: u[1:n] * u[: n - 1], X[:size])
        np.testing.assert_allclose(sparse(X[:size], n).toarray(), expected, 1e-6)


def test_results_share_nothing():
    sparse = anfora.jacobian(band, sparse=True)
    expected, spoilt = sparse(X).toarray(), sparse(X)
    spoilt.data[:5] = 0
    spoilt.eliminate_zeros()
    np.testing.assert_array_equal(sparse(X).toarray(), expected)


def test_effects_happen_once_when_the_pattern_is_found_again(capsys, open_world):
    def f(u, counts, rng):
        print("run")
        counts[0] += 1
        return u * np.roll(u, int(counts[0])) * rng.random(len(u)), counts[0]

    sparse, counts = anfora.jacobian(f, has_aux=True, sparse=True), np.zeros(1)
    rng, twin = np.random.default_rng(1), np.random.default_rng(1)
    for shift in (1, 2, 3):
        (matrix, aux), noise = sparse(X, counts, rng), twin.random(24)
        expected = differences(lambda u, n=shift, noise=noise: u * np.roll(u, n) * noise, X)
        np.testing.assert_allclose(matrix.toarray(), expected, 1e-6, 1e-9)
        assert aux == counts[0] == shift
    assert capsys.readouterr().out == "run\n" * 3


def test_trees_have_a_block_for_each_pair_of_leaves():
    def f(p, scale):
        return {"a": p["x"] * scale, "b": np.sum(p["y"])}

    p = {"x": X.reshape(6, 4), "y": X[:3].astype(np.float32), "n": 2}
    blocks = anfora.jacobian(f, (0, 1), sparse=True)(p, 2.0)
    np.testing.assert_array_equal(blocks["a"][0]["x"].toarray(), 2 * np.eye(24))
    np.testing.assert_array_equal(blocks["a"][1].toarray(), X[:, None])
    assert (blocks["a"][0]["y"].nnz, blocks["a"][0]["n"]) == (0, None)
    assert (blocks["b"][0]["y"].shape, blocks["b"][0]["y"].dtype) == ((1, 3), np.float32)


def test_custom_rules_give_the_pattern():
    @anfora.custom_jvp
    def shifted(u):
        return np.round(u)

    shifted.defjvp(lambda primals, tangents: (shifted(*primals), np.roll(tangents[0], 1)))
    matrix = anfora.jacobian(lambda u: shifted(u), sparse=True)(X)
    np.testing.assert_array_equal(matrix.toarray(), np.roll(np.eye(24), 1, 0))

    def f(u):
        return np.sum(shifted(u) ** 2 * X)

    np.testing.assert_allclose(anfora.hessian(f, sparse=True)(X).toarray(), anfora.hessian(f)(X))


def test_a_rule_for_reverse_mode_alone():
    @anfora.custom_vjp
    def square(x):
        return x * x

    square.defvjp(lambda x: (x * x, x), lambda x, d: (2 * x * d,))
    sparse = anfora.jacobian(
        lambda u: np.array([square(x) for x in u]), mode="reverse", sparse=True
    )
    np.testing.assert_allclose(sparse(X).toarray(), np.diag(2 * X))


def test_slopes_that_are_not_finite_stay_in_their_entries():
    sparse, u = anfora.jacobian(lambda u: np.sqrt(u[1:]) + u[:-1], sparse=True), np.arange(-1.0, 8)
    for _ in range(2):
        assert sparse(u).toarray()[:2, :3].tolist() == [[1, np.inf, 0], [0, 1, 0.5]]


@pytest.mark.slow
def test_scipys_solvers_take_them():
    def residuals(u):
        return band(u) - band(X)

    def rate(t, u):
        return 100 * np.diff(u, 2, prepend=0.0, append=0.0) - u**3

    def cost(u):
        return np.sum((u - X) ** 4 + (u - X) ** 2)

    slopes, start = anfora.jacobian(residuals, sparse=True), X + 0.01
    np.testing.assert_allclose(scipy.optimize.least_squares(residuals, start, slopes).x, X, 1e-4)
    options = {"method": "BDF", "rtol": 1e-8, "atol": 1e-10}
    found = scipy.integrate.solve_ivp(
        rate, (0, 1), X, jac=anfora.jacobian(rate, 1, sparse=True), **options
    )
    np.testing.assert_allclose(
        found.y[:, -1], scipy.integrate.solve_ivp(rate, (0, 1), X, **options).y[:, -1], 1e-5
    )
    curvature = anfora.hessian(lambda u, v: v @ residuals(u), sparse=True)
    bound = scipy.optimize.NonlinearConstraint(residuals, 0, 0, slopes, curvature)
    options = {
        "jac": anfora.grad(cost),
        "hess": anfora.hessian(cost, sparse=True),
        "constraints": bound,
    }
    np.testing.assert_allclose(
        scipy.optimize.minimize(cost, start, method="trust-constr", **options).x, X, 1e-5
    )


def test_through_scipy_sparse(open_world):
    matrix = scipy.sparse.random_array((24, 24), density=0.1, random_state=0, format="csr")

    def f(u):
        return matrix @ np.exp(u)

    assert_exact_pattern(anfora.jacobian(f, sparse=True), f, X)


def test_compiled_code_calls_it_in_cpython(open_world):
    sparse = anfora.jacobian(band, sparse=True)

    def newton(u, target):
        for _ in range(8):
            u = u - scipy.sparse.linalg.spsolve(sparse(u), band(u) - target)
        return u

    np.testing.assert_allclose(anfora.jit(newton)(X + 2.01, band(X + 2)), X + 2)
    with pytest.raises(anfora.CompileError):
        anfora.grad(lambda u: np.sum(sparse(u) @ u))(X)


def test_through_solvers_and_logging(open_world, caplog):
    def f(u):
        logging.getLogger("model").warning("once")
        return np.array(
            [scipy.optimize.brentq(lambda x, a=a: x**3 - a, 0, 2, xtol=1e-15) for a in u]
        )

    sparse = anfora.jacobian(f, sparse=True)
    for u in (X, X / 2):
        np.testing.assert_allclose(sparse(u).toarray(), np.diag(np.cbrt(u) / u / 3))
    assert (sparse(X).nnz, len(caplog.records)) == (24, 3)


def test_pickling():
    sparse = anfora.jacobian(band, sparse=True)
    assert (pickle.loads(pickle.dumps(sparse))(X) != sparse(X)).nnz == 0


def test_refusals():
    with pytest.raises(anfora.CompileError, match="complex"):
        anfora.jacobian(band, sparse=True)(X + 0j)
    with pytest.raises(anfora.CompileError, match="within compiled code"):
        anfora.jit(lambda u: anfora.jacobian(band, sparse=True)(u))(X)
    with pytest.raises(ValueError, match="native"):
        anfora.hessian(np.sum, sparse=True, backend="xla")


def test_a_lone_union_of_known_inputs():
    """Its record holds only constants, so just the length of the tape tells of it."""

    def function(x):
        out = 2 * x
        out[-1] += x[0]
        return out

    assert_exact_pattern(anfora.jacobian(function, sparse=True), function, X[:5])
