"""A callback runs as often as in plain Python, and in that order, whatever is run again."""

import tracemalloc

import numpy as np
import pytest

import anfora
from anfora import (
    checkpoint,
    custom_jvp,
    custom_vjp,
    grad,
    hessian,
    jacobian,
    jit,
    pure_callback,
    vjp,
    vmap,
)

CALLS = []
X = np.linspace(0.5, 1.5, 6)
BACKENDS = ["native", pytest.param("xla", marks=pytest.mark.slow)]


@pytest.fixture(autouse=True)
def _no_calls_yet():
    CALLS.clear()


def draw(label):
    """Another number each time: 2, 3, 4 and so on."""
    CALLS.append(label)
    return len(CALLS) + 1.0


def drawn(label):
    return pure_callback(draw, 0.0, label)


def noisy(x):
    y = np.empty_like(x)
    for i in range(len(x)):
        y[i] = drawn(i) * x[i] ** 3
    return y


def total(x):
    return np.sum(noisy(x))


def pulled_twice(x):
    pullback = vjp(noisy, x)[1]
    return pullback(np.ones(6))[0] + pullback(np.zeros(6))[0]


DRAWS = np.arange(2.0, 8.0)
SLOPES = 3 * DRAWS * X**2
SECOND_RUNS = {
    "columns": (lambda **how: jacobian(noisy, mode="forward", **how), np.diag(SLOPES)),
    "rows": (lambda **how: jacobian(noisy, mode="reverse", **how), np.diag(SLOPES)),
    "hessian": (lambda **how: hessian(total, **how), np.diag(6 * DRAWS * X)),
    "checkpoint": (lambda **how: grad(checkpoint(total), **how), SLOPES),
    "stretches": (lambda **how: grad(checkpoint(total, memory=0), **how), SLOPES),
    "nested": (
        lambda **how: hessian(checkpoint(checkpoint(total, memory=0)), **how),
        np.diag(6 * DRAWS * X),
    ),
    "compiled vjp": (lambda **how: jit(pulled_twice, **how), SLOPES),
    "vjp": (lambda **how: lambda x: vjp(noisy, x, **how)[1](np.ones(6))[0], SLOPES),
}


@pytest.mark.parametrize("name", SECOND_RUNS)
@pytest.mark.parametrize("backend", BACKENDS)
def test_second_run_gets_what_the_first_did(name, backend):
    make, expected = SECOND_RUNS[name]
    derivative = make(backend=backend)
    for _ in range(2):
        CALLS.clear()
        np.testing.assert_allclose(derivative(X), expected)
        assert list(range(6)) == CALLS


def test_calls_around_a_second_run_are_new():
    def f(x):
        first = drawn(-1) * x[0]
        for k in range(2):
            first += jacobian(noisy)(x)[k, k]
        return first + drawn(-2)

    expected = 2 * X[0] + 3 * 3 * X[0] ** 2 + 3 * 10 * X[1] ** 2 + 15
    assert jit(f)(X) == pytest.approx(expected)
    assert [-1, *range(6), *range(6), -2] == CALLS


def decay(k, u, steps):
    for i in range(steps):
        u = u - 1e-4 * k * drawn(i) * u * u
    return np.sum(u)


def decay_until(k, u, steps):
    time = 0.0
    while time < steps:
        u = u - 1e-4 * k * drawn(int(time)) * u * u
        time += 1 + 0 * u[0]
    return np.sum(u)


@pytest.mark.parametrize(
    ("f", "backend"), [(decay, "native"), pytest.param(decay_until, "xla", marks=pytest.mark.slow)]
)
def test_loop_that_is_run_again_unasked(f, backend):
    level, slope = 1.0, 0.0
    for z in 1e-4 * np.arange(2.0, 202.0):
        level, slope = level - z * level**2, slope - z * level**2 - 2 * z * level * slope
    found = anfora.value_and_grad(f, backend=backend)(1.0, np.ones(40_000), 200)
    np.testing.assert_allclose(found, [40_000 * level, 40_000 * slope])
    assert list(range(200)) == CALLS


def test_second_run_at_repeated_eigenvalues():
    def f(a):
        values, vectors = np.linalg.eigh(a * drawn(0))
        return ((vectors * values**2) @ vectors.T)[1, 0]

    assert grad(f)(np.eye(2))[1, 0] == pytest.approx(8)
    assert vjp(f, np.eye(2))[1](1.0)[0][1, 0] == pytest.approx(18)
    assert CALLS == [0, 0]


def test_wrong_guess_repeats_nothing():
    def f(x):
        scale = drawn(0)
        return np.sum(np.where(x > 0, np.sqrt(x), 0.0)) * scale

    assert grad(f)(np.tile([-1.0, 1.0], 1000)).tolist() == [0.0, 1.0] * 1000
    assert CALLS == [0]


def test_callbacks_are_not_merged_hoisted_dropped_or_threaded():
    def f(row):
        drawn("unused")
        return drawn("a") - drawn("a") + 0 * np.sum(np.sin(row))

    assert vmap(f)(np.ones((200, 5000))).tolist() == [-1.0] * 200
    assert CALLS == ["unused", "a", "a"] * 200


def outside(what, x):
    return draw(what) * x


def ask(what, x):
    return pure_callback(outside, x, what, x)


@custom_jvp
def pushed(x):
    return ask("value", x)


@pushed.defjvp
def _(primals, tangents):
    return pushed(*primals), ask("slope", *primals) * tangents[0]


@custom_vjp
def pulled(x):
    return ask("value", x)


pulled.defvjp(lambda x: (pulled(x), None), lambda _, d: (ask("cotangent", d),))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_rule_runs_once_for_all_passes(mode):
    found = jacobian(lambda x: pushed(x) ** 2, mode=mode)(X)
    np.testing.assert_allclose(found, np.diag(2 * 2 * X * 3 * X))
    assert CALLS == ["value", "slope"]


def test_callback_of_a_cotangent_is_new_in_each_pass():
    found = jacobian(lambda x: pulled(x) ** 2, mode="reverse")(X)
    np.testing.assert_allclose(found, np.diag(2 * 2 * X * np.arange(3.0, 9.0)))
    assert ["value", *["cotangent"] * 6] == CALLS


@pytest.mark.parametrize("backend", BACKENDS)
def test_pullback_of_a_rule(backend):
    value, pullback = vjp(checkpoint(lambda x: pulled(x) ** 2), X, backend=backend)
    found = [value, *pullback(np.ones(6)), *pullback(np.ones(6))]
    np.testing.assert_allclose(found, [4 * X**2, 4 * X * 3, 4 * X * 4])
    assert CALLS == ["value", "cotangent", "cotangent"]


def test_torchs_double_backward():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, requires_grad=True)
    (slopes,) = torch.autograd.grad(anfora.to_torch(total)(x), x, create_graph=True)
    slopes.sum().backward()
    np.testing.assert_allclose([slopes.detach(), x.grad], [SLOPES, 6 * DRAWS * X])
    assert list(range(6)) == CALLS


_INNER = jacobian(noisy)


def through_compiled(x):
    return np.trace(_INNER(x))


def test_compiled_code_in_a_callback_has_its_own_journal():
    found = jacobian(lambda x: x * pure_callback(through_compiled, 0.0, X))(X)
    np.testing.assert_allclose(found, np.eye(6) * SLOPES.sum())
    assert list(range(6)) == CALLS


def test_recursion():
    def power(x, n):
        return x if n == 0 else drawn(n) * power(x, n - 1)

    np.testing.assert_allclose(jacobian(power)(X, 3), 24 * np.eye(6))
    assert CALLS == [3, 2, 1]


def test_entries_last_only_as_long_as_their_derivative():
    def spread(y):
        return y * pure_callback(np.ones, np.ones(10_000), 10_000)

    def f(x, steps):
        for _ in range(steps):
            x -= 1e-3 * jacobian(spread)(x)[0]
        return x

    (compiled := jit(f))(1.0, 2)
    tracemalloc.start()
    try:
        assert compiled(1.0, 200) == pytest.approx(0.8)
        assert tracemalloc.get_traced_memory()[1] < 20 * 80_000
    finally:
        tracemalloc.stop()


def test_wrong_guess_of_a_dtype_after_a_trap(open_world):
    def f(x):
        scale = len(np.base_repr(int(x)))
        return np.array([0, x if x < 0 else 3]).sum() * x * scale

    assert jit(f)(2.0) == f(2.0)
