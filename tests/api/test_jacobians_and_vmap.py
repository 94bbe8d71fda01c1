"""Forward mode, pullbacks, Jacobians and mapping, alone and nested."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from anfora import check_grads, grad, hessian, hvp, jacobian, jit, jvp, vjp, vmap
from tests.support.compare import difference, flat

X = np.array([0.3, -1.2, 0.7])
LONG = np.sin(np.arange(1.0, 21.0))


def assert_close(found, expected):
    assert difference(found, expected) is None


def stores_and_exits(x):
    u, t = x.copy(), 0.0
    while t < 1.0:
        u[1:] += 0.1 * np.sin(u[:-1]) * u[0]
        if u[3] > 0:
            u[3] *= u[4]
        t += 0.3
    return np.sum(u**3)


def recursive(x):
    def depth(n, y):
        return y if n == 0 else math.tanh(depth(n - 1, y * x[n]) + depth(n - 1, y + 0.2))

    return depth(3, x[0])


def with_a_list(x):
    states = [x]
    while len(states) < 20:
        states.append(np.cos(states[-1]) * states[len(states) // 2])
    return abs(np.sum(np.exp(1j * states[-1])))


@pytest.mark.parametrize("function", [stores_and_exits, recursive, with_a_list])
def test_second_order_in_every_mix_of_modes(function):
    check_grads(function, (LONG,), order=2)


def test_third_order_through_a_loop():
    def power(x, n):
        y = 1.0
        for _ in range(n):
            y *= x
        return y

    assert grad(grad(grad(power)))(2.0, 5) == 60 * 2.0**2
    assert jvp(lambda x: hvp(power)(x, 1.0, 5), (2.0,), (1.0,)) == (20 * 2.0**3, 60 * 2.0**2)


def test_unselected_nan_reaches_no_second_derivative():
    def f(x):
        return np.sum(np.where(x > 0, np.sqrt(x) * x, 0.0))

    expected = np.diag([0.75 / math.sqrt(0.3), 0, 0.75 / math.sqrt(0.7)])
    for second in (
        hessian(f),
        jacobian(grad(f), mode="reverse"),
        jacobian(jacobian(f, mode="forward"), mode="reverse"),
    ):
        assert_close(second(X), expected)


@pytest.mark.parametrize("function", [stores_and_exits, recursive, with_a_list])
def test_rows_and_columns_of_a_jacobian_agree(function):
    def pair(x):
        return function(x * LONG[:5]) * x[:2]

    assert_close(
        jacobian(pair, mode="reverse")(LONG[5:10]), jacobian(pair, mode="forward")(LONG[5:10])
    )


def test_perturbations_are_not_confused():
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(3.0) == 1.0
    assert jvp(lambda x: x * jvp(lambda y: x + y, (1.0,), (1.0,))[1], (3.0,), (1.0,))[1] == 1.0


def test_optimisation_loop_is_differentiated():
    def validation(rate):
        w = LONG.copy()
        for _ in range(10):
            w -= rate * grad(stores_and_exits)(w)
        return np.sum(w**2)

    check_grads(validation, (0.01,))


@dataclass
class Line:
    slope: np.ndarray
    offset: float
    count: int = 2


def test_jvp_of_containers_with_aux_and_a_write():
    def f(line, scratch):
        scratch[0] = line.offset
        return {"y": line.slope * line.offset, "n": line.count}, "aux"

    scratch = np.zeros(1)
    found = jvp(f, (Line(X, 2.0), scratch), (Line(np.ones(3), 1, None), np.zeros(1)), has_aux=True)
    assert_close(found[:2], ({"y": 2 * X, "n": 2}, {"y": 2 + X, "n": None}))
    assert (found[2], scratch[0]) == ("aux", 2.0)


WEIGHTS = np.array([1.0, 2.0, 3.0])


def test_pullback_ignores_later_writes_and_repeats_no_effect(capsys):
    x, captured = X.copy(), np.ones(3)

    def f(x):
        print("called")
        captured[0] += 1
        return x**2 * captured * WEIGHTS

    _, pullback = vjp(f, x)
    expected = 2 * X * captured * WEIGHTS
    x[:], WEIGHTS[1] = 0, 9.0
    try:
        assert_close(
            [pullback(np.ones(3)), pullback(2 * np.ones(3))], [(expected,), (2 * expected,)]
        )
    finally:
        WEIGHTS[1] = 2.0
    assert (capsys.readouterr().out, captured[0]) == ("called\n", 2.0)


def test_pullback_in_compiled_code(capsys):
    def twice(x, captured):
        def f(x):
            print("called")
            captured[0] += 1
            return x**2 * captured

        _, pullback = vjp(f, x)
        x[:], captured[1] = 0, 9.0
        return [pullback(np.full(3, k + 1.0))[0] for k in range(2)]

    expected = 2 * X * [2, 1, 1]
    assert_close(jit(twice)(X.copy(), np.ones(3)), [expected, 2 * expected])
    assert capsys.readouterr().out == "called\n"


@pytest.mark.parametrize("mode", [None, "forward", "reverse"])
def test_jacobian(mode):
    matrix = np.outer(LONG[:7], LONG[7:13])
    found = jacobian(lambda x: np.tanh(matrix @ x), mode=mode)(LONG[:6])
    assert_close(found, (1 - np.tanh(matrix @ LONG[:6]) ** 2)[:, None] * matrix)


def test_jacobian_has_the_structure_of_value_and_argument(capsys):
    def f(scale, line):
        print("called")
        return (line.slope * line.offset * scale, line.count), 7

    (blocks, none), aux = jacobian(f, argnums=(0, 1), has_aux=True)(3.0, Line(X, 2.0))
    assert_close(blocks, (2 * X, Line(6 * np.eye(3), 3 * X, None)))
    assert (none, aux, capsys.readouterr().out) == (None, 7, "called\n")


def test_hessian_with_changing_sizes():
    compiled = hessian(lambda x: np.sum(x**3) + x[0] * x[1])
    for size in (3, 6, 9):
        expected = np.diag(6 * LONG[:size])
        expected[0, 1] = expected[1, 0] = 1
        assert_close(compiled(LONG[:size]), expected)


def test_newtons_method_compiles_whole():
    def newton(start):
        x, unflatten = anfora.flatten(start)

        def loss(v):
            line = unflatten(v)
            return np.sum(np.cosh(line.slope - X)) + (line.offset - line.count) ** 2

        while np.linalg.norm(slope := grad(loss)(x)) > 1e-12:
            x = x - np.linalg.solve(hessian(loss)(x), slope)
        return unflatten(x)

    assert_close(jit(newton)(Line(np.zeros(3), 0.0)), Line(X, 2.0))


def test_flatten_in_python_and_its_inverse_in_compiled_code():
    tree = {"line": Line(X.astype("f4"), 2.0), "name": "a", "more": [np.float64(1), np.eye(2)]}
    vector, unflatten = anfora.flatten(tree)
    assert_close(vector, np.array([*X.astype("f4"), 2, 1, 1, 0, 0, 1], float))
    assert_close(unflatten(vector), tree)
    assert_close(jit(lambda v: unflatten(v))(vector), tree)
    with pytest.raises(ValueError, match="9 numbers"):
        unflatten(X)


def collatz(n, weight):
    steps = 0
    while n != 1:
        n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    return {"steps": steps, "scaled": weight * steps}


def test_vmap_over_a_loop_that_depends_on_data():
    starts = np.arange(1, 30)
    found = vmap(collatz, (0, None), {"steps": 0, "scaled": 1})(starts, X)
    steps = np.array([collatz(n, X)["steps"] for n in starts])
    assert_close(found, {"steps": steps, "scaled": np.outer(X, steps)})
    assert vmap(lambda row: row * 2)(np.zeros((0, 3))).shape == (0, 3)


def test_nested_vmap_with_changing_sizes():
    compiled = vmap(vmap(lambda a, b: (a[1:] - b[:-1]) ** 2, (None, -1)), (0, None))
    for size in (4, 5):
        a, b = LONG[: 2 * size].reshape(2, size), LONG[: 3 * size].reshape(size, 3)
        assert_close(compiled(a, b), (a[:, None, 1:] - b.T[:, :-1]) ** 2)


def test_per_example_gradients_use_matrix_products():
    def loss(weights, x):
        return np.sum(np.tanh(weights[1] @ np.tanh(weights[0] @ x)))

    rng = np.random.default_rng(0)
    weights, batch = tuple(rng.normal(size=(2, 20, 20)) / 4), rng.normal(size=(30, 20))
    compiled = vmap(grad(loss), (None, 0))
    expected = [flat(grad(loss)(weights, x)) for x in batch]
    assert_close(
        np.hstack([g.reshape(30, -1) for g in compiled(weights, batch)]), np.array(expected)
    )
    assert anfora.explain(compiled, weights, batch).fired["batch_products"] == 3
    check_grads(lambda w: vmap(loss, (None, 0))(w, batch), (weights,))


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: jvp(lambda x: x, (X,), (np.ones(4),)), "size 4, where 3"),
        (lambda: jvp(lambda x: x, (X,), (X, X)), "tuple of 2 where a tuple of 1"),
        (lambda: jvp(lambda x: x, ({"a": X},), ({"b": X},)), "keys"),
        (lambda: jvp(lambda x: x, X, X), "must be a tuple"),
        (lambda: jvp(lambda n: 2.0 * n, (1,), (1,)), "no derivative"),
        (lambda: vjp(lambda n: 2.0 * n, 1), "no derivative"),
        (lambda: vjp(lambda x: x, X)[1](1.0), "cotangent has a float"),
        (lambda: hessian(lambda x: x)(X), "needs a scalar"),
        (lambda: vmap(lambda x: x, 1)(X), "no axis 1"),
        (lambda: vmap(lambda x, y: x, (0,))(X, X), "structure"),
        (lambda: vmap(lambda x: x, None)(X), "no array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_misuse(misuse, cause):
    with pytest.raises(anfora.CompileError, match=cause):
        misuse()


def test_vmap_of_unequal_sizes():
    with pytest.raises(ValueError, match="size 3 and 20"):
        vmap(lambda x, y: x * y)(X, LONG)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobian_of_complex_leaves(mode):
    """A real result follows `grad`'s convention, and a complex one must be holomorphic."""

    def f(z, x):
        return z**2 * x, np.sum(np.abs(z) ** 2) * x

    z = np.array([1 + 2j, -0.5j, 3])
    (in_z, in_x), (real_in_z, real_in_x) = anfora.jacobian(f, (0, 1), mode=mode)(z, 2.0)
    np.testing.assert_allclose(in_z, np.diag(4 * z))
    np.testing.assert_allclose(in_x, z**2)
    np.testing.assert_allclose(real_in_z, anfora.grad(lambda z: f(z, 2.0)[1])(z))
    assert real_in_x == pytest.approx(14.25) and real_in_x.dtype == np.float64
    with pytest.raises(ValueError, match="not holomorphic"):
        anfora.jacobian(lambda z: z.conj() * z[0], mode=mode)(z)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("transform", [jacobian, hessian])
def test_a_function_that_surely_raises(transform, sparse):
    def function(x):
        return (x[0], x[1])[2]

    with pytest.raises(IndexError):
        transform(function, sparse=sparse)(X)
