"""Numbers that are assigned in the caller's objects, without those going into tables."""

import numpy as np
import pytest

import anfora


class Problem:
    def __init__(self):
        self.calls, self.best, self.weights = 0, np.inf, np.arange(3.0)

    def evaluate(self, x):
        self.calls += 1
        self.best = min(self.best, value := float(np.sum(self.weights * x * x)))
        return value * self.calls


def one(x, problem):
    return problem.evaluate(x)


def in_a_loop(x, problem):
    return sum(problem.evaluate(x * n) for n in range(1, 30)) + problem.best


def then_raises(x, problem):
    return x[int(problem.evaluate(x)) + 5]


def changes_class(x, problem):
    problem.calls += 1
    problem.calls *= 0.5
    return problem.calls * x.sum()


def is_returned(x, problem):
    problem.calls += 1
    return vars(problem)["calls"], problem


def state(problem):
    return [(type(x), x) for x in (problem.calls, problem.best)]


@pytest.mark.parametrize("function", [one, in_a_loop, then_raises, changes_class, is_returned])
def test_each_call_leaves_what_python_would(function):
    compiled, found = anfora.jit(function), []
    for run in (function, compiled):
        problem, outcomes = Problem(), []
        for n in (3.0, 2.0, 4.0):
            try:
                result = run(np.full(3, n), problem)
            except IndexError:
                result = None
            outcomes += [(result[0], result[1] is problem) if type(result) is tuple else result]
            outcomes += state(problem)
        found.append(outcomes)
    assert found[0] == found[1]


def test_the_object_needs_no_table():
    report = anfora.explain(anfora.grad(one), np.ones(3), Problem())
    assert "table" not in report.ir("source")


def test_a_derivative_passes_through_the_field_and_counts_once():
    problem = Problem()
    hessian = anfora.hessian(lambda x: problem.evaluate(x) + problem.best)(np.ones(3))
    np.testing.assert_array_equal(hessian, np.diag([0.0, 4, 8]))
    assert state(problem) == [(int, 1), (float, 3.0)]


def test_one_object_under_two_names():
    def count(first, second):
        first.calls += 1
        return second.calls

    compiled, a, b = anfora.jit(count), Problem(), Problem()
    assert [compiled(a, b), compiled(a, a), compiled(b, a), compiled(b, b)] == [0, 2, 2, 2]
