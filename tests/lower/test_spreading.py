"""Independent trips run in lanes and on threads, in both passes, with the same results."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from anfora.ir.types import Tape
from tests.support.harness import (
    assert_same,
    assert_same_outcome,
    assert_same_with_gradient,
    copies_of,
    translated,
)

pytestmark = pytest.mark.thorough

RANDOM = np.random.default_rng(0)
P, X = np.array([0.9, 0.3, 0.2]), RANDOM.uniform(0.2, 1.0, 203)
WEATHER = RANDOM.uniform(-1, 1, (203, 40))


def lowered(transform, function, *args):
    return anfora.explain(transform(function), *args).ir("lowered")


def stepped(p, start, steps=60):
    state = start
    for _ in range(steps):
        state = p[0] * state + p[1] * state * (1 - state) + 0.01 * p[2] / (1 + state * state)
    return state


def summed(p, x):
    total = 0.0
    for start in x:
        total += stepped(p, start) ** 2
    return total


def summed_within(p, x):
    total = 0.1
    for i in range(len(x)):
        state = x[i]
        for j in range(40):
            state = stepped(p, state + 0.1 * WEATHER[i, j], 4)
            if state > 0.9:
                total -= state
            else:
                total += 1e8 * state
    return total


def logarithm_of_sum(p, x):
    return math.log(summed(p, x))


def collected(p, x):
    return np.std([stepped(p, start) for start in x])


def collected_if_large(p, x):
    kept, worst = [], 0.0
    for start in x:
        end = stepped(p, start, 20)
        if end > 0.6:
            kept.append(np.array([end, start * end]))
        worst = max(worst, end * start)
    return np.vstack(kept).var(axis=0).sum() + worst


def solved(p, x):
    total = 0.0
    for target in x:
        root = 1.0
        while abs(error := root**3 + p[0] * root - 9 * target) > 1e-13:
            root -= error / (3 * root**2 + p[0])
        total += root * p[1] if root > 1.5 else math.sin(root * p[2])
    return total


def triangular(p, x):
    y, total = x * p[0], 0.0
    for i in range(len(y)):
        for j in range(i + 1, len(y)):
            gap = y[i] - y[j]
            total += math.exp(-gap * gap * p[1]) / (1 + gap * gap)
    return total


def in_rows(p, x):
    paths = WEATHER * p[2]
    for i in range(len(x)):
        for t in range(1, 40):
            paths[i, t] += math.tanh(p[0] * paths[i, t - 1]) * x[i]
    return np.sum(np.sin(paths))


def with_own_list(p, x):
    total = 0.0
    for i, start in enumerate(x):
        path = [start]
        for _ in range(20 + i % 7):
            path.append(stepped(p, path[-1], 2))
        total += np.log(path).sum()
    return total


def read_before_a_write(p, x):
    starts = x * p[1]
    ends = np.array([stepped(p, start) for start in starts])
    starts[::2] = 0.0
    return np.sum(np.sin(ends + starts))


def of_unequal_length(p, x):
    total = 0.0
    for i, start in enumerate(x):
        state = stepped(p, start, 30 + i % 5)
        for j in range(i % 4 - 1, -1, -1):
            state = math.sin(state * p[0] + j)
        total += state
    return total


PROGRAMS = [
    *(summed, summed_within, logarithm_of_sum, collected, collected_if_large, solved),
    *(triangular, in_rows, with_own_list, read_before_a_write, of_unequal_length),
]


@pytest.mark.parametrize("function", PROGRAMS)
def test_trips_run_in_lanes_in_both_passes(function):
    assert_same_with_gradient(function, P, X)
    assert "in_lanes" in lowered(anfora.jit, function, P, X)
    report = anfora.explain(anfora.grad(function), P, X)
    assert "is_reversed" in report.ir("optimised")
    assert "in_lanes" in report.ir("lowered")


@pytest.mark.parametrize("function", [summed, summed_within])
def test_the_users_sum_keeps_its_order(function):
    compiled = anfora.jit(function)
    for count in (203, 0, 1, 7, 8, 9, 130):
        assert compiled(P, X[:count]) == function(P, X[:count])


def test_a_long_sum_goes_in_waves():
    def f(p, x):
        total = 0.0
        for start in x:
            total += stepped(p, start, 5)
        return total

    x = np.tile(X, 1500)
    assert "is_spread" in lowered(anfora.jit, f, P, x)
    assert anfora.jit(f)(P, x) == f(P.tolist(), x.tolist())


def test_too_many_terms_for_a_tape_are_added_in_turn(compilations):
    def f(p, counts):
        total = 0.0
        for count in counts:
            for j in range(count):
                total += stepped(p, 1e-6 * j, 4)
        return total

    counts = np.array([3, 140_000, 2, 5, 1, 1, 1, 1, 9])
    assert anfora.jit(f)(P, counts) == f(P.tolist(), counts)
    assert len(compilations) == 2


@pytest.mark.parametrize("function", [summed_within, triangular, collected])
def test_no_result_depends_on_the_number_of_threads(function, monkeypatch):
    results = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(anfora.config, "num_threads", threads)
        value, gradient = anfora.value_and_grad(function, argnums=1)(P, X)
        results.append((value, gradient.tobytes()))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("function", [summed, collected, in_rows])
def test_second_derivatives(function):
    gradient, step = anfora.grad(function), 1e-6 * np.array([1.0, -2.0, 0.5])
    expected = (gradient(P + step, X) - gradient(P - step, X)) / 2e-6
    np.testing.assert_allclose(anfora.hessian(function)(P, X) @ step * 1e6, expected, rtol=1e-5)
    again = anfora.grad(lambda p: gradient(p, X) @ step * 1e6)
    np.testing.assert_allclose(again(P), expected, rtol=1e-5)


def test_a_pullback_runs_the_trips_again_from_its_own_copies():
    x = X.copy()
    _, pullback = anfora.vjp(lambda p: collected(p, x), P)
    expected = anfora.grad(collected)(P, x)
    x[:] = 0.5
    for _ in range(2):
        np.testing.assert_allclose(pullback(1.0)[0], expected, rtol=1e-12)


def failing(p, x, table):
    total = 0.0
    for start in x:
        state = stepped(p, math.sqrt(start))
        total += state * table[int(4 * start)]
    return total


@pytest.mark.parametrize(("first", "second"), [(-1.0, 9.0), (9.0, -1.0)])
def test_the_earliest_trip_to_fail_gives_the_error(first, second):
    x = X.copy()
    x[41], x[42] = first, second
    assert "in_lanes" in lowered(anfora.jit, failing, P, X, X[:5])
    assert_same(failing, P, x, X[:5])


def test_an_error_of_the_users_does_not_end_the_lanes(compilations):
    compiled = anfora.jit(failing)
    for _ in range(2):
        with pytest.raises(ValueError, match="domain"):
            compiled(P, -X, X[:5])
        assert compiled(P, X, X[:5]) == pytest.approx(failing(P, X, X[:5]))
    assert [request.speculates for request in compilations] == [True, False]
    assert len(compiled._variants.positional) == 1


def test_a_function_that_writes_its_argument_fails_after_the_same_writes():
    def f(p, x, out):
        for i in range(len(x)):
            out[i] = stepped(p, math.sqrt(x[i]))

    x = X.copy()
    x[100] = -1.0
    assert_same_outcome(f, copies_of(P, x, np.zeros(len(x))))


@dataclass
class Site:
    start: float
    weather: np.ndarray


def test_trips_over_records_with_ragged_arrays():
    def f(p, sites):
        total = 0.0
        for site in sites:
            state = site.start
            for push in site.weather:
                state = stepped(p, state + 0.05 * push, 6)
            total += state
        return total / len(sites)

    sites = [
        Site(float(x), row[: 3 + n % 30].copy())
        for n, (x, row) in enumerate(zip(X, WEATHER, strict=True))
    ]
    assert_same_with_gradient(f, P, sites)
    assert "parallel" in lowered(anfora.grad, f, P, sites)


def shifted(p, x):
    y = x.copy()
    for i in range(1, len(y)):
        y[i] = stepped(p, y[i - 1])
    return y.sum()


def binned(p, x):
    bins = np.zeros(4)
    for start in x:
        for j in range(3):
            bins[int(3.9 * start)] += 1e9**j * stepped(p, start + 0.01 * j)
    return bins.sum()


def fed_back(p, x):
    total = 0.0
    for start in x:
        total += stepped(p, start + 1e-3 * total)
    return total


@pytest.mark.parametrize("function", [shifted, binned, fed_back])
def test_trips_that_depend_on_each_other_stay_in_turn(function):
    assert "parallel" not in lowered(anfora.jit, function, P, X)
    assert anfora.jit(function)(P, X) == pytest.approx(function(P, X), rel=1e-15)
    assert_same_with_gradient(function, P, X)


def test_a_second_run_keeps_no_tape_for_the_whole_loop():
    program = translated(anfora.grad(logarithm_of_sum), (P, X)).program
    assert not any(isinstance(node.type, Tape) for node in program.entry.body())
