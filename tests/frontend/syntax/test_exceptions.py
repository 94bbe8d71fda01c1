"""`raise`, `try` and `with`, against CPython."""

import math
import traceback

import numpy as np
import pytest

import anfora
from tests.support.harness import (
    assert_same,
    assert_same_outcome,
    assert_same_with_gradient,
    copies_of,
    interpreted,
)

X = np.array([0.8, -0.1, -0.7, 1.5, 0.3, -2.0])
CODES = {"end": 0}


class StuckError(ArithmeticError):
    def __init__(self, message, steps=None, point=None):
        super().__init__(message)
        self.steps, self.point = steps, point


def decided_while_compiling(x):
    y, found = float(x[0]), []
    try:
        found.append(CODES["end"])
        found.append(CODES["begin"])
    except (KeyError, TypeError) as error:
        found.append(isinstance(error, KeyError))
    try:
        y[0] = 0.0
    except TypeError:
        y += 1
    try:
        x.name = "no"
    except AttributeError:
        y *= x[3]
    try:
        import a_module_that_is_not_there  # noqa: F401
    except ImportError:
        y += x[len(found)]
    try:
        y = np.sin(y)
    except NameError:
        y = open("never read")  # noqa: SIM115
    try:
        with np.errstate(all="ignore"):
            z = y
            if x[0] > 0:
                z *= 2
            z = CODES["begin"]
    except KeyError:
        y += z
    return y * sum(found)


def each_trip(x):
    total = 0.0
    for i, v in enumerate(x):
        try:
            total += v * v
            term = math.log(v * i) if i != 4 else x[i * 9]
            if term > 9:
                break
        except ValueError:
            total *= 0.9
            continue
        except LookupError:
            term = x[0] * total
        else:
            term *= 2
        finally:
            total += x[2]
        total += term
    return total


def root(x, log):
    for i in range(1, 50):
        log.append(x[i % 6] * i)
        if log[-1] < -5:
            raise StuckError("diverged", point=i)
    return 0.0


def state_at_the_failure(x):
    log, y, total = [], x.copy(), 0.0
    try:
        for i in range(40):
            total += x[i % 6] * total + x[0]
            y[i] *= total
    except IndexError:
        total = np.sin(total)
    try:
        return root(x, log)
    except ArithmeticError:
        return total + np.sum(y) + sum(log)


def inverse(a):
    try:
        return np.linalg.inv(a)
    except:  # noqa: E722
        return 1.0 / a


def from_the_library(x):
    counts = {}
    for i, v in enumerate(np.tile(x, 5)):
        try:
            counts[i % 7] += v
        except KeyError:
            counts[i % 7] = v * v
    regular = inverse(x[:4].reshape(2, 2) + np.eye(2))
    return np.sum(regular) + np.sum(inverse(np.ones((2, 2)) * x[0])) + counts[3]


def until_exhausted(x):
    items, total = iter(x), 0.0
    while True:
        try:
            item = next(items)
        except StopIteration:
            break
        try:
            total = float([item])
        except TypeError:
            total = np.sin(total + item)
    return total


def nested(x):
    def ratio(a, b):
        try:
            try:
                return a / b
            except ZeroDivisionError as error:
                if a > 0:
                    raise
                raise StuckError(f"at {a}: {error}") from error
        except ZeroDivisionError:
            return a * a

    try:
        first = ratio(float(x[0]), float(round(x[1])))
        first += ratio(float(x[2]), float(round(x[1])))
    except StuckError:
        first *= 3
    return first + ratio(float(x[3]), float(x[4]))


@pytest.mark.parametrize(
    "function",
    [
        *(decided_while_compiling, each_trip, state_at_the_failure),
        *(from_the_library, until_exhausted, nested),
    ],
)
def test_value_and_gradient(function):
    assert_same_with_gradient(function, X)


def test_early_exits_are_valid_ir():
    assert_same_outcome(each_trip, copies_of(X), interpreted(anfora.jit(each_trip), "source"))


class Depth:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        self.log[0] += 1
        return self.log

    def __exit__(self, kind, error, trace):
        self.log[1] += 1 if kind is None else 10


def test_clean_up_runs_and_the_error_keeps_its_message_and_line():
    def f(log, x, i):
        with Depth(log) as entered, np.errstate(all="ignore"):
            try:
                return x[i] + entered[0]
            finally:
                log[2] += 1

    compiled, log = anfora.jit(f), np.zeros(3)
    assert compiled(log, X, 3) == 2.5
    with pytest.raises(IndexError, match=r"index 7 .* size 6") as raised:
        compiled(log, X, 7)
    assert log.tolist() == [2, 11, 2]
    assert "x[i]" in traceback.extract_tb(raised.value.__traceback__)[-1].line


def test_users_exception_gets_its_arguments():
    with pytest.raises(StuckError, match="diverged") as raised:
        anfora.jit(root)(X, [])
    assert (raised.value.steps, raised.value.point) == (None, 5)


def test_limit_of_compiled_code_is_never_caught():
    def f(n, x):
        try:
            return n * n + int(x)
        except Exception:
            return -1

    assert_same(f, 3, math.inf)
    with pytest.raises(OverflowError, match="64 bits"):
        anfora.jit(f)(2**40, 1.0)


def around_recursion(n):
    try:
        return around_recursion(n - 1) if n else 1 // n
    except ZeroDivisionError:
        return 0


def last_root_in_loop(x):
    best = None
    try:
        for value in x:
            if math.sqrt(value + 1) > 1:
                best = value
    except ValueError:
        return -1.0
    return best


@pytest.mark.parametrize("x", [X, X[:5], X[1:3]])
def test_guarded_loop_carries_an_optional_value(x):
    assert_same(last_root_in_loop, x)


def around_yield(n):
    def items():
        try:
            yield n
        except ZeroDivisionError:
            return

    return [1 // item for item in items()]


@pytest.mark.parametrize(
    ("function", "cause"), [(around_recursion, "recursion"), (around_yield, "`yield`")]
)
def test_refusal(function, cause):
    with pytest.raises(anfora.CompileError, match=cause):
        anfora.jit(function)(50.0)


def test_a_bare_raise_in_a_helper_raises_what_its_caller_handles():
    def give_up_if_high(a):
        if a > 1:
            raise

    def f(x):
        try:
            if x[0] > 0:
                raise KeyError("k")
        except KeyError:
            give_up_if_high(x[3])

    with pytest.raises(KeyError):
        anfora.jit(f)(X)
