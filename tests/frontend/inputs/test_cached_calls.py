"""`functools.cache` and `lru_cache` are Python's own."""

import dataclasses
import functools
import math

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_gradient, assert_same, copies_of

SCALE = 1.0


def test_a_cached_object_is_the_real_one():
    @functools.cache
    def settings():
        return {"scale": 1.0}

    def scaled(x):
        return x * settings()["scale"]

    compiled = anfora.jit(scaled)
    assert (compiled(2.0), settings.cache_info().currsize) == (2.0, 1)
    settings()["scale"] = 5.0
    assert compiled(2.0) == 10.0
    settings.cache_clear()
    assert compiled(2.0) == 2.0


@functools.lru_cache(maxsize=64)
def power(x, n):
    return 1 if n == 0 else SCALE * x * power(x, n - 1)


def test_computed_arguments_use_and_fill_the_real_cache(monkeypatch):

    def series(x, n):
        return sum(power(x, k) for k in range(n))

    power.cache_clear()
    compiled, slope = anfora.jit(series), anfora.grad(series)
    assert (compiled(2.0, 20), power.cache_info().currsize) == (2.0**20 - 1, 20)
    assert_same(series, 2.0, 1)
    assert_gradient(series, copies_of(0.5, 20), compiled=slope)
    series(2.0, 20)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert compiled(2.0, 20) == series(2.0, 20) == 2.0**20 - 1
    with pytest.raises(ValueError, match="cache_clear"):
        slope(2.0, 20)


def test_a_local_cache_evicts():
    def misses(keys):
        count = 0

        @functools.lru_cache(maxsize=2)
        def square(k):
            nonlocal count
            count += 1
            return k * k

        return sum(square(int(k)) for k in keys), count

    assert_same(misses, np.array([1, 2, 1, 3, 2, 1, 1, 3] * 4))


def test_a_call_that_is_not_reached_is_not_made():
    @functools.cache
    def rate():
        return 2.0

    compiled = anfora.jit(lambda x: rate() * x if x > 0 else 0.0)
    assert (compiled(-1.0), rate.cache_info().misses) == (0.0, 0)
    assert (compiled(1.0), rate.cache_info().misses) == (2.0, 1)


def test_python_is_asked_once_for_each_key():
    @functools.cache
    def weight(k):
        return 1 / (1 + k)

    weight(np.int64(3))
    assert_same(lambda n: sum(weight(i % 7) for i in range(n)), 700)
    assert weight.cache_info().hits == 700 - 7 + 7


@dataclasses.dataclass(frozen=True)
class Material:
    stiffness: float


def _checked_root(x):
    if x < 1:
        raise ValueError("too small")
    return math.sqrt(x)


@pytest.mark.parametrize(
    ("function", "use"),
    [
        (lambda x: np.exp(1j * x), lambda f, x: abs(f(x) + 1)),
        (lambda x: np.linspace(0, x, int(x) + 2), lambda f, x: f(x).sum()),
        (lambda x: {"mean": 2 * x, "parts": [x, 1]}, lambda f, x: f(x)["mean"] * f(x)["parts"][0]),
        (lambda m, x: m.stiffness * x, lambda f, x: f(Material(2.0), x)),
        (_checked_root, lambda f, x: f(x)),
    ],
)
def test_other_arguments_and_results(function, use):
    cached = functools.cache(function)

    def total(xs):
        found = 0.0
        for x in xs:
            try:
                found += use(cached, x)
            except ValueError:
                found -= 1.0
        return found

    assert_same(total, np.linspace(0.1, 5, 30))


def test_within_a_try_the_cache_answers_and_the_body_raises():
    table = {1: 2.0, 2: 3.0}

    @functools.cache
    def rate(k):
        return table[k]

    def rate_or_default(k):
        try:
            return rate(k)
        except KeyError:
            return -1.0

    compiled = anfora.jit(rate_or_default)
    assert [compiled(k) for k in (1, 2, 3)] == [2.0, 3.0, -1.0]
    table[1] += 1e-9
    del table[2]
    assert [compiled(k) for k in (1, 2, 3)] == [2.0, 3.0, -1.0]
    table[1] = 2
    with pytest.raises(ValueError, match="cache_clear"):
        compiled(1)


def test_equal_arguments_have_derivatives_of_their_own():
    @functools.cache
    def square(x):
        return x * x

    slopes = anfora.grad(lambda x: square(x[0]) + 3 * square(x[1]))(np.ones(2))
    assert slopes.tolist() == [2.0, 6.0]


def test_a_copy_of_a_cached_array_cannot_be_written():
    ones = functools.cache(lambda x: np.full(3, x))

    def bump(x):
        ones(x)[0] += 1.0

    with pytest.raises(anfora.CompileError, match="read-only"):
        anfora.jit(bump)(1.0)


def test_a_container_is_not_cached_before_its_turn(monkeypatch):
    @functools.cache
    def settings():
        return {"scale": SCALE}

    compiled = anfora.jit(lambda x: settings()["scale"] * x if x > 0 else 0.0)
    assert compiled(-1.0) == 0.0
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert compiled(1.0) == 2.0
    settings()["scale"] = 5.0
    assert compiled(1.0) == 5.0


def test_a_cached_workspace_is_written_under_a_branch():
    workspace = functools.cache(lambda: {"total": np.zeros(1)})

    def add(x):
        if x > 0:
            workspace()["total"] += x

    compiled = anfora.jit(add)
    compiled(1.0), compiled(2.0)
    assert workspace()["total"] == 3.0
