"""Classes that have a `__new__` of their own."""

import queue
from collections import UserList, namedtuple

import numpy as np
import pytest

import anfora
from tests.support.compare import gradient_difference


class Poses(UserList):
    def __new__(cls, *args):
        made = super().__new__(cls)
        super().__init__(made)
        return made

    def __init__(self, angle):
        self.data = [np.array([np.cos(angle), np.sin(angle)])]

    def __mul__(self, other):
        return self.data[0] @ other.data[0]


class Shape:
    def __new__(cls, size, sides=0):
        if cls is Shape and sides:
            return object.__new__(Square) if sides == 4 else size * sides
        made = super().__new__(cls)
        made.scale = 3.0
        return made

    def __init__(self, size, sides=0):
        self.area = self.scale * size**2


class Square(Shape):
    def __init__(self, size, sides):
        self.area = size**2


class Doubled:
    def __new__(cls, x):
        made = object.__new__(cls)
        made.x = 2 * x
        return made


class Plain:
    def __init__(self, x):
        self.x = x

    def shifted(self):
        twin = self.__class__.__new__(self.__class__)
        twin.x = self.x + 1
        return twin


class Interval(namedtuple("Interval", "low high")):
    def __new__(cls, centre, radius=1.0):
        return super().__new__(cls, centre - radius, centre * radius)


class Table(dict):
    def __new__(cls, x):
        made = super().__new__(cls)
        made["first"] = x * x
        return made

    def __init__(self, x):
        self["second"] = self["first"] + x


class Named:
    def __init__(self, x):
        self.name, self.x = f"{type(self).__name__} ({id(self)})", x


def in_a_long_list(x):
    items = [Doubled(x * n) for n in range(40)]
    return sum(item.x**2 for item in items)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: Poses(x) * Poses(x * x) + len(Poses(x)),
        lambda x: Shape(x).area + Shape(x, 4).area * Shape(x, 3),
        lambda x: Doubled(x).x ** 2,
        lambda x: Plain(x).shifted().x ** 2,
        lambda x: Interval(x).low * Interval(x, radius=x)[1],
        lambda x: Table(x)["second"],
        lambda x: Named(x).x ** 2,
        in_a_long_list,
    ],
)
def test_value_and_gradient(function):
    value, slope = anfora.value_and_grad(function)(0.7)
    assert value == pytest.approx(function(0.7))
    assert gradient_difference(function, lambda: (0.7,), slope) is None


def test_returned_object_is_not_made_twice():
    one, many = anfora.jit(lambda x: (Doubled(x), [Doubled(x + n) for n in range(40)]))(1.5)
    assert (type(one), one.x, type(many[39]), many[39].x) == (Doubled, 3.0, Doubled, 81.0)


@pytest.mark.usefixtures("open_world")
def test_object_goes_to_cpython_as_it_is():
    waiting = queue.SimpleQueue()
    anfora.jit(lambda x: waiting.put(Doubled(x)))(1.5)
    assert vars(waiting.get()) == {"x": 3.0}


@pytest.mark.parametrize(
    "function",
    [lambda x: object.__new__(Doubled, x), lambda x: Doubled(x, x), lambda x: Interval(x, x, x)],
)
def test_surplus_arguments(function):
    for run in (function, anfora.jit(function)):
        with pytest.raises(TypeError):
            run(1.0)


@pytest.mark.usefixtures("open_world")
def test_name_that_holds_an_id_is_the_real_objects():
    made = anfora.jit(lambda x: Named(x))(1.0)
    assert made.name == f"Named ({id(made)})"


def test_new_that_is_added_later_is_seen():
    class Late(Plain):
        pass

    compiled = anfora.jit(lambda x: Late(x).x)
    assert compiled(1.0) == 1.0
    Late.__new__ = lambda cls, x: Plain(5 * x)
    assert compiled(1.0) == 5.0
