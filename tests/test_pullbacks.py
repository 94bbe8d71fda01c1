"""What `vjp` keeps of a call, and that nothing which happens later changes it."""

import numpy as np
import pytest

import anfora
from anfora.snapshot import copy_of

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
