"""Named tuples, and other classes, that are made within the compiled function."""

from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same, assert_same_with_gradient


def in_a_list(x):
    point = namedtuple("Point", ["at", "weight", "class"], rename=True, defaults=[2.0, 1])
    points = [point(value) for value in x if value > 0]
    return sum(p.at**2 * p.weight * p._2 for p in points)


def typed(x):
    pair = NamedTuple("Pair", [("low", float), ("high", float)])  # noqa: UP014
    return pair(x.min(), high=x.max())._replace(low=x[1] * x[2]).low


@pytest.mark.parametrize("function", [in_a_list, typed])
def test_value_and_gradient(function):
    assert_same_with_gradient(function, np.sin(np.arange(1.0, 30)))


@pytest.mark.usefixtures("open_world")
def test_it_is_compiled_once():
    def function(x):
        return namedtuple("Result", "value twice")(x, 2 * x)

    compiled = anfora.jit(function)
    for x in map(float, range(20)):
        assert repr(compiled(x)) == repr(function(x))
    assert type(compiled(1.0)).__module__ == __name__
    assert len(compiled._variants.positional) == len(compiled._history._variants) == 1


def boxed(x):
    class Box:
        value = x

    return Box()


@pytest.mark.usefixtures("open_world")
def test_a_helper_with_a_local_class_is_not_compiled_for_ever():
    compiled = anfora.jit(lambda x, scale: boxed(x).value * scale)
    assert [compiled(float(x), scale=2.0) for x in range(12)] == [2.0 * x for x in range(12)]
    assert len(compiled._history._variants) <= 5


def test_a_bad_field_raises():
    assert_same(lambda x: namedtuple("Bad", "a a")(x, x), 1.0)
