"""`anfora.overload`."""

import math
import os
import subprocess
import sys
import zlib

import numba
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from scipy.special import cython_special

import anfora
from anfora.frontend.state import overloads

X = np.array([0.5, 1.5])


@pytest.fixture(autouse=True)
def _forget_registrations(monkeypatch):
    monkeypatch.setattr(overloads, "OVERLOADS", {})


def inner(x):
    return x + 1.0


def outer(x):
    return 10.0 * inner(x)


@pytest.mark.parametrize(
    "function",
    [inner, math.erf, zlib.crc32, np.exp, np.sum, scipy.special.kelvin, cython_special.gamma]
    + [scipy.linalg.blas.dasum, numba.njit(inner)],
)
def test_each_kind_of_function(function):
    anfora.overload(function)(lambda x: x**3)
    assert anfora.value_and_grad(lambda x: function(x))(2.0) == (8.0, 12.0)
    assert anfora.jit(lambda f, x: f(x))(function, 2.0) == 8.0


def test_a_later_registration_is_noticed_and_plain_python_is_not_changed():
    compiled = anfora.jit(outer)
    assert compiled(1.0) == compiled(x=1.0) == 20.0
    anfora.overload(inner)(lambda x: 3 * x)
    assert compiled(1.0) == compiled(x=1.0) == 30.0
    anfora.overload(inner)(lambda x: 4 * x)
    assert (compiled(1.0), outer(1.0)) == (40.0, 20.0)


def test_the_disk_cache_tells_them_apart(tmp_path):
    code = (
        "import anfora, math; f = anfora.jit(lambda x: math.floor(x)); before = f(2.5);"
        "anfora.overload(math.floor)(lambda x: -x); print(before, f(2.5))"
    )
    env = {**os.environ, "ANFORA_CACHE": "1", "ANFORA_CACHE_DIR": str(tmp_path)}
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", code], env=env) == b"2 -2.5\n"
        assert any(tmp_path.iterdir())


def test_the_stand_in_calls_the_original():
    anfora.overload(inner)(lambda x: -inner(x))
    assert anfora.jit(outer)(1.0) == -20.0


def test_the_library_keeps_the_original_unless_it_is_handed_the_function():
    anfora.overload(np.exp)(lambda x: 2 * x)
    assert anfora.jit(scipy.special.softmax)(X) == pytest.approx(scipy.special.softmax(X))
    assert anfora.vmap(np.exp)(X).tolist() == [1.0, 3.0]
    assert anfora.jit(lambda x: sum(map(np.exp, x)))(X) == 4.0


def test_within_numbas_code():
    anfora.overload(math.sqrt)(lambda x: -x)
    assert anfora.jit(numba.njit(lambda x: math.sqrt(x)))(4.0) == -4.0


class Model:
    gain = 2.0

    def apply(self, x):
        return x

    @classmethod
    def make(cls, x):
        return x


def test_methods():
    anfora.overload(Model.apply)(lambda self, x: self.gain * x)
    anfora.overload(Model.make)(lambda cls, x: cls.gain + x)
    anfora.overload(np.ndarray.sum)(lambda self: self.sum() + 1)
    function = anfora.jit(lambda m, x: (m.apply(x[0]), Model.make(x[0]), x.sum(), np.sum(x)))
    assert function(Model(), X) == (1.0, 2.5, 3.0, 2.0)
    assert anfora.jit(Model().apply)(3.0) == 6.0


def test_a_custom_jvp():
    @anfora.overload(scipy.special.itstruve0)
    @anfora.custom_jvp
    def area(x):
        return anfora.pure_callback(scipy.special.itstruve0, x, x)

    @area.defjvp
    def _(primals, tangents):
        return area(*primals), scipy.special.struve(0, *primals) * tangents[0]

    anfora.check_grads(lambda x: np.sum(scipy.special.itstruve0(x) ** 2), (abs(X),), order=2)


def test_a_custom_vjp():
    stand_in = anfora.overload(inner)(anfora.custom_vjp(lambda x: inner(x)))
    stand_in.defvjp(lambda x: (inner(x), None), lambda _, cotangent: (7 * cotangent,))
    assert anfora.value_and_grad(outer)(1.0) == (20.0, 70.0)


@pytest.mark.parametrize(
    ("function", "stand_in", "message"),
    [
        ("math.erf", inner, "takes a function, not str"),
        (Model, inner, "is a class"),
        (Model().apply, inner, "bound to an object"),
        (np.add.reduce, inner, "bound to an object"),
        (len, inner, "part of Python"),
        (inner, 3, "must be a function, not int"),
        (inner, inner, "its own stand-in"),
    ],
)
def test_bad_input(function, stand_in, message):
    with pytest.raises(TypeError, match=message):
        anfora.overload(function)(stand_in)
