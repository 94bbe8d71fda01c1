"""`scipy.interpolate` on the path of a derivative."""

import numpy as np
import pytest
from scipy import interpolate as si
from scipy.integrate import quad, solve_ivp
from scipy.optimize import brentq
from scipy.sparse.linalg import spsolve

import anfora
from tests.library.scipy.interpolants import (
    assert_higher_derivatives,
    assert_values_and_gradient,
    scored,
)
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
    return (si.interp1d(p[0], p[1:].T * [1, 1j], "quadratic", 0, bounds_error=False)(p[2]),)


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


def parametric_curve(p):
    tck, u = si.splprep([closed(p[0]), closed(p[1])], s=0, per=True)
    return *si.splev(p[2, :4] / 5, tck), u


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
    *slow(fitpack_curve, fitpack_tuples, parametric_curve, surface, cubic_grid),
]


@pytest.mark.parametrize("function", BUILT)
def test_built_from_differentiated_data(function):
    assert_values_and_gradient(function, DATA)


@pytest.mark.parametrize(
    "function", [periodic_cubic, *slow(cubic_spline, local_cubics, quadratic_table, surface)]
)
def test_forward_mode_and_second_order(function):
    assert_higher_derivatives(function, DATA)


def test_derivatives_at_the_knots_and_the_ends():
    def total(at):
        return np.sum(si.CubicSpline(X, Y)(at) + SMOOTHED(at, ext="const"))

    want = si.CubicSpline(X, Y)(X, 1) + SMOOTHED(X, 1)
    np.testing.assert_allclose(anfora.grad(total)(X), want, rtol=1e-12)


@pytest.mark.slow
def test_sizes_that_vary_between_calls():
    def values(y):
        return (si.CubicSpline(np.arange(len(y)), y)(AT),)

    compiled = anfora.grad(scored(values), has_aux=True)
    for size in (7, 5, 3, 2):
        assert_values_and_gradient(values, Y[:size], compiled=compiled)


def test_integral_of_a_tail_keeps_its_digits():
    x = np.linspace(0.0, 60.0, 121)
    spline, pieces = si.make_interp_spline(x, np.exp(-x)), si.CubicSpline(x, np.exp(-x))
    areas = anfora.value_and_grad(lambda a: spline.integrate(a, 60.0) + pieces.integrate(a, 60.0))
    np.testing.assert_allclose(areas(50.2)[0], 2 * pieces.integrate(50.2, 60.0), rtol=1e-12)


# Built beforehand

SMOOTHED = si.UnivariateSpline(X, Y, s=0.05)
PIECES = si.CubicSpline(X, np.array([Y, X]), 1, "clamped")
BASIS = si.make_interp_spline(X, Y, 2)
ON_GRID = si.RegularGridInterpolator((X, -X), Z, "cubic", False, None)
SHEET = si.RectBivariateSpline(X, X, Z, s=0.01)


class Material:
    def __init__(self):
        self.modulus = si.PchipInterpolator(X, Y)


def globals_and_attributes(at, material):
    own = material.modulus(at), material.modulus.derivative()(at[0])
    return *own, PIECES(at), PIECES.integrate(0.1, at[1]), si.splev(at, BASIS, 1)


def global_surfaces(at):
    return ON_GRID((at, -at), nu=(1, 0)), SHEET.ev(at[0], at[1]), SHEET.integral(0, at[1], 1, 2)


def smoothed_constants(at):
    return si.UnivariateSpline(X, Y, s=0.1)(at), si.splev(at, si.splrep(X, Y, s=0.1))


def in_a_loop(at):
    y = at[0]
    for _ in range(5):
        y = y + 0.1 * BASIS(y)
    return (y,)


def test_globals_and_attributes():
    assert_values_and_gradient(globals_and_attributes, AT, Material())


@pytest.mark.parametrize("function", [smoothed_constants, *slow(global_surfaces, in_a_loop)])
def test_built_from_constants(function):
    assert_values_and_gradient(function, AT)


def called(at, interpolant):
    return (interpolant(at),)


@pytest.mark.slow
@pytest.mark.parametrize(
    "interpolants",
    [
        [si.interp1d(X, Y, k, bounds_error=False) for k in ("linear", "previous", "cubic", 2)],
        [
            si.make_interp_spline(X, closed(Y), k, bc_type=bc)
            for k, bc in [(3, "periodic"), (1, None)]
        ],
        [si.PPoly(Z[:n, :6], x, e) for n, x, e in [(3, X, True), (2, X[::-1], False)]],
        [si.RegularGridInterpolator([X], Y, x, False) for x in ("linear", "nearest", "cubic")],
    ],
    ids=lambda x: type(x[0]).__name__,
)
def test_one_line_meets_unlike_objects(interpolants):
    compiled = anfora.grad(scored(called), has_aux=True)
    for interpolant in (*interpolants, interpolants[0]):
        assert_values_and_gradient(called, AT, interpolant, compiled=compiled)


def test_each_call_reads_the_object_again():
    spline, compiled = si.Akima1DInterpolator(X, Y), anfora.grad(scored(called), has_aux=True)
    assert_values_and_gradient(called, AT, spline, compiled=compiled)
    spline.c[1] *= 2
    spline.extrapolate = True
    assert_values_and_gradient(called, AT, spline, compiled=compiled)


def test_later_writes_to_shared_data_are_seen():
    def values(y):
        y = y * 2
        shares, copies = si.RegularGridInterpolator([X], y), si.interp1d(X, y)
        y[1] = y[2] ** 2
        return shares(AT[:2]), copies(AT[:2])

    assert_values_and_gradient(values, Y)


@pytest.mark.slow
def test_in_solvers():
    def values(p):
        own = si.CubicSpline(X, Y * p[0])
        path = solve_ivp(lambda t, y: BASIS(y) * own(t), (0, 1), p[1:2], rtol=1e-11, atol=1e-11)
        return path.y[:, -1], quad(own, 0.1, 0.6)[0], brentq(own, 1.0, 2.5)

    assert_gradient(lambda p: scored(values)(p)[0], lambda: (AT[:2],))


# What CPython does, and what is an error


def test_cpython_gets_a_real_object():
    def with_roots(y):
        roots = si.CubicSpline(X, Y).roots()
        return y[0] * roots, y[1] * si.UnivariateSpline(X, Y, s=0).derivatives(1.0)

    assert_values_and_gradient(with_roots, Y)


@pytest.mark.slow
def test_returned_objects_are_real():
    def built(y):
        table = si.interp1d(X[::-1], y, "previous", fill_value="extrapolate")
        return table, si.RegularGridInterpolator([X[::-1]], y, "nearest", False, 2.0)

    _, objects = anfora.grad(lambda y: (y[0], built(anfora.stop_gradient(y))), has_aux=True)(Y)
    for got, want in zip(objects, built(Y), strict=True):
        assert type(got) is type(want)
        np.testing.assert_array_equal(got(AT), want(AT))


@pytest.mark.parametrize(
    "function",
    [
        lambda y: si.UnivariateSpline(X, y)(1.0),
        lambda y: si.splev(1.0, si.splrep(X, y, s=0.1)),
        lambda y: si.RectBivariateSpline(X, X, Z * y, s=0.1).ev(1.0, 1.0),
        lambda y: si.PPoly(Z[:2, :6] * y[0], X).roots()[0],
        lambda y: si.RegularGridInterpolator([X], y, "pchip")([1.0])[0],
    ],
)
def test_what_has_no_derivative_is_refused(function):
    with pytest.raises(anfora.CompileError, match="test_interpolate"):
        anfora.grad(function)(Y)


@pytest.mark.parametrize(
    "function",
    [
        lambda y: si.interp1d(X, y, "nearest")(5.1),
        lambda y: si.CubicHermiteSpline(y, X, X)(1.0),
        lambda y: si.CubicSpline(X, y[:3])(1.0),
        lambda y: si.BSpline(X, y, 3)(1.0),
        lambda y: si.RegularGridInterpolator([X], y)([np.nan])[0],
        lambda y: BASIS.derivative()(y[0]) + SMOOTHED(y[3], ext="raise"),
    ],
)
def test_bad_input_raises_as_in_scipy(function):
    for version in (function, anfora.grad(function)):
        with pytest.raises(ValueError):
            version(Y)


# Whole programs

GRID = np.linspace(0.0, 5.0, 21)
TABLE = si.interp1d(GRID, np.exp(-GRID), kind="cubic")
AXIS = np.arange(12.0)
IMAGE = np.sin(AXIS[:, None] / 3) * np.cos(AXIS / 4)


def spline_fit(knots):
    spline = si.CubicSpline(np.linspace(0.0, 5.0, 6), knots)
    return np.sum((spline(GRID) - np.sin(GRID)) ** 2)


def table_lookup(x):
    return np.sum(TABLE(x) ** 2)


def warped_brightness(affine):
    sample = si.RegularGridInterpolator((AXIS, AXIS), IMAGE)
    return np.sum(sample(np.array([[1.0, 2], [4, 3], [7, 8]]) @ affine[:2] + affine[2]) ** 2)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (spline_fit, np.linspace(0.3, -0.8, 6) ** 2),
        (table_lookup, np.array([0.3, 1.7, 3.1])),
        (warped_brightness, np.array([[1.0, 0.1], [0.0, 0.9], [0.33, 0.21]])),
    ],
)
def test_program(function, x):
    assert_gradient(function, lambda: (x,))
