"""The passes that reshape scalar loops. Each fires, declines where it must, and stays right."""

import math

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

X = np.random.default_rng(0).uniform(0.2, 1.0, 150)


def fired(name, function, *args, transform=anfora.jit):
    return anfora.explain(transform(function), *args).fired[name]


def volatility(x, start, stop):
    variance, total = 1.0, 0.0
    for i in range(start, stop):
        total += math.log(variance) + x[i] / variance
        variance = 0.5 * variance + math.exp(x[i - 1]) - 1.2
    return total


def logistic_map(x):
    state = 0.3
    for value in x:
        state = math.exp(-state) * value
    return state


def logged(x, out):
    for i in range(len(x)):
        out[i] = math.log(x[i])


def recurrence_in_memory(x):
    y = x.copy()
    for i in range(2, len(y)):
        y[i] = math.exp(-y[i - 2]) + math.log(x[i])
    return y.sum()


def test_work_outside_a_recurrence_is_split_off():
    assert fired("version_loops", volatility, X, 1, 150)
    assert fired("split_loops", volatility, X, 1, 150)
    assert_same_with_gradient(volatility, X, 1, 150)
    assert_same_with_gradient(recurrence_in_memory, X)
    assert not fired("split_loops", logistic_map, X)


def test_loop_with_unusual_indices_keeps_its_checks():
    compiled = anfora.jit(volatility)
    for bounds in [(0, 150), (-20, 5), (3, 151), (9, 2), (-151, 0), (1, 66)]:
        assert_same_outcome(volatility, copies_of(X, *bounds), compiled)


def test_split_loop_fails_after_the_same_writes():
    x = X.copy()
    x[70] = -1.0
    assert fired("split_loops", logged, x, np.zeros(150))
    assert_same(logged, x, np.zeros(150))


def table(x, y, back):
    cells = np.ones((len(x) + 1, len(y) + 2))
    for i in range(1, len(x) + 1):
        for j in range(1, len(y) + 1):
            total = cells[i, j - 1] + cells[i - 1, j - back] + math.sqrt(x[i - 1])
            cells[i, j] = math.log(1 + total) * y[j - 1]
            if y[j - 1] > 5:
                raise KeyError(j)
    return cells.sum()


def above_left(x, y):
    return table(x, y, 1)


def above_right(x, y):
    return table(x, y, -1)


def test_table_is_filled_by_anti_diagonals_where_it_may_be():
    assert fired("skew_loops", above_left, X, X[:30])
    assert_same_with_gradient(above_left, X, X[:30])
    assert not fired("skew_loops", above_right, X, X[:30])
    assert_same(above_right, X, X[:30])


def by_columns(x, y):
    table = np.zeros((len(x) + 1, len(y) + 1))
    for j in range(len(y)):
        for i in range(len(x)):
            near = table[i, j] + table[i, j + 1] - table[i + 1, j]
            table[i + 1, j + 1] = math.tanh(near + x[i] * y[j])
    return table.sum()


def from_the_far_corner(x, y):
    table = np.zeros((2, len(x) + 1, len(y) + 1))
    for i in range(len(x) - 1, -1, -1):
        for j in range(len(y) - 1, -1, -1):
            near = table[1, i + 1, j] - table[1, i, j + 1] + table[0, i + 1, j]
            table[1, i, j] = math.tanh(near + x[i] * y[j])
    return table.sum()


@pytest.mark.parametrize("function", [by_columns, from_the_far_corner])
def test_skewing_takes_the_loops_in_any_order_and_direction(function):
    assert fired("skew_loops", function, X, X[:30])
    assert_same_with_gradient(function, X, X[:30])


def test_skewed_loop_raises_what_the_first_cell_in_pythons_order_does():
    x, y = X.copy(), X[:30].copy()
    x[1], y[-1] = -1.0, 9.0
    assert_same(above_left, x, y)


def steps_to_settle(x):
    count = 0
    while abs(x - 1.0) > 1e-9:
        x, count = math.sqrt(x), count + 1
    return count


def test_vmap_runs_on_threads_and_reports_the_first_failure():
    starts = np.random.default_rng(1).uniform(0.1, 1e6, 20_000)
    mapped = anfora.vmap(steps_to_settle)
    assert "parallel=true" in anfora.explain(mapped, starts).ir("lowered")
    assert mapped(starts).tolist() == [steps_to_settle(x) for x in starts]

    def looked_up(i):
        return X[i] * steps_to_settle(X[0])

    places = np.zeros(20_000, int)
    places[9000:] = np.arange(1000, 12_000)
    with pytest.raises(IndexError, match="index 1000 "):
        anfora.vmap(looked_up)(places)


def rows_apart(a):
    out = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(1, a.shape[1]):
            out[i, j] = 0.5 * out[i, j - 1] + a[i, j]
    return out


def rows_chained(a):
    out = np.zeros_like(a)
    for i in range(1, len(a)):
        for j in range(a.shape[1]):
            out[i, j] = 0.5 * out[i - 1, j] + a[i, j]
    return out


def rows_of_the_caller(a):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            a[i, j] = math.sqrt(a[i, j])


@pytest.mark.parametrize("function", [rows_apart, rows_chained, rows_of_the_caller])
def test_only_trips_that_cannot_see_each_other_share_threads(function):
    a = np.random.default_rng(2).uniform(size=(300, 200))
    a[100, 7] = -1.0
    spread = fired("spread_trips", function, a) + fired("thread_loops", function, a)
    assert spread == (function is rows_apart)
    assert_same(function, a)


def by_subject(rates, doses):
    total = 0.0
    for i in range(len(doses)):
        level = doses[i]
        for _ in range(20):
            level -= 0.1 * rates[i % 5] * level * level
        if level > 0.2:
            total -= level * rates[i % 7]
    return 2.0 * total + np.sum(rates**2)


def squared_sum(rates, doses):
    return by_subject(rates, doses) ** 2


def sum_that_is_read(rates, doses):
    total = 0.0
    for i in range(len(doses)):
        total += math.sin(rates[i % 20] * doses[i]) if total < 3.0 else -0.5 * total
    return total


def test_sum_is_reversed_trip_by_trip():
    nodes = translated(anfora.grad(by_subject), (X[:20], X)).program.nodes()
    (tape,) = (node for node in nodes if isinstance(node.type, Tape))
    assert tape.graph.graph is not None
    for function in (by_subject, squared_sum, sum_that_is_read):
        assert_same_with_gradient(function, X[:20], X)
    anfora.check_grads(lambda rates: by_subject(rates, X), (X[:20],), order=2)


def within_reach(points):
    total = 0.0
    for i in range(len(points)):
        for j in range(i):
            square = np.sum((points[i] - points[j]) ** 2)
            if square < 0.1:
                total += math.exp(-square) * math.log(square)
    return total


def test_zero_cotangents_are_not_added():
    points = X.reshape(50, 3)
    assert fired("skip_zero_cotangents", within_reach, points, transform=anfora.grad)
    assert_same_with_gradient(within_reach, points)


def roots(x):
    return np.sum(np.where(x > 0, np.sqrt(x), 0.0))


def clipped_slopes(x):
    return np.where(anfora.grad(roots)(x) < 1.0, 1.0, 2.0)


def loud_roots(x):
    print("once")
    return roots(x)


def test_masked_nan_stays_out_after_a_wrong_guess(capsys):
    positive = np.linspace(1, 2, 2000)
    mixed = positive - 1.5
    expected = np.where(mixed > 0, 0.5 / np.sqrt(mixed), 0.0)
    gradient = anfora.grad(roots)
    assert anfora.explain(gradient, positive).fired["drop_masking"]
    for x, slopes in [(positive, 0.5 / np.sqrt(positive)), (mixed, expected)] * 2:
        np.testing.assert_allclose(gradient(x), slopes, rtol=1e-14)
    np.testing.assert_array_equal(anfora.jit(clipped_slopes)(mixed), np.where(expected < 1, 1, 2))
    np.testing.assert_allclose(anfora.grad(loud_roots)(mixed), expected, rtol=1e-14)
    assert capsys.readouterr().out == "once\n"


def burgers(u, steps):
    for _ in range(steps):
        u = u - 0.1 * u * (np.roll(u, -1) - u)
    return np.sum(u * u)


def diffusion(u, steps):
    for _ in range(steps):
        u = u + 0.1 * (np.roll(u, -1) - u)
    return np.sum(u * u)


def test_large_states_are_checkpointed_if_they_would_be_taped(monkeypatch):
    name, u = "checkpoint_large_states", np.sin(np.linspace(0, 6, 20_000))
    assert fired(name, burgers, u, 300, transform=anfora.grad)
    assert not fired(name, burgers, X, 300, transform=anfora.grad)
    assert not fired(name, diffusion, u, 300, transform=anfora.grad)
    from_checkpoints = anfora.grad(burgers)(u, 300)
    monkeypatch.setattr(anfora.config, "disable", {name})
    np.testing.assert_allclose(from_checkpoints, anfora.grad(burgers)(u, 300), 1e-12, 1e-12)


def substitution(x, offset):
    y = x.copy()
    for i in range(len(y)):
        for j in range(i + offset):
            y[i] -= 0.01 * y[j]
            y[i] += 0.001 * y[i]
    return y.sum()


def two_updates(x, offset):
    y = x.copy()
    for i in range(len(y)):
        for j in range(i + offset):
            y[i] += 0.01 * y[j]
            y[j] *= 0.99
    return y.sum()


@pytest.mark.parametrize("offset", [0, 1, 2, -200])
def test_updated_element_is_carried_unless_something_else_may_write_it(offset):
    assert fired("carry_cells", substitution, X, offset)
    assert not fired("carry_cells", two_updates, X, offset)
    for function in substitution, two_updates:
        assert_same_outcome(function, copies_of(X, offset))
        assert_same_with_gradient(function, X[:20], min(offset, 1))
