"""Compiled code writes only what it assigned to the caller's containers."""

import contextlib
import gc
import math
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same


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


def test_a_complex_array_is_written_back_as_one():
    def turn(state, angle):
        state.field = state.field * np.exp(1j * angle)

    assert_same(turn, SimpleNamespace(field=np.ones(3, complex)), 0.5)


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
