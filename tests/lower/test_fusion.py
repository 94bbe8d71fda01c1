"""Array code at sizes that bring in tiles, threads and merged writes, held against NumPy."""

import multiprocessing
import sys

import numpy as np
import pytest

import anfora
from tests.support.harness import (
    assert_same,
    assert_same_outcome,
    assert_same_with_gradient,
    copies_of,
    translated,
)

pytestmark = pytest.mark.thorough


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def lowered(compiled, *args):
    return list(translated(compiled, args, "lowered").program.nodes())


def largest_allocation(nodes):
    return max(node.type.size for node in nodes if node.op.name == "allocate")


def mixture(means, points):
    distances = np.sum((points[:, None] - means) ** 2, axis=2)
    nearest = distances.min(axis=1, keepdims=True)
    return np.sum(np.log(np.exp(nearest - distances).sum(axis=1)) - nearest[:, 0])


def pairs(points):
    inverse = 1 / np.sqrt(((points[:, None] - points) ** 2).sum(axis=2) + 0.1)
    np.fill_diagonal(inverse, 0.0)
    return inverse.sum()


def grouped(levels, groups, x):
    return np.sum(np.tanh(levels[groups, 0] + levels[groups, 1] * x))


def regression(weights, features):
    return np.sum(np.cos(features @ weights))


def columns_then_rows(x):
    centred = x - x.mean(axis=0)
    return np.sum(np.exp(centred - centred.max(axis=1)[:, None]) * centred.T)


def chained(x):
    return np.sum((x[1:] - x[:-1] ** 2) ** 2) + np.sum(x[2:] * x[:-2])


def stencil(u, steps):
    u = u.copy()
    for _ in range(steps):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] += 0.1 * around * u[1:-1, 1:-1]
        u[0] = u[1]
    return np.sum(u * u)


def periodic(u, shift):
    around = np.roll(u, 1, 0) + np.roll(u, -2, 1) + np.roll(u, (shift, shift), (0, 1))
    return np.sum(np.sin(np.cumsum(around * u, axis=1)))


def embedded(table, rows):
    return np.sum(np.sum(table[rows] * table[rows[::-1]], axis=1) ** 2)


GROUPS = np.random.default_rng(1).integers(40, size=30_011)
PROGRAMS = [
    (mixture, normal(9, 11), normal(1003, 11)),
    (pairs, normal(203, 3)),
    (grouped, normal(40, 2), GROUPS, normal(30_011)),
    (regression, normal(30), normal(9001, 30)),
    (columns_then_rows, normal(150, 150)),
    (chained, normal(50_001)),
    (periodic, 0.1 * normal(110, 120), 175),
    (embedded, normal(40, 9), GROUPS),
    (stencil, 0.3 * normal(160, 170), 3),
]


@pytest.fixture
def config():
    yield anfora.config
    anfora.config.num_threads = None


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program[0].__name__)
def test_any_number_of_threads_gives_the_same_right_bits(program, config):
    function, *args = program
    assert_same_with_gradient(function, *args)
    compiled, found = anfora.value_and_grad(function), set()
    assert any(node.attrs.get("parallel") for node in lowered(compiled, *args))
    for config.num_threads in (1, 2, 5):
        value, gradient = compiled(*args)
        found.add((value, gradient.tobytes()))
    assert len(found) == 1


@pytest.mark.parametrize("function", [pairs, chained])
def test_sizes_that_change(function):
    compiled = anfora.value_and_grad(function)
    for size in (20, 21, 2, 3, 301):
        x = normal(size, 3)
        value, gradient = compiled(x)
        assert value == pytest.approx(function(x), rel=1e-12)
        step = 1e-6 * normal(size, 3, seed=1)
        slope = (function(x + step) - function(x - step)) / 2
        assert np.sum(gradient * step) == pytest.approx(slope, rel=1e-5)


def test_what_passes_between_rows_is_never_stored_whole():
    assert largest_allocation(lowered(anfora.grad(pairs), normal(2000, 3))) < 2000**2 / 10
    gradient = anfora.grad(mixture)
    assert largest_allocation(lowered(gradient, normal(9, 11), normal(10**5, 11))) < 10**5


def windows(x, width):
    total = 0.0
    for i in range(60):
        total += np.sum(np.sin(x[i : i + 20]) * x[i + 1 : i + 21] * x[:width])
    return total


def test_moving_window_keeps_its_size_and_may_still_broadcast():
    compiled, x = anfora.jit(windows), normal(80)
    report = anfora.explain(compiled, x, 20)
    assert report.fired["assume_no_stretching"] == 1
    for width in (20, 1, 5):
        assert_same_outcome(windows, copies_of(x, width), compiled)
    assert_same(windows, x[:79], 20)


def patched(x, row):
    y = np.exp(x)
    y[row] = x[0]
    y[1:, :-1] += x[1:, 1:]
    y[:-1] = y[:-1] * 0.0 - 0.0
    z = -np.zeros_like(x)
    z[2:] += -0.0 * np.abs(x[2:])
    z[:, 1:-1] = x[:, 2:]
    return y, np.copysign(1.0, z)


def test_merged_writes_keep_their_order_and_their_zeros():
    assert anfora.explain(anfora.jit(patched), normal(20, 30), 3).fired["merge_writes"]
    assert_same(patched, normal(20, 30), 3)
    assert_same(patched, normal(20, 30), 20)


def in_place(a, b):
    a += b
    a *= a.sum(axis=1)[:, None]
    b[1:] = a[:-1] + b[:-1]
    return a.max(axis=0)


def test_updates_in_place():
    assert_same(in_place, normal(700, 90), normal(700, 90, seed=1))
    shared = normal(701, 90)
    expected = shared.copy()
    in_place(expected[1:], expected[:-1])
    anfora.jit(in_place)(shared[1:], shared[:-1])
    np.testing.assert_allclose(shared, expected, rtol=1e-10)


def call_and_exit(compiled, x, expected):
    sys.exit(int(compiled(x) != expected))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_uses_the_pool(config):
    config.num_threads, compiled, x = 3, anfora.jit(chained), normal(200_000)
    child = multiprocessing.get_context("fork").Process(
        target=call_and_exit, args=(compiled, x, compiled(x))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("text", ["0", "-1", "many"])
def test_bad_number_of_threads(monkeypatch, text):
    monkeypatch.setenv("ANFORA_NUM_THREADS", text)
    with pytest.raises(ValueError, match="ANFORA_NUM_THREADS"):
        anfora.jit(chained)(normal(5))
