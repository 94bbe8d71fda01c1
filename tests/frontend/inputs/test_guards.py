"""What a program reads of modules, classes and functions is read again at each call."""

import dataclasses
import enum
import math
import types
from collections import namedtuple

import numpy as np
import pytest

import anfora


def assert_follows(function, change, *args):
    compiled, before = anfora.jit(function), function(*args)
    assert compiled(*args) == before
    change()
    assert compiled(*args) == function(*args) != before


def _function():
    return lambda: None


@pytest.mark.parametrize(
    "make", [lambda: types.ModuleType("config"), lambda: type("Config", (), {}), _function]
)
def test_an_attribute_that_appears_or_goes(make):
    owner = make()

    def scaled(x):
        return x * getattr(owner, "scale", 1.0) + hasattr(owner, "offset")

    assert_follows(scaled, lambda: setattr(owner, "scale", 4.0), 1.0)
    assert_follows(scaled, lambda: setattr(owner, "offset", None), 1.0)
    assert_follows(scaled, lambda: delattr(owner, "offset"), 1.0)


def test_the_defaults_of_records():
    point = namedtuple("Point", "x weight", defaults=(1.0,))

    @dataclasses.dataclass
    class Sample:
        x: float
        weight: float = 1.0
        unit: float = dataclasses.field(default=1.0, kw_only=True)

    def weights(x):
        return point(x).weight, Sample(x).weight, Sample(x).unit

    assert_follows(weights, lambda: setattr(point.__new__, "__defaults__", (4.0,)), 1.0)
    assert_follows(weights, lambda: setattr(Sample.__init__, "__defaults__", (4.0,)), 1.0)
    assert_follows(weights, lambda: Sample.__init__.__kwdefaults__.update(unit=2.0), 1.0)


def _double(self, name, value):
    object.__setattr__(self, name, 2 * value)


def _initialise(self, x):
    self.x = -x


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("__bool__", lambda self: False),
        ("__len__", lambda self: 0),
        ("__eq__", lambda self, other: False),
        ("__setattr__", _double),
        ("__init__", _initialise),
        ("__call__", lambda self: 0),
        ("x", property(lambda self: 7.0, lambda self, value: None)),
    ],
)
def test_a_member_that_is_added_to_a_class(name, member):
    @dataclasses.dataclass
    class Box:
        x: float

    def use(x):
        box = Box(x)
        box.x += 1.0
        return bool(box), box == Box(x + 1.0), box.x, callable(box)

    assert_follows(use, lambda: setattr(Box, name, member), 1.0)


def test_a_base_that_is_replaced():
    base = type("Base", (), {})
    model, other = type("Model", (base,), {})(), type("Other", (base,), {"gain": 7.0})
    assert_follows(
        lambda: getattr(model, "gain", 1.0), lambda: setattr(type(model), "__bases__", (other,))
    )


def test_a_patched_library_or_enum(monkeypatch):
    class Mode(enum.Enum):
        FAST = 1

        def factor(self):
            return 2.0

    def use(x):
        return math.pi * np.tanh(x) * Mode.FAST.factor()

    assert_follows(use, lambda: monkeypatch.setattr(np, "tanh", np.abs), 0.0 + 50)
    assert_follows(use, lambda: setattr(Mode, "factor", lambda self: 3.0), 50.0)
    assert_follows(use, lambda: monkeypatch.setattr(math, "pi", 3.0), 50.0)


@pytest.mark.parametrize("name", ["__name__", "__qualname__", "__doc__", "__module__"])
@pytest.mark.parametrize("make", [_function, lambda: type("Model", (), {})])
def test_names_and_docstrings(make, name):
    owner = make()
    assert_follows(lambda: len(getattr(owner, name) or ""), lambda: setattr(owner, name, "n" * 99))
