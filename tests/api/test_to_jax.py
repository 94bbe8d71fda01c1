"""`to_jax`, as JAX's users call it."""

import importlib
import itertools
import pickle

import numpy as np
import pytest

import anfora
from tests.api.test_pullbacks import fussy, log_of_matrix

START = np.array([1.0, 0.5])


@pytest.fixture
def jax():
    return importlib.import_module("jax")


def swing(stiffness, start, *, until=0.5):
    """A loop that ends by its data, a branch, and stores, also into an argument."""
    time = 0.0
    while time < until:
        start[1] -= 0.1 * stiffness * np.sin(start[0]) + (0.01 * start[1] if start[1] > 0 else 0.0)
        start[0] += 0.1 * start[1]
        time += 0.1 / (1 + start[1] ** 2)
    return start[0] * start[1]


def on_copy(stiffness, start):
    return swing(stiffness, start.copy())


def test_values_and_derivatives_in_any_mix(jax):
    f, close = anfora.to_jax(swing), np.testing.assert_allclose
    with jax.enable_x64(True):
        start = jax.numpy.asarray(START)
        close(jax.jit(f)(2.0, start), on_copy(2.0, START), 1e-13)
        expected = anfora.grad(on_copy, (0, 1))(2.0, START)
        close(np.hstack(jax.grad(f, (0, 1))(2.0, start)), np.hstack(expected), 1e-13)
        hessian = anfora.hessian(on_copy, 1)(2.0, START)
        close(jax.jit(jax.hessian(f, 1))(2.0, start), hessian, 1e-12)
        mixed = anfora.grad(anfora.grad(on_copy), 1)(2.0, START)
        close(jax.jacfwd(jax.grad(f), 1)(2.0, start), mixed, 1e-12)
        close(jax.grad(jax.grad(anfora.to_jax(root)))(4.0), -1 / 32, 1e-12)
    assert START.tolist() == [1.0, 0.5]


@pytest.mark.slow
def test_mapped_and_in_32_bits(jax):
    f, starts = anfora.to_jax(swing), np.array([START, 2 * START, -START])
    expected = anfora.vmap(anfora.grad(on_copy), (None, 0))(2.0, starts)
    each = jax.jit(jax.vmap(jax.grad(f), (None, 1)))(2.0, starts.T)
    total = jax.grad(lambda k: jax.vmap(f, (None, 0))(k, jax.numpy.asarray(starts)).sum())(2.0)
    assert each.dtype == np.float32
    np.testing.assert_allclose([*each, total], [*expected, expected.sum()], 1e-4)


def test_containers_keywords_and_results_that_are_not_floats(jax):
    def summary(params, data, *, name):
        return {
            "fit": params["gain"] * data[params["first"]],
            name: data.argmax(),
            "tag": (name, 1.5),
        }

    f, params = anfora.to_jax(summary), {"gain": jax.numpy.float32(2), "first": jax.numpy.int32(1)}
    found = f(params, START, name="best")
    assert found == {"fit": 1.0, "best": 0, "tag": ("best", 1.5)}
    slopes = jax.grad(lambda p: f(p, START, name="best")["fit"], allow_int=True)(params)
    assert slopes["gain"] == 0.5
    assert pickle.loads(pickle.dumps(anfora.to_jax(on_copy)))(2.0, START).shape == ()


def test_optax_fits_it(jax):
    optax, f = importlib.import_module("optax"), anfora.to_jax(swing)
    optimiser, target = optax.adam(0.1), on_copy(2.0, START)

    def step(state, _):
        stiffness, moments = state
        gradient = jax.grad(lambda k: (f(k, START) - target) ** 2)(stiffness)
        change, moments = optimiser.update(gradient, moments)
        return (stiffness + change, moments), None

    first = jax.numpy.float32(1.5)
    (stiffness, _), _ = jax.lax.scan(step, (first, optimiser.init(first)), length=200)
    assert stiffness == pytest.approx(2.0, 1e-3)


def root(x):
    if x < 0:
        raise ValueError(f"{x} is negative")
    return np.sqrt(x)


def test_failed_check_raises_and_gives_nan_once_exported(jax):
    f, values = anfora.to_jax(root), jax.numpy.array([4.0, -1.0])
    with pytest.raises(ValueError, match=r"-1\.0 is negative"):
        jax.vmap(f)(values)
    with pytest.raises(Exception, match=r"-1\.0 is negative"):
        jax.block_until_ready(jax.jit(f)(values[1]))
    exported = jax.export.export(jax.jit(jax.value_and_grad(f)))(values[0])
    assert "stablehlo.sqrt" in exported.mlir_module()
    np.testing.assert_array_equal([exported.call(x) for x in values], [[2, 0.25], [np.nan] * 2])


def test_custom_rules_hold_and_traced_variables_are_refused(jax):
    rounded = anfora.custom_jvp(lambda x: np.round(x))
    rounded.defjvp(lambda primals, tangents: (rounded(*primals), 3 * tangents[0]))
    assert jax.grad(anfora.to_jax(rounded))(0.3) == 3
    with pytest.raises(anfora.CompileError, match="as an argument"):
        jax.grad(lambda k: anfora.to_jax(lambda x: k * x)(1.0))(2.0)


def test_an_int_that_does_not_fit_is_an_overflow(jax):
    f, counts = anfora.to_jax(lambda n: n.astype(np.int64) * 100_000), jax.numpy.array([1, -30_000])
    assert f(counts[:1]).tolist() == jax.jit(f)(counts[:1]).tolist() == [100_000]
    for call in (f, jax.vmap(f)):
        with pytest.raises(OverflowError, match="-3000000000 does not fit"):
            call(counts)
    with pytest.raises(Exception, match="OverflowError: the result -3000000000"):
        jax.block_until_ready(jax.jit(f)(counts))
    with jax.enable_x64(True):
        assert f(counts).tolist() == [100_000, -3_000_000_000]
    for constant in (2**31, np.uint64(2**63), 2**70):
        with pytest.raises(OverflowError, match=str(constant)):
            anfora.to_jax(lambda n: n)(constant)


def test_ints_keep_their_width_on_the_way_in(jax):
    f = anfora.to_jax(lambda x, n: x * (n * n % 1_000_003))
    expected = 100_000**2 % 1_000_003
    assert jax.jit(f)(1.0, 100_000) == jax.jit(jax.grad(f))(1.0, 100_000) == expected
    wide = np.array(3 * 10**9)
    assert jax.jit(lambda x: f(x, wide))(1.0) == f(1.0, 3 * 10**9) == 9 * 10**18 % 1_000_003


def test_callback_that_answers_a_derivative_otherwise_is_an_error(jax):
    counter = itertools.count(2.0)

    def scaled(ask):
        return anfora.to_jax(lambda x: x * anfora.pure_callback(ask, 0.0, 3))

    assert jax.value_and_grad(scaled(float))(2.0) == (6.0, 3.0)
    counted = scaled(lambda _: next(counter))
    assert jax.value_and_grad(counted)(2.0) == (4.0, 2.0)
    assert jax.jit(jax.value_and_grad(counted))(2.0) == (6.0, 3.0)
    with pytest.raises(anfora.CompileError, match="another result"):
        jax.jvp(counted, (2.0,), (1.0,))


def relax(x, data):
    for _ in range(7):
        x = np.sin(x * data[0])
    return np.sum(np.exp(data) * x)


def test_reverse_pass_does_not_run_the_function_again(jax):
    f, x, data = anfora.to_jax(relax), np.float32(0.5), np.linspace(1, 2, 300, dtype=np.float32)
    pullback = jax.vjp(lambda x: f(x, data), x)[1]
    assert "sine" not in jax.jit(pullback).lower(np.float32(1)).as_text()
    assert jax.jit(jax.grad(f)).lower(x, data).as_text().count("stablehlo.sine") == 1
    np.testing.assert_allclose(pullback(np.float32(2))[0], 2 * anfora.grad(relax)(x, data), 1e-5)


def test_batch_shares_the_residuals_that_do_not_vary(jax):
    f, data = anfora.to_jax(relax), jax.numpy.linspace(1, 2, 300)
    xs = jax.numpy.linspace(0.1, 1, 50)
    total, pullback = jax.vjp(lambda xs: jax.vmap(f, (0, None))(xs, data), xs)
    assert max(x.size for x in jax.tree.leaves(pullback)) < xs.size * data.size
    expected = anfora.vmap(anfora.grad(relax), (0, None))(np.array(xs), np.array(data))
    np.testing.assert_allclose(pullback(total * 0 + 1)[0], expected, 1e-3, 1e-3)


@pytest.mark.slow
def test_complex_numbers_reverse_rules_limits_and_linearize(jax):
    def spiral(z, x, numpy=np):
        return {"z": z * z * x + numpy.conj(z), "size": numpy.abs(z[0]) * x}

    jnp, close = jax.numpy, np.testing.assert_allclose
    z, d = jnp.array([3 + 4j, 0.5 - 1j]), {"z": jnp.array([2 - 1j, 1j]), "size": jnp.float32(3)}
    found = jax.vjp(anfora.to_jax(spiral), z, 0.7)[1](d)
    close(np.hstack(found), np.hstack(jax.vjp(lambda *xs: spiral(*xs, jnp), z, 0.7)[1](d)), 1e-6)
    assert jax.grad(lambda x: anfora.to_jax(fussy)(x).sum())(jnp.array([3.0, 4])).tolist() == [3, 4]
    slopes = jax.grad(lambda a: anfora.to_jax(log_of_matrix)(a).trace())(2 * jnp.eye(2))
    close(slopes, np.eye(2) / 2, atol=1e-3)
    assert jax.linearize(anfora.to_jax(root), 4.0)[1](8.0) == 2
    with pytest.raises(Exception, match=r"-1\.0 is negative"):
        jax.block_until_ready(jax.jit(jax.grad(anfora.to_jax(root)))(-1.0))
