"""FFTs, searches and histograms at sizes that take their quick paths."""

import numpy as np
import pytest

import anfora
from tests.optimizer.test_dense_products import loss_of, lowered
from tests.optimizer.test_matrix_routines import random
from tests.support.harness import (
    assert_gradient,
    assert_same,
    assert_same_outcome,
    copies_of,
    interpreted,
    translated,
)

TRANSFORMS = {
    "rows": (lambda z: np.fft.fft(z), (150, 250)),
    "columns": (lambda z: np.fft.ifft(z, axis=0), (250, 150)),
    "middle, padded": (lambda z: np.fft.fft(z, 12, 1, "ortho"), (3, 10, 4, 8)),
    "few columns": (lambda z: np.fft.ifft(z, axis=0, norm="forward"), (40, 3)),
    "all axes": (lambda z: np.fft.ifftn(np.fft.fftn(z).T), (6, 20, 18)),
    "real": (lambda z: np.fft.irfft2(np.fft.rfft2(z.real) * 1j, z.shape), (250, 301)),
}


@pytest.mark.parametrize(("transform", "shape"), TRANSFORMS.values(), ids=TRANSFORMS)
def test_transform(transform, shape):
    def function(x, y):
        return np.abs(transform(x + 1j * y)) / 10

    args = random(*shape), random(*shape, seed=1)
    assert_same(function, *args)
    assert_gradient(loss_of(function), copies_of(args))
    if args[0].size < 5000:
        assert_same_outcome(function, copies_of(*args), interpreted(function, "lowered"))
    compiled = anfora.jit(transform)
    for extra in (0, 1, 7):
        z = random(*(n + extra for n in shape)) * (1 + 2j)
        assert_same_outcome(transform, copies_of(z), compiled)


def test_transforms_of_a_gradient_move_no_axis_and_add_up_nothing_in_memory():
    gradient = anfora.grad(lambda x: np.sum(np.abs(np.fft.ifft2(np.fft.fft2(x) ** 2))))
    names = [node.op.name for node in translated(gradient, [random(32, 32)]).program.nodes()]
    assert names.count("fft") == 8
    assert not {"transpose", "accumulate"} & set(names)


@pytest.mark.parametrize("axis", [0, 1])
def test_lanes_go_to_threads(axis):
    nodes = lowered(anfora.jit(lambda z: np.fft.fft(z, axis=axis)), np.ones((256, 256), complex))
    (call,) = (node for node in nodes if node.op.name == "fft_loop")
    shared = [node.args[1] for node in nodes if node.attrs.get("parallel")]
    assert any(map(call.graph.is_within, shared))


def both_sides(a, v):
    return np.searchsorted(a, v), np.searchsorted(a, v, "right")


@pytest.mark.parametrize("size", [0, 1, 2, 20, 21, 22, 41, 42, 43, 64, 100, 1000])
def test_search_finds_every_place(size):
    a = np.sort(np.random.default_rng(size).integers(0, size + 1, size))
    v = np.arange(-1, size + 2)
    assert_same(both_sides, a, v)
    with_nan = np.concatenate([[-np.inf], a[4:], [np.inf, np.nan, np.nan]])[:size]
    assert_same(both_sides, with_nan, np.array([*v / 2, *v, -0.0, np.nan, np.inf, -np.inf]))


def test_search_of_a_known_vector_is_one_loop():
    nodes = lowered(anfora.jit(lambda a, v: np.searchsorted(a, v)), np.arange(99.0), random(50))
    assert [node.op.name for node in nodes].count("loop") == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("limits", [(0.0, 1.0), (-0.7, 0.3), (1e3, 1e3 + 0.1), (0.0, 1e-30)])
def test_even_bins_at_their_edges(limits, dtype):
    def function(x, low, high):
        return np.histogram(x, 49, (low, high), weights=np.arange(len(x)))[0]

    edges = np.linspace(*limits, 50, dtype=dtype)
    near = [np.nextafter(edges, dtype(way)) for way in (-np.inf, np.inf)]
    x = np.concatenate([edges, *near, np.array([np.nan, np.inf, -np.inf], dtype)])
    assert_same(function, x, *limits)


def test_even_bins_are_not_searched():
    program = translated(anfora.jit(lambda x: np.histogram(x, 1000)[0]), [random(50)]).program
    assert [node.op.name for node in program.nodes()].count("gather") == 2
