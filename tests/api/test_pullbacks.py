"""What `vjp` keeps of a call, and that nothing which happens later changes it."""

import gc
import threading

import numpy as np
import pytest

import anfora
from anfora import grad, vjp
from anfora.api.snapshot import copy_of
from anfora.native.runtime import audit
from tests.support.compare import difference

X = np.arange(1.0, 5.0)


def test_copies_keep_views_as_views():
    grid = np.arange(12.0).reshape(3, 4)
    views = {"row": grid[1], "column": grid[::-1, 2], "bits": grid.view(np.int64)[1:], "far": X}
    views["spread"] = np.broadcast_to(grid[1, 2:3], (2, 3))
    copies = copy_of(views)
    for arrays in (views, copies):
        arrays["row"][2] = -1.0
    for name, view in views.items():
        found = copies[name]
        np.testing.assert_array_equal(found, view)
        assert (found.strides, found.flags.writeable) == (view.strides, view.flags.writeable)
        assert not np.shares_memory(found, view)


class Net:
    def __init__(self):
        self.theta = np.zeros(4)
        self.w, self.b = self.theta[:2], self.theta[2:]

    def loss(self, x):
        self.theta[:] = x
        return np.sum(self.w**2) + np.sum(3 * self.b)


@pytest.mark.parametrize(
    "derivative",
    [
        lambda f: anfora.vjp(f, X)[1](1.0),
        lambda f: anfora.jit(lambda g, x: anfora.vjp(g, x)[1](1.0))(f, X),
        lambda f: anfora.jacobian(f)(X),
        lambda f: anfora.grad(anfora.checkpoint(f))(X),
    ],
)
def test_derivative_through_views_of_the_callers_is_refused_as_by_grad(derivative):
    with pytest.raises(anfora.CompileError, match=r"share memory|two names"):
        derivative(Net().loss)


def test_write_to_one_view_is_read_through_another():
    counts = np.zeros(4, np.int64)
    tail = counts[2:]

    def f(x):
        counts[:] = 3
        return x * tail[0]

    assert anfora.vjp(f, 2.0)[1](1.0) == (3.0,)


def swapped_buffers(x, data):
    u, v = x * 1.0, np.zeros(4)
    for n in range(5):
        v[:] = np.sin(u) * data[n % 2] + v / 2
        u, v = v, u
    return u @ v


def lists_of_arrays(x, data):
    rows, numbers = [x], [1.0]
    for n in range(int(data[0, 0]) + 3):
        rows.append(np.cos(rows[-1]) * rows[n // 2] if n % 2 else data[n % 2] * rows[n])
        numbers.append(numbers[-1] * rows[-1][0] + numbers[0])
    return np.sum(rows[-1] * rows[-2]) * numbers[-1]


def rows_of_the_inputs(x, data):
    total, row = 0.0, x
    for n in range(6):
        row = data[n % 2, ::-1] if total > 0.1 else x
        total = np.sin(total + row @ x)
    return total


def recursive(x, data, n=3):
    return x[0] if n == 0 else np.sin(recursive(x * data[1], data, n - 1)) * x[n]


def writes_to_its_inputs(x, data):
    data[1] = np.sin(x) * data[0]
    x[0] = 2 * x[1]
    return np.sum(data[1] ** 2 * x)


def inner_gradient(x, data):
    return np.sum(grad(lists_of_arrays)(x, data) ** 2)


def checkpointed(x, data):
    return anfora.checkpoint(lambda y: np.sum(np.sin(y * data[0]) ** 2))(x * x) ** 2


def in_stretches(x, data):
    def steps(u):
        for _ in range(9):
            u = u - 0.1 * u * u
        return np.sum(u)

    return anfora.checkpoint(steps, memory=0)(x)


def inputs():
    return X / 4, (np.arange(1.0, 25.0).reshape(4, 6) / 9)[:, ::3].T


@pytest.mark.parametrize(
    "f",
    [
        swapped_buffers,
        lists_of_arrays,
        rows_of_the_inputs,
        recursive,
        writes_to_its_inputs,
        pytest.param(inner_gradient, marks=pytest.mark.slow),
        checkpointed,
        in_stretches,
    ],
)
def test_each_pull_is_as_the_first_whatever_is_written_meanwhile(f):
    given, own = inputs(), inputs()
    expected_value, expected = anfora.value_and_grad(f)(*own)
    point, data = given
    value, pullback = vjp(lambda x: f(x, data), point)
    assert difference((value, given), (expected_value, own)) is None
    for array in given:
        array[...] = np.nan
    for seed in (1.0, np.inf, -2.0):
        (found,) = pullback(seed)
        assert seed == np.inf or difference(found, seed * expected) is None
        found[:] = np.nan


def test_results_and_long_lists_may_be_written_too():
    rows = [np.full(4, 0.01 * n) for n in range(100)]

    def f(x):
        y = np.exp(x)
        total = y
        for row in rows:
            total = total + y * row
        return {"y": y, "tail": y[2:], "total": total}, rows[7]

    value, pullback, aux = vjp(f, X, has_aux=True)
    assert np.shares_memory(aux, rows[7])
    assert np.shares_memory(value["y"], value["tail"])
    for array in (*rows, *value.values()):
        array[:] = np.nan
    del value
    (found,) = pullback({"total": np.ones(4), "tail": np.ones(2), "y": np.ones(4, int)})
    np.testing.assert_allclose(found, np.exp(X) * [51.5, 51.5, 52.5, 52.5])


class Pair:
    __slots__ = ("first", "second")

    def __init__(self, first, second):
        self.second, self.first = second, first


def test_trees_keep_their_structure_and_dtypes():
    def f(pair, z, options):
        return Pair(pair.first * abs(z), [pair.second * options["gain"], "text", 3])

    _, pullback = vjp(f, Pair(np.float32(2), X.astype(np.float32)), 3 + 4j, {"gain": 2.0, "n": 1})
    pair, z, options = pullback(Pair(1, [np.ones(4), None, None]))
    assert (type(pair.first), pair.first, pair.second.dtype) == (np.float32, 5, np.float32)
    assert (z, options) == (pytest.approx(1.2 - 1.6j), {"gain": 10.0, "n": None})
    for wrong, cause in [
        (Pair(1.0, [np.ones(3), None, None]), r"shape \(3,\).* where an array of shape \(4,\)"),
        (Pair(None, [np.ones(4), None, None]), "None where"),
        (Pair(1j, [np.ones(4), None, None]), "a complex where"),
        (Pair(1.0, [np.ones(4)]), "a list of 1 where a list of 3"),
    ]:
        with pytest.raises(anfora.CompileError, match=cause):
            pullback(wrong)


def long_run(x):
    for _ in range(50_000):
        x = np.sin(x) + 0.1
    return x


def test_tape_is_freed_with_its_pullback():
    vjp(long_run, np.ones(20))
    gc.disable()
    try:
        before = audit.tally().live
        pullback = vjp(long_run, np.ones(20))[1]
        held = audit.tally().live
        pullback(np.ones(20))
        assert audit.tally().live == held > before + 50_000
        del pullback
        assert audit.tally().live == before
    finally:
        gc.enable()


def test_loop_over_a_large_input_that_is_checkpointed_unasked():
    def cool(u):
        for _ in range(120):
            u = u - 0.01 * u * u
        return u

    (found,) = vjp(cool, np.ones(40_000))[1](np.ones(40_000))
    np.testing.assert_allclose(found, grad(cool)(1.0))


def test_threads_share_a_pullback():
    x, data = inputs()

    def f(x):
        return sum(swapped_buffers(x + 1e-4 * n, data) for n in range(3000))

    pullback, found = vjp(f, x)[1], {}
    (expected,) = pullback(1.0)
    threads = [
        threading.Thread(target=lambda k=k: found.update({k: pullback(k)[0]})) for k in (1, 2, 4, 8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(np.array_equal(found[k], k * expected) for k in (1, 2, 4, 8))


@anfora.custom_vjp
def fussy(x):
    return 2 * x


def _fussy_backward(saved, d):
    saved *= d
    if d[0] < 0:
        raise ValueError("a negative cotangent")
    return (saved,)


fussy.defvjp(lambda x: (2 * x, x), _fussy_backward)


def test_pull_that_fails_or_writes_its_residuals_spoils_no_other():
    pullback = vjp(lambda x: fussy(fussy(x)), X)[1]
    with pytest.raises(ValueError, match="negative cotangent"):
        pullback(-X)
    assert pullback(X)[0].tolist() == pullback(X)[0].tolist() == (2 * X**3).tolist()


def test_reverse_pass_cannot_write_to_the_callers_memory():
    seen, noted = np.zeros(4), anfora.custom_vjp(lambda x: x * 1.0)

    def backward(_, d):
        seen[:] = d
        return (d,)

    noted.defvjp(lambda x: (x * 1.0, None), backward)
    with pytest.raises(anfora.CompileError, match=r"(?s)only a copy.*seen\[:\] = d"):
        vjp(noted, X)


def test_function_that_raises_or_has_nothing_to_pull():
    def positive(x):
        if x < 0:
            raise ValueError("negative")
        return 3

    with pytest.raises(ValueError, match="negative"):
        vjp(positive, -1.0)
    assert vjp(positive, 1.0)[1](None) == (0.0,)
    assert vjp(np.sin, np.zeros((0, 2)))[1](np.zeros((0, 2)))[0].shape == (0, 2)


def log_of_matrix(a):
    values, vectors = np.linalg.eigh(a)
    return (vectors * np.log(values)) @ vectors.T


def test_derivative_that_is_a_limit_runs_again_on_copies(capsys):
    weights = np.full((3, 3), 4.0)

    def f(a):
        print("once")
        return weights * log_of_matrix(a)

    a, cotangent = 2 * np.eye(3), np.arange(9.0).reshape(3, 3)
    value, pullback = vjp(f, a)
    a[:], weights[:] = np.nan, np.nan
    np.testing.assert_allclose(value, 4 * np.log(2) * np.eye(3), atol=1e-14)
    for _ in range(2):
        (found,) = pullback(cotangent)
        np.testing.assert_allclose(found + found.T, 2 * (cotangent + cotangent.T), atol=1e-6)
    assert capsys.readouterr().out == "once\n"


@pytest.mark.parametrize("count", [0, 2])
def test_result_that_is_an_int_or_a_float(count):
    def f(x, count):
        total = 0
        for n in range(count):
            total += x[n] ** 2
        return total, [total, x[3]], (x if count else None)

    value, pullback = vjp(lambda x: f(x, count), X)
    assert (value[0], type(value[0])) == ((5, np.float64) if count else (0, int))
    (found,) = pullback((1.0 if count else None, [2.0, 7.0], np.ones(4) if count else None))
    assert found.tolist() == ([7, 13, 1, 8] if count else [0, 0, 0, 7])


def test_pull_makes_no_guess_that_it_could_not_take_back():
    def backward(x, d):
        return (d * np.sum(x[x > 0] * x[x > 3]),)

    def f(x):
        return np.where(x > 0, np.sqrt(x), 0.0)

    found = vjp(f, np.tile([-1.0, 1.0], 1000))[1](np.ones(2000))
    assert found[0].tolist() == [0.0, 0.5] * 1000
    stretched = anfora.custom_vjp(lambda x: x * 1.0)
    stretched.defvjp(lambda x: (x * 1.0, x), backward)
    assert vjp(stretched, X)[1](np.ones(4))[0].tolist() == [40] * 4


def spiral(z, x):
    return [z * z * x + np.conj(z), np.abs(z[0]) * x]


@pytest.mark.parametrize(
    "pull",
    [
        lambda f, z, x, d: vjp(f, z, x)[1](d),
        lambda f, z, x, d: anfora.jit(lambda: vjp(f, z, x)[1](d))(),
        pytest.param(lambda f, z, x, d: vjp(f, z, x, backend="xla")[1](d), marks=pytest.mark.slow),
    ],
)
def test_complex_leaves_follow_jaxs_convention(pull):
    z, x, d = np.array([3 + 4j, 0.5 - 1j]), 0.7, np.array([2 - 1j, 1j])
    in_z = d * 2 * z * x + np.conj(d) + [3 * x * np.conj(z[0]) / 5, 0]
    expected = in_z, float(np.sum(d * z * z).real + 3 * 5)
    assert difference(pull(spiral, z, x, [d, 3.0]), expected) is None


def test_cheap_arrays_are_computed_again_rather_than_kept():
    def cheap(x):
        return np.sum((1 - x) ** 2 + (2 - x) ** 2 * (3 - x) ** 2)

    def blocks_held(f):
        x, before = np.linspace(0, 1, 5000), audit.tally().live
        pullback = vjp(f, x)[1]
        held = audit.tally().live - before
        np.testing.assert_allclose(pullback(1.0)[0], grad(f)(x))
        return held

    assert blocks_held(cheap) == blocks_held(lambda x: np.sum(x * x))


def test_pull_that_guesses_wrong_is_made_again_from_the_same_state():
    def f(x):
        y = x.copy()
        for n in range(1, len(y)):
            y[n] = np.sqrt(y[n] * y[n - 1])
        return y

    pullbacks = [vjp(f, np.array([1.0, 4.0, 8.0, -1.0]))[1] for _ in range(2)]
    for pullback in pullbacks * 2:
        assert pullback(np.array([0, 0, 1.0, 0]))[0].tolist() == [1.0, 0.25, 0.25, 0.0]
