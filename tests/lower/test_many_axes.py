"""Arrays of many axes, whose neighbouring axes the optimizer merges."""

import numpy as np
import pytest

import anfora
from tests.support.compare import difference, gradient_difference


@pytest.mark.parametrize("seed", range(6))
def test_random_shapes_orders_and_reductions(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 2, 3], 8).tolist())
    cut = sorted(rng.choice(range(1, 8), 2, replace=False))
    order = tuple(np.concatenate(np.split(np.arange(8), cut)[::-1]).tolist())
    axes = tuple(np.flatnonzero(rng.random(8) < 0.5).tolist()) or (0,)

    def f(x):
        moved = np.transpose(np.sin(x) * x, order)
        return np.sum(np.sum(moved * 2.0, axis=axes) ** 2) + np.sum(np.max(moved, axis=axes))

    x = rng.normal(size=shape)
    value, gradient = anfora.value_and_grad(f)(x)
    assert difference(value, f(x)) is None
    assert gradient_difference(f, lambda: (x.copy(),), gradient) is None


def test_memory_of_many_axes_is_written_as_vectors():
    def f(x, steps):
        total = np.zeros((2,) * 12)
        for _ in range(steps):
            total += np.sin(total + x.reshape(total.shape))
            total[1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0] = 0.5
        return np.sum(total**2)

    x, compiled = np.linspace(0, 1, 2**12), anfora.value_and_grad(f)
    value, gradient = compiled(x, 3)
    assert difference(value, f(x, 3)) is None
    assert gradient_difference(f, lambda: (x.copy(), 3), gradient) is None
    assert "\n" + " " * 10 + "graph" not in anfora.explain(compiled, x, 3).ir("lowered")


def test_a_transpose_of_sixteen_axes_needs_few_loops():
    def f(x):
        return np.moveaxis(x.reshape((2,) * 16), 9, 0).reshape(2, -1)[1] * 2.0

    x = np.arange(2.0**16)
    assert anfora.explain(anfora.jit(f), x).ir("lowered").count("loop(") <= 6
    assert np.array_equal(anfora.jit(f)(x), f(x))
