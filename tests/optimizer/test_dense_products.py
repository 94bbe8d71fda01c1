"""Products of stacks, slices, diagonals and tiny matrices: their results, and what they cost."""

from collections import Counter

import numpy as np
import pytest

import anfora
from tests.optimizer.test_matrix_routines import random
from tests.support.harness import (
    assert_gradient,
    assert_same,
    assert_same_outcome,
    copies_of,
    interpreted,
    translated,
)
from tests.support.marks import quick_one_in

ROUTINES = {"gemm", "gemmt", "syrk", "trmm"}
matvec = getattr(np, "matvec", lambda a, b: (a @ b[..., None])[..., 0])  # Since NumPy 2.2.


def lowered(compiled, *args):
    return list(translated(compiled, args, "lowered").program.nodes())


def routines(compiled, *args):
    return Counter(x.op.name for x in lowered(compiled, *args) if x.op.name in ROUTINES)


def allocations(compiled, *args):
    return [x.shape for x in lowered(compiled, *args) if x.op.name == "allocate"]


def loss_of(function):
    return lambda args: np.sum(np.sin(0.1 * function(*args)))


def randoms(*shapes):
    return [random(*shape, seed=n) for n, shape in enumerate(shapes)]


def assert_right(function, *args):
    assert_same(function, *args)
    assert_same_outcome(function, copies_of(*args), interpreted(function, "lowered"))
    assert_gradient(loss_of(function), copies_of(args))


def along(axis):
    return lambda m, x: np.moveaxis(np.tensordot(m, x, (1, axis)), 0, axis)


FORMS = {
    "trace": (lambda a, b: np.trace(a @ b), [(40, 30), (30, 40)], {}, {}),
    "trace by einsum": (lambda a, b: np.einsum("ii", np.dot(b, a)), [(40, 30), (30, 40)], {}, {}),
    "off the diagonal": (lambda a, b: -np.diag(a @ b, 2), [(40, 30), (30, 35)], {}, {}),
    "traces": (lambda a, b: np.linalg.trace(a @ b), [(3, 20, 30), (3, 30, 20)], {}, {}),
    "one element": (lambda a, b: (a @ b)[3, 4], [(40, 30), (30, 40)], {}, {}),
    "weighted gram": (lambda a, w: a * w @ a.T, [(100, 40), (40,)], {"gemmt": 1}, {"gemm": 1}),
    "weighted rows": (
        lambda a, w: np.einsum("ki,kj->ij", a, w * a),
        [(40, 100), (40, 1)],
        {"gemmt": 1},
        {"gemm": 1},
    ),
    "unlike weights": (lambda a, w: w * a @ a.T, [(40, 40), (40, 1)], {"gemm": 1}, {"gemm": 2}),
    "stack by matrix": (np.matmul, [(3, 2, 20, 30), (30, 14)], {"gemm": 1}, {"gemm": 2}),
    "matrix by stack": (np.matmul, [(20, 30), (3, 30, 14)], {"gemm": 1}, {"gemm": 2}),
    "stacks": (np.matmul, [(3, 4, 40, 30), (3, 4, 30, 40)], {"gemm": 1}, {"gemm": 2}),
    "stacks that broadcast": (
        np.matmul,
        [(3, 1, 20, 14), (3, 4, 14, 15)],
        {"gemm": 1},
        {"gemm": 2},
    ),
    "stacks of vectors": (matvec, [(5, 20, 30), (5, 30)], {}, {}),
    "tiny stacks": (np.matmul, [(50, 3, 2), (50, 2, 3)], {}, {}),
    "rotated rows": (np.dot, [(100, 3), (3, 3)], {}, {}),
    "rotated columns": (np.dot, [(4, 3), (3, 100)], {}, {}),
    "channels": (lambda m, x: np.einsum("dc,bchw->bdhw", m, x), [(2, 3), (2, 3, 5, 6)], {}, {}),
    "two axes": (
        lambda m, x: np.tensordot(x, m, ([1, 3], [1, 0])),
        [(2, 2, 3), (5, 2, 6, 2)],
        {},
        {},
    ),
    "six axes": (
        lambda a, x: np.einsum("cdp,abcdef->abpef", a, x),
        [(3, 2, 2), (2, 3, 3, 2, 3, 2)],
        {"gemm": 1},
        {"gemm": 2},
    ),
    **{f"axis {n} of 8": (along(n), [(2, 2), (2,) * 8], {}, {}) for n in (0, 3, 6, 7)},
}


@pytest.mark.parametrize(("function", "shapes", "forward", "reverse"), FORMS.values(), ids=FORMS)
def test_result_and_calls_of_blas(function, shapes, forward, reverse):
    def loss(args):
        return np.sum(np.sin(function(*args)))

    args = randoms(*shapes)
    assert_right(function, *args)
    assert routines(anfora.jit(lambda args: function(*args)), args) == forward
    assert routines(anfora.grad(loss), args) == Counter(forward) + Counter(reverse)


@pytest.mark.parametrize("name", quick_one_in(3, FORMS))
def test_sizes_that_change(name):
    function, shapes, *_ = FORMS[name]
    value, gradient = anfora.jit(lambda args: function(*args)), anfora.grad(loss_of(function))
    for extra in (0, 1, 2):
        args = randoms(*([n + extra * (n > 2) for n in shape] for shape in shapes))
        assert_same_outcome(lambda args: function(*args), copies_of(args), value)
        assert_gradient(loss_of(function), copies_of(args), compiled=gradient)


@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32, complex])
@pytest.mark.parametrize("name", ["trace", "stacks", "tiny stacks", "channels", "rotated rows"])
def test_other_dtypes(name, dtype):
    function, shapes, *_ = FORMS[name]
    args = [np.round(x) * (1 + 2j if dtype is complex else 1) for x in randoms(*shapes)]
    assert_same(lambda a, b: function(a, b), *(x.astype(dtype) for x in args))


@pytest.mark.parametrize(
    "shapes",
    [
        [(0, 14, 15), (0, 15, 16)],
        [(2, 14, 0), (2, 0, 16)],
        [(2, 0, 15), (15, 16)],
        [(2, 14, 15), (3, 15, 16)],
        [(1, 14, 15), (0, 15, 16)],
    ],
)
def test_empty_and_unfit_stacks(shapes):
    assert_same(lambda a, b: a @ b, *randoms(*shapes))


@pytest.mark.parametrize("special", [1.0, np.inf, np.nan])
def test_product_with_a_diagonal_matrix(special):
    def function(a, v):
        return a @ np.diag(v), np.dot(np.diag(v), a.T)

    a, v = randoms((30, 20), (20,))
    assert_right(lambda a, v: function(a, v)[0] + function(a, v)[1].T, a, v)
    a[3, 4] = special
    assert_same(function, a, v)
    program = translated(anfora.jit(function), (a, v)).program
    assert "matmul" not in [node.op.name for node in program.nodes()]


def test_reverse_of_eigh_has_a_triangular_product():
    def function(a):
        return np.linalg.eigh(a + a.T)[1] ** 2

    a = random(64, 64)
    assert routines(anfora.grad(loss_of(function)), [a]) == {"gemm": 2, "trmm": 1}
    assert_gradient(loss_of(function), copies_of([a]))


VIEWS = {
    "columns": lambda a, b: b[0, :40] @ a[:, 5:],
    "blocks": lambda a, b: a[2:22, 1:31] @ b[5:25, 3:33].T,
    "every other row": lambda a, b: a[::2, :20].T @ b[1::2, 4:],
    "joined axes": lambda a, b: a.reshape(4, 10, 50).transpose(2, 0, 1).reshape(50, 40) @ b,
    "a column": lambda a, b: a[:, 10:] @ b[:, 7],
    "gram": lambda a, b: a[:, 3:] @ a[:, 3:].T,
}


@pytest.mark.parametrize("function", VIEWS.values(), ids=VIEWS)
def test_slices_are_not_copied(function):
    args = randoms((40, 50), (40, 50))
    assert_right(function, *args)
    assert len(allocations(anfora.jit(lambda a, b: np.sum(function(a, b))), *args)) == 1


def test_slices_that_blas_cannot_take():
    assert_right(
        lambda a, b: a[::-1, :20] @ b[:20, ::2] + a[:, :40:2] @ b[::-2, 25:],
        *randoms((40, 50), (40, 50)),
    )


def test_product_is_added_where_it_goes():
    def function(out, a, b):
        out[5:25, 2:32] += a @ b
        out.T[:20, 10:40] = a @ a.T @ b[:20]
        out[:20, 3] = a @ b[:, 0]

    args = randoms((40, 50), (20, 25), (25, 30))
    assert_same(function, *args)
    assert allocations(anfora.jit(function), *args) == [(20, 20)]


def in_place(a):
    a[:20] = a[10:30, :30] @ a[:30]
    return a


def written_meanwhile(a):
    old = a[:, 5:25].copy()
    a[:, 10] = 0.0
    return old @ a[:20]


def eliminated(a):
    for k in range(1, len(a)):
        a[k, k:] += 0.1 * (a[k, :k] @ a[:k, k:])
        a[k:, k] += a[k:, :k] @ a[:k, k] * 0.125
    return a


@pytest.mark.parametrize("function", [in_place, written_meanwhile, eliminated])
def test_factors_in_memory_that_is_written(function):
    assert_right(lambda a: function(a.copy()), random(40, 40) / 2)
    assert_same(function, random(40, 40))


def test_result_that_is_also_a_factor_of_the_caller():
    def function(out, a):
        out[:] = a[:, :20] @ a[:20]

    def make_args():
        a = random(40, 40)
        return a, a

    assert_same_outcome(function, make_args)


def test_pullback_runs_again_with_products_that_add_in_place():
    def function(a, b):
        return np.fft.fft(a[1] @ b[0] + (a @ b)[2], axis=0).real

    a, b = randoms((8, 60, 50), (8, 50, 70))
    value, pullback = anfora.vjp(function, a, b)
    for seed in (2, 3):
        weights = random(*value.shape, seed=seed)
        expected = anfora.grad(lambda a, b, weights: np.sum(weights * function(a, b)))
        np.testing.assert_allclose(pullback(weights)[0], expected(a, b, weights), atol=1e-10)


def test_second_derivative_of_a_weighted_gram_matrix_and_of_stacks():
    def function(a):
        return np.sum(np.sin(0.02 * ((a[0] * a[1, 0]) @ a[0].T + a @ a)))

    gradient, direction = anfora.grad(function), random(2, 32, 32, seed=1)
    assert_gradient(lambda a: np.sum(gradient(a) * direction), copies_of(random(2, 32, 32)))


def test_memory_is_allocated_no_sooner_than_it_is_used():
    nodes = lowered(anfora.jit(lambda a: np.sum(a @ a @ a @ a)), random(40, 40))
    steps = [node.op.name for node in nodes if node.op.name in ("allocate", "gemm")]
    assert steps == ["allocate", "gemm"] * 3
