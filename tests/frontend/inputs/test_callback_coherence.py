"""A callback and the compiled code that calls it see the same objects."""

import math
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import anfora


class Model:
    pass


MODEL, SCALE = Model(), 1.0


@pytest.fixture
def model():
    global SCALE
    vars(MODEL).clear()
    MODEL.rate, MODEL.seen, MODEL.calls, SCALE = 1.0, [0.0], 0, 1.0
    return MODEL


def host(x):
    MODEL.calls += 1
    return SCALE * MODEL.rate * x + sum(MODEL.seen) + float(np.sum(MODEL.parts))


def test_a_callback_sees_what_was_assigned(model):
    def run(x):
        global SCALE
        total, MODEL.parts = 0.0, []
        for i in range(20):
            MODEL.rate, SCALE = x + i, 2.0 * i
            MODEL.seen.append(total)
            MODEL.parts.append(np.full(3, x))
            MODEL.parts[0][0] += 1.0
            total = anfora.pure_callback(host, 0.0, x) / 100
        return total, MODEL.parts

    model.parts = []
    got, state = anfora.jit(run)(2.0), repr(vars(model))
    assert got[1] is model.parts
    model.seen, model.calls = [0.0], 0
    assert (run(2.0)[0], repr(vars(model))) == (pytest.approx(got[0], rel=1e-14), state)


def test_a_callback_may_not_change_what_compiled_code_reads(model):
    def advance():
        MODEL.rate += 1.0
        return 0.0

    def run(x):
        return anfora.pure_callback(advance, 0.0) + MODEL.rate * x

    with pytest.raises(RuntimeError, match="a callback has changed a Model"):
        anfora.jit(run)(2.0)


WORK = np.zeros(2)


def through_an_attribute(x):
    MODEL.rate = x
    return x * anfora.pure_callback(host, 0.0, 1.0)


def _first_of_work():
    return WORK[0]


def through_an_array(x):
    WORK[0] = x
    return x * anfora.pure_callback(_first_of_work, 0.0)


@pytest.mark.parametrize("function", [through_an_attribute, through_an_array])
def test_a_derivative_does_not_vanish_into_a_callback(model, function):
    model.parts = []
    with pytest.raises(anfora.CompileError, match="derivative of callback is not known"):
        anfora.grad(function)(2.0)


def test_a_callback_that_cannot_see_the_write_has_no_part_in_the_derivative():
    def scaled(x):
        WORK[0] = x
        return WORK[0] * anfora.pure_callback(math.cos, 0.0, 1.0)

    assert anfora.grad(scaled)(2.0) == math.cos(1.0)


def _resets_a_flag():
    state = SimpleNamespace(is_dirty=False)

    def clean():
        state.is_dirty = False
        return 0.0

    def run():
        state.is_dirty = True
        return anfora.pure_callback(clean, 0.0)

    return run


def _writes_an_array():
    def fill():
        WORK[1] += 1.0
        return 0.0

    return lambda: WORK[1] + anfora.pure_callback(fill, 0.0) + WORK[1]


@pytest.mark.parametrize("make", [_resets_a_flag, _writes_an_array])
def test_nor_what_it_assigns_or_an_array(make):
    with pytest.raises(RuntimeError, match="a callback has changed"):
        anfora.jit(make())()


def test_another_threads_write_is_not_the_callbacks():
    def work(results, k):
        results[k] = results[k] + anfora.pure_callback(_nap, 0.0)

    compiled, results = anfora.jit(work), [0.0] * 20
    compiled([0.0] * 20, 0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: compiled(results, k), range(20)))
    assert results == [1.0] * 20


def _nap():
    time.sleep(0.002)
    return 1.0


def test_an_array_that_a_callback_saw_is_freed_once_it_is_replaced():
    state, seen = SimpleNamespace(field=np.zeros(100, complex)), []

    def look():
        seen.append(weakref.ref(state.field))
        return float(state.field[0].imag + sum(x() is not None for x in seen))

    def run(steps):
        total = 0.0
        for _ in range(steps):
            state.field = state.field + 1j
            total += anfora.pure_callback(look, 0.0)
        return total, state.field

    total, field = anfora.jit(run)(30)
    assert (total, np.shares_memory(field, state.field)) == (sum(range(31)) + 30, True)
