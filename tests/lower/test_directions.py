"""A Jacobian's directions run in vector lanes, and give what each gives by itself."""

import numpy as np
import pytest

import anfora
from tests.support.harness import interpreted

pytestmark = pytest.mark.thorough

X = np.random.default_rng(0).uniform(0.5, 1.5, 40)


def recurrence(x):
    out, state = np.empty(30), x[0]
    for i in range(30):
        state = np.sin(state * x[i % len(x)]) if state < 0.9 else state / x[-1]
        out[i] = state
    return out


def swapped_buffers(x):
    old, new = np.zeros((5, 8)), np.resize(x, (5, 8))
    for _ in range(int(x[0] * 5)):
        old[1:] = np.tanh(new[:-1] + old[1:] * new[1:])
        old, new = new, old
    return np.append(new.T.ravel(), np.diagonal(old[:, :5]))


def recursion(x):
    def combine(start, stop):
        middle = (start + stop) // 2
        return (
            x[start] if middle == start else np.sin(combine(start, middle) * combine(middle, stop))
        )

    return np.array([combine(0, len(x)), combine(2, len(x))])


def routines(x):
    state = np.resize(x, 40)
    for _ in range(int(x[0] * 4)):
        matrix = np.eye(40) + np.outer(state, X) / 40
        state = np.linalg.solve(matrix, matrix.T @ np.tanh(state))
    return np.fft.irfft(np.fft.rfft(state) ** 2)


def products(x):
    state = np.resize(x, (12, 30))
    for _ in range(int(x[0] * 4)):
        state = (
            np.tanh(np.sin(np.outer(X[:12], X[:12])) @ state / 9)
            @ np.cos(np.outer(X[:30], X[:30])).T
        )
        state[0] = np.sin(state.T @ X[:12])
    return state[:3].ravel()


def containers(x):
    book, history = {}, [x[:3].copy()]
    for i in range(int(x[0] * 200)):
        book[i % 17] = np.sin(book.get(i * 7 % 17, 1.0) * x[i % len(x)])
        if i % 9 == 0:
            history.append(np.append(history[-1], book[i % 17]) * 0.9)
    return np.append(history[len(history) // 2], list(book.values()))


def in_float32(x):
    return recurrence(np.cumsum(x.astype(np.float32)) / 8).astype(np.float32)


def one_by_one(function, x):
    return np.transpose([anfora.jvp(function, (x,), (t,))[1] for t in np.eye(len(x))])


def is_widened(compiled, *args):
    return "width=" in anfora.explain(compiled, *args).ir("lowered")


@pytest.mark.parametrize("mode", ["forward", pytest.param("reverse", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "function", [recurrence, swapped_buffers, recursion, routines, products, containers, in_float32]
)
def test_lanes_agree_with_single_directions(function, mode):
    compiled, expected = anfora.jacobian(function, mode=mode), one_by_one(function, X[:37])
    tolerance = 1e-5 if function is in_float32 else 1e-11
    np.testing.assert_allclose(
        compiled(X[:37]), expected, tolerance, tolerance * np.max(abs(expected))
    )
    assert is_widened(compiled, X[:37])


def test_a_routine_within_a_recursion():
    def function(x):
        def descend(state, depth):
            if depth == 0:
                return state
            for i in range(1, 40):
                state[i] = np.sin(state[i] * state[i - 1] + 1)
            return np.tanh(descend(np.fft.irfft(np.fft.rfft(state) ** 2) / 40, depth - 1))

        return descend(np.resize(x, 40), int(x[0] * 3))

    found = anfora.jacobian(function)(X[:11])
    np.testing.assert_allclose(found, one_by_one(function, X[:11]), 1e-11, 1e-13)


def test_counts_that_only_the_run_knows():
    compiled = anfora.jacobian(recurrence, mode="forward")
    for count in (5, 16, 17, 2, 33):
        np.testing.assert_allclose(compiled(X[:count]), one_by_one(recurrence, X[:count]), 1e-12)


def test_the_interpreter_runs_widened_code():
    compiled = anfora.jacobian(swapped_buffers)
    np.testing.assert_allclose(interpreted(compiled, "lowered")(X[:11]), compiled(X[:11]), 1e-12)


def test_code_does_not_grow_with_the_directions():
    def size(count):
        return (
            anfora.explain(anfora.jacobian(recurrence, mode="forward"), np.ones(count))
            .ir("lowered")
            .count("\n")
        )

    assert size(8000) <= size(2000)


def test_each_block_computes_the_value_and_slopes_once():
    text = anfora.explain(anfora.jacobian(recurrence, mode="forward"), X[:32]).ir("lowered")
    assert text.count("= cos(") == text.count(": f64 = cos(") == 1


def test_directions_that_disagree_at_a_kink():
    def f(x):
        return np.cos(np.linalg.norm(x[:3])) + np.sum(x**3)

    compiled, at_kink = anfora.hessian(f), np.append(np.zeros(3), X[:7])
    assert is_widened(compiled, X[:10])
    np.testing.assert_allclose(compiled(X[:10]), one_by_one(anfora.grad(f), X[:10]), 1e-12)
    np.testing.assert_allclose(compiled(at_kink), np.diag([-1, -1, -1, *6 * X[:7]]), atol=1e-6)


@pytest.mark.slow
def test_derivative_of_a_jacobian():
    def f(x):
        return np.sum(anfora.jacobian(recurrence)(x) ** 2)

    anfora.check_grads(f, (X[:9],))


@pytest.mark.slow
def test_jacobian_of_a_jacobian():
    inner = anfora.jacobian(recurrence)
    expected = one_by_one(lambda x: inner(x).ravel(), X[:9]).reshape(30, 9, 9)
    np.testing.assert_allclose(anfora.jacobian(inner)(X[:9]), expected, 1e-10, 1e-12)
