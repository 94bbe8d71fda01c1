"""Custom rules, callbacks, checkpoints and the search for NaNs."""

import math

import numpy as np
import pytest
import scipy.optimize
from workloads import heat_2d

import anfora
from anfora import check_grads, checkpoint, custom_jvp, custom_vjp, grad, jit, jvp
from tests.support.compare import difference

X = np.sin(np.arange(1.0, 21.0))


def test_stop_gradient_holds_at_every_order():
    def f(x):
        return x**3 * anfora.stop_gradient({"a": x})["a"]

    assert (f(2.0), grad(f)(2.0), grad(grad(f))(2.0)) == (16.0, 24.0, 24.0)
    assert jvp(f, (2.0,), (1.0,)) == (16.0, 24.0)


def _solve(a):
    return scipy.optimize.brentq(lambda x: x**3 + x - a, -10, 10, xtol=1e-15)


@custom_jvp
def root(a):
    return anfora.pure_callback(_solve, 0.0, a)


@root.defjvp
def _(primals, tangents):
    x = root(*primals)
    return x, tangents[0] / (3 * x**2 + 1)


def test_rule_around_a_callback_serves_both_modes_and_higher_orders():
    assert (root(10.0), grad(root)(10.0)) == (pytest.approx(2.0), pytest.approx(1 / 13))
    assert grad(grad(root))(10.0) == pytest.approx(-12 / 13**3)

    def summed(x):
        total = 0.0
        for value in x:
            total += root(value) * total + root(2.0)
        return total

    check_grads(summed, (X[:5] / 3,), order=2)


def test_callback_without_a_rule_has_no_derivative():
    for transform in (grad, anfora.jacobian):
        with pytest.raises(anfora.CompileError, match="derivative of callback"):
            transform(lambda a: anfora.pure_callback(_solve, 0.0, a))(1.0)


def test_callback_is_checked_and_may_raise():
    def both(x, kind, n):
        return np.cumsum(x[:n]), int(kind == "a") // n

    compiled = jit(lambda x, n: anfora.pure_callback(both, (x, 0), x, "a", n))
    assert difference(compiled(X, 20), (np.cumsum(X), 0)) is None
    with pytest.raises(TypeError, match=r"float64\[3\], where float64\[20\]"):
        compiled(X, 3)
    with pytest.raises(ZeroDivisionError):
        compiled(X, 0)


def test_custom_vjp_need_not_be_linear():
    clipped = custom_vjp(lambda limit, x: x * 1.0, nondiff_argnums=(0,))
    clipped.defvjp(
        lambda limit, x: (x * 1.0, None), lambda limit, _, d: (np.clip(d, -limit, limit),)
    )

    def loss(x):
        for _ in range(3):
            x = 2 * clipped(0.5, x)
        return np.sum(x * X)

    assert difference(grad(loss)(X), np.clip(8 * X, -0.5, 0.5)) is None
    with pytest.raises(anfora.CompileError, match="custom_jvp rule instead"):
        jvp(loss, (X,), (X,))


def test_rule_made_in_compiled_code_keeps_its_residuals():
    def loss(x, y):
        @custom_vjp
        def product(a, b):
            return a * b

        scratch = np.zeros(20)

        def forward(a, b):
            scratch[:] = b
            return a * b, scratch

        product.defvjp(forward, lambda b, d: (10 * d * b, None))
        first = product(x, y)
        scratch[:] = 0
        return np.sum(first)

    assert difference(grad(loss, (0, 1))(X, X**2), (10 * X**2, 0 * X)) is None


def with_rule(rule, captured=None):
    def loss(x):
        f = custom_jvp(lambda y: y * (2.0 if captured is None else x))
        f.defjvp(lambda primals, tangents: rule(f(*primals), tangents[0]))
        return np.sum(f(x))

    return loss


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (with_rule(lambda y, t: y), "must return a pair"),
        (with_rule(lambda y, t: (y, t[:2])), "size 2, where 20"),
        (with_rule(lambda y, t: (y, t), captured=True), "not one of its arguments"),
        (lambda x: np.sum(custom_jvp(np.sin)(x)), "has no rule"),
    ],
)
def test_bad_rule(loss, cause):
    with pytest.raises(anfora.CompileError, match=cause):
        grad(loss)(X)


def test_check_grads_finds_a_wrong_rule():
    with pytest.raises(AssertionError, match="fwd"):
        check_grads(with_rule(lambda y, t: (y, 2.1 * t)), (X,))


def test_checkpoint_runs_again_without_its_effects(capsys):
    def block(x, state):
        print("once")
        for _ in range(5):
            x = np.sin(x + state)
            state[0] += 0.1 * x[1]
        return x

    def loss(x, wrap):
        state = x**2
        for _ in range(3):
            x = wrap(block)(x, state)
            x[2] = 0.5
        return np.sum(x * state)

    found = grad(loss)(X, checkpoint)
    assert capsys.readouterr().out == "once\n" * 3
    assert difference(found, grad(loss)(X, lambda f: f)) is None
    assert "no checkpoint" not in anfora.explain(grad(loss), X, checkpoint).html()
    check_grads(lambda x: loss(x, checkpoint), (X,), order=2)


@pytest.mark.parametrize("memory", [None, 0])
def test_checkpoint_keeps_custom_rules(memory):
    steep = custom_vjp(lambda x: x * 1.0)
    steep.defvjp(lambda x: (steep(x), None), lambda _, d: (7 * d,))

    def f(x):
        for _ in range(2):
            x = steep(x) * root(x)
        return x

    def g(x):
        for _ in range(2):
            x = x * root(x)
        return x

    assert grad(checkpoint(checkpoint(f, memory)))(2.0) == pytest.approx((7 + 2 / 4) ** 2)
    assert grad(grad(checkpoint(g, memory)))(3.0) == pytest.approx(grad(grad(g))(3.0))


def test_backward_function_may_write_to_its_residuals_and_to_globals():
    squared, seen = custom_vjp(lambda x: x * x / 2), np.zeros(2)

    def backward(x, d):
        x[1:] *= d[1:]
        x[0] *= d[0]
        seen[:] = d[:2]
        return (x,)

    squared.defvjp(lambda x: (x * x / 2, x), backward)
    np.testing.assert_allclose(anfora.jacobian(squared, mode="reverse")(X), np.diag(X))
    assert grad(lambda x: 3 * squared(x)[1] + seen[1] * x[0])(X)[:2].tolist() == [0, 3 * X[1]]
    assert seen.tolist() == [0, 3]


def until_small(x):
    u, trips = x.copy(), 0
    while np.max(np.abs(u)) > 0.1:
        u[1:] = 0.97 * np.sin(u[1:]) + 0.01 * u[:-1]
        u[0] *= 0.9
        trips += 1
    return np.sum(u**2) * trips


def swapping(x):
    u, v = x.copy(), np.zeros(20)
    for _ in range(50):
        v[:] = np.sin(u) + v / 2
        u, v = v, u
    return u @ v


@pytest.mark.parametrize(
    ("function", "args"),
    [(heat_2d.objective, heat_2d.make_args("small")), (until_small, (X,)), (swapping, (X,))],
)
def test_memory_budget_changes_no_gradient(function, args):
    found = anfora.value_and_grad(checkpoint(function, memory=0))(*args)
    assert difference(found, anfora.value_and_grad(function)(*args)) is None


@pytest.fixture
def debug_nans():
    anfora.config.debug_nans = True
    yield
    anfora.config.debug_nans = None


def distance(x, floor):
    squares = np.sum(x**2)
    root = np.sqrt(squares)
    return np.log(root + floor)


def test_first_nan_names_its_line(debug_nans):
    first = distance.__code__.co_firstlineno
    for compiled, floor, what, line in [
        (jit, -1.0, "result of this log", 3),
        (grad, 1.0, "slope", 2),
    ]:
        with pytest.raises(FloatingPointError, match=what) as raised:
            compiled(distance)(0 * X, floor)
        assert raised.traceback[-1].lineno + 1 == first + line
    assert math.isnan(jit(distance)(X, math.nan))


def test_report_gives_the_size_of_the_tape():
    def decay(x):
        for _ in range(1000):
            x = np.tanh(x)
        return np.sum(x)

    assert "176 bytes per trip, 176,000 in all" in anfora.explain(grad(decay), X).html()
