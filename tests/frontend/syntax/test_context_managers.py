"""`contextlib`, and managers that swallow exceptions."""

import contextlib
from contextlib import closing, contextmanager, nullcontext, suppress

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same, assert_same_with_gradient


@contextmanager
def noted(log, mark):
    log[0] = log[0] * 10 + mark
    try:
        yield mark * 0.5
    finally:
        log[0] = log[0] * 10 + 9


@contextmanager
def forgiving():
    try:  # noqa: SIM105
        yield
    except ZeroDivisionError:
        pass


@contextmanager
def translating():
    try:
        yield
    except ZeroDivisionError:
        raise KeyError("zero") from None


@contextmanager
def yields(times):
    for _ in range(times):
        yield


@contextmanager
def both(log):
    with noted(log, 1) as a, noted(log, 2) as b:
        yield a + b


@contextmanager
def either_way(flag):
    if flag > 1:
        with suppress(ZeroDivisionError):
            yield 2.0
    else:
        yield 3.0


class Swallows:
    def __init__(self, does):
        self.does = does

    def __enter__(self):
        return 3.0

    def __exit__(self, kind, error, traceback):
        return self.does


class Door:
    def __init__(self, log):
        self.log = log

    def close(self):
        self.log[0] += 1


def returns(x, log):
    with noted(log, 1) as half:
        if x > 1:
            return half * x
        y = 1 / x
    return y + log[0]


def leaves_loops(x, log):
    total = 0.0
    for n in range(40):
        with noted(log, 2):
            if n == 1:
                continue
            if n > x + 1:
                break
            total += n * x * x
        total += 1
    return total


def swallows(x, log):
    y = 2.0
    if x > 1:
        y = 3.0 * x
    with forgiving():
        log[0] = 1
        y = 1 / (x * (x - 2))
        log[0] = 2
    return y


def swallows_a_return(x, log):
    with forgiving(), noted(log, 3):
        return 1 / x
    return x * 5


def swallows_in_a_loop(x, log):
    total = 0.0
    for n in range(30):
        with forgiving():
            total += 1 / (n - x)
            if total > 2:
                break
    return total


def swallows_what_is_certain(x, log):
    with forgiving():
        y = 2 * x
        raise ZeroDivisionError
    with suppress(KeyError):
        y *= x
        y = {}["absent"]
    return y


def translates(x, log):
    with translating():
        return 1 / x


def nests(x, log):
    with both(log) as scale:
        return scale / x


def chooses(x, log):
    y = x
    with either_way(x) as scale:
        y = scale / (x * (x - 2))
    return y


def suppresses(x, log):
    y = x
    with suppress(KeyError, ArithmeticError):
        y = 1 / x
    with suppress(KeyError):
        y += 1 / (x - 2)
    return y


def swallows_by_class(x, log):
    with Swallows(x > 1) as scale:
        return scale / (x * (x - 2))
    return scale * x


def small_managers(x, log):
    with nullcontext(x * x) as a, nullcontext() as nothing, closing(Door(log)) as door:
        return a / x + (nothing is None) + door.log[0]


@forgiving()
def inverse(x):
    return 1 / x


def is_decorated(x, log):
    @noted(log, 4)
    def twice(y):
        return 2 * y

    return twice(twice(inverse(x) or 0.0))


def defines_its_own(x, log):
    factor = 1.0

    @contextlib.contextmanager
    def scaled(by):
        nonlocal factor
        factor *= by
        yield
        factor /= by

    with scaled(x + 1):
        y = factor * x
    return y + factor


@pytest.mark.parametrize(
    "function",
    [
        *(returns, leaves_loops, swallows, swallows_a_return, swallows_in_a_loop, translates),
        *(nests, chooses, suppresses, swallows_by_class, small_managers, is_decorated),
        *(defines_its_own, swallows_what_is_certain),
    ],
)
def test_a_manager_does_what_it_does_in_cpython(function):
    for x in (0.0, 2.0, 0.5):
        assert_same(function, x, np.zeros(1))
    assert_same_with_gradient(function, 2.5, np.zeros(1))


@pytest.mark.parametrize("times", [0, 1, 2])
def test_a_generator_must_yield_once(times):
    def function(x, times):
        with yields(times):
            x += 1
        return x

    assert_same(function, np.ones(2), times)


def test_a_plain_generator_does_not_catch_what_its_consumer_raises():
    def items():
        with forgiving():
            yield 1.0

    with pytest.raises(anfora.CompileError, match="`yield` is not supported within"):
        anfora.jit(lambda x: sum(item / x for item in items()))(0.0)


def test_an_exit_that_a_later_exception_may_or_may_not_cancel_is_refused():
    @contextmanager
    def risky(x):
        with suppress(ZeroDivisionError):
            yield
            x = 1 / (x - 1)

    def function(x):
        with risky(x):
            return 1 / x
        return 0.0

    with pytest.raises(anfora.CompileError, match="left early"):
        anfora.jit(function)(1.0)
