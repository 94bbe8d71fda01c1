"""Everyday idioms that sit close to what the compiler must refuse."""

import itertools

import numpy as np
import pytest

import anfora
from tests.support.harness import assert_gradient, assert_same, assert_same_outcome, copies_of


def test_a_list_is_indexed_before_it_has_items():
    def depths(parents):
        out = []
        for p in parents:
            out.append(0.0 if p < 0 else out[p] + 1.0)
        return out[-1]

    assert_same(depths, np.arange(22) - 1)
    assert_same(depths, np.arange(22))


def test_a_reshape_is_read_before_its_source_is_written():
    def shuffle(y, n):
        for _ in range(20):
            y[:] = 2.0 * y.reshape(n, -1).T.reshape(-1)
        return y

    def too_late(y, n):
        flat = y.reshape(n, -1).T.reshape(-1)
        y[0] = 9.0
        return flat.sum()

    assert_same(shuffle, np.arange(8.0), 2)
    with pytest.raises(anfora.CompileError, match="view or a copy"):
        anfora.jit(too_late)(np.arange(8.0), 2)


def test_every_name_of_an_array_sees_its_new_shape():
    def flatten(x, size):
        y = x * 2.0
        names, view = [y], y[:1]
        y.shape = size
        y[4] = 7.0
        return names[0], view

    def of_the_caller(x):
        x.shape = -1

    def maybe_itself(x):
        y = x * 2.0
        z = np.ascontiguousarray(y)
        y.shape = -1
        return z.shape

    for size in (6, (-1,), 5):
        assert_same(flatten, np.arange(6.0).reshape(2, 3), size)
    for function in (of_the_caller, maybe_itself):
        with pytest.raises(anfora.CompileError, match="reshape"):
            anfora.jit(function)(np.ones((2, 3)))


def test_a_gradient_of_a_result_that_has_other_options():
    def least(p, data):
        best = None
        for v in data:
            if v >= 0 and (best is None or (p - v) ** 2 < best):
                best = (p - v) ** 2
        return best

    def score(x, full_output=False):
        return (x, x * x) if full_output else x * x

    assert_gradient(least, copies_of(0.52, np.linspace(0, 1, 20)))
    assert anfora.value_and_grad(score)(1.5) == (2.25, 3.0)
    assert anfora.grad(score, has_aux=True)(1.5, True) == (1.0, 2.25)
    with pytest.raises(TypeError, match="None"):
        anfora.grad(least)(0.52, -np.ones(20))


def test_crossing_vectors_are_copied_in_numpys_order():
    def cross(a, i, j, way):
        a[::way, j] = a[i, ::way]
        a[j, ::way] = a[::-way, i]
        a[i] = a[:, j]
        flat = a.reshape(-1)
        flat[j : j + 12 : 3] = flat[i : i + 8 : 2]
        return np.sum(a * a * np.arange(5.0))

    compiled, square = anfora.jit(cross), np.arange(25.0).reshape(5, 5)
    for i, j, way in itertools.product(range(5), range(5), (1, -1)):
        assert_same_outcome(cross, copies_of(square, i, j, way), compiled)
    assert_gradient(lambda a: cross(a.copy(), 1, 2, 1), copies_of(square))


def test_interpolation_between_descending_knots():
    assert_same(
        lambda x, knots: np.interp(x, knots, knots**2), np.arange(-1.0, 6), np.arange(5.0)[::-1]
    )


def test_hasattr_asks_the_object_and_not_its_class():
    def found(x):
        return [(hasattr(v, "__dict__"), hasattr(v, "__name__")) for v in (x, x[0], [x], {1: x})]

    assert_same(found, np.ones(2))


@pytest.mark.parametrize("use", [lambda b: b[b[0]], lambda b: (1, 2)[b[0]], lambda b: b[: b[0]]])
def test_a_huge_unsigned_index_does_not_count_from_the_end(use):
    assert_same(use, np.array([2**64 - 1, 1], np.uint64))
