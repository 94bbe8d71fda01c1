"""The XLA back end, on whichever device JAX has."""

import importlib
import subprocess
import sys
import traceback
from dataclasses import dataclass

import numpy as np
import pytest

import anfora
from anfora.ir import interpret
from tests.corpus.cases import aliasing, containers
from tests.ops.test_declarations import SAMPLED, assert_close, program_of, results_of
from tests.support.compare import difference
from tests.support.harness import assert_gradient, assert_same_outcome, copies_of
from tests.support.marks import quick_only

X = np.linspace(0.1, 2.0, 24)
SHARES = 6
"""The ops are dealt into this many tests."""


@pytest.fixture(autouse=True)
def jax():
    """Imported here, so that only the process that runs these pays."""
    anfora.config.backend = "xla"
    yield importlib.import_module("jax")
    anfora.config.backend = None


def assert_same(function, *args):
    assert_same_outcome(function, copies_of(*args))


@pytest.mark.parametrize("name", ["adaptive_ode", "gp_likelihood", "heat_2d", "mlp", "soft_dtw"])
def test_workload(name):
    workload = importlib.import_module(f"workloads.{name}")
    assert_gradient(workload.objective, lambda: workload.make_args("small"))


@pytest.mark.parametrize("share", quick_only([0], range(SHARES)))
def test_each_op_agrees_with_its_reference(share):
    from anfora.xla.pure_ops import EXPANDED, RULES

    def build(builder, given, operands, attrs):
        return results_of(builder.insert(op, [given(x) for x in operands], attrs))

    # The signs of singular vectors and eigenvectors are each library's own choice.
    has_choices = ("eig", "svd", "robust_eigh")
    for op in [x for x in SAMPLED if x in {*RULES, *EXPANDED}][share::SHARES]:
        program, inputs = program_of(op, build, op.samples()[:1])
        pairs = zip(anfora.jit(program)(*inputs), interpret(program, *inputs), strict=True)
        for found, expected in pairs:
            if op.name.startswith(has_choices):
                found, expected = (magnitudes(x) for x in (found, expected))
            assert_close(np.asarray(found), np.asarray(expected))


def test_mask_that_is_known_while_compiling():
    def function(x):
        y = np.zeros(12)
        y[np.arange(12) % 3 == 0] = np.cumsum(x[np.arange(12) >= 8])
        return np.sum(y * x)

    assert_gradient(function, copies_of(X[:12]))


def magnitudes(x):
    is_pairs = np.ndim(x) > 1 and x.shape[-1] == 2
    return np.sort(np.hypot(x[..., 0], x[..., 1]) if is_pairs else np.abs(x), axis=None)


def test_swapped_buffers_are_written_back_and_returned():
    for steps in (3, 4):
        assert_same(aliasing.ping_pong_buffers, X, steps)
    assert_same(containers.sort_is_stable, [0.5, 2.0, 0.5, 2.0, 1.0])


def views(z, x, k):
    own = x * 2
    return z[k], z.imag[::-1], x if x[0] > 1 else x[::-1], own, own[2:]


def test_results_share_memory_as_in_numpy():
    assert_same(views, (X + 1j).reshape(4, 6), X, 2)
    *_, whole, part = anfora.jit(views)((X + 1j).reshape(4, 6), X, 2)
    assert np.shares_memory(whole, part) and whole.flags.writeable


def test_arithmetic_is_not_simplified():
    def f(x):
        return (x + 1e16) - 1e16, np.signbit(-0.0 * x + np.zeros_like(x)), np.floor(x / 0.1)

    for x in (np.arange(400) / 10, np.arange(4) / 10):
        for found, expected in zip(anfora.jit(f)(x), f(x), strict=True):
            np.testing.assert_array_equal(found, expected)


def residuals(a, b, c):
    total, stored = 0.0, np.empty(len(a))
    for i in range(len(a)):
        stored[i] = a[i] * b[i]
        total += abs(a[i] * b[i] - c[i]) + abs(c[i] - stored[i]) + abs(-(a[i] * b[i]) + c[i])
    return a[0] * b[0] - c[0], total, a * b - c, a**2 - b, a * 0.1 * 3.3, a * b[0] * c[0]


def undone(x):
    big = 1e200 * x
    narrowed = x.astype(np.float32).astype(float)
    powers = np.log(np.exp(big)), np.log2(np.exp2(big)), np.exp(big) * np.exp(-big)
    return *powers, np.sqrt(big * big), np.sqrt(-x) * np.sqrt(-x), narrowed, np.maximum(x, np.nan)


def test_each_operation_rounds_by_itself():
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 100))
    for f, args in [(residuals, (a, b, a * b)), (undone, (a,))]:
        np.testing.assert_equal(anfora.jit(f)(*args), f(*args))


def test_product_rounds_by_itself_within_a_jax_program(jax):
    with jax.enable_x64(True):
        assert jax.jit(anfora.to_jax(lambda a, b, c: a * b - c))(0.1, 0.3, 0.1 * 0.3) == 0


def test_zeros_of_a_triangle_spread_a_nan():
    b = np.where(np.arange(24) == 20, np.nan, X)
    assert_same(lambda a, b: np.linalg.solve(np.tril(a), b), np.outer(X, X) + np.eye(24), b)


def test_library_routines_that_are_called_and_casts_out_of_range():
    assert_same(lambda x: (np.sort(np.sin(5 * x)), np.argsort(np.cos(7 * x))), X)
    assert_same(lambda x: (x.astype(int), x.astype(np.int8)), np.array([np.nan, 1e30, 300.5, -2]))


def fill_until_negative(x, out):
    for i in range(len(x)):
        print("at", i, round(float(x[i]), 1))
        if x[i] < 0:
            raise ValueError(f"item {i} is negative")
        out[i] = x[i]


def test_exception_comes_after_the_writes_and_prints_before_it(capsys):
    x, out = np.array([1.0, 2.0, -1.0, 4.0]), np.zeros(4)
    with pytest.raises(ValueError, match="item 2 is negative") as raised:
        anfora.jit(fill_until_negative)(x, out)
    assert traceback.extract_tb(raised.value.__traceback__)[-1].line.startswith("raise ValueError")
    assert (list(out), capsys.readouterr().out) == ([1, 2, 0, 0], "at 0 1.0\nat 1 2.0\nat 2 -1.0\n")
    assert_same(lambda x: x[30], X)


def settle(x, limit):
    while x < limit:
        x = x + 0.01 * np.cos(x) ** 2 + 0.01
    return x


def test_tape_that_outgrows_its_ring_is_recomputed_and_then_sized(monkeypatch):
    monkeypatch.setattr("anfora.xla.tapes.RING_BYTES", 0)
    slope = anfora.grad(settle)
    expected = anfora.grad(settle, backend="native")(0.1, 5.0)
    assert [slope(0.1, 5.0), slope(0.1, 5.0)] == pytest.approx([expected] * 2, rel=1e-12)
    ((_, ring),) = slope._variants.positional[0].lowered.rings
    assert 330 < ring.capacity < 500


def test_blocks_of_rows(monkeypatch):
    monkeypatch.setattr("anfora.xla.tiling.LARGE_BYTES", 3000)
    monkeypatch.setattr("anfora.xla.tiling.TILE_BYTES", 17_000)
    for name in ("gmm", "logistic_hier", "nbody_broadcast"):
        workload = importlib.import_module(f"workloads.{name}")
        assert_gradient(workload.objective, lambda w=workload: w.make_args("small"))


@dataclass
class Spring:
    stiffness: float
    rest: np.ndarray


def energy(spring, x, count):
    return spring.stiffness * np.sum((x - spring.rest)[:count] ** 4)


def test_every_transform_takes_a_back_end():
    anfora.config.backend = "native"
    spring, rows = Spring(2.0, X[:3]), X.reshape(8, 3)

    def f(x):
        return energy(spring, x, 2)

    def results(**options):
        return [
            anfora.value_and_grad(energy, **options)(spring, rows[4], 2),
            anfora.jvp(f, (rows[4],), (rows[1],), **options),
            anfora.vjp(f, rows[4], **options)[1](2.0),
            anfora.hessian(f, **options)(rows[4]),
            anfora.hvp(f, **options)(rows[4], rows[1]),
            anfora.vmap(anfora.grad(anfora.checkpoint(f, **options)))(rows),
        ]

    assert difference(results(backend="xla"), results()) is None
    with pytest.raises(ValueError, match="'native' or 'xla'"):
        anfora.jit(f, backend="gpu")


def test_jax_arrays_stay_jaxs_and_its_settings_stay_as_they_were(jax):
    with jax.enable_x64(True):
        x = jax.numpy.asarray(X)
    compiled = anfora.value_and_grad(energy, 1)
    for count in (5, 9):
        found, expected = (compiled(Spring(2.0, X[::-1]), at, count) for at in (x, X))
        assert all(isinstance(x, jax.Array) and x.dtype == np.float64 for x in found)
        assert difference((np.float64(found[0]), np.asarray(found[1])), expected) is None
    assert jax.numpy.ones(1).dtype == np.float32
    with pytest.raises(anfora.CompileError, match="to_jax"):
        jax.jit(lambda x: compiled(Spring(2.0, X), x, 5))(x)


SHARDED = """
import jax, numpy as np, anfora
from jax.sharding import AxisType, NamedSharding, PartitionSpec
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)

def loss(x, w):
    for _ in range(3):
        x = np.tanh(x @ w)
    return np.sum(x * x)

x, w = np.random.default_rng(0).normal(size=(2, 8, 8)).astype(np.float32)
expected = anfora.grad(loss, (0, 1))(x, w)
for kind in (AxisType.Auto, AxisType.Explicit):
    rows = NamedSharding(jax.make_mesh((2,), ("rows",), (kind,)), PartitionSpec("rows"))
    found = anfora.grad(loss, (0, 1), backend="xla")(jax.device_put(x, rows), w)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    print([shard.data.shape for shard in found[0].addressable_shards])
"""


def test_sharded_inputs_run_sharded_on_two_devices():
    done = subprocess.run([sys.executable, "-c", SHARDED], capture_output=True, text=True)
    assert done.stdout == "[(4, 8), (4, 8)]\n" * 2, done.stderr


def countdown(x):
    return x if x < 0 else countdown(x - 1)


def history(x):
    seen = []
    while x < 5:
        seen.append(x := x + 1)
    return np.sum(np.array(seen))


def shift(x, y):
    x += y


@pytest.mark.parametrize(
    ("function", "args", "cause"),
    [
        (countdown, (3.0,), "recursion"),
        (lambda x: x[x > 1], (X,), "shape depends on data"),
        (history, (0.0,), "changes its size"),
        (shift, (X[1:], X[:-1]), "sharing of memory"),
    ],
)
def test_refusal_has_a_line_and_points_to_the_native_back_end(function, args, cause):
    with pytest.raises(
        anfora.CompileError, match=f'(?s){cause}.*test_back_end.py:.*backend="native"'
    ):
        anfora.jit(function)(*args)


@pytest.mark.parametrize(
    ("function", "x"), [(lambda x: np.log(x + 1e-320), 0.0), (lambda x: np.log(x), 1e-320)]
)
def test_subnormal_is_refused_on_a_cpu_and_kept_elsewhere(function, x, jax):
    if jax.default_backend() == "cpu":
        test_refusal_has_a_line_and_points_to_the_native_back_end(function, (x,), "subnormal")
    else:
        assert_same(function, x)


def test_missing_jax_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    for use in (lambda: anfora.jit(countdown)(1.0), lambda: anfora.to_jax(countdown)):
        with pytest.raises(ModuleNotFoundError, match=r"anfora\[xla\]"):
            use()
