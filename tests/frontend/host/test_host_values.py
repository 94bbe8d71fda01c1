"""Code that runs in CPython gives CPython's results, beside a native derivative."""

import collections
import copy
import datetime
import decimal
import fractions
import functools
import io
import itertools
import json
import math
import os
import pathlib
import re
import statistics
import string
import sys
import threading
import warnings

import numpy as np
import pytest
import scipy.interpolate
import scipy.sparse
import scipy.special
import scipy.stats

import anfora
from tests.frontend.host.foreign import foreign
from tests.support.harness import assert_same, assert_same_outcome, assert_same_with_gradient

X = np.linspace(0.1, 1.0, 5)
CASES = []
VALUES = []


def case(function):
    CASES.append(function)
    return function


def value_only(function):
    VALUES.append(function)
    return function


echo, least = foreign(lambda x: x), foreign(min)
TEXT = '{"rate": 0.5, "steps": 3, "mode": "fast", "weights": [1, 2.5, 3, 4, 5], "limit": null}'
SPLINE = scipy.interpolate.CubicSpline([0, 1, 2, 3], [1, 3, 2, 5])
RECORDS = np.array([(1, 2.5), (2, 3.5)], [("n", int), ("mass", float)])
NAMES = np.array(["a", "b", "a", "c", "a"])
BIG = {f"k{n}": float(n) for n in range(1000)}
SPECIES = {f"s{n}": {"mass": 1.0 + n, "charge": n % 3, "tags": ["x"] * n} for n in range(300)}


@case
def asks_in_a_loop_what_is_imported(x):
    for _ in range(int(30.5 * x[-1])):
        x = x * (1.01 if sys.modules.get("no_such_module") is None else 2.0)
    return x.sum()


@case
def settings_from_json(x):
    settings = json.loads(TEXT)
    for _ in range(settings["steps"]):
        x = np.sin(x) * settings["rate"] if settings["mode"] == "fast" else x
    return np.sum(x * np.array(settings["weights"])) + (settings["limit"] or 0)


@case
def environment(x):
    return np.sum(x**2) * float(os.environ.get("NO_SUCH_VARIABLE", "1.5"))


@case
def dates(x):
    days = (datetime.date(2024, 3, 1) - datetime.date(2024, 1, 1)).days
    return np.sum(np.exp(-x * days / 365))


@case
def dates_in_a_loop(x):
    day, total = datetime.date(2024, 1, 28), 0.0
    while day.month < 3:
        total += x[day.day % 5] ** 2 * day.weekday()
        day += datetime.timedelta(days=3)
    return total


@case
def exact_numbers(x):
    return float(fractions.Fraction(1, 3) + 2) * float(decimal.Decimal("1.25")) * np.sum(x * x)


@case
def formula_by_pattern(x):
    total = 0.0
    for n, (name, count) in enumerate(re.findall(r"([A-Z][a-z]?)(\d*)", "C6H12O6Na")):
        total += x[n] ** 2 * int(count or 1) * {"C": 12, "H": 1, "O": 16, "Na": 23}[name]
    return total


@case
def spline_at_fixed_points(x):
    return np.sum(x**2 * SPLINE(np.linspace(0, 3, 5)))


@case
def spline_in_a_loop(x):
    total = 0.0
    for n in range(30):
        total += x[n % 5] ** 2 * float(SPLINE(n / 10))
    return total


@case
def sparse_made_dense(x):
    return x @ scipy.sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], (5, 5)).toarray() @ x


@case
def structured_array(x):
    return np.sum(x[:2] ** 2 * RECORDS["mass"]) + x[2] * RECORDS[1]["n"]


@case
def strings_as_a_mask(x):
    return np.sum(x[NAMES == "a"] ** 2)


@case
def groups_by_label(x):
    return sum(x[name == NAMES].sum() ** 2 for name in np.unique(NAMES))


@case
def one_item_of_many(x):
    return np.sum(x * x) * BIG["k7"] * BIG.get("absent", 2.0) * ("k1" in BIG)


@case
def record_of_many(x):
    return np.sum(x * x) * SPECIES["s5"]["mass"] + len(SPECIES["s7"]["tags"])


@case
def ranks_of_active_values(x):
    return np.sum(x**2 * scipy.stats.rankdata(-x, method="ordinal").astype(int))


@case
def steers_by_an_active_value(x):
    return np.sum(x**3) if scipy.stats.shapiro(x).pvalue > 0.01 else np.sum(x)


@case
def set_of_constants(x):
    total = 0.0
    for name in {"a", "bb", "ccc"}:
        total += x[len(name)] ** 2
    return total


@case
def unlike_items(x):
    found = []
    for n in range(len(x) * 4):
        found.append(np.zeros(n) if n % 2 else {"n": n})
    return np.sum(x * x) * len(found)


@case
def iterator_with_next(x):
    counter = itertools.count(1)
    return x[next(counter)] * x[next(counter)] ** 2


@case
def generator_from_outside(x):
    return sum(w * x[n] ** 2 for n, w in echo(zip(range(4), [0.5, 1.0, 1.5, 2.0], strict=True)))


@case
def unpacks_a_host_value(x):
    a, b, c = echo(collections.deque([1.0, 2.0, 3.0]))
    return a * x[0] + b * x[1] ** 2 + c


@case
def stars_a_host_value(x):
    return np.sum(np.clip(x, *echo(collections.deque([0.2, 0.9]))) ** 2)


@case
def local_function_as_a_key(x):
    offset = 2
    best = least(range(5), key=lambda n: abs(n - offset))
    return x[best] ** 2 * statistics.median(sorted([3.0, 1.0, 2.0], key=lambda v: -v * offset))


@case
def holds_a_lock(x):
    with threading.Lock():
        return np.sum(x * x)


@case
def reads_a_file(x):
    with open(__file__) as file:
        first = file.readline()
    return np.sum(x * x) * len(first)


@case
def parses_a_table(x):
    table = np.loadtxt(io.StringIO("1 2\n3 4\n5 6\n7 8\n9 10"))
    return np.sum((table[:, 0] * x - table[:, 1]) ** 2)


@case
def paths_and_names(x):
    name = pathlib.Path("runs") / "trial_12.csv"
    return np.sum(x * x) * int(name.stem.split("_")[1]) * string.ascii_lowercase.index("c")


@case
def huge_integers(x):
    return np.sum(x * x) * float(math.comb(200, 100) % 1009)


@case
def catches_an_error_of_the_host(x):
    try:
        scale = json.loads("{")
    except json.JSONDecodeError as error:
        scale = error.pos + 1.5
    return np.sum(x * x) * scale


@case
def optional_import(x):
    try:
        import no_such_module

        return no_such_module.total(x)
    except ImportError:
        return np.sum(x * x)


@case
def changing_types(x):
    total = 0.0
    for n in range(20):
        item = foreign_table(n)
        if item is not None:
            total += x[0] * np.sum(item)
    return total * x[1]


foreign_table = foreign(lambda n: [None, 2, 1.5, np.ones(n), np.float32(2)][n % 5])


@case
def asserts_on_the_host(x):
    np.testing.assert_array_less(0, x)
    return np.sum(x * x)


@case
def warns_with_an_array(x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.warn(f"at {x}", stacklevel=1)
    return np.sum(x * x)


@case
def checks_for_warnings(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        y = np.asarray(x, dtype=float)
    return np.sum(y * y)


@case
def reduces_on_the_host(x):
    return np.sum(x * x) * functools.reduce(math.gcd, json.loads("[12, 18, 30]"))


@case
def copies_a_host_value(x):
    return np.sum(x * x) * copy.deepcopy(SPLINE).x[-1] * sys.float_info.radix


@case
def version_test(x):
    is_new = tuple(int(part) for part in np.__version__.split(".")[:2]) >= (1, 20)
    return np.sum(x * x) if is_new and sys.version_info >= (3, 8) else 0.0


@case
def zips_arrays_of_the_host(x):
    pairs = zip([x[0], 2, x[2] ** 2], RECORDS["n"], NAMES, NAMES[::-1], strict=False)
    return sum(value * n * (first == last) + value for value, n, first, last in pairs)


@case
def keys_that_are_host_values(x):
    days = {datetime.date(2024, 1, 1 + n % 3): n for n in range(5)}
    return np.sum(x * x) * len(days) * {pathlib.Path("a"): 2}[pathlib.Path("a")]


@case
def array_of_the_host_is_written(x):
    weights = scipy.special.roots_hermite(5)[1]
    weights *= x
    return np.sum(weights**2)


@case
def host_fills_an_array(x):
    weights = np.zeros(5)
    fill(weights)
    return np.sum(weights * x**2)


fill = foreign(lambda array: array.__setitem__(slice(None), np.arange(5.0)))
grow = foreign(lambda items: items.append(2.5))


@case
def host_grows_a_list(x):
    items = [1.5]
    grow(items)
    return items[0] * x[0] ** 2 + items[-1] * x[1] ** 2 * len(items)


@value_only
def returns_host_values(x):
    return {
        "when": datetime.date(2024, 1, 1),
        "total": x.sum(),
        "parts": [fractions.Fraction(1, 2)],
    }


@value_only
def returns_text(x):
    return f"{x} and {x.sum():.2f}", str(x.tolist()), "%s" % (x,)  # noqa: UP031


@value_only
def array_comes_back(x):
    same = echo(x)
    same[0] = 5.0
    return same is x, x


@value_only
def unsupported_on_active_values(x):
    return scipy.stats.rankdata(x * x) + scipy.special.sph_harm_y(1, 0, x, 0.3).real


@value_only
def raises_in_the_host(x):
    return x * json.loads("{")


@value_only
def raises_with_objects(x):
    raise KeyError(datetime.date(2024, 1, 1), x)


@value_only
def sorts_the_argument(x):
    foreign_reverse(x)
    return x * 2


foreign_reverse = foreign(lambda x: x[::-1].sort())


@value_only
def object_array(x):
    cells = np.empty(2, object)
    cells[0], cells[1] = x.sum(), "text"
    return cells[0] * 2, cells[1]


@pytest.mark.parametrize("function", CASES)
def test_value_and_gradient(function):
    assert_same_with_gradient(function, X)


@pytest.mark.parametrize("function", VALUES)
def test_value(function):
    assert_same(function, X)


def test_a_tuple_from_the_host_keeps_its_other_attributes():
    def fit(x):
        return scipy.stats.linregress(x, x * x, keepdims=False)

    x = np.array([0.5, 1.0, 3.0])
    assert anfora.jit(fit)(x).intercept_stderr == fit(x).intercept_stderr


def test_each_call_reads_the_host_afresh():
    answers = iter([1, 2, 2.5, np.arange(5.0), np.arange(5), 3])
    ask = foreign(answers.__next__)
    compiled = anfora.grad(lambda x: np.sum(x * ask()))
    for expected in (1, 2, 2.5, np.arange(5.0), np.arange(5), 3):
        np.testing.assert_array_equal(compiled(X), np.broadcast_to(expected, 5))


def test_one_item_of_a_large_dict_needs_no_host_op(monkeypatch):
    def run(x, table):
        return x * table["k7"] * BIG["k2"] * table.get("absent", 1.0)

    compiled = anfora.grad(run)
    assert "call_host" not in anfora.explain(compiled, 1.0, dict(BIG)).ir("source")
    assert compiled(1.0, dict(BIG)) == 14.0
    monkeypatch.setitem(BIG, "k2", 3)
    assert compiled(1.0, BIG | {"k7": 5.0, "absent": 2.0}) == 30.0
    with pytest.raises(KeyError):
        compiled(1.0, dict.fromkeys(range(1000)))


def test_facts_of_the_system_are_constants():
    def run(x):
        info = sys.version_info if x > 0 else None
        return x * (sys.version_info >= (3, 8)) * info.major + sys.float_info.epsilon

    assert anfora.jit(run, strict=True)(2.0) == run(2.0)


def test_an_unsupported_argument_passes_through():
    def scaled(x, when):
        return x * when.day, when

    compiled = anfora.jit(scaled)
    for day in (3, 4, 5):
        assert_same_outcome(
            scaled, lambda day=day: (X.copy(), datetime.date(2024, 1, day)), compiled
        )
