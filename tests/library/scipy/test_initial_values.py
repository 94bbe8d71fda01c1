"""`solve_ivp` and `odeint`: SciPy's results, and the derivatives of the exact solution."""

import numpy as np
import pytest
import scipy.integrate
from scipy.integrate import ODEintWarning, odeint, solve_ivp

import anfora
from tests.library.scipy.solver_checks import assert_first_order, assert_forward_and_second_order
from tests.support.harness import assert_gradient, assert_same_outcome, copies_of

slow = pytest.mark.slow
TIGHT = {"rtol": 1e-9, "atol": 1e-11}
TIMES = np.linspace(0.0, 3.0, 7)


def methods(*quick):
    names = "RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"
    params = [pytest.param(name, marks=() if name in quick else slow) for name in names]
    return pytest.mark.parametrize("method", params)


def van_der_pol(t, y, damping):
    return [y[1], damping * (1 - y[0] ** 2) * y[1] - y[0]]


@pytest.mark.usefixtures("open_world")
@pytest.mark.parametrize(
    "method", ["RK45", *(pytest.param(x, marks=slow) for x in ("RK23", "DOP853", "Radau", "BDF"))]
)
def test_takes_scipys_steps(method):
    """SciPy gets the exact Jacobian, which Anfora derives."""

    def solved(damping, end, **options):
        problem = van_der_pol, (0, end), [2, 0], method
        return solve_ivp(*problem, dense_output=True, args=(damping,), **options)

    def jacobian(t, y, damping):
        return [[0, 1], [-2 * damping * y[0] * y[1] - 1, damping * (1 - y[0] ** 2)]]

    compiled, options = anfora.jit(solved), {"jac": jacobian} if method in ("Radau", "BDF") else {}
    for args in (0.5, 9.0), (30.0, 40.0), (0.3, -0.5):
        got, want = compiled(*args), solved(*args, **options)
        assert type(got) is type(want) and got.keys() == want.keys()
        assert (got.status, got.message, got.success) == (want.status, want.message, want.success)
        np.testing.assert_allclose(got.t, want.t, 1e-5)
        np.testing.assert_allclose(got.y, want.y, atol=1e-4)
        assert (got.nfev, got.nlu) == (want.nfev, want.nlu)
        between = np.linspace(0, args[1], 11)
        np.testing.assert_allclose(got.sol(between), want.sol(between), atol=1e-5)


def relaxation(method):
    """It has a rate that is captured, an argument, a start, and times that all move."""

    def function(p):
        def rate(t, y, level):
            return p[0] * (level * t - y)

        times = p[3] + TIMES * p[4]
        span = p[3], times[-1]
        found = solve_ivp(rate, span, [p[2]], method, times, args=(p[1],), **TIGHT)
        return np.sum(found.y[0] ** 2 * found.t)

    return function


def exact_relaxation(p):
    t = p[3] + TIMES * p[4]
    y = p[1] * (t - 1 / p[0]) + (p[2] - p[1] * (p[3] - 1 / p[0])) * np.exp(-p[0] * (t - p[3]))
    return np.sum(y**2 * t)


@methods("RK45")
def test_gradient(method):
    assert_first_order(relaxation(method), exact_relaxation, [2.0, 0.7, 1.5, 0.2, 0.9])


@methods()
def test_forward_mode_and_second_order(method):
    assert_forward_and_second_order(relaxation(method), exact_relaxation, [2.0, 0.7, 1.5, 0.2, 0.9])


@methods("RK45")
def test_a_state_at_rest_has_derivatives_that_move(method):
    def function(p):
        def rate(t, y):
            return p[0] * np.cos(7 * t) - p[1] * y

        return solve_ivp(rate, (0, 20), [0.0], method, **TIGHT).y[0, -1]

    def exact(p):
        settled = p[1] * np.cos(140) + 7 * np.sin(140) - p[1] * np.exp(-20 * p[1])
        return p[0] * settled / (p[1] ** 2 + 49)

    assert_first_order(function, exact, [0.0, 0.3], 1e-5)


@slow
def test_a_state_at_rest_to_first_order_has_a_second_derivative():
    def function(a):
        return solve_ivp(lambda t, y: a * a * np.cos(7 * t) + 0 * y, (0, 20), [0.0], **TIGHT).y[
            0, -1
        ]

    assert anfora.hessian(function)(0.0) == pytest.approx(2 * np.sin(140) / 7, 1e-6)


def landing(method):
    def function(p):
        def ground(t, y):
            return y[0] - p[2]

        def apex(t, y):
            return y[1]

        ground.terminal, ground.direction = True, -1
        events = ground, apex
        found = solve_ivp(lambda t, y: [y[1], -p[0]], (0, 50), [1.0, p[1]], method, events=events)
        at_events = found.t_events[0][0] + found.y_events[1][0, 0] * found.t_events[1][0]
        return at_events + found.t[-1] * found.y[1, -1]

    return function


def exact_landing(p):
    speed = np.sqrt(p[1] ** 2 + 2 * p[0] * (1 - p[2]))
    time = (p[1] + speed) / p[0]
    return time + (1 + p[1] ** 2 / (2 * p[0])) * p[1] / p[0] - time * speed


@pytest.mark.parametrize("method", ["RK45", pytest.param("Radau", marks=slow)])
def test_events(method):
    assert_first_order(landing(method), exact_landing, [9.8, 4.0, 0.3])


@slow
def test_events_to_second_order():
    assert_forward_and_second_order(landing("RK45"), exact_landing, [9.8, 4.0, 0.3])


def crossing(t, y, damping):
    return y[0]


crossing.terminal = 3


@slow
@pytest.mark.usefixtures("open_world")
def test_repeated_events():
    def solved(damping, end):
        times = np.linspace(0, end, 30)
        options = {"t_eval": times, "events": crossing, "args": (damping,)}
        return dict(solve_ivp(van_der_pol, (0, end), [2.0, 0.0], **options))

    compiled = anfora.jit(solved)
    for end in 0.5, 6.0, 20.0:
        assert_same_outcome(solved, copies_of(0.5, end), compiled)


def test_method_given_as_a_class():
    def final(k):
        return solve_ivp(lambda t, y: -k * y, (0, 1), [1.0], scipy.integrate.RK23, **TIGHT).y[0, -1]

    assert anfora.grad(final)(0.5) == pytest.approx(-np.exp(-0.5), 1e-6)


def test_dense_output():
    def function(p):
        found = solve_ivp(lambda t, y: -p[0] * y, (0, 3), [p[1]], dense_output=True, **TIGHT)
        return found.sol(p[2])[0] + np.sum(found.sol(TIMES))

    def exact(p):
        return p[1] * (np.exp(-p[0] * p[2]) + np.sum(np.exp(-p[0] * TIMES)))

    assert_first_order(function, exact, [0.8, 2.0, 1.3])


@slow
def test_complex_state():
    def function(p):
        found = solve_ivp(lambda t, y: (1j * p[0] - p[1]) * y, (0, 2), [1 + 0j], "DOP853", **TIGHT)
        return found.y[0, -1].real

    assert_first_order(function, lambda p: np.exp(-2 * p[1]) * np.cos(2 * p[0]), [3.0, 0.2])


def robertson(t, y, k):
    fast, slow_ = k[1] * y[1] ** 2, k[0] * y[0] - k[2] * y[1] * y[2]
    return np.array([-slow_, slow_ - fast, fast])


def robertson_jacobian(t, y, k):
    first = [-k[0], k[2] * y[2], k[2] * y[1]]
    return [first, [k[0], -first[1] - 2 * k[1] * y[1], -first[2]], [0, 2 * k[1] * y[1], 0]]


@slow
@pytest.mark.parametrize(("method", "jac"), [("Radau", robertson_jacobian), ("LSODA", None)])
def test_stiff_kinetics(method, jac):
    def function(logs):
        options = {"args": (np.exp(logs),), "jac": jac, "rtol": 1e-10, "atol": 1e-14}
        found = solve_ivp(robertson, (0, 1e4), [1, 0, 0], method, [1.0, 100.0, 1e4], **options)
        return np.sum(np.log(found.y))

    assert_gradient(function, copies_of(np.log([0.04, 3e7, 1e4])))


def test_a_failed_solve_has_a_status_and_no_derivative():
    def function(a, is_careful):
        found = solve_ivp(lambda t, y: a * y * y, (0, 2), [1.0], **TIGHT)
        return a if is_careful and not found.success else found.y[0, -1]

    compiled = anfora.value_and_grad(function)
    assert compiled(0.25, False) == pytest.approx((2.0, 8.0))
    assert compiled(1.0, True) == (1.0, 1.0)
    with pytest.raises(anfora.CompileError, match="did not converge"):
        compiled(1.0, False)


def test_bad_arguments_raise_as_in_scipy():
    def function(y0, times, atol):
        return solve_ivp(lambda t, y: -y, (0, 1), y0, t_eval=times, atol=atol).y

    compiled, y0 = anfora.jit(function), np.ones(2)
    for args in [
        *((y0, np.array(times), 1e-6) for times in ([0, 0.5], [0.5, 2], [0.5, 0.5])),
        *((y0 * np.inf, np.array([0, 0.5]), 1e-6), (y0, np.array([0, 0.5]), -1.0)),
    ]:
        assert_same_outcome(function, copies_of(*args), compiled)


@pytest.mark.usefixtures("open_world")
def test_a_rate_with_effects_runs_under_scipy_or_is_refused():
    def function(k):
        seen = []

        def rate(t, y):
            seen.append(t)
            return -k * y

        return solve_ivp(rate, (0, 1), [1.0]).y[0, -1] * len(seen)

    assert anfora.jit(function)(0.5) == function(0.5)
    with pytest.raises(anfora.CompileError, match="may have an effect here"):
        anfora.grad(function)(0.5)


def decay_chain(y, t, fast):
    return [-fast * y[0], fast * y[0] - y[1]]


@slow
@pytest.mark.usefixtures("open_world")
def test_odeint_on_a_problem_that_may_be_stiff():
    def function(p):
        return np.sum(odeint(decay_chain, [p[1], 0.0], TIMES, args=(p[0],))[1:, 1] ** 2)

    def exact(p):
        t = TIMES[1:]
        return np.sum((p[1] * p[0] / (p[0] - 1) * (np.exp(-t) - np.exp(-p[0] * t))) ** 2)

    compiled = anfora.value_and_grad(function)
    for fast in 3.0, 1e7:
        value, gradient = compiled(p := np.array([fast, 2.0]))
        assert value == pytest.approx(exact(p), 1e-6)
        assert gradient[1] == pytest.approx(value, 1e-6)
        assert gradient[0] == pytest.approx(
            exact(p + np.array([1e-20j, 0])).imag * 1e20, 1e-5, 1e-9
        )


@slow
def test_odeint_with_odd_times_and_a_failure():
    def function(times):
        return odeint(lambda t, y: y * y, 1.0, times, tfirst=True)

    compiled = anfora.jit(function)
    for times in [0.0, 0, 0], [0, -1.0, -1], [0, 0.5, 0.6]:
        np.testing.assert_allclose(compiled(np.array(times))[:, 0], 1 / (1 - np.array(times)), 1e-6)
    with pytest.raises(ValueError, match="monotonically"):
        compiled(np.array([0, 0.5, 0.2]))
    with pytest.warns(ODEintWarning):
        assert np.isnan(compiled(np.array([0, 0.5, 2.0]))[2])
