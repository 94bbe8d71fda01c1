"""`linearize` gives what `jvp` does, from a tape or by running the function again."""

import gc

import numpy as np
import pytest

import anfora
from anfora import jvp, linearize
from anfora.native.runtime import audit
from tests.api import test_pullbacks as programs
from tests.support.compare import difference

X, V = np.arange(1.0, 5.0), np.array([0.5, -1.0, 0.0, 2.0])


@pytest.fixture
def no_replay(monkeypatch):
    monkeypatch.delattr("anfora.api.transforms.ReplayingMap")


def recursion_in_a_loop(x, data):
    def tree(y, depth):
        for k in range(depth):
            y = np.sin(y * tree(y + x[k], depth - 1)) + data[0, k]
        return y

    return tree(x[3], 3)


def early_exit(x, data):
    u = x
    while np.sum(u) < 9:
        u = u * (1 + np.tanh(u[0])) if u[1] < 1 else u + np.sqrt(u) * data[0]
    return u


def dense(x, data):
    return np.linalg.solve(np.outer(x, x) + np.eye(4), data.T @ (data @ x))


@pytest.mark.usefixtures("no_replay")
@pytest.mark.parametrize(
    "f",
    [
        programs.swapped_buffers,
        programs.writes_to_its_inputs,
        recursion_in_a_loop,
        early_exit,
        *(
            pytest.param(f, marks=pytest.mark.slow)
            for f in (
                dense,
                programs.lists_of_arrays,
                programs.rows_of_the_inputs,
                programs.recursive,
                programs.inner_gradient,
            )
        ),
    ],
)
def test_each_push_is_jvps_whatever_is_written_meanwhile(f):
    def of(data):
        return lambda x: f(x, data)

    given, own = programs.inputs(), programs.inputs()
    expected_value, expected = jvp(of(own[1]), own[:1], (V,))
    value, push = linearize(of(given[1]), given[0])
    assert difference((value, given), (expected_value, own)) is None
    for array in given:
        array[...] = np.nan
    for factor in (1.0, np.nan, -2.0):
        found = push(factor * V)
        assert np.isnan(factor) or difference(found, factor * expected) is None


@anfora.custom_jvp
def rounded(x):
    return np.round(x)


rounded.defjvp(lambda primals, tangents: (rounded(*primals), 3 * primals[0] * tangents[0]))


def special_points(k, dose):
    ties = np.maximum(k, 1.0), np.max(np.array([k, k * k])), abs(k - 1), max(1.0, k)
    unselected = np.where(k > 2, np.sqrt(k - 2), k)
    pinned = (dose / k) ** 0.8, 1 / (1 + k / dose)
    return np.array([*ties, unselected, *pinned, rounded(k), np.sqrt(k - 1)])


@pytest.mark.usefixtures("no_replay")
def test_ties_unselected_nans_pinned_values_and_custom_rules():
    def f(k):
        return special_points(k, k * 0 if k > 5 else zero[0])

    zero = np.zeros(1)
    push = linearize(f, 1.0)[1]
    assert (
        push(2.0).tolist() == jvp(f, (1.0,), (2.0,))[1].tolist() == [1, 3, 0, 0, 2, 0, 0, 6, np.inf]
    )
    assert push(0.0).tolist() == [0] * 9


def trees(params, z):
    return {"wave": params["gain"] * z * np.conj(z[0]), "rest": (params["gain"], 3, "m")}, z[1]


def compiled_linearize(f, *primals, has_aux):
    def push(*tangents):
        return anfora.jit(lambda: linearize(f, *primals, has_aux=has_aux)[1](*tangents))()

    value, aux = anfora.jit(lambda: linearize(f, *primals, has_aux=has_aux)[::2])()
    return value, push, aux


@pytest.mark.parametrize("transform", [linearize, compiled_linearize])
def test_trees_complex_numbers_and_aux(transform):
    primals = {"gain": np.float32(2), "n": 1}, np.array([1 + 2j, 3j])
    tangents = {"gain": 0.5, "n": None}, np.array([1j, 2 - 1j])
    value, push, aux = transform(trees, *primals, has_aux=True)
    assert difference((value, push(*tangents), aux), jvp(trees, primals, tangents, True)) is None


def test_bad_tangents_and_reverse_rules_are_refused():
    push = linearize(np.sin, X)[1]
    with pytest.raises(anfora.CompileError, match=r"a tangent has .*\(3,\).* where .*\(4,\)"):
        push(V[:3])
    with pytest.raises(anfora.CompileError, match="a tuple of 2 where a tuple of 1"):
        push(V, V)
    with pytest.raises(anfora.CompileError, match="forward mode cannot use a custom_vjp"):
        linearize(programs.fussy, X)


def test_tape_is_freed_with_the_function():
    linearize(programs.long_run, np.ones(20))
    gc.disable()
    try:
        before = audit.tally().live
        push = linearize(programs.long_run, np.ones(20))[1]
        held = audit.tally().live
        push(np.ones(20))
        assert audit.tally().live == held > before + 50_000
        del push
        assert audit.tally().live == before
    finally:
        gc.enable()


asked = []


def ask(n):
    asked.append(n)
    return float(len(asked) + 1)


def test_effects_happen_once(capsys):
    def f(x):
        print("once")
        return x * anfora.pure_callback(ask, 0.0, 7)

    for transformed in (f, anfora.checkpoint(f)):
        push = linearize(transformed, 1.0)[1]
        assert push(1.0) == push(3.0) / 3 == len(asked) + 1
    assert (asked, capsys.readouterr().out) == ([7, 7], "once\nonce\n")


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "xla"])
def test_derivative_that_is_a_limit_runs_again_on_copies(backend):
    a, direction = 2 * np.eye(2), np.array([[1.0, 2.0], [2.0, 5.0]])
    push = linearize(programs.log_of_matrix, a, backend=backend)[1]
    a[:] = np.nan
    np.testing.assert_allclose(push(direction), direction / 2, atol=1e-6)
