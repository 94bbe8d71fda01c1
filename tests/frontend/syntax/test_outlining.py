"""Helpers that become graphs do just what they would in line. See Note [Outlining]."""

import dataclasses
import traceback
import types

import numpy as np
import pytest

import anfora
from anfora.frontend.syntax import outlining
from anfora.optimizer import inlining
from tests.support.compare import difference, gradient_difference

X = np.linspace(0.5, 1.5, 20)


@pytest.fixture(autouse=True)
def _outline_all(monkeypatch):
    for name in ("_LEAST_PROGRAM_STEPS", "_LEAST_HELPER_STEPS"):
        monkeypatch.setattr(outlining, name, 0)
    for name in ("_MOST_NODES_COPIED", "_MOST_GROWTH", "_MOST_GROWTH_IN_LOOPS"):
        monkeypatch.setattr(inlining, name, -1)


@dataclasses.dataclass
class Unit:
    gain: float
    mode: str = "sin"

    def out(self, x):
        return self.gain * (np.sin(x) if self.mode == "sin" else x * x)

    def tune(self, x):
        self.gain *= x[0]


def scaled(x, k, power=2.0):
    return k * x**power


def checked(x):
    if x[0] > 3:
        raise ValueError(f"{x[0]} is high")
    return x


def bumped(x):
    x += 1.0
    return x.sum()


def picked(row, n):
    return row[n]


def constants_that_differ(x):
    return np.sum(scaled(x, 1.0) + scaled(x, 2.0) + scaled(x, 3.0) + scaled(x + 1, 4.0, 3.0))


def objects_that_are_read(x):
    units = [Unit(x[0]), Unit(x[1]), Unit(2.0, "square"), Unit(x[2])]
    return np.sum(units[0].out(x) + units[1].out(x) * units[2].out(x) + units[3].out(x))


def objects_that_are_written(x):
    unit = Unit(x[1])
    unit.tune(x)
    unit.tune(x)
    return unit.gain


def an_argument_given_back(x):
    y = x * 2.0
    checked(x)
    checked(y)[0] = 1.0
    return y.sum() * (checked(y) is y)


def arrays_that_are_written(x):
    y, z = x.copy(), X * 2
    return bumped(y) * bumped(z) * bumped(y) + y[0]


def integers_that_steer(x):
    row = x[0], x[1:3], 2.0
    return picked(row, 0) * picked(row, 1).sum() * picked(row, 2)


def a_handler_around_it(x):
    total = checked(x).sum() + checked(x * 2).sum()
    try:
        total += checked(x * 10).sum()
    except ValueError:
        total *= 2
    return total


def in_a_loop(x):
    for k in range(30):
        x = 0.5 * scaled(np.sin(x), 0.1 * k) + scaled(np.cos(x), 1.0)
    return x.sum()


def fields_of(a):
    record = types.SimpleNamespace(k=a)
    fields = vars(record)
    record.k = a * 3
    return fields


def the_dict_of_an_object(x):
    record = types.SimpleNamespace(k=x[1])
    fields = vars(record)
    first = picked(fields, "k")
    record.k = x[2]
    return first + picked(fields, "k") + fields_of(x[3])["k"] + fields_of(x[4])["k"]


def shapes_assigned_afterwards(x):
    result, argument = scaled(x, 2.0), x * 2
    total = scaled(argument, 3.0).sum()
    result.shape = argument.shape = (4, 5)
    return total + result[1, 0] * argument[2, 1]


@pytest.mark.parametrize(
    "f",
    [
        *(constants_that_differ, objects_that_are_read, objects_that_are_written),
        *(an_argument_given_back, arrays_that_are_written, integers_that_steer),
        *(a_handler_around_it, in_a_loop, the_dict_of_an_object, shapes_assigned_afterwards),
    ],
)
def test_value_and_derivatives(f):
    value, gradient = anfora.value_and_grad(f)(X)
    assert difference(value, f(X)) is None
    assert gradient_difference(f, lambda: (X.copy(),), gradient) is None
    assert anfora.jvp(f, (X,), (X,))[1] == pytest.approx(gradient @ X)


def test_calls_share_one_graph_and_its_reverse():
    def f(x):
        return np.sum(scaled(scaled(scaled(scaled(x, x[0]), x[1]), x[2]), x[3]))

    text = anfora.explain(anfora.grad(f), X).ir("optimised")
    assert (text.count("graph @scaled"), text.count("call(@scaled")) == (2, 8)


OFFSET = None


def test_what_a_callers_branch_has_decided_is_not_kept():
    def offset(x):
        return x if OFFSET is None else x + OFFSET

    def f(x):
        global OFFSET
        OFFSET = 1.0 if x[0] > 1 else None
        return (offset(x) if OFFSET is None else x) + offset(x)

    for x in (X, X + 1):
        assert difference(anfora.jit(f)(x), f(x)) is None


@pytest.mark.parametrize("is_inlined", [False, True])
@pytest.mark.parametrize("first", [3.5, 2.5, 1.5])
def test_an_error_names_the_call_that_failed(monkeypatch, is_inlined, first):
    def twice(x):
        return checked(x * 1.0) + checked(x + 0.1)

    def f(x):
        a = twice(x)
        b = twice(x + 1)
        return a + b + twice(x + 2)

    def lines_of(function):
        with pytest.raises(ValueError, match="is high") as raised:
            function(np.array([first, 1.0]))
        return [x.lineno for x in traceback.extract_tb(raised.tb)[-3:]]

    monkeypatch.setattr(inlining, "_MOST_GROWTH", 10**6 if is_inlined else -1)
    assert lines_of(anfora.jit(f)) == lines_of(f)


def root(x, k):
    return x * abs(k**0.5 if k < 5 else k)


def shifted(k):
    return k - 4.0


@pytest.mark.parametrize(
    "f",
    [
        lambda x: root(x, 1.0) + root(x, 2.0) + root(x, 3.0) + root(x, -2.0),
        lambda x: [(lambda k: root(x, k) + root(x, k + 1))(k) for k in (1.0, 2.0, 3.0, -2.0)],
        lambda x: x * shifted(5.0) * shifted(6.0) * shifted(7.0) * shifted(2.0) ** 0.5,
        lambda x: [(lambda k: x * (int(k) % 7))(k) for k in (1.0, 2.0, 3.0, 1e30)],
    ],
)
def test_constants_are_as_free_of_limits_as_in_line(f):
    assert difference(anfora.jit(f)(X), f(X)) is None
