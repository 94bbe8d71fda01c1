"""An object that a loop only reads is adopted once. One that the loop changes is not."""

import numpy as np
import pytest
from scipy.interpolate import PPoly, RegularGridInterpolator, UnivariateSpline

import anfora

pytestmark = pytest.mark.usefixtures("open_world")

X = np.linspace(0.0, 1.0, 5)


def line():
    return PPoly(np.array([[2.0], [1.0]]), [0.0, 1.0])


def test_loops_read_the_object_once(monkeypatch):
    def total(y, table, steps):
        for i in range(steps):
            for _ in range(i):
                y = y + 0.01 * table(y) if y > 0 else y
        return y

    table, compiled, reads = line(), anfora.value_and_grad(total), []
    compiled(0.5, table, 4)
    monkeypatch.setattr(PPoly, "x", property(lambda self: reads.append(1) or X[::4]))
    value, slope = compiled(0.5, table, 6)
    assert len(reads) == 1
    assert (value, slope) == pytest.approx((total(0.5, table, 6), 1.02**15))


def test_object_that_each_trip_gets_from_cpython():
    def total(y, steps):
        result = 0.0
        for i in range(steps):
            table = UnivariateSpline(X, X * i, k=1, s=0.1)
            for _ in range(steps):
                result += table(y)
        return result

    assert anfora.grad(total)(0.5, 3) == pytest.approx(9.0)


def test_loop_that_has_cpython_change_the_object():
    def total(y, table, steps):
        result = 0.0
        for i in range(steps):
            table.c = np.array([[i], [0]]) * 1.0
            result += table(y)
        return result

    assert anfora.grad(total)(0.5, line(), 4) == pytest.approx(6.0)


def test_loop_that_writes_to_an_array_of_the_object():
    def total(y, table, values, steps):
        result = 0.0
        for i in range(steps):
            values[1] = i
            result += table([y])[0]
        return result

    values = np.zeros(2)
    table = RegularGridInterpolator([[0.0, 1.0]], values)
    assert anfora.grad(total)(0.5, table, values, 4) == pytest.approx(6.0)


def test_time_that_starts_as_an_integer():
    def total(y, table, steps):
        t = 0
        for _ in range(steps):
            y, t = y * table(t), t + 0.5
        return y

    assert anfora.grad(total)(0.5, line(), 3) == pytest.approx(6.0)
