"""A loop's trips stay independent if they only give their own memory to the graphs they call."""

import math

import numpy as np
import pytest

import anfora
from anfora.analysis.nesting import site_of
from anfora.frontend.syntax import outlining
from anfora.ops.differentiation.tape import new_tape
from anfora.optimizer import inlining
from tests.support.harness import assert_same, assert_same_with_gradient, translated

P = np.array([0.9, 0.3, 0.2])
KEYS = np.random.default_rng(0).integers(0, 14, (40, 30))


def score(p, keys, levels):
    total = 0.0
    for key in keys:
        levels[key] = p[0] * levels.get(key, p[1]) + math.sin(p[2] * key)
        levels[key // 2] = levels[key] * p[1]
        total += levels[key] ** 2
    return total


def own_dicts(p, keys):
    total = 0.0
    for row in keys:
        total += score(p, row, {})
    return total


def one_dict(p, keys):
    total, levels = 0.0, {}
    for row in keys:
        total += score(p, row, levels)
    return total


def own_dicts_of_one_array(p, keys):
    total, shared = 0.0, p * 1.0
    for row in keys:
        arrays = {}
        for key in row:
            arrays[key] = shared
            arrays[key + 1] = shared
        for array in arrays.values():
            array[0] = math.sin(array[0] + array[1])
            total += array[0]
    return total


def test_tapes_last_for_one_trip():
    program = translated(anfora.grad(own_dicts), (P, KEYS)).program
    assert any(graph.name == "put" for graph in program.graphs())
    tapes = [node for node in program.nodes() if node.op is new_tape]
    assert tapes
    assert all(site_of(tape.graph).attrs.get("is_reversed") for tape in tapes)


@pytest.mark.parametrize("transform", [anfora.jit, anfora.grad])
@pytest.mark.parametrize("function", [own_dicts, one_dict, own_dicts_of_one_array])
def test_only_trips_with_their_own_memory_are_spread(function, transform):
    text = anfora.explain(transform(function), P, KEYS).ir("lowered")
    assert ("is_spread" in text) == (function is own_dicts)


def twice(p, keys):
    return own_dicts(p, keys) + one_dict(p, keys[:5]) + score(p, keys[0], {})


@pytest.mark.parametrize("function", [own_dicts, one_dict, own_dicts_of_one_array, twice])
def test_value_and_gradient(function):
    assert_same_with_gradient(function, P, KEYS)


def test_second_derivative():
    slope, step = anfora.grad(own_dicts), np.array([1e-6, 0, 0])
    expected = (slope(P + step, KEYS) - slope(P - step, KEYS)) / 2e-6
    found = anfora.grad(lambda p: anfora.grad(own_dicts)(p, KEYS)[0])(P)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def with_a_missing_key(p, keys):
    total = 0.0
    for n, row in enumerate(keys):
        levels = {}
        total += score(p, row, levels) + levels[row[0] + (n > 20) * n]
    return total


def test_the_earliest_trip_to_fail_gives_the_error():
    assert_same(with_a_missing_key, P, KEYS)


def settled(p, state):
    for _ in range(20):
        state = math.sin(p[0] * state) + p[1] * math.sqrt(1 + state * state)
    return state


def through_a_helper(p, keys):
    total = 0.0
    for row in keys:
        total += settled(p, row[0] * p[2] + 0.1) * settled(p, row[1] + p[2]) * settled(p, p[1])
    return total


def test_a_users_helper_that_is_not_in_line(monkeypatch):
    for name in ("_LEAST_PROGRAM_STEPS", "_LEAST_HELPER_STEPS"):
        monkeypatch.setattr(outlining, name, 0)
    monkeypatch.setattr(inlining, "_pays", lambda *_: False)
    program = translated(anfora.grad(through_a_helper), (P, KEYS)).program
    assert any(graph.name == "settled" for graph in program.graphs())
    assert_same_with_gradient(through_a_helper, P, KEYS)


def test_a_pullback_can_be_called_again():
    _, pull = anfora.vjp(lambda p: own_dicts(p, KEYS), P)
    expected = anfora.grad(own_dicts)(P, KEYS)
    for weight in (1.0, 3.0):
        np.testing.assert_allclose(pull(weight)[0], weight * expected, rtol=1e-12)
