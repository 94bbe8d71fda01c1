"""Numba's functions, containers and classes, against what Numba itself gives."""

import math
import subprocess
import sys
from types import ModuleType

import numba as nb
import numpy as np
import pytest
from numba import float32, float64, int32, int64, literal_unroll, njit, prange, types
from numba.experimental import jitclass
from numba.extending import overload, register_jitable
from numba.typed import Dict, List

import anfora
from tests.support.harness import assert_same, assert_same_outcome, assert_same_with_gradient

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = np.array([0.5, 1.5, 2.5])


def assert_identical(function, *args):
    """The reprs show the classes of numbers too."""
    assert repr(anfora.jit(function)(*args)) == repr(function(*args))


def test_numba_is_not_imported():
    code = "import anfora, sys; anfora.grad(lambda x: x * x)(1.0); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@njit
def energy(x, scale=2.0):
    total = 0
    for i in prange(len(x)):
        total += scale * math.sin(x[i]) ** 2 / (1 + i)
    return total


def test_a_dispatcher_as_the_target_a_global_and_an_argument():
    assert_same_with_gradient(energy, X)
    assert_same_with_gradient(lambda x: energy(x, scale=3.0) ** 2, X)
    assert_same(lambda f, x: f(x), energy, X)
    assert_identical(njit(lambda x: 1 if x[0] > 0 else x[1]), X)
    anfora.check_grads(energy, (X,), order=2)


@njit
def power(x, n):
    return 1.0 if n == 0 else x * power(x, n - 1)


def test_recursion():
    assert_same_with_gradient(power, 1.5, 4)


def test_results_are_boxed():
    assert_identical(njit(lambda x: (x[0], x.argmax(), x[0] > 1, [x[1]])), X.astype(np.float32))


@njit
def promotions(f, i):
    scalars = f[0] * 0.1, i[0] * i[0], (i[0] > 0) + (i[1] > 0), max(1, f[0]), math.sqrt(f[0])
    return scalars, f * 0.5, f * 2, i + 1, np.maximum(f, 1.0), np.where(f > 1, f, 0.0), i.cumsum()


def test_promotion_is_numbas():
    assert_identical(promotions, X.astype(np.float32), np.array([100, 3], np.int8))


def quotient(x):
    return x[0] / x[1], x[0] % x[1], x[0] // x[1]


@pytest.mark.parametrize("error_model", ["python", "numpy"])
def test_the_error_model(error_model):
    assert_same(njit(error_model=error_model)(quotient), np.array([1.0, 0.0]))
    assert_same(njit(error_model=error_model)(lambda x: x**-2), 0.0)


def test_the_source_keeps_pythons_semantics_beside_numbas():
    jitted = njit(lambda x: x[0] * 0.1)
    assert_identical(lambda x: (jitted(x), jitted.py_func(x)), X.astype(np.float32))


@njit(parallel=True)
def reciprocals(x):
    out = np.zeros(len(x), dtype=nb.float32)
    for i in nb.prange(len(x)):
        out[i] = 1 / x[i]
    return out


def test_a_parallel_loop_does_not_raise():
    assert_same(reciprocals, np.array([2.0, 0.0]))


def test_math_gives_nans_and_integers_wrap():
    function = njit(lambda x, n: (math.sqrt(x), math.log(x + 1), x**0.5, n * n + 1))
    assert_identical(function, -1.0, 2**40 + 1)


@njit(["int32(float32, int32)", "float64(float64[:], int32)"])
def declared(x, n):
    return np.sum(np.asarray(x)) * n


def test_signatures_cast_arguments_and_results():
    assert_identical(declared, 2.6, 3.9)
    assert_identical(lambda x: declared(n=2.5, x=x), X)
    assert_same_with_gradient(declared, X, 2)
    assert_same(declared, np.arange(3), 2)


def test_types_are_dtypes_and_casts():
    function = njit(
        lambda x: (x.astype(int32), float32(x[0] / 3), nb.uint8(300), np.ones(2, int64))
    )
    assert_identical(function, X)
    assert_identical(lambda x: float32(x[0]), X)


@nb.vectorize(["float32(float32, float32)", "float64(float64, float64)"])
def soft_ratio(a, b):
    return a / b if a > 1 else a * b


@pytest.mark.parametrize(
    "args",
    [(X, 2.0), (X[:, None], X), (2.0, 0.0), (X.astype(np.float32), 2.0), ([1, 2], 3), (X[:0], 1.0)],
)
def test_vectorize(args):
    assert_identical(soft_ratio, *args)


def test_vectorize_has_derivatives_outputs_and_errors():
    assert_same_with_gradient(lambda x: np.sum(soft_ratio(x[:, None], x)), X)
    assert_same(lambda x, out: soft_ratio(x, 2.0, out=out), X, np.zeros((2, 3)))
    assert_same(njit(lambda x: soft_ratio(x, 2.0)), X.astype(np.float32))
    assert_same(soft_ratio, X, X[:2])
    assert_same(soft_ratio, X, 1j)


def test_vectorize_without_types_follows_the_loops_that_it_has():
    halve = nb.vectorize(lambda x: x // 2 if x > 0 else 0)
    compiled = anfora.jit(halve)
    assert repr(compiled(np.arange(3))) == "array([0, 0, 1])"
    assert repr(compiled(X)) == repr(halve(X))
    assert repr(compiled(np.arange(3))) == repr(halve(np.arange(3))) == "array([0., 0., 1.])"


@nb.guvectorize(["(float64[:], float64, float64[:], float64[:])"], "(n),()->(n),()")
def smooth(x, rate, out, last):
    level = 0.0
    for i in range(len(x)):
        level += rate * (x[i] - level)
        out[i] = level
    last[0] = level


def test_guvectorize():
    assert_identical(smooth, X, 0.5)
    assert_same(smooth, np.arange(6).reshape(2, 3), X[:, None])
    assert_same(smooth, X, 0.5, np.zeros(3))
    assert_same(smooth, X, 0.5, np.zeros(4))
    assert_same_with_gradient(lambda x: np.sum(smooth(x, x / 3)[0] ** 2), X)


@njit
def with_lists(x):
    flags, inferred = List.empty_list(float32), List()
    for v in x:
        flags.append(v > 1)
        inferred.append(v * v)
    inferred[0] = 3
    flags.extend(flags[:1])
    return sum(flags) + inferred.pop() + inferred[0] + len(inferred) + (1 in flags)


@njit
def with_dicts(x):
    table, inferred = Dict.empty(int64, float64), Dict()
    for i, v in enumerate(x):
        table[i % 2] = table.get(i % 2, 0.0) + v * v
        inferred[i] = v
    total = inferred[1]
    for key, value in table.items():
        total += (key + 1) * value
    return total


def with_containers_in_python(x):
    items, rows = List([x[0], x[1]]), Dict.empty(types.unicode_type, float64[:])
    items.append(1)
    rows["a"] = x
    return energy(items) + items[2] * rows["a"][2]


@pytest.mark.parametrize("function", [with_lists, with_dicts, with_containers_in_python])
@pytest.mark.filterwarnings("ignore:unsafe cast")
def test_typed_containers_made_inside(function):
    assert_same_with_gradient(function, X)


@njit
def with_displays(x):
    counts, items = {0: 1.5}, [1, x[0]]
    counts[1] = 2
    items.append(3)
    return counts[1], items[0], items


@pytest.mark.filterwarnings("ignore:unsafe cast")
def test_lists_and_dicts_have_one_type():
    assert_identical(with_displays, X)


@njit
def truncating(x):
    items = [0] * 3
    items[0] = x[0]
    return items


@njit
def tally(x, weights, table):
    for i in range(len(weights)):
        table[i] = table.get(i, 0.0) + weights[i] * x[i]
    weights.append(float32(len(table)))
    return table[0] * table[1]


def test_typed_containers_passed_in():
    def given():
        table = Dict.empty(int64, float64)
        table[1] = 4.0
        return X, List(np.float32([0.5, 2])), table

    ours, theirs, compiled = given(), given(), anfora.jit(tally)
    for _ in range(2):
        assert compiled(*ours) == tally(*theirs)
        assert (list(ours[1]), dict(ours[2])) == (list(theirs[1]), dict(theirs[2]))
    np.testing.assert_allclose(anfora.grad(tally)(*given()), [3.5, 0.5, 0.0])


def test_a_container_that_is_stored_in_an_argument():
    def add_row(rows, x):
        rows[0].append(x[0])
        rows.append(List([x[1], x[2]]))

    rows = List.empty_list(types.ListType(float64))
    rows.append(List.empty_list(float64))
    anfora.jit(add_row)(rows, X)
    assert [list(row) for row in rows] == [[0.5], [1.5, 2.5]]


@jitclass([("stiffness", float64), ("turns", int32), ("rest", float64[:])])
class Spring:
    def __init__(self, stiffness, rest, turns=2.7):
        self.stiffness, self.rest, self.turns = stiffness, rest, turns

    @property
    def rate(self):
        return self.stiffness / self.turns

    @rate.setter
    def rate(self, value):
        self.stiffness = value * self.turns

    @staticmethod
    def half(x):
        return x / 2

    def energy(self, x):
        self.turns += 1
        return self.half(self.rate * np.sum((x - self.rest) ** 2))


def with_spring(x):
    spring = Spring(x[0], x / 3, 2.7)
    spring.rate = spring.rate * x[1]
    return spring.energy(x) + spring.half(spring.turns)


def test_a_jitclass_made_inside():
    assert_same_with_gradient(with_spring, X)
    assert_same_with_gradient(njit(with_spring), X)
    assert_identical(lambda x: (Spring(1, x).stiffness, isinstance(Spring(1, x), Spring)), X)
    assert_identical(lambda x: Spring.half(x[0]), X)
    assert_same(lambda x: Spring(1, x).missing, X)


def test_a_jitclass_passed_in():
    def twice(x, first, second):
        return first.energy(x) + second.energy(x)

    ours, theirs = Spring(3.0, X / 2), Spring(3.0, X / 2)
    assert anfora.jit(twice)(X, ours, ours) == pytest.approx(twice(X, theirs, theirs), rel=1e-14)
    assert ours.turns == theirs.turns == 4
    np.testing.assert_allclose(anfora.grad(twice)(X, ours, theirs), 2 * 0.6 * X / 2)


@register_jitable
def ratio(a, b):
    return a / b


def size_of(x):
    raise NotImplementedError


@overload(size_of)
def _size_of(x):
    return (lambda x: np.abs(x).sum()) if isinstance(x, types.Array) else (lambda x: abs(x))


@njit
def extended(x):
    total, items = 0.0, (x, 2, x[0])
    for item in literal_unroll(items):
        total += size_of(item)
    return ratio(total, x[1])


def test_extensions():
    assert_same_with_gradient(extended, X)
    assert_same_outcome(extended, lambda: (np.zeros(2),))


GAIN = 2.0


def test_a_global_that_numba_has_frozen_is_refused(monkeypatch):
    amplify = njit(lambda x: GAIN * x)
    compiled = anfora.jit(amplify)
    assert compiled(1.0) == amplify(1.0)
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    with pytest.raises(anfora.CompileError, match=r"Numba compiled <lambda> when it was 2\.0"):
        compiled(1.0)
    amplify.recompile()
    assert compiled(1.0) == amplify(1.0) == 3.0


TABLE, PAIR, SETTINGS = np.arange(50.0), (1.0, 2.0), ModuleType("settings")
SETTINGS.gain = 2.0


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: TABLE.__imul__(2),
        lambda patch: patch.setitem(globals(), "TABLE", TABLE + 1),
        lambda patch: patch.setitem(globals(), "PAIR", (1.0, 5.0)),
        lambda patch: patch.setattr(SETTINGS, "gain", 3.0),
    ],
)
@pytest.mark.parametrize("is_numba_first", [False, True])
def test_other_frozen_data_is_refused(change, is_numba_first, monkeypatch):
    read = njit(lambda i: TABLE[i] * PAIR[1] * SETTINGS.gain)
    compiled = anfora.jit(read)
    first, second = (read, compiled) if is_numba_first else (compiled, read)
    assert first(3) == second(3)
    change(monkeypatch)
    with pytest.raises(anfora.CompileError, match=r"recompile\(\)"):
        compiled(3)
    read.recompile()
    assert compiled(3) == read(3) == read.py_func(3)


def test_an_array_that_changed_before_the_first_call_is_refused():
    table = np.arange(50.0) * 92
    read = njit(lambda i: table[i])
    read(3)
    table[3] = 0
    with pytest.raises(anfora.CompileError, match="`table` has changed"):
        anfora.jit(read)(3)


def test_a_large_array_is_not_frozen():
    table = np.zeros(200_000)
    read = njit(lambda i: table[i])
    compiled = anfora.jit(read)
    assert read(3) == compiled(3) == 0
    table[3] = 1
    assert read(3) == compiled(3) == 1


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (njit(locals={"x": float32})(lambda x: x), "option `locals`"),
        (truncating, "Numba may truncate this float64"),
        (njit(lambda x: quotient(x)), "Numba's version of quotient"),
        (lambda x: List([x[0]]), "List cannot be handed to Python"),
        (lambda x: Spring(1.0, x), "Spring cannot be handed to Python"),
        (lambda x: nb.typeof(x), "Numba's typeof is not supported"),
        (lambda x: soft_ratio.reduce(x), "reduce"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(anfora.CompileError, match=cause) as raised:
        anfora.jit(function)(X)
    assert "test_numba.py" in str(raised.value)
