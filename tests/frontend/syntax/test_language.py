"""Python's statements, expressions, functions and classes, against CPython."""

import dataclasses
import enum
import functools
import itertools
import math
import typing
import warnings
from collections import Counter, OrderedDict
from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_same, assert_same_with_gradient

X = np.sin(np.arange(1.0, 8.0))


def control_flow(x):
    total = 0.0
    for v in x:
        if -0.5 < v < 0.2:
            continue
        if (square := v * v) > 0.9:
            break
        total += square
    else:
        total = -1.0
    while total < 9:
        total *= 1.5 + x[0]
        assert total > 0, f"{total} is negative"
    else:
        with np.errstate(divide="ignore"):
            total = np.log(total)
    for i, v in enumerate(x):
        match i % 4:
            case 0 | 1:
                total += v
            case 2 if v < 0:
                return total * v
            case _:
                total *= v
    return total


def patterns(x):
    total = 0.0
    for item in ({"w": x[0], "b": x[1]}, [x[2], x[3], 1], Point(x[4], 2.0), "none", None):
        match item:
            case {"w": w, **others}:
                total += w * others["b"]
            case [first, *rest]:
                total += first * sum(rest)
            case Point(a, b=b):
                total += a * b
            case str() | None:
                total *= 2
    return total


def iteration(x):
    first, *middle, last = x
    items = iter(x)
    head = next(items) * next(items)
    squares = {k: v * v for k, v in zip("abc", map(abs, x), strict=False)}
    weighted = [i * v for v, i in zip(items, itertools.count(1), strict=False) if v < 0.5]
    backwards = sum(x[i] * k for k, i in enumerate(range(int(last * 9))[::-2]))
    flags = any(v > 0.9 for v in reversed(x)) + all(v > 0 for v in middle)
    return head * squares["c"] + sum(weighted) + backwards + flags * first + sorted(x)[2]


def generators(x):
    def positive(values):
        for v in values:
            if v < -0.9:
                return
            if v > 0:
                yield v

    def both():
        yield from positive(x)
        yield from positive(-x)

    return sum(k * v for k, v in enumerate(both())) + next(positive(x[2:]), 0.0)


def twice(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@twice
def affine(x, /, scale=2.0, *shifts, power=1, **unused):
    return (x * scale + sum(shifts)) ** power + len(unused)


def functions(x):
    import math as local

    count = 0

    def counted(v):
        nonlocal count
        count += 1
        return v * count

    scalers = [lambda v, k=k: v * k for k in x[:2]]
    cubed = functools.partial(affine, power=3)
    found = cubed(*x[:4], **dict.fromkeys(["other"])) + affine(x[0], scale=x[1])
    return functools.reduce(lambda v, f: f(v), [*scalers, counted, counted, local.sin], found)


def formatted_keys(x):
    params = {f"w{i}": x[i] for i in range(1, 4)}
    total = 0.0
    for layer in range(1, len(params) + 1):
        total = np.tanh(total + params["w" + str(layer)])
    return total


class Point(typing.NamedTuple):
    a: float
    b: float = 1.0

    def __matmul__(self, other):
        return np.array([self.a * other.a, self.b * other.b])

    @property
    def length(self):
        return math.hypot(*self)


class Axis(enum.IntEnum):
    X, Y = 0, 1


class Mode(enum.Enum):
    SOFT, HARD = 1, 2


@dataclass(frozen=True, order=True)
class Site:
    row: int
    column: int = 0


@dataclass
class Body:
    mass: float
    trail: list = field(default_factory=list)
    gravity: InitVar[float] = 9.8

    def __post_init__(self, gravity):
        self.weight = gravity * self.mass


def records(x):
    point, body = Point(x[0])._replace(b=x[Axis.Y]), Body(x[2])
    body.trail.append(point.length)
    heights = {Site(i % 3, int(v > 0)): v for i, v in enumerate(x)}
    slope = {Mode.SOFT: x[3], Mode.HARD: x[4]}[Mode(int(x[0] > 0) + 1)]
    heavier = dataclasses.replace(body, mass=body.mass * slope, gravity=1.6)
    constant = Point(1.0, 2.0) @ Point(3.0)
    return heavier.weight * body.trail[0] + heights[max(heights)] + np.sum(constant * x[:2])


@functools.total_ordering
class Quantity:
    unit = 2.0

    def __init__(self, value):
        self.__value = value

    @property
    def value(self):
        return self.__value * self.unit

    @value.setter
    def value(self, new):
        self.__value = new / self.unit

    @classmethod
    def of(cls, value):
        return cls(value)

    def __add__(self, other):
        return (
            type(self)(self.value + other.value) if isinstance(other, Quantity) else NotImplemented
        )

    def __radd__(self, other):
        return Quantity(self.value * other)

    def __lt__(self, other):
        return self.value < other.value

    def __call__(self, v):
        return self.value * v


class Doubled(Quantity):
    unit = 3.0

    def __call__(self, v):
        return super().__call__(v) ** 2


def classes(x):
    first, second = Quantity(x[0]), Doubled.of(x[1])
    second.value += x[2]
    second += first
    return (
        second(x[3]) + (2.0 + first).value + max(Quantity(v) for v in x).value * (first >= second)
    )


def chosen_at_run_time(x):
    best, total = None, 0.0
    for v in x:
        if best is None or v < best:
            best = v
        method = "sine" if v > 0 else "square"
        activation = np.tanh if v > 0.5 else abs
        total += activation(np.sin(v) if method.startswith("si") else v * best)
    return total * best


def unreachable_branch(x, method="plain"):
    if method == "exact":
        import missing_package

        class Local(missing_package.Base):
            pass

        return eval("Local()")
    return np.sum(x**2)


def loops_in_a_generators_consumer(x):
    def kept(values):
        for v in values:
            if v > -0.5:
                yield v

    seen, total = [], 0.0
    for v in np.tile(x, 3):
        seen.append(v)
        for w in kept(seen[:4]):
            total += np.sin(sum(kept(seen), w))
    return total


def unzipped_history(x):
    history, t, y = [], 0.0, x
    while t < 3:
        t, y = t + abs(x[2]), np.sin(y)
        history.append((len(history), t, y))
    steps, times, states = zip(*history, strict=True)
    return np.array(times) @ np.array(states)[:, 1] + x[steps[3]] * len(times)


def merge_sort(x):
    def ordered(items):
        if len(items) < 2:
            return items
        left, right, merged = (
            ordered(items[: len(items) // 2]),
            ordered(items[len(items) // 2 :]),
            [],
        )
        while left and right:
            merged.append((left if left[0] < right[0] else right).pop(0))
        return merged + left + right

    return ordered(list(np.outer(x, np.exp(x)).ravel()))[5]


class Table(Mapping):
    def __init__(self, data):
        self._data = data

    def __getitem__(self, key):
        return self._data[key.lower()]

    def __iter__(self):
        return iter(self._data)

    def __len__(self):
        return len(self._data)


def inherited_from_the_standard_library(x):
    table = Table({"a": x[0], "b": x[1]})
    return table.get("A") * table.get("c", x[2]) * sum(table.values()) * ("b" in table)


@pytest.mark.parametrize(
    "function",
    [
        *(unzipped_history, inherited_from_the_standard_library),
        *(control_flow, patterns, iteration, generators, functions, formatted_keys, records),
        *(classes, chosen_at_run_time, unreachable_branch, loops_in_a_generators_consumer),
    ],
)
def test_value_and_gradient(function):
    assert_same_with_gradient(function, X)


class Odd:
    """Each conversion gives something of its own."""

    def __iter__(self):
        return iter([1, 2])

    def __reversed__(self):
        return iter([3, 4])

    def __float__(self):
        return 5.0

    def __int__(self):
        return 6

    def __complex__(self):
        return 7j

    def __round__(self):
        return 8

    def __divmod__(self, other):
        return 9, other

    def __format__(self, spec):
        return "ten" + spec


def special_methods(n):
    odd = Odd()
    numbers = float(odd), int(odd), complex(odd), round(odd), divmod(odd, n)
    return list(odd), list(reversed(odd)), numbers, f"{odd:x} {n:03d}"


def counters_and_queues(n):
    counts, other = Counter("aaab"), Counter("bbc")
    results = [counts + other, counts - other, counts & other]
    counts |= other
    counts.subtract("a")
    recent = OrderedDict((k, k) for k in range(n))
    recent.move_to_end(0)
    keys = {1, 2, 3}
    keys.difference_update([1])
    keys.intersection_update([1, 2])
    results += [counts.keys() - {"a", "b"}, counts.keys() == other.keys()]
    return results, list(counts.elements()), recent.popitem(last=False), {**recent}, keys


@pytest.mark.parametrize("function", [special_methods, counters_and_queues])
def test_same_repr(function):
    assert repr(anfora.jit(function)(5)) == repr(function(5))


def test_print_and_warn(capsys):
    def report(x, n):
        print("x:", x[0], (n, x[0] > 0), [np.float32(x[1])], sep="|")
        print(f"{x[0]=} {x[1]:8.3f}", "%d of %s" % (n, "all"), "{:>4}".format(n))  # noqa: UP031, UP032
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            np.log(-x)
        if x[0] > 0:
            warnings.warn(f"{n} is large", RuntimeWarning, stacklevel=1)

    printed = []
    for function in (report, anfora.jit(report)):
        with pytest.warns(RuntimeWarning, match="3 is large"):
            function(X, 3)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]


def test_attribute_of_a_function_is_read_at_each_call():
    def scaled(x):
        return x * scaled.factor

    compiled = anfora.jit(scaled)
    for scaled.factor in (2.0, 3.0):
        assert compiled(1.0) == scaled.factor


CALLS = 0


def test_globals_and_closure_variables_are_assigned():
    best = None

    def objective(x):
        global CALLS
        nonlocal best
        CALLS += 1
        if best is None or x[0] < best[0]:
            best = x.copy()
        return np.sum(x**2)

    gradient, before = anfora.grad(objective), CALLS
    for x in (X, -X, 2 * X):
        np.testing.assert_allclose(gradient(x), 2 * x)
    anfora.jit(lambda f: f(X))(objective)
    assert before + 4 == CALLS
    np.testing.assert_array_equal(best, -X)


def test_jit_of_methods_and_callable_objects():
    class Model(Doubled):
        @anfora.jit
        def predict(self, v):
            return self(v) + 1

    model = Model(0.5)
    assert (model.predict(2.0), anfora.jit(model)(2.0), anfora.grad(model)(2.0)) == (10, 9, 9)
    model.value = 3.0
    assert (model.predict(2.0), anfora.jit(model.__call__)(2.0)) == (37, 36)


def test_earlier_calls_do_not_change_the_types_of_a_list():
    compiled = anfora.jit(lambda items: (items[0] // 2, np.array(items)))
    compiled([1, 2.5] * 10)
    assert repr(compiled([1] * 20)[0]) == "0"
    as_array = anfora.jit(lambda items: np.array(items))
    assert [as_array([1] * n).dtype for n in (20, 0)] == [np.int64, np.float64]


def test_keys_of_the_callers_dict_keep_their_type():
    def bump(table, key):
        table[key] += 1

    table = dict.fromkeys(range(70), 0)
    anfora.jit(bump)(table, 5.0)
    assert (table[5], set(map(type, table))) == (1, {int})


def test_recursion_that_makes_lists_at_each_depth():
    assert_same(merge_sort, X)


def test_identity_of_arrays():
    def f(x):
        alias, fresh = x, x * 2
        return alias is x, fresh is x, fresh is not x[None]

    assert_same(f, X)


def test_exhausted_iterator():
    def f(x):
        items = iter(x)
        return next(items), next(items, None), next(items)

    assert_same(f, X[:1])


class Countdown:
    def __iter__(self):
        return self

    def __next__(self):
        raise StopIteration


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: list(Countdown()), "__next__"),
        (lambda x: isinstance(map(abs, x), map), "exact class"),
        (lambda x: list(zip((v for v in x if v), (v for v in x if v), strict=False)), "generator"),
        (lambda x: {f"{x[0]}": 1}, "a string that is a key"),
        (lambda x: print(x), "cannot print"),
    ],
)
def test_refusal(function, cause):
    with pytest.raises(anfora.CompileError, match=cause):
        anfora.jit(function)(X)


def test_attributes_of_local_functions():
    def marked(x):
        def first(t):
            return t * x

        second = lambda t: t + x  # noqa: E731
        alias = first
        first.weight, second.weight = 2 * x, 3
        first.weight += 1
        found = [getattr(f, name, None) for f in (alias, second) for name in ("weight", "other")]
        return found, hasattr(first, "weight"), alias.weight * first(2.0)

    assert_same(marked, 1.5)
