"""Where paths meet, a number keeps the class that it has in Python."""

import itertools
import math
import warnings

import numpy as np
import pytest

import anfora
from anfora.ir.types import FLOAT, INT, scalar
from anfora.ops.control import loop
from tests.support.compare import leaves
from tests.support.harness import assert_gradient, assert_same, copies_of, translated


def assert_exact(function, *calls):
    """One compiled function serves all the calls."""
    compiled = anfora.jit(function)
    for args in calls:
        found = [_described(run, copies_of(*args)()) for run in (compiled, function)]
        assert found[0] == found[1], args


def _described(function, args):
    try:
        return [(type(x), repr(x)) for x in leaves((function(*args), args))]
    except (ArithmeticError, TypeError, IndexError, ValueError) as error:
        return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


def tens(dtype):
    return np.array([10, 20, 30] * 10, dtype)


def smallest(a, start):
    best = start
    for v in a:
        if v < best:
            best = v
    return best


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u8", "f4"])
def test_a_sentinel_need_not_fit_the_dtype(dtype):
    def extremes(a, n):
        low, high, far = 10**18, -1, 10**30
        for v in a[:n]:
            low, high, far = min(low, v), max(high, v), min(far, v)
        return low, high, far, int(low) + int(high)

    assert_exact(extremes, (tens(dtype), 30), (tens(dtype), 0))


def test_the_code_after_a_sentinel_runs():
    def find(ids, x):
        for v in ids:
            if v > x:
                return v
        return -1

    def pixel(image, i):
        return (image[i] if i >= 0 else -1) + 1.0

    def under_try(image, i):
        try:
            v = image[i] if i >= 0 else 256
        except IndexError:
            v = -1
        return v

    def deepest(image, i):
        return -1 if i == 0 else max(image[i], deepest(image, i - 1))

    assert_exact(find, (tens("u4"), 15), (tens("u4"), 99))
    for function in (pixel, under_try):
        assert_exact(function, *((tens("u1"), i) for i in (1, -1, 99)))
    assert_exact(deepest, (tens("u1"), 5), (tens("u1"), 0))


NUMBERS = [True, 200, -3, 2**53 + 1, 0.1, 0.0, np.uint8(200), np.float32(0.1), np.int64(7)]
USES = {
    "arithmetic": lambda v: (v + 100, v * 2, v - True, v / 4, v // 2, v**-1.0 if v else 0, abs(v)),
    "division": lambda v: 1.0 / v,
    "comparison": lambda v: (v == 2**53, v > 0.1, v < 2.0**53 + 2, bool(v)),
    "conversion": lambda v: (int(v), float(v), np.float32(v), math.sqrt(abs(v)), np.sign(v + 0)),
    "class": lambda v: (isinstance(v, int), type(v) is float, v is True, hasattr(v, "dtype")),
    "text": lambda v: f"{v} {v!r} {v:.3f}",
    "arrays": lambda v: (v + np.ones(2, "f4"), np.array([v, v]), np.where(v > 1, v, np.int16(1))),
    "index": lambda v: (10, 20, 30, 40, 50, 60, 70, 80)[v % 8],
}


@pytest.mark.parametrize("use", USES)
def test_each_class_behaves_as_itself(use):
    operation = USES[use]

    def either(numbers, takes_first):
        return operation(numbers[0] if takes_first[0] else numbers[1])

    pairs = list(itertools.combinations(NUMBERS, 2))
    for pair in pairs[list(USES).index(use) % 4 :: 4]:
        assert_exact(either, *((pair, np.array([x])) for x in (True, False)))


def test_narrow_dtypes_do_not_spread_to_python_numbers():
    def lift(image):
        return [max(v, 200) + 100 for v in image]

    def clock(x, adaptive):
        step, t = x[0] if adaptive else 1e-3, 0.0
        for _ in range(100_000):
            t += step
        return t

    def neighbours(x, i):
        return (x[i - 1] > 0 if i > 0 else True) + (x[i + 1] > 0 if i > 5 else True)

    assert_exact(lift, (tens("u1") * 7,))
    assert_exact(clock, (np.ones(3, "f4"), False), (np.ones(3, "f4"), True))
    assert_exact(neighbours, *((np.ones(30), i) for i in (0, 3, 9)))


def test_ints_among_floats_stay_ints():
    def since_first(times):
        return times[3] - smallest(times, math.inf)

    def by_class(items):
        found = [0]
        for x in items:
            found.append(x * 2 if isinstance(x, int) else found[0])
        items[1] = items[0]
        return found, sum(isinstance(x, int) for x in items), items[items[0]]

    assert_exact(since_first, ([1_700_000_000_123_456_789 + 7 * i for i in range(40)],))
    assert_exact(by_class, ([1, 2.5, np.float32(3)] * 9,), ([2.5, 1] * 9,), ([1] * 20,))


def test_a_python_zero_still_raises():
    def inverse_total(w):
        total = 0.0
        for v in w:
            if v > 0:
                total += v
        try:
            return 1.0 / total
        except ZeroDivisionError:
            return -1.0

    assert_exact(inverse_total, (np.zeros(30),), (np.ones(30),))
    assert_gradient(inverse_total, copies_of(np.linspace(-1, 2, 30)))


def test_a_mixed_number_is_printed_and_raised_as_itself(capsys):
    def report(x):
        a, b = max(x[0], 0), max(x[1], 0)
        print("a", a, [a, b, a, b, a, b, a, b])
        warnings.warn(f"{a} and {b}", stacklevel=1)
        raise ValueError(f"{a!r}, {b:.1f}", b)

    seen = []
    for function in (report, anfora.jit(report)):
        with pytest.warns(UserWarning) as warned, pytest.raises(ValueError) as raised:
            function(np.array([-1.0, 2.0]))
        seen.append((capsys.readouterr().out, str(warned[0].message), raised.value.args))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("writes", [False, True])
def test_the_dtype_of_an_array_follows_its_numbers(writes):
    def arrays(x, out):
        clipped = [max(v, 0) for v in x]
        if writes:
            out[0] = 1.0
        rows = [(0, v) for v in clipped]
        large = [i for i in range(len(x)) if x[i] > 5]
        pair = np.array([clipped[0], 1]) + 1
        return np.array(clipped), np.array(rows), np.array(large), x[large], pair

    points = np.arange(30.0), -np.ones(30), np.arange(30.0) - 9
    assert_exact(arrays, *((x, np.zeros(1)) for x in points))


def test_a_gradient_passes_through_mixed_numbers():
    def model(x):
        level, history = 1, [0]
        for v in x:
            level = max(level * v, 0) + history[-1] ** 2 / 8 + (1 if v > 1 else 0.5)
            history.append(min(level, 2))
        return np.sum(np.array(history)) + level

    x = np.sin(np.arange(1.0, 31.0)) * 1.3
    assert_same(model, x)
    assert_gradient(model, copies_of(x))


@pytest.mark.parametrize("start", [0, 0.0])
def test_a_sum_carries_no_tag(start):
    def total(x, n):
        s = start
        for i in range(n):
            s += x[i]
        return s

    def from_literal(x, n):
        s = 0
        for i in range(n):
            s += x[i]
        return s, total(x, n)

    assert_exact(from_literal, (np.ones(30), 30), (np.ones(30), 0))
    program = translated(anfora.jit(from_literal), (np.ones(30), 30)).program
    for node in program.nodes():
        if node.op is loop:
            assert [x.type for x in node.args[1].parameters] == [scalar(INT), scalar(FLOAT)]


@pytest.mark.parametrize("search", [lambda xs: np.nan in xs, lambda xs: xs.count(xs[1])])
def test_a_search_for_a_nan_among_nans_raises(search):
    with pytest.raises(ValueError, match="very same object"):
        anfora.jit(search)([1.0, np.nan, math.nan] * 10)
    assert_same(search, [1.0, 2.0, 3.0] * 10)


def relu(x):
    return np.array([max(0, x[0]), max(0, x[1])])


@pytest.mark.parametrize("point", [(-1.0, 2.0), (-1.0, -2.0)])
def test_a_result_that_may_be_a_float_has_a_derivative(point):
    x = np.array(point)
    slopes, listed = np.diag(1.0 * (x > 0)), anfora.jacobian(lambda x: [max(0, v) for v in x])(x)
    assert np.array_equal(listed, slopes) and np.array_equal(anfora.jacobian(relu)(x), slopes)
    assert np.array_equal(anfora.jvp(relu, (x,), (np.ones(2),))[1], np.diag(slopes))
    assert np.array_equal(anfora.vjp(relu, x)[1](np.ones(2))[0], np.diag(slopes))


def test_transforms_lose_no_digits_of_a_mixed_number():
    def pick(k, a):
        return a[0] if k else 0.1

    narrow = np.ones(1, "f4")
    assert_exact(lambda k, a: anfora.stop_gradient(pick(k, a)), (0, narrow), (1, narrow))
    assert anfora.jit(lambda k, a: anfora.grad(lambda t: t * t)(pick(k, a)))(0, narrow) == 0.2
    pixels = np.arange(6, dtype="u1")
    assert anfora.vmap(lambda p: p if p > 3 else -1)(pixels).tolist() == [-1, -1, -1, -1, 4, 5]
    assert anfora.vmap(relu)(np.array([[-1.0, -1], [2, -1]])).tolist() == [[0, 0], [2, 0]]


@pytest.mark.parametrize("join", [np.stack, np.concatenate, np.array])
def test_rows_of_ints_are_joined_with_rows_of_floats(join):
    rows = np.sin(np.arange(60.0)).reshape(30, 2)
    assert_exact(lambda rows: join([relu(x) for x in rows]), (rows,), (-abs(rows),))


def test_an_int_of_either_class_is_a_count_and_an_index():
    def use(a):
        k = -1
        for i in np.arange(len(a)):
            k = i if a[i] > 0 else k
        huge = np.uint64(2**64 - 1) if k > 0 else 0
        return (
            len([1, 2] * k),
            np.tile(a, abs(k)).size,
            a[:huge].size,
            (1, 2)[a[0] if k > 50 else -1],
        )

    assert_exact(use, (np.ones(30),), (-np.ones(30),))


def test_a_constant_that_outgrows_64_bits_in_a_loop():
    def squared(n):
        p = 2**60
        while n > 0:
            p, n = p * p, n - 1
        return p

    assert_exact(squared, (0,))
    with pytest.raises(OverflowError, match="64 bits"):
        anfora.jit(squared)(3)
