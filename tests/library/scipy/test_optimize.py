"""Roots, minima and fits as inner problems, against closed forms."""

import numpy as np
import pytest
from scipy import optimize
from scipy.integrate import quad, solve_ivp

import anfora
from tests.library.scipy.solver_checks import assert_first_order, assert_forward_and_second_order
from tests.support.harness import assert_same_outcome, copies_of

pytestmark = pytest.mark.usefixtures("open_world")
slow = pytest.mark.slow
TIGHT = {"rtol": 1e-9, "atol": 1e-11}
X = np.linspace(0.5, 2.0, 6)


def cubic(x, a, b):
    return a * x**3 - b


def cube_root(p):
    return (p[1] / p[0]) ** (1 / 3)


def circle(x, p):
    return [x[0] ** 2 + x[1] ** 2 - p[0] ** 2, x[1] - p[1] * x[0]]


def on_circle(p):
    return p[0] * (1 + 2 * p[1]) / np.sqrt(1 + p[1] ** 2)


def bowl(x, p):
    return np.exp(x[0]) - p[0] * x[0] + (x[1] - p[1] * x[0]) ** 2


def in_bowl(found):
    return found.x[0] + 2 * found.x[1] + 3 * found["fun"]


def exact_bowl(p):
    return np.log(p[0]) * (1 + 2 * p[1]) + 3 * p[0] * (1 - np.log(p[0]))


def growth(x, rate):
    return np.exp(rate) * x


def exact_fit(p):
    return np.log(np.sum(X * (p[0] + p[1] * X**2)) / np.sum(X * X))


def exact_cost(p):
    return 0.5 * np.sum((np.exp(exact_fit(p)) * X - p[0] - p[1] * X**2) ** 2)


def least_squares(p):
    options = {"xtol": 1e-14, "ftol": 1e-14, "gtol": 1e-14, "jac": "3-point"}
    found = optimize.least_squares(lambda x: growth(X, x[0]) - p[0] - p[1] * X**2, [0.0], **options)
    return found.x[0] + found.cost + np.sum(found.fun**2)


def bounded_scalar(p):
    options = {"method": "bounded", "options": {"xatol": 1e-12}}
    found = optimize.minimize_scalar(lambda x: (x - p[0]) ** 2, bounds=(0, p[1]), **options)
    return found.x + found.fun


CASES = {
    "brentq": (lambda p: optimize.brentq(lambda x: cubic(x, p[0], p[1]), 0, 3), cube_root),
    "brenth": (lambda p: optimize.brenth(cubic, 0, 3, args=(p[0], p[1])), cube_root),
    "bisect": (lambda p: optimize.bisect(cubic, 0, 3, args=(p[0], p[1])), cube_root),
    "ridder": (lambda p: optimize.ridder(cubic, 0, 3, args=(p[0], p[1])), cube_root),
    "secant": (lambda p: optimize.newton(cubic, 1.0, args=(p[0], p[1])), cube_root),
    "newton_on_arrays": (
        lambda p: np.sum(optimize.newton(lambda x: cubic(x, p[0], p[1] * X), np.ones(6))),
        lambda p: cube_root(p) * np.sum(X ** (1 / 3)),
    ),
    "root_scalar": (
        lambda p: optimize.root_scalar(cubic, (p[0], p[1]), bracket=[0, 3]).root,
        cube_root,
    ),
    "root_scalar_from_a_start": (
        lambda p: optimize.root_scalar(cubic, (p[0], p[1]), x0=1.0, x1=1.1).root,
        cube_root,
    ),
    "fsolve": (lambda p: optimize.fsolve(circle, [1.0, 1.0], args=(p,)) @ [1, 2], on_circle),
    "root": (lambda p: optimize.root(lambda x: circle(x, p), [1.0, 1.0]).x @ [1, 2], on_circle),
    "fixed_point": (
        lambda p: optimize.fixed_point(lambda x: np.sqrt(p[0] + p[1] * x), 1.0) * 1,
        lambda p: p[1] / 2 + np.sqrt(p[1] ** 2 / 4 + p[0]),
    ),
    "minimize": (
        lambda p: in_bowl(optimize.minimize(bowl, [0.0, 0.0], (p,), jac="3-point", tol=1e-10)),
        exact_bowl,
    ),
    "minimize_at_a_bound": (
        lambda p: in_bowl(
            optimize.minimize(
                bowl, [0.0, 0.0], (p,), "L-BFGS-B", bounds=[(None, p[1] / 4), (-9, 9)], tol=1e-14
            )
        ),
        lambda p: p[1] / 4 * (1 + 2 * p[1]) + 3 * (np.exp(p[1] / 4) - p[0] * p[1] / 4),
    ),
    "minimize_scalar": (
        lambda p: optimize.minimize_scalar(lambda x: p[1] * np.exp(x) - p[0] * x).x,
        lambda p: np.log(p[0] / p[1]),
    ),
    "minimize_scalar_at_a_bound": (bounded_scalar, lambda p: p[1] + (p[1] - p[0]) ** 2),
    "least_squares": (least_squares, lambda p: exact_fit(p) + 3 * exact_cost(p)),
    "curve_fit": (lambda p: optimize.curve_fit(growth, X, p[0] + p[1] * X**2)[0][0], exact_fit),
    "root_of_an_integral": (
        lambda p: optimize.brentq(lambda x: quad(lambda t: 3 * p[0] * t * t, 0, x)[0] - p[1], 0, 3),
        cube_root,
    ),
    "shooting": (
        lambda p: optimize.brentq(
            lambda y0: solve_ivp(lambda t, y: p[0] * y, (0, 1), [y0], **TIGHT).y[0, -1] - p[1],
            0.01,
            3,
        ),
        lambda p: p[1] * np.exp(-p[0]),
    ),
}
QUICK = "brentq", "secant", "fsolve", "minimize_at_a_bound", "least_squares"
POINT = [2.0, 0.7]


@pytest.mark.parametrize("name", [pytest.param(x, marks=() if x in QUICK else slow) for x in CASES])
def test_gradient(name):
    assert_first_order(*CASES[name], POINT)


@pytest.mark.parametrize(
    "name",
    ["brentq", *(pytest.param(x, marks=slow) for x in ("fsolve", "minimize", "least_squares"))],
)
def test_forward_mode_and_second_order(name):
    assert_forward_and_second_order(*CASES[name], POINT)


def test_third_order():
    def root(b):
        return optimize.brentq(cubic, 0, 3, args=(1.0, b))

    third = anfora.grad(anfora.grad(anfora.grad(root)))(2.0)
    assert third == pytest.approx(10 / 27 * 2 ** (-8 / 3))


@pytest.mark.parametrize("search", [optimize.brentq, optimize.brenth, optimize.bisect])
def test_bracketing_reports_as_scipy_does(search):
    def function(b, most, disp):
        return search(lambda x: np.sqrt(x + b) - 2, 0, 9, maxiter=most, full_output=True, disp=disp)

    compiled = anfora.jit(function)
    for args in (1.3, 100, True), (1.3, 3, False), (1.3, 3, True), (5.0, 9, True), (-1.0, 9, True):
        assert_same_outcome(function, copies_of(*args), compiled)


@pytest.mark.parametrize("slopes", [0, 1, 2])
def test_newton_reports_as_scipy_does(slopes):
    def function(b, start, most):
        first, second = (lambda x: 3 * x * x) if slopes else None, lambda x: 6 * x
        options = {"fprime2": second if slopes > 1 else None, "maxiter": most, "full_output": True}
        return optimize.newton(lambda x: x**3 - b, start, first, **options)

    compiled = anfora.jit(function)
    for args in (2.0, 1.0, 50), (2.0, 1.0, 2), (8.0, 2.0, 50), (2.0, 0.0, 50):
        assert_same_outcome(function, copies_of(*args), compiled)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda a: optimize.brentq(cubic, 0, 3, (1.0, a), maxiter=2, disp=False), "converge"),
        (lambda a: optimize.brentq(lambda x: x - a + np.sign(x - 1), 0, 3), "jumps"),
        (lambda a: optimize.fsolve(lambda x: x * x + a, 1.0)[0], "converge"),
        (lambda a: optimize.minimize(lambda x: (x[0] - a) ** 2, [0.0]).hess_inv[0, 0], "hess_inv"),
        (lambda a: optimize.curve_fit(growth, X, a + X**2, [0.0])[1][0, 0], "covariance"),
    ],
)
def test_what_has_no_derivative_says_so(function, cause):
    with pytest.raises(anfora.CompileError, match=cause):
        anfora.grad(function)(1.2)


def test_a_result_leaves_as_scipys_own():
    def function(p):
        found = optimize.minimize(bowl, [0.0, 0.0], (p,))
        return found.fun, found

    _, found = anfora.grad(function, has_aux=True)(p := np.array(POINT))
    expected = function(p)[1]
    assert type(found) is optimize.OptimizeResult
    np.testing.assert_equal(dict(found), dict(expected))


def test_a_function_that_leaves_its_point_in_an_array_is_refused():
    """What it left would lack the derivative of the root."""

    def function(a):
        last = np.zeros(1)

        def residual(x):
            last[0] = a * x
            return x * x - a

        optimize.brentq(residual, 0, 3)
        return last[0]

    with pytest.raises(anfora.CompileError, match="may have an effect here"):
        anfora.grad(function)(2.0)
