"""Descriptors, missing attributes, slots, and subclasses of `dict` and `list`."""

import abc
import copy
from collections import Counter, UserDict
from types import MappingProxyType, MethodType, SimpleNamespace
from typing import Protocol, runtime_checkable

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same, assert_same_with_gradient


class Positive:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner=None):
        return self if instance is None else getattr(instance, self.name)

    def __set__(self, instance, value):
        setattr(instance, self.name, abs(value))

    def __delete__(self, instance):
        delattr(instance, self.name)


class Doubled:
    def __get__(self, instance, owner):
        return instance.__dict__["mass"] + 1

    def __set__(self, instance, value):
        instance.__dict__["mass"] = 2 * value


class Default:
    def __get__(self, instance, owner):
        return 7.0


class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...


class Part(Shape):
    stiffness, mass, colour = Positive(), Doubled(), Default()

    def __init__(self, value):
        self.stiffness = self.mass = value

    def area(self):
        return self.stiffness * self.mass


class Lenient:
    def __init__(self, value):
        self.value = value

    @property
    def root(self):
        if self.value < 1:
            raise AttributeError("root")
        return self.value**0.5


class Forwarding(Lenient):
    def __getattr__(self, name):
        if name in ("root", "register"):
            return 2 * self.value
        raise AttributeError(name)


class Registry(type):
    unit = 2.0

    @property
    def twice(cls):
        return 2 * cls.base


class OfClass(property):
    def __get__(self, instance, owner):
        return self.fget(owner)


class Twice:
    def __init__(self, function):
        self.function = function

    def __call__(self, instance, x):
        return 2 * self.function.__get__(instance)(x)

    def __get__(self, instance, owner):
        return MethodType(self, instance)


class Unit(metaclass=Registry):
    base = 3.0
    shared = OfClass(lambda cls: cls.base)
    square = Twice(lambda self, x: x * x)


class Slotted:
    __slots__ = ("__dict__", "a", "b")


class Hooked:
    def __new__(cls, value):
        return super().__new__(cls)

    def __init__(self, value):
        self.value = value

    def __del__(self):
        self.value = None


class Bunch(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__


class Scaled(dict):
    def __init__(self, scale, **items):
        super().__init__(**items)
        self.scale = scale

    def __getitem__(self, key):
        return self.scale * super().__getitem__(key)

    def __missing__(self, key):
        return 1.5


class Stack(list):
    def top(self):
        return self[-1]


class Table(UserDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, 2 * value)


PART, OPTIONS, STACK = Part(-3.0), Bunch(power=3, inner=Bunch(w=np.ones(2))), Stack([1.0, 2.0])
SCALED, LONG, HOOKED = Scaled(2.0, a=4.0), Stack(np.arange(300.0).tolist()), Hooked(2.0)
PROXY = MappingProxyType({"a": 2.0})


def uses_descriptors(x):
    part = Part(-x)
    before = part.colour
    part.colour = x
    return part.area() + PART.area() + before * part.colour + len(Part.stiffness.name)


def uses_a_metaclass(x):
    return Unit.unit * Unit.twice + Unit.shared * Unit().shared * Unit().square(x)


def deletes(x):
    part = Part(x)
    part.colour = x * x
    if x > 1:
        del part.colour, part.stiffness
    return part.colour + getattr(part, "stiffness", 2 * x)


def asks_properties(x):
    return hasattr(Lenient(x), "root") + getattr(Lenient(x), "root", x * x)


def falls_back(x):
    thing = Forwarding(x)
    return thing.root + thing.register + hasattr(thing, "other") + getattr(thing, "other", x)


def reads_subclasses(x):
    total = x**OPTIONS.power * OPTIONS.inner.w.sum() + SCALED["a"] + SCALED["b"] + SCALED.get("a")
    total += STACK.top() * len(STACK) + np.sum(x * np.array(STACK)) + sum([x] + STACK)
    return (
        total + dict(SCALED)["a"] + {**OPTIONS}["power"] + sum(LONG) + LONG[int(x)] + HOOKED.value
    )


def makes_subclasses(x):
    bunch, stack = Bunch({"a": x}, b=2.0), Stack((x, 1.0))
    bunch.c = x * x
    bunch |= Scaled(x, d=3.0)
    del bunch["b"]
    for n in range(40):
        stack.append(n * x)
    stack += [x]
    total = sum(bunch.values()) + sum(len(key) for key in bunch) + ("a" in bunch) + sum(stack)
    return total + (bunch == {"a": x}) + isinstance(bunch, dict) + next(reversed(stack))


def uses_wrappers(x):
    table = Table(a=x)
    view = MappingProxyType(items := {"b": x})
    items["b"] *= x
    x *= PROXY["a"] + Counter(Table(a=3))["a"] + Counter(SCALED)["a"]
    return x + table["a"] + table.get("c", 1.0) + view["b"] + len(view) + dict(view)["b"]


def merges_subclasses(x):
    bunch = Bunch(a=x) if x > 1 else Bunch(a=1.0, c=2.0)
    bunch.d = x
    return len(bunch) * bunch.a + (np.float64(x) + STACK).sum()


def matches(x):
    match Lenient(x):
        case Lenient(root=root):
            x *= root
    match OPTIONS, STACK:
        case {"power": power}, [first, _]:
            return first * x**power
    return x


@pytest.mark.parametrize(
    "function",
    [
        *(uses_descriptors, deletes, asks_properties, falls_back, reads_subclasses),
        *(makes_subclasses, uses_wrappers, matches, uses_a_metaclass, merges_subclasses),
    ],
)
def test_it_does_what_cpython_does(function):
    assert_same(function, 0.5)
    assert_same_with_gradient(function, 2.5)


@pytest.mark.parametrize(
    "function", [lambda x: OPTIONS.absent, lambda x: Shape(), lambda x: delattr(Part(x), "colour")]
)
def test_it_raises_what_cpython_raises(function):
    assert_same(function, 1.0)


def test_a_descriptor_runs_once_for_objects_that_cross():
    def change(part):
        part.mass = 5.0
        del part.stiffness
        return Part(1.0)

    ours, theirs = Part(2.0), Part(2.0)
    assert vars(anfora.jit(change)(ours)) == vars(change(theirs))
    assert vars(ours) == vars(theirs)


def test_slots_may_be_unset_and_beside_a_dict():
    def total(thing):
        return thing.a + getattr(thing, "b", 10.0) + getattr(thing, "c", 100.0) + len(vars(thing))

    thing, compiled = Slotted(), anfora.jit(total)
    for name in "abc":
        setattr(thing, name, 2.0)
        assert compiled(thing) == total(thing)
    del thing.b
    gradient = anfora.grad(total)(thing)
    assert (gradient.a, vars(gradient), hasattr(gradient, "b")) == (1.0, {"c": 1.0}, False)


def test_a_subclass_is_read_at_each_call():
    def total(scaled):
        return scaled["a"] * len(scaled)

    scaled, compiled = Scaled(2.0, a=1.0), anfora.jit(total)
    for change in (dict, lambda: scaled.update(a=3.0), lambda: scaled.update(b=0.0), scaled.clear):
        change()
        assert compiled(scaled) == total(scaled)


def test_a_callback_must_not_change_a_subclass_in_use():
    options = Bunch(a=1.0)

    def calling(callback):
        return anfora.jit(lambda x: anfora.pure_callback(callback, x, x) * options.a)

    assert calling(lambda x: x + options.a)(2.0) == 3.0
    with pytest.raises(RuntimeError, match="a callback has changed"):
        calling(lambda x: options.update(a=5.0) or x)(2.0)


def test_a_metaclass_is_read_at_each_call(monkeypatch):
    class Marked(abc.ABC):  # noqa: B024
        pass

    compiled = anfora.jit(lambda x: Unit.unit + isinstance(x, Marked))
    assert compiled(1.0) == 2.0
    monkeypatch.setattr(Registry, "unit", 4.0)
    Marked.register(float)
    assert compiled(1.0) == 5.0


def test_a_subclass_can_be_returned_and_differentiated():
    made = anfora.jit(lambda x: (Scaled(x, a=x), Stack([x])))(2.0)
    assert [type(x) for x in made] == [Scaled, Stack]
    assert (made, made[0].scale) == (({"a": 2.0}, [2.0]), 2.0)
    gradient = anfora.grad(lambda p: p.a * p["b"])(Bunch(a=2.0, b=3.0))
    assert (type(gradient), gradient) == (Bunch, {"a": 3.0, "b": 2.0})


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: STACK.append(x), "can only be read"),
        (lambda x: setattr(SCALED, "scale", x), "can only be read"),
        (lambda x: copy.copy(HOOKED).value, "`__new__` or `__del__`"),
    ],
)
def test_what_cannot_be_done_rightly_is_refused(function, cause):
    with pytest.raises(anfora.CompileError, match=cause):
        anfora.jit(function)(1.0)


@runtime_checkable
class HasRate(Protocol):
    rate: float


class Decay:
    rate = 1.0


@pytest.mark.usefixtures("open_world")
def test_isinstance_of_a_protocol_with_data():
    assert_same(lambda x: (isinstance(Decay(), HasRate), isinstance(Doubled(), HasRate)), 1.0)


def test_a_recursive_function_sees_the_present_dict_of_an_object():
    def at_depth(n, fields):
        return fields["k"] if n < 1 else at_depth(n - 1, fields)

    def f(x):
        record = SimpleNamespace(k=x)
        fields = vars(record)
        record.k = 2 * x
        return at_depth(x, fields)

    assert_same(f, 1.5)
