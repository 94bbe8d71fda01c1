"""`scipy.interpolate` on the path of a derivative."""

import numpy as np
import pytest
from scipy import interpolate as si
from scipy.sparse.linalg import spsolve

import anfora
from tests.library.scipy.interpolants import assert_higher_derivatives, assert_values_and_gradient
from tests.support.harness import assert_gradient

pytestmark = pytest.mark.usefixtures("open_world")

X = np.array([0.0, 0.7, 1.5, 2.1, 3.0, 4.2, 5.0])
Y = np.array([0.3, 1.1, 1.4, -0.2, -0.9, 0.5, 0.6])
AT = np.array([0.2, 1.2, 2.4, 4.9, -0.5, 5.6, 3.3])
"""Two of these lie outside."""
DATA = np.array([X, Y, AT])
SHUFFLE = np.array([3, 0, 6, 2, 5, 1, 4])
KNOTS = np.array([0.0, 0.0, 0.0, 0.0, 1.2, 3.1, 5.0, 5.0, 5.0, 5.0]) * 1.1 - 0.2
Z = np.sin(X[:, None] + 2 * Y)


def slow(*functions):
    return [pytest.param(function, marks=pytest.mark.slow) for function in functions]


def closed(y):
    return np.append(y[:-1], y[0])


# Built from differentiated data


def cubic_spline(p):
    s = si.CubicSpline(p[0], p[1])
    return s(p[2]), s(p[2, 0], 2), s.derivative()(1.0), s.integrate(p[2, 3], p[2, 0]), s.c, s.x


def cubic_spline_ends(p):
    x, y, at = p
    s = si.CubicSpline(x, np.array([y, y * y]), -1, ((1, at[:2]), "natural"), False)
    parabola, line = si.CubicSpline(x[:3], y[:3]), si.CubicSpline(x[:2], y[:2])
    return s(at[:6].reshape(2, 3)), s.antiderivative(2)(at[0]), parabola.c, line(at[0])


def periodic_cubic(p):
    s = si.CubicSpline(p[0], closed(p[1]), bc_type="periodic")
    return s(p[2]), s.integrate(-7 * p[2, 1], p[2, 5])


def local_cubics(p):
    x, y, at = p
    akima = si.Akima1DInterpolator(x, y, method="makima")
    return si.PchipInterpolator(x, y)(at), akima(at), si.CubicHermiteSpline(x, y * 1j, at).c


def descending_polynomials(p):
    s = si.PPoly(p[1:, :6], p[0, ::-1])
    return s(p[2]), s.integrate(p[2, 0], p[2, 3])


def linear_tables(p):
    x, y, at = p
    shuffled = si.interp1d(x[SHUFFLE], y[SHUFFLE], bounds_error=False, fill_value=(y[1], 2))
    return shuffled(at), si.interp1d(x, p[1:], fill_value="extrapolate")(at), shuffled.x


def stepped_tables(p):
    options = {"fill_value": "extrapolate", "assume_sorted": True}
    kinds = "nearest", "nearest-up", "previous", "next", "zero"
    at = np.array([-1.0, 0.0, 0.35, 0.7, 5.0, 6.0, np.nan])
    return tuple([si.interp1d(X, p[1], kind, **options)(at) for kind in kinds])


def quadratic_table(p):
    return (si.interp1d(p[0], p[1:].T, "quadratic", 0, bounds_error=False)(p[2]),)


def b_spline(p):
    s = si.BSpline(KNOTS + 0.01 * np.arange(10) * p[0, 1], p[1], 3)
    return s(p[2]), s(p[2, 0], 1), s.derivative(2).c, s.integrate(p[2, 0], 9.0, False)


def natural_b_spline(p):
    return (si.make_interp_spline(p[0], p[1], bc_type=("natural", [(1, p[2, 0])]))(p[2]),)


def periodic_b_spline(p):
    s = si.make_interp_spline(p[0], closed(p[1]), 2, bc_type="periodic")
    return s(p[2]), s.t


def least_squares(p):
    return (si.make_lsq_spline(p[0], p[1], KNOTS[1:-1], 2, 2 + p[2]).c,)


def fitpack_curve(p):
    s = si.InterpolatedUnivariateSpline(p[0], p[1], ext="const")
    return s(p[2]), s.derivative()(p[2, 0]), s.integral(p[2, 0], 7.0), s.get_coeffs()


def fitpack_tuples(p):
    return *si.splrep(p[0], p[1], k=2)[:2], si.splrep(X, p[1], k=1, t=p[2, 1:3])[1]


def surface(p):
    s = si.RectBivariateSpline(p[0], X, Z * p[1], kx=2, ky=1)
    return s(p[2, :4], p[2, 1]), s.ev(p[2], 1.0, dx=1)


def linear_grid(p):
    x, y, at = p
    s = si.RegularGridInterpolator((x, -X), Z[..., None] * y[:2], "linear", False, y[0])
    return s((at, -at[::-1])), s([at[0], -1.0]), s((at[1], -2.0), "nearest")


def cubic_grid(p):
    s = si.RegularGridInterpolator((p[0], X), Z * p[1], "cubic", solver=spsolve)
    return (s(p[2, :4].reshape(2, 2)),)


BUILT = [
    *(cubic_spline, local_cubics, linear_tables, b_spline, linear_grid),
    *slow(cubic_spline_ends, periodic_cubic, descending_polynomials, stepped_tables),
    *slow(quadratic_table, natural_b_spline, periodic_b_spline, least_squares),
    *slow(fitpack_curve, fitpack_tuples, surface, cubic_grid),
]


@pytest.mark.parametrize("function", BUILT)
def test_built_from_differentiated_data(function):
    assert_values_and_gradient(function, DATA)
