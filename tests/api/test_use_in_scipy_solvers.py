"""SciPy's solvers take the transforms as they come."""

import numpy as np
import pytest
from scipy import optimize
from scipy.integrate import solve_ivp

import anfora

TIMES = np.linspace(0, 4, 30)
LEVELS = 2.5 * np.exp(-1.3 * TIMES) + 0.5


def valley(x, steepness):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


value_and_slope = anfora.value_and_grad(valley)
CURVATURES = {"hess": anfora.hessian(valley), "hessp": anfora.hvp(valley)}


@pytest.mark.parametrize(
    ("method", "curvature"),
    [
        *((method, None) for method in ("BFGS", "L-BFGS-B", "SLSQP", "TNC")),
        *((method, "hess") for method in ("trust-exact", "trust-constr")),
        *((method, "hessp") for method in ("Newton-CG", "trust-krylov", "trust-constr")),
    ],
)
def test_minimize(method, curvature):
    options = {curvature: CURVATURES[curvature]} if curvature else {}
    found = optimize.minimize(value_and_slope, [0, 0, 0], (10,), method, True, tol=1e-12, **options)
    np.testing.assert_allclose(found.x, 1, atol=1e-5)


def decay(t, height, rate, floor):
    return height * np.exp(-rate * t) + floor


def residuals(params, times, *, levels):
    return decay(times, *params) - levels


def test_least_squares():
    functions = {"fun": anfora.jit(residuals), "jac": anfora.jacobian(residuals)}
    for method in ("trf", "lm"):
        found = optimize.least_squares(
            x0=[1, 1, 0], method=method, args=(TIMES,), kwargs={"levels": LEVELS}, **functions
        )
        np.testing.assert_allclose(found.x, [2.5, 1.3, 0.5])


def test_curve_fit():
    """It counts the parameters in the signature. The Jacobian is a tuple of columns."""
    columns = anfora.jacobian(decay, (1, 2, 3))
    found, _ = optimize.curve_fit(anfora.jit(decay), TIMES, LEVELS, jac=columns, col_deriv=True)
    np.testing.assert_allclose(found, [2.5, 1.3, 0.5])


def crossing(point, radius):
    x, y = point
    return [x * x + y * y - radius**2, y - x**3]


def test_root():
    found = optimize.root(
        anfora.jit(crossing), [2.0, 2.0], (2**0.5,), jac=anfora.jacobian(crossing)
    )
    np.testing.assert_allclose(found.x, 1)
    assert found.njev > 0


def reactions(t, amounts, fast):
    a, b, _ = amounts
    return [-a, a - fast * b, fast * b]


rates, rate_slopes = anfora.jit(reactions), anfora.jacobian(reactions, 1)


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_solve_ivp(method):
    options = {"args": (1e4,), "jac": rate_slopes, "rtol": 1e-8, "atol": 1e-12}
    found = solve_ivp(rates, (0, 1), [1, 0, 0], method, **options)
    a, b = np.exp(-1), np.exp(-1) / (1e4 - 1)
    np.testing.assert_allclose(found.y[:, -1], [a, b, 1 - a - b], 1e-6)
    assert found.njev > 0
