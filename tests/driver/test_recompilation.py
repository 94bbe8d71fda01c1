"""Sizes and functions that change from call to call cost few compilations."""

import functools

import numpy as np
import pytest

import anfora
from tests.support.compare import difference
from tests.support.harness import assert_gradient, copies_of


def wave(*shape):
    return np.sin(1.0 + np.arange(np.prod(shape))).reshape(shape)


def diffuse(u, source, weight):
    u = u.copy()
    for _ in range(3):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2]) * source[1:-1]
    return np.sum(weight * u**2)


def regression(w, data):
    centred = data - data.mean(axis=0, keepdims=True)
    return np.sum(np.tanh(centred @ w)) + np.trace(centred.T @ centred)


def of_a_list(items):
    return sum(k * np.sum(item**2) for k, item in enumerate(items))


@pytest.mark.parametrize(
    ("function", "make_args"),
    [
        (diffuse, lambda n: (wave(n), wave(n) ** 2, wave(n))),
        (diffuse, lambda n: (wave(n + 1), wave(n + 1), wave(1 if n % 2 else n + 1))),
        (regression, lambda n: (wave(2 + n % 7), wave(n + 1, 2 + n % 7))),
        (of_a_list, lambda n: (wave(n).tolist(),)),
        (of_a_list, lambda n: (list(wave(n, 2)),)),
    ],
)
def test_200_lengths(function, make_args, compilations):
    compiled = anfora.value_and_grad(function)
    for n in range(1, 201):
        assert difference(compiled(*make_args(n))[0], function(*make_args(n))) is None
    assert len(compilations) <= 3
    assert_gradient(function, copies_of(*make_args(9)), compiled=lambda *a: compiled(*a)[1])


def test_nested_loops_over_arrays_of_changing_size():
    def f(x):
        grown = x[:1]
        for _ in range(3):
            for _ in range(4):
                x, grown = np.sin(x), np.append(grown, x)
        return x, grown

    compiled = anfora.jit(f)
    for n in (3, 4, 5):
        assert difference(compiled(wave(n)), f(wave(n))) is None


def test_sizes_that_do_not_fit_still_raise():
    compiled = anfora.jit(lambda a, b: a + b)
    for n in (3, 4, 5):
        compiled(wave(n), wave(n))
    with pytest.raises(ValueError, match="broadcast"):
        compiled(wave(6), wave(7))


def test_size_that_must_be_constant_gets_exact_variants(compilations):
    compiled = anfora.jit(lambda x, items: (tuple(x), tuple(items)))
    for n in (2, 3, 4, 3):
        assert compiled(wave(n), [1.5] * n) == (tuple(wave(n)), (1.5,) * n)
    assert len(compilations) == 3


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    def apply(self, x):
        return x * self.factor


@pytest.mark.parametrize(
    "make",
    [
        lambda k: lambda x: x * k,
        lambda k: Scaler(k).apply,
        lambda k: functools.partial(np.multiply, k),
    ],
)
def test_new_function_in_each_call(make, compilations):
    compiled = anfora.grad(lambda x, f: f(x) ** 2)
    assert [compiled(1.0, make(k)) for k in (1.0, 2.0, 3.0)] == [2.0, 8.0, 18.0]
    assert len(compilations) == 1


def test_a_shape_that_comes_up_often_gets_code_of_its_own(compilations):
    compiled, large = anfora.jit(lambda x: np.sum(x * x)), np.ones(50_000)
    compiled(np.ones(3))
    assert {compiled(large) for _ in range(100)} == {50_000}
    assert compiled(np.ones(9)) == 9
    assert [request.fixes_sizes for request in compilations] == [True, False, True]
