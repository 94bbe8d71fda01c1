"""Compiled code writes only what it assigned, and shares the caller's objects with callbacks."""

import contextlib
import functools
import gc
import math
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from harness import assert_gradient, assert_same, copies_of

import anfora


def busy(n):
    return 1.0 + sum(math.sin(i) for i in range(n)) ** 2


def set_item(results, k, n):
    results[k] = busy(n)


def add_item(results, k, n):
    results.append(busy(n))


def add_member(results, k, n):
    results.add(k + busy(n))


def set_attribute(results, k, n):
    if k == 0:
        results.a = busy(n)
    elif k == 1:
        results.b = busy(n)


@pytest.mark.parametrize(
    ("work", "make"),
    [
        (set_item, lambda: [0.0] * 20),
        (set_item, lambda: dict.fromkeys(range(4), 0.0)),
        (add_item, lambda: [0.0]),
        (add_item, lambda: deque([0.0])),
        (add_member, lambda: {0.0}),
        (set_attribute, lambda: SimpleNamespace(a=0.0, b=0.0)),
    ],
)
def test_threads_keep_each_others_writes(work, make):
    compiled, shared, alone = anfora.jit(work), make(), make()
    for k in range(8):
        compiled(alone, k, 300_000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: compiled(shared, k, 300_000), range(8)))
    assert shared == alone != make()


@pytest.mark.parametrize("make", [dict, deque, list])
def test_the_callers_iterator_survives(make):
    def bump(items, k):
        items[k] += 1.0

    compiled = anfora.jit(bump)
    items = dict.fromkeys(range(100), 0.0) if make is dict else make([0.0] * 100)
    del items[99]
    for k, _ in enumerate(items):
        compiled(items, k)
    assert [items[k] for k in range(99)] == [1.0] * 99


def test_what_is_not_assigned_stays_the_same_object():
    def edit(items, k):
        items[k] = 2.5
        items.append(3.0)

    items = [float("nan"), -0.0, *(float(n) for n in range(20))]
    before = list(items)
    anfora.jit(edit)(items, 4)
    assert [n for n, x in enumerate(before) if items[n] is not x] == [4]


def _edit_sequence(items, k):
    for step in range(k):
        if step % 3 == k % 3:
            items.insert(k % 2 * step, 0.5)
        elif k % 4 == 1:
            items.append(items[0])
            del items[0]
        else:
            del items[k % 3 - 1]


def _edit_dict(items, k):
    for step in range(k):
        items[step + 60 * (k % 3)] = items.pop(2 * step + 30) + k % 2


@pytest.mark.parametrize(
    ("edit", "items"),
    [
        (_edit_sequence, [float(n % 7) for n in range(30)]),
        (_edit_sequence, deque(float(n % 7) for n in range(30))),
        (_edit_dict, dict.fromkeys(range(80), 1)),
    ],
)
def test_items_that_move_end_up_where_python_has_them(edit, items):
    compiled = anfora.jit(edit)
    for k in range(12):
        ours, theirs = items.copy(), items.copy()
        compiled(ours, k), edit(theirs, k)
        assert repr(ours) == repr(theirs)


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


def test_a_cached_object_is_the_real_one():
    @functools.cache
    def settings():
        return {"scale": 1.0}

    def scaled(x):
        return x * settings()["scale"]

    compiled = anfora.jit(scaled)
    assert (compiled(2.0), settings.cache_info().currsize) == (2.0, 1)
    settings()["scale"] = 5.0
    assert compiled(2.0) == 10.0
    settings.cache_clear()
    assert compiled(2.0) == 2.0


@functools.lru_cache(maxsize=64)
def power(x, n):
    return 1 if n == 0 else SCALE * x * power(x, n - 1)


def test_computed_arguments_use_and_fill_the_real_cache(model):
    global SCALE

    def series(x, n):
        return sum(power(x, k) for k in range(n))

    power.cache_clear()
    compiled, slope = anfora.jit(series), anfora.grad(series)
    assert (compiled(2.0, 20), power.cache_info().currsize) == (2.0**20 - 1, 20)
    assert_same(series, 2.0, 1)
    assert_gradient(series, copies_of(0.5, 20), compiled=slope)
    series(2.0, 20)
    SCALE = 3.0
    assert compiled(2.0, 20) == series(2.0, 20) == 2.0**20 - 1
    with pytest.raises(ValueError, match="cache_clear"):
        slope(2.0, 20)


def test_a_local_cache_evicts():
    def misses(keys):
        count = 0

        @functools.lru_cache(maxsize=2)
        def square(k):
            nonlocal count
            count += 1
            return k * k

        return sum(square(int(k)) for k in keys), count

    assert_same(misses, np.array([1, 2, 1, 3, 2, 1, 1, 3] * 4))


@pytest.mark.parametrize("extra", [(), ([1.0] * 20,)])
def test_an_exception_does_not_keep_the_arguments_alive(extra):
    def fail(x, *lists):
        for items in lists:
            items.append(x[0])
        raise ValueError(x[0])

    compiled = anfora.jit(fail)
    with contextlib.suppress(ValueError):
        compiled(np.ones(3), *extra)
    gc.disable()
    try:
        alive = weakref.ref(array := np.ones(3))
        with contextlib.suppress(ValueError):
            compiled(array, *extra)
        del array
        assert alive() is None
    finally:
        gc.enable()
