"""Loops over arrays that lie different ways, which run strip by strip."""

import numpy as np
import pytest

import anfora
from tests.optimizer.test_dense_products import loss_of, lowered
from tests.optimizer.test_matrix_routines import random
from tests.support.harness import assert_gradient, assert_same, assert_same_outcome, copies_of


def written(a, b):
    a = a.copy()
    a.T[1:] += b[1:] ** 2
    return a


FORMS = {
    "sum": lambda a, b: a + b.T,
    "total": lambda a, b: np.sum(a * b.T),
    "by rows": lambda a, b: np.sum(a * b.T, axis=1) + np.max(a - b.T, axis=1),
    "by columns": lambda a, b: np.sum(a * b.T, axis=0),
    "band": lambda a, b: (a + b.T) / np.sum((a + b.T) ** 2, axis=1, keepdims=True),
    "shifted": lambda a, b: np.roll(a, 3, axis=1) * b.T,
    "written": written,
}


@pytest.mark.parametrize("function", FORMS.values(), ids=FORMS)
def test_result(function):
    args = random(300, 200), random(200, 300, seed=1)
    assert_same(function, *args)
    assert_gradient(loss_of(function), copies_of(args))
    compiled = anfora.jit(function)
    for rows, columns in [(256, 256), (190, 333), (400, 129), (5, 3)]:
        args = random(rows, columns), random(columns, rows, seed=1)
        assert_same_outcome(function, copies_of(*args), compiled)


def test_only_a_loop_across_memory_is_cut_into_strips():
    def innermost_trips(function):
        nodes = lowered(anfora.jit(function), random(512, 512), random(512, 512))
        return [node.args[0].value for node in nodes if node.attrs.get("independent")]

    assert innermost_trips(lambda a, b: a + b.T) == [64]
    assert innermost_trips(lambda a, b: a + b) == [512]
