"""Lists, objects, small arrays, histories and masks cost no more than the work on them."""

from collections import Counter

import numpy as np
import pytest

import anfora
from anfora.ir.types import Array, Ref, Tape
from tests.support.harness import (
    assert_same,
    assert_same_outcome,
    assert_same_with_gradient,
    copies_of,
)

pytestmark = pytest.mark.thorough

X = np.random.default_rng(0).uniform(0.2, 1.0, 40)


def optimised(transform, function, *args):
    return anfora.ir.parse(anfora.explain(transform(function), *args).ir("optimised"))


def ops_in_loops(program):
    def is_in_loop(graph):
        return graph and (any(x.op.name == "loop" for x in graph.uses) or is_in_loop(graph.graph))

    return Counter(node.op.name for node in program.nodes() if is_in_loop(node.graph))


def taped(program):
    return [x for node in program.nodes() if isinstance(node.type, Tape) for x in node.type.fields]


def smoothed(x, sweeps):
    values = [v * v for v in x]
    for _ in range(sweeps):
        for i in range(len(values) - 1):
            values[i] = 0.5 * (values[i] + values[i + 1]) * values[i]
        values.pop()
    return sum(values)


def trajectory(x, steps):
    states = [x[:3] * 1.0]
    for _ in range(steps):
        states.append(np.sin(states[-1]) + 0.1 * states[-1][0])
    return np.sum(np.array(states) ** 2)


@pytest.mark.parametrize("function", [smoothed, trajectory])
def test_a_private_list_is_an_array(function):
    for count in (30, 1, 0):
        assert_same_with_gradient(function, X, count)
    ops = ops_in_loops(optimised(anfora.grad, function, X, 30))
    assert not {"fetch", "place", "companion", "new_table", "ref"} & ops.keys()


def test_an_array_in_a_list_that_is_written_later_stays_shared():
    def f(x, steps):
        state, states = x[:3].copy(), []
        for _ in range(steps):
            state += 1.0
            states.append(state)
        return states[0].sum() * states[-1][0]

    assert_same_with_gradient(f, X, 20)


def test_a_loop_that_ends_by_raising_reserves_nothing():
    def f(x, count):
        kept = []
        for i in range(count):
            kept.append(x[i])
        return sum(kept)

    assert_same(f, X, 10**15)


def test_the_header_of_the_callers_list_is_read_once():
    def f(x, weights):
        total = 0.0
        for i in range(len(x)):
            total = total * weights[i] + x[i] * weights[i - 1]
        return total

    assert_same_with_gradient(f, X, X.tolist())
    assert "fetch" not in ops_in_loops(optimised(anfora.grad, f, X, X.tolist()))


def test_a_field_is_not_read_ahead_of_the_test_that_guards_it():
    def f(rows, count):
        total = 0.0
        for row in rows:
            for i in range(count):
                total += row[i] if row is not None else 1.0
        return total

    assert_same(f, [None if n % 3 else X.tolist() for n in range(40)], 5)


def test_a_list_that_grows_while_it_is_walked():
    def f(values):
        for value in values:
            if value > 0.1:
                values.append(value / 2)
        return len(values)

    assert_same(f, X.tolist())


def normalised(x, steps):
    pose = x[:3] * 1.0
    for _ in range(steps):
        slope = 2 * pose + 1
        pose = pose - 0.1 * slope
        if pose[0] < 0:
            break
    slope /= np.linalg.norm(slope)
    return slope @ pose


def aliased(x, steps):
    first = second = x[:3] * 1.0
    for step in range(steps):
        second = first if step % 2 else second * 0.9
        second[0] += 1.0
    return first @ second


def test_a_small_array_with_one_name_is_passed_by_value():
    assert_same_with_gradient(normalised, X, 30)
    program = optimised(anfora.grad, normalised, X, 30)
    assert not any(isinstance(x, Ref) for x in taped(program))
    assert "ref" not in ops_in_loops(program)
    assert_same_with_gradient(aliased, X, 7)


def convolved(x):
    y = x.copy()
    for t in range(1, len(y)):
        y[t] += 0.01 * y[:t] @ (1 - y[:t])
    return y.sum()


def back_substituted(x):
    y = x.copy()
    for t in range(len(y) - 2, -1, -1):
        y[t] += 0.1 * y[t + 1 :] @ y[t + 1 :] / len(y)
    return y.sum()


def factorised(x):
    a, low = np.eye(20) * 9 + np.outer(x[:20], x[:20]), np.zeros((20, 20))
    for i in range(20):
        for j in range(i + 1):
            rest = a[i, j] - low[i, :j] @ low[j, :j]
            low[i, j] = np.sqrt(rest) if i == j else rest / low[j, j]
    return low.sum()


@pytest.mark.parametrize("function", [convolved, back_substituted, factorised])
def test_a_history_is_read_again_and_not_taped(function):
    assert_same_with_gradient(function, X)
    fields = taped(optimised(anfora.grad, function, X))
    assert not any(isinstance(x, Array) and x.shape for x in fields)


def reads_its_own_cell(x):
    y = x.copy()
    for t in range(len(y)):
        y[t] = np.sin(y[: t + 1] @ y[: t + 1])
    return y.sum()


def swept_twice(x):
    y = x.copy()
    for _ in range(2):
        for t in range(1, len(y)):
            y[t] = np.sin(y[:t] @ y[:t])
    return y.sum()


def cleared_afterwards(x):
    y = x.copy()
    for t in range(1, len(y)):
        y[t] = np.sin(y[:t] @ y[:t])
    y[::2] = 0.0
    return y.sum()


def reads_ahead(x):
    y = x.copy()
    for t in range(len(y) - 1):
        y[t] = np.sin(y[t + 1] * y[t - 1])
    return y.sum()


@pytest.mark.parametrize(
    "function", [reads_its_own_cell, swept_twice, cleared_afterwards, reads_ahead]
)
def test_cells_that_are_written_again_are_taped(function):
    assert_same_with_gradient(function, X * 0.3)


def updated(x, limit):
    y, large = x.copy(), x > limit
    y[large] = np.log(y[large] - limit) * x[large] / x[0]
    y[~large] += 1.0
    return np.sum(y**2)


def reduced(x, limit):
    chosen = np.sqrt(x[x > limit] - limit)
    return chosen.sum() + ((chosen - chosen.sum()) ** 2).sum() + np.prod(x[x < 0.3])


@pytest.mark.parametrize("function", [updated, reduced])
def test_work_under_a_mask_selects_nothing(function, compilations):
    x = np.tile(X, 30) + np.linspace(0, 0.01, 1200)
    assert np.isfinite(anfora.grad(function)(x, 0.5)).all()
    assert len(compilations) == 1
    for limit in (0.5, 2.0, 0.0):
        assert_same_with_gradient(function, X, limit)
    ops = {node.op.name for node in optimised(anfora.grad, function, X, 0.5).nodes()}
    assert not {"compress", "uncompress", "loop"} & ops


def test_a_selection_that_is_needed_as_it_is():
    def f(x, limit):
        a = x.reshape(5, 8).T.copy()
        large = a > limit
        a[large] = np.cumsum(a[large])[::-1]
        return np.sum(a * np.arange(5)) + len(np.flatnonzero(large))

    for limit in (0.5, 2.0, 0.0):
        assert_same_with_gradient(f, X, limit)


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_values_must_fit_the_mask(count):
    def f(a, mask, values):
        a[mask] = values
        return a[mask].max()

    compiled = anfora.jit(f)
    for mask in (X > 2, np.sort(X)[-2] <= X, X[:-1] > 0.5):
        assert_same_outcome(f, copies_of(X, mask, -X[:count]), compiled)


@pytest.mark.parametrize(("order", "left"), [((2, 0, 1), 0), ((1, 2, 0), 1), ((1, 0, 2), 1)])
def test_two_transposes_of_memory_are_one(order, left):
    def function(cube):
        cube[0] *= 2
        return np.exp(cube.transpose(1, 2, 0).transpose(order))

    cube = np.linspace(0, 1, 5 * 6 * 7).reshape(5, 6, 7)
    assert_same(function, cube)
    names = [node.op.name for node in optimised(anfora.jit, function, cube).nodes()]
    assert names.count("transpose") == left
