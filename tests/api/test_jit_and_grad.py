"""`jit`, `grad` and `value_and_grad` as users call them, and the errors that they give."""

import gc
import importlib
import math
import sys
import threading
import traceback
from collections import namedtuple

import numpy as np
import pytest
import scipy.special

import anfora
from tests.support.harness import assert_same

SCALE, TABLE = 2.0, np.array([1.0, 2.0])
Point = namedtuple("Point", "x count")


def test_gradient_has_the_structure_of_its_argument():
    def loss(p):
        return p["a"].x * p["a"].count + np.sum(p["b"][0] ** 2)

    value, slope = anfora.value_and_grad(loss)({"a": Point(2.0, 3), "b": [np.ones(2, "f4"), "tag"]})
    assert value == 8.0
    assert slope["a"] == Point(3.0, None)
    assert slope["b"][0].tolist() == [2.0, 2.0]
    assert (slope["b"][0].dtype, slope["b"][1]) == (np.float32, None)


def test_argnums_and_aux():
    def product(x, y, *, power):
        return x * y**power, {"sum": x + y}

    both = anfora.value_and_grad(product, argnums=(1, 0), has_aux=True)
    assert both(2.0, 3.0, power=2) == ((18.0, {"sum": 5.0}), (12.0, 9.0))
    assert anfora.grad(product, -1, has_aux=True)(2.0, 3.0, power=2) == (12.0, {"sum": 5.0})


def test_same_array_twice_has_two_gradients():
    x = np.arange(20.0)
    first, second = anfora.grad(lambda a, b: np.sum(a * a * b), argnums=(0, 1))(x, x)
    assert (first.tolist(), second.tolist()) == ((2 * x * x).tolist(), (x * x).tolist())


def test_second_derivative_without_loops():
    assert anfora.grad(anfora.grad(lambda x: math.sin(x) if x > 0 else x))(0.5) == -math.sin(0.5)


def test_numbers_do_not_recompile_but_shapes_do(compilations):
    scaled = anfora.jit(lambda x, n: x * n)
    results = [scaled(np.ones(size), n).sum() for size, n in [(2, 1), (2, 5), (3, 5), (2, 7)]]
    assert (results, len(compilations)) == ([2, 10, 15, 14], 2)


def test_size_from_an_argument_compiles_twice_at_most(compilations):
    ramp = anfora.jit(lambda n: np.arange(n).sum())
    assert ([ramp(n) for n in range(6)], len(compilations)) == ([0, 0, 1, 3, 6, 10], 2)


def helper(x):
    return x + 1


def uses_globals(x):
    return helper(SCALE * x) + TABLE[0]


def test_globals_are_read_at_each_call(monkeypatch):
    compiled = anfora.jit(uses_globals)
    assert compiled(1.0) == 4.0
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    monkeypatch.setitem(globals(), "TABLE", np.array([10.0, 0.0]))
    TABLE[0] += 10
    assert compiled(1.0) == 26.0
    monkeypatch.setitem(globals(), "helper", lambda x: -x)
    assert compiled(1.0) == 15.0


def test_method_keeps_its_name_and_docstring():
    class Model:
        def __init__(self, rate):
            self.rate = rate

        @anfora.jit
        def decay(self, t):
            """Exponential."""
            return math.exp(-self.rate * t)

    assert Model(2.0).decay(0.5) == math.exp(-1.0)
    assert (Model.decay.__name__, Model.decay.__doc__) == ("decay", "Exponential.")


def chatty(x):
    for i in range(2):
        print("step", i, f"{{{x[i]:.2f}}}", x[i] > 1, sep=", ")
        x = x * x
    return x.sum()


def test_print_happens_once_and_in_order(capsys):
    x = np.array([0.5, 1.5], np.float32)
    chatty(x)
    expected = capsys.readouterr().out
    anfora.grad(chatty)(x)
    assert capsys.readouterr().out == expected


def test_result_outlives_its_function():
    doubled = anfora.jit(lambda x: 2 * x)
    first, second = doubled(np.ones(100)), doubled(np.zeros(100))
    del doubled
    gc.collect()
    assert (first.sum(), second.sum()) == (200, 0)


def test_calls_leave_reference_counts_alone():
    x, tag = np.ones(30), "tag" * int(SCALE)
    compiled = anfora.jit(lambda x, tag, i: (x, x[1:], {"tag": tag, "item": x[i]}))
    compiled(x, tag, 0)
    gc.collect()
    before = sys.getrefcount(x), sys.getrefcount(tag), sys.getrefcount(x.dtype)
    for _ in range(100):
        compiled(x, tag, 0)
        with pytest.raises(IndexError):
            compiled(x, tag, 99)
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(tag), sys.getrefcount(x.dtype)) == before


# Errors at run time


class ConvergenceError(RuntimeError):
    pass


def inner(x, limit):
    if x > limit:
        raise ConvergenceError(f"{x:.1f} is over {limit}")
    return x


def outer(x):
    return 2 * inner(x, 3)


def test_exception_shows_the_users_lines():
    with pytest.raises(ConvergenceError, match=r"^4\.2 is over 3$") as raised:
        anfora.jit(outer)(4.25)
    *_, caller, callee = traceback.extract_tb(raised.value.__traceback__)
    assert (caller.name, caller.line) == ("outer", "return 2 * inner(x, 3)")
    assert (callee.name, callee.line[:22]) == ("inner", "raise ConvergenceError")


def endless(n):
    return endless(n + 1) + 1


def test_endless_recursion_on_a_small_stack():
    compiled, errors = anfora.jit(endless), []

    def run():
        with pytest.raises(RecursionError) as raised:
            compiled(0)
        errors.append(raised.type)

    run()
    size = threading.stack_size(256 * 1024)
    try:
        (thread := threading.Thread(target=run)).start()
    finally:
        threading.stack_size(size)
    thread.join()
    assert errors == [RecursionError] * 2


def test_array_beyond_memory():
    with pytest.raises(MemoryError):
        anfora.jit(lambda x: np.zeros((int(x), int(x))))(1e10)


# Refusals


def nest(state, steps):
    for _ in range(steps):
        state = state[None]
    return state


def simulate(x):
    return nest(x, int(x[0, 0]))


def test_refusal_gives_cause_line_callers_and_advice():
    with pytest.raises(anfora.CompileError) as raised:
        anfora.jit(simulate)(np.ones((2, 2)))
    line = nest.__code__.co_firstlineno
    assert str(raised.value).splitlines() == [
        "`state` is a 2-d float64 array before the loop and a 3-d float64 array after a trip",
        f"  {__file__}:{line + 1}, in nest",
        "      for _ in range(steps):",
        f"  called from {__file__}:{line + 7}, in simulate",
        "  A variable keeps its rank and dtype through a loop. Start it with them.",
    ]


def with_a_class(x):
    class Local:
        value = x

    return Local.value


@pytest.mark.parametrize(
    ("compiled", "argument", "cause"),
    [
        (anfora.jit(with_a_class), 1.0, "a class definition is not supported"),
        (anfora.jit(lambda x: x + np.random.rand()), 1.0, "draws random numbers"),
        (anfora.jit(lambda x: np.packbits(x)), np.eye(2, dtype=int), "packbits is not supported"),
        (anfora.jit(lambda x: np.zeros(2, like=x)), np.eye(2), "'like'"),
        (anfora.jit(lambda x: x.sum(axis=int(x[0, 0]))), np.eye(2), "must be known"),
        (anfora.jit(lambda x: x), bytearray(2), "builtins.bytearray"),
        (anfora.grad(lambda x: 2 * x), np.ones(2), "needs a scalar"),
        (anfora.grad(lambda n: 2.0 * n), 3, "no derivative"),
        (anfora.grad(lambda x: x, argnums=1), 3.0, "argnums"),
        (anfora.grad(lambda x: x, has_aux=True), 3.0, "value, aux"),
        (anfora.grad(lambda a: scipy.special.jv(a, 1.0)), 3.0, "is not known"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_is_located(compiled, argument, cause):
    with pytest.raises(anfora.CompileError, match=cause) as raised:
        compiled(argument)
    assert __file__ in str(raised.value)
    assert raised.value.__cause__ is None


def with_debugging(x, verbose=False):
    if verbose:
        import pdb

        pdb.set_trace()
    return x


def test_unreachable_code_may_hold_anything():
    assert_same(with_debugging, 1.0)


def test_file_edited_after_import(tmp_path, monkeypatch):
    path = tmp_path / "edited_model.py"
    path.write_text("def f(x):\n    return x + 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_model")
    path.write_text("def f(x):\n    return x + 20\n")
    with pytest.raises(anfora.CompileError, match="not the code that Python loaded"):
        anfora.jit(module.f)(1)
    assert anfora.jit(importlib.reload(module).f)(1) == 21


def test_only_functions_can_be_compiled():
    with pytest.raises(TypeError, match="expected a function"):
        anfora.grad(3.0)
