"""Small programs that once gave a wrong answer or a fault."""

import numpy as np
import pytest

import anfora
from tests.support.harness import (
    assert_same,
    assert_same_outcome,
    assert_same_with_gradient,
    copies_of,
)

pytestmark = pytest.mark.thorough


@pytest.fixture(params=[5, 20])
def x(request):
    return np.random.default_rng(0).uniform(0.2, 1.2, request.param)


def test_gradient_through_an_array_made_in_a_branch_and_written_later(x):
    def f(x, n):
        y = np.sin(x) if n > 2 else np.cos(x)
        y[n] *= 2.0
        return y @ y

    assert_same_with_gradient(f, x, 3)


def test_gradient_through_an_array_made_in_a_loop_and_written_later(x):
    def f(x, n):
        for _ in range(n):
            x = np.sin(x)
        x[n] = 0.0
        return x @ x

    assert_same_with_gradient(f, x, 3)


def _sum_over_smaller_depths(x, n):
    total = x[n]
    for i in range(n):
        total += np.sin(_sum_over_smaller_depths(x * total, i))
    return total


def test_recursive_call_in_a_loop(x):
    assert_same_with_gradient(_sum_over_smaller_depths, x, 3)


def _even(a, k):
    return a[0] if k == 0 else _odd(np.sin(a) * a[k], k - 1)


def _odd(a, k):
    a[k] *= a[0]
    return a[1] if k == 0 else _even(a, k - 1)


def test_mutual_recursion_entered_from_both_sides(x):
    assert_same_with_gradient(lambda x, n: _even(x, n) * _odd(x, n + 1), x, 3)


def _weighted_cubes(w, x):
    return np.sum(x * w**3)


def test_transforms_are_applied_inside_compiled_code(x):
    def descend(x, n):
        w = x.copy()
        for _ in range(n):
            w -= 0.1 * anfora.grad(_weighted_cubes)(w, x)
        return w @ w

    assert_same_with_gradient(descend, x, 3)


def test_transforms_inside_compiled_code_take_closures_and_options(x):
    def f(x):
        def objective(a, b):
            return anfora.jit(_weighted_cubes)(a, b * x), a + b

        return anfora.value_and_grad(objective, argnums=[1, 0], has_aux=True)(x, 2 * x)

    assert_same(f, x)
    np.testing.assert_allclose(anfora.jit(f)(x)[1], (x**4, 6 * x**4))


def _two_subtrees(a, depth):
    if depth == 0:
        return np.sum(a)
    total = 0.0
    for i in range(2):
        total += np.sin(_two_subtrees(a * a[i], depth - 1))
    return total


def test_gradient_of_a_loop_that_recursion_reenters(x):
    assert_same_with_gradient(_two_subtrees, x, 4)


def _coarse_correction(u, f):
    u[1:-1] = f[1:-1]
    if len(u) > 3:
        u[::2] += _coarse_correction(np.zeros((len(u) + 1) // 2), 4 * u[::2])
    return u


def test_gradient_of_recursion_that_writes_and_returns_its_argument():
    x = np.linspace(0.2, 1.2, 17)
    assert_same_with_gradient(lambda x: _coarse_correction(np.zeros(17), x) @ x, x)


def write_then_read_elsewhere(a):
    a[0, 1] = 5.0
    return a[1, 0]


def test_argument_that_overlaps_itself():
    def make_args():
        return (np.lib.stride_tricks.as_strided(np.zeros(9), (3, 3), (8, 8)),)

    assert anfora.jit(write_then_read_elsewhere)(*make_args()) == 5.0


def test_copy_is_not_returned_for_a_view_of_an_argument():
    with pytest.raises(anfora.CompileError, match="would get a copy"):
        anfora.jit(lambda a: a[:, ::2].reshape(-1))(np.ones((2, 4)))


def test_copy_is_returned_apart_from_its_original(x):
    def f(x, n):
        a = x + 1
        a[n] = 0.0
        return a, a.copy()

    assert_same(f, x, 3)
    assert not np.shares_memory(*anfora.jit(f)(x, 3))


def test_list_that_shrinks_under_reversed():
    def f(pops):
        items, total = [1.0, 2.0, 4.0], 0.0
        for item in reversed(items):
            total += item
            for _ in pops:
                items.pop()
        return total

    assert anfora.jit(f)((None,)) == 7.0
    with pytest.raises(anfora.CompileError, match="shrinks past"):
        anfora.jit(f)((None, None))


@pytest.mark.parametrize("stop", [1, 9])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_strict_zip_raises_only_where_an_argument_ends(x, count, stop):
    def rolled(x, count, stop):
        for i, v in zip(range(count), x[:3], strict=True):
            x[i] = v + 1
            if i == stop:
                break

    def unrolled(x, positions, stop):
        for i, v in zip(positions, x[:3], strict=True):
            x[i] = v + 1
            if i == stop:
                break

    assert_same(rolled, x, count, stop)
    assert_same(unrolled, x, tuple(range(count)), stop)


def test_list_of_arrays_that_grows_in_a_loop_after_their_size_has_changed():
    def f(x, n):
        kept = []
        for _ in range(n):
            kept.append(x + 1.0)
        return kept[0] - kept[-1] * 2

    compiled = anfora.jit(f)
    for size in (5, 3):
        assert_same_outcome(f, copies_of(np.arange(size, dtype=float), 2), compiled)


def test_only_element_of_a_computed_array_is_stored(monkeypatch):
    def f(x):
        x[1] = np.sin(x[:1])[0]

    monkeypatch.setenv("ANFORA_DISABLE", "scalarise")
    assert_same(f, np.ones(2))


def test_single_elements_without_scalarisation(monkeypatch):
    monkeypatch.setenv("ANFORA_DISABLE", "scalarise")
    assert_same(lambda a: (np.argmin(a), np.var(a)), np.array(2.5))
    assert_same(lambda p: np.polyint(p, 2, [1, 2]), np.array([3.0]))


def test_tiles_over_an_axis_that_is_short_enough_to_unroll(monkeypatch):
    for name in ("_LEAST_BAND_ELEMENTS", "_LEAST_ROWS"):
        monkeypatch.setattr(f"anfora.lower.fusion.{name}", 2)
    monkeypatch.setattr("anfora.lower.tiling.LEAST_CHUNK_WORK", 1)
    monkeypatch.setenv("ANFORA_DISABLE", "scalarise")
    assert_same(lambda x: x * x + 1, np.arange(4.0))


def test_checkpoint_that_reaches_its_values_only_through_a_list():
    def f(x, n):
        items = [x[0], x[1]]
        for _ in range(n):
            items.append(x[2])
        return sum(items[1:]) + anfora.checkpoint(lambda: items[0] * items[-1])()

    for function in (f, anfora.checkpoint(f, memory=0)):
        assert anfora.grad(function)(np.ones(3), 2).tolist() == [1, 1, 3]


def test_dead_write_whose_empty_result_is_used():
    program = anfora.ir.parse("""anf 1
    graph @main(%x: f64[3]) -> (()) {
      %memory: ref<f64[3]> = ref(%x)
      %done: () = store(%memory, %x)
      return %done
    }""")
    assert anfora.opt.run(program, ["promote"])["promote"]
    assert anfora.ir.interpret(program, np.ones(3)) == ((),)


@pytest.mark.thorough
def test_vector_loop_that_reads_back_the_columns_that_it_has_cleared():
    def f(table):
        weights, rows = np.exp(-np.abs(table[3][:, None] - table[0])), table * 0.5
        for i in range(2, len(table) - 1):
            rows[i] = np.tanh(table[i] @ weights)
        return np.sum(np.sin(rows))

    table = np.random.default_rng(0).normal(size=(70, 3))
    np.testing.assert_allclose(anfora.grad(anfora.checkpoint(f, 0))(table), anfora.grad(f)(table))


def test_row_is_stored_in_a_column_as_numpy_stores_it():
    def f(table):
        table[:, 2] = table[1]
        return table[:, 2]

    assert_same(f, np.arange(9.0).reshape(3, 3))


def test_stand_ins_for_numpy_objects_show_the_real_class(x):
    def f(x):
        joint = np.broadcast(x, x)
        is_real = isinstance(x.flat, np.flatiter), type(joint) is np.broadcast
        return is_real, isinstance(x.flat, np.ndarray)

    assert_same(f, x)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, kept: x.flat,
        lambda x, kept: {"joint": np.broadcast(x, x)},
        lambda x, kept: [np.broadcast(x, x) for _ in range(int(x[0]))],
        lambda x, kept: kept.append(x.flat),
    ],
)
def test_stand_ins_for_numpy_objects_do_not_leave_compiled_code(f):
    with pytest.raises(anfora.CompileError, match=r"a numpy\.\w+ cannot be handed to Python"):
        anfora.jit(f)(np.ones(3), [])


def test_constant_complex_keeps_the_sign_of_a_zero():
    assert anfora.jit(lambda x: x * np.angle(complex(-1.0, -0.0)))(1.0) == -np.pi
    assert anfora.jit(lambda: complex("1+2j"))() == 1 + 2j


def test_class_without_a_file_is_not_taken_for_a_dataclass():
    text = "class Box:\n    def __init__(self, x):\n        self.x = 2 * x\n"
    exec(text, names := {"__name__": "typed_in"})
    box = names["Box"]
    assert anfora.grad(lambda x: box(x).x)(1.0) == 2.0
