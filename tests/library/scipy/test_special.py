"""The derivatives of `scipy.special` where they are hard: tails, limits and special points."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import anfora
from anfora.ir.parser import parse
from anfora.ir.printer import to_text
from tests.support import exact
from tests.support.harness import assert_gradient
from tests.support.releases import since

inf, slow = np.inf, pytest.mark.slow


def columns(points):
    return tuple(np.array(points, float).T.copy())


def gradients(function, points):
    """For each point, the slope in each argument."""
    argnums = tuple(range(len(points[0])))
    return np.transpose(anfora.grad(lambda *x: np.sum(function(*x)), argnums)(*columns(points)))


def exact_slope(function, point, *positions):
    orders = [positions.count(n) for n in range(len(point))]
    with mp.workdps(50):
        return float(mp.re(mp.diff(function, [mp.mpf(x) for x in point], orders)))


def exact_gradients(function, points):
    return [[exact_slope(function, x, n) for n in range(len(x))] for x in points]


def gamma_tail(a, x):
    """`gammainc`, less 1 where that keeps its digits."""
    return exact.OPS["gammainc"](a, x) if x < a + 0.123 else -mp.gammainc(a, x, regularized=True)


def beta_tail(a, b, x):
    if x < a / (a + b) + 0.00123:
        return mp.betainc(a, b, 0, x, regularized=True)
    return -mp.betainc(b, a, 0, 1 - x, regularized=True)


def faddeeva(z):
    return mp.exp(-z * z) * mp.erfc(-1j * z)


def voigt(x, sigma, gamma):
    return faddeeva((x + 1j * gamma) / (sigma * mp.sqrt(2))).real / (sigma * mp.sqrt(2 * mp.pi))


def legendre_function(m, v):
    return lambda x: mp.legenp(v, m, x)


GAMMA_POINTS = [(2, 1e-30), (2, 500), (50, 2), (1e-5, 0.3), (1e-5, 4), (3, 3), (900.5, 950)]
BETA_POINTS = [(2, 3, 1e-40), (2, 30, 0.999), (1e-4, 2, 0.4), (300, 500, 0.1), (0.5, 900, 1e-3)]
ORDER_POINTS = [(0.5, 1e-8), (1.5, 2), (-2, 0.7), (-0.3, 5), (80, 3), (40, 600), (2, 45)]
HARD_POINTS = {
    "gammainc": (special.gammainc, gamma_tail, GAMMA_POINTS),
    "gammaincc": (special.gammaincc, lambda *x: -gamma_tail(*x), GAMMA_POINTS),
    "betainc": (special.betainc, beta_tail, BETA_POINTS),
    "betaincc": (special.betaincc, lambda *x: -beta_tail(*x), BETA_POINTS),
    "stdtr": (special.stdtr, exact.stdtr, [(3, -1e20), (0.5, 2), (30, -12), (1000, 1), (4, 1e-9)]),
    "kv": (special.kv, mp.besselk, ORDER_POINTS),
    "kve": (special.kve, lambda v, x: mp.besselk(v, x) * mp.exp(x), ORDER_POINTS),
    "iv": (special.iv, mp.besseli, ORDER_POINTS),
    "ive": (special.ive, lambda v, x: mp.besseli(v, x) * mp.exp(-x), ORDER_POINTS),
    "zeta": (special.zeta, mp.zeta, [(1.001, 1), (2, 1e-3), (40, 3), (3, 1e4)]),
    "poch": (special.poch, mp.rf, [(1e9, 0.5), (-2.3, 0.4), (-7.5, 3), (0.1, 20), (-200.5, 0.3)]),
    "voigt_profile": (
        special.voigt_profile,
        voigt,
        [(1, 1, 1), (1e4, 1, 0.1), (0.5, 1e-3, 2), (15, 1, 0), (1, 2, 0), (14, 1, 1)],
    ),
    "ellipkinc": (special.ellipkinc, mp.ellipf, [(1e-6, 0.5), (20, -5), (0.3, 4), (1.5, 0.9999)]),
    "ellipeinc": (special.ellipeinc, mp.ellipe, [(1e-6, 0.5), (20, -5), (0.3, 4), (1.5, 0.9999)]),
    "elliprj": (special.elliprj, mp.elliprj, [(1, 1, 1, 1), (1e-6, 3, 1e4, 3)]),
    "eval_jacobi": (
        lambda a, b, x: special.eval_jacobi(7, a, b, x),
        lambda a, b, x: mp.jacobi(7, a, b, x),
        [(0.5, -0.5, 0.3), (2, 3, 1), (0, 0, -3)],
    ),
}


@pytest.mark.parametrize(
    "name",
    [x if x in ("gammainc", "betainc", "kv") else pytest.param(x, marks=slow) for x in HARD_POINTS],
)
def test_slopes_are_relatively_accurate(name):
    function, oracle, points = HARD_POINTS[name]
    expected = exact_gradients(oracle, points)
    np.testing.assert_allclose(gradients(function, points), expected, rtol=1e-10)


@slow
@pytest.mark.parametrize("name", ["gammaincc", "betainc", "stdtr", "kv", "iv", "voigt_profile"])
def test_hessians_are_relatively_accurate(name):
    function, oracle, points = HARD_POINTS[name]
    hessian, axes = anfora.hessian(lambda x: function(*x)), range(len(points[0]))
    for point in points[1:4]:
        expected = [[exact_slope(oracle, point, i, j) for i in axes] for j in axes]
        np.testing.assert_allclose(hessian(np.array(point, float)), expected, rtol=1e-9)


def test_shapes_have_no_slope_at_the_ends():
    def ends(shapes):
        a, b = shapes
        beta = special.betainc(a, b, np.array([0.0, 1.0]))
        return np.sum(beta + special.gammaincc(a, np.array([0.0, inf])))

    np.testing.assert_array_equal(anfora.hessian(ends)(np.array([0.5, 1.0])), np.zeros((2, 2)))
    np.testing.assert_array_equal(anfora.grad(ends)(np.array([0.5, 1.0])), np.zeros(2))


def test_constant_shapes_cost_nothing():
    def tails(x):
        return special.gammainc(2.5, x) + special.betainc(2.0, 0.5, x) + special.stdtr(4.0, x)

    assert "fraction" not in anfora.explain(anfora.grad(tails), 0.3).ir("optimised")


@slow
@pytest.mark.parametrize(
    ("forward", "inverse", "points"),
    [
        (special.gammainc, special.gammaincinv, [(3, 1e-60), (0.5, 0.9)]),
        (special.gammaincc, special.gammainccinv, [(3, 1e-60), (0.5, 0.9)]),
        (special.betainc, special.betaincinv, [(2, 5, 1e-30), (0.5, 3, 0.9)]),
        (special.betaincc, special.betainccinv, [(2, 50, 1e-30), (0.5, 3, 0.9)]),
        (special.stdtr, special.stdtrit, [(3, 1e-30), (7, 0.5), (7, 0.9)]),
    ],
)
def test_inverses_obey_the_implicit_function_theorem(forward, inverse, points):
    slopes = gradients(forward, [(*x[:-1], inverse(*x)) for x in points])
    expected = np.c_[-slopes[:, :-1], np.ones(len(points))] / slopes[:, -1:]
    np.testing.assert_allclose(gradients(inverse, points), expected, rtol=1e-10)


def spherical(sign, n):
    """`spherical_jn` or `spherical_in`."""
    return lambda x: x**n * mp.hyp0f1(n + 1.5, sign * x * x / 4) / mp.fac2(2 * n + 1)


SMOOTH_POINTS = [
    (lambda x: special.gammainc(1, x), lambda x: 1 - mp.exp(-x), 0),
    (lambda x: special.gammainc(2, x), lambda x: 1 - mp.exp(-x) * (1 + x), 0),
    (lambda x: special.gammainc(3, x), lambda x: exact.OPS["gammainc"](3, x), 1e-17),
    (lambda x: special.betainc(1, 2, x), lambda x: 1 - (1 - x) ** 2, 0),
    (lambda x: special.betainc(2, 3, x), lambda x: exact.OPS["betainc"](2, 3, x), 1e-17),
    (lambda x: special.betainc(3, 2, x), lambda x: x**3 * (4 - 3 * x), 1),
    (lambda x: special.iv(0, x), lambda x: mp.besseli(0, x), 0),
    (lambda x: special.iv(1, x), lambda x: mp.besseli(1, x), 0),
    (lambda x: special.iv(2, x), lambda x: mp.besseli(2, x), 1e-17),
    (lambda x: special.iv(3, x), lambda x: mp.besseli(3, x), 0),
    (lambda x: special.spherical_jn(1, x), spherical(-1, 1), 0),
    (lambda x: special.spherical_in(2, x), spherical(1, 2), 0),
    (lambda x: special.jv(2, x * (1 + 2j)).imag, lambda x: mp.besselj(2, x * (1 + 2j)).imag, 0),
    (lambda x: special.sici(x)[0] + special.shichi(x)[0], lambda x: mp.si(x) + mp.shi(x), 0),
    (lambda x: special.poch(x, 3), lambda x: x * (x + 1) * (x + 2), -4),
    (lambda x: special.eval_legendre(2, x), lambda x: mp.legendre(2, x), 1),
    (lambda x: special.eval_legendre(-5.0, x), lambda x: mp.legendre(4, x), 0),
    (lambda x: special.eval_chebyt(4, x), lambda x: mp.chebyt(4, x), -1),
    (lambda x: special.eval_chebyu(-5, x), lambda x: -mp.chebyu(3, x), 1),
    (lambda x: special.eval_hermite(1, x), lambda x: 2 * x, 0),
    (lambda x: special.eval_laguerre(3, x), lambda x: mp.laguerre(3, 0, x), 0),
    (lambda x: special.lpmv(2, 3, x), lambda x: 15 * x * (1 - x * x), 1),
    (lambda x: special.lpmv(0, 2, x), lambda x: mp.legendre(2, x), -1),
    (lambda x: special.lpmv(-1, 2.5, x), legendre_function(-1, 2.5), 0),
    (lambda x: special.voigt_profile(1, x, 2), lambda x: voigt(1, abs(x), 2), 0),
    (lambda x: special.ellipj(2, x)[0], lambda x: mp.ellipfun("sn", 2, x), 0),
    (lambda x: special.ellipj(9, x)[2], lambda x: mp.ellipfun("dn", 9, x), 0.5),
    (lambda x: special.wofz(x + 1j).imag * x**4, lambda x: faddeeva(x + 1j).imag * x**4, 50),
    (lambda x: special.wofz(x - 8j).real, lambda x: faddeeva(x - 8j).real, 8),
    (lambda x: special.loggamma(x + 0.1j).real, lambda x: mp.loggamma(x + 0.1j).real, -3),
    pytest.param(
        lambda x: special.sph_harm_y(3, -1, x, 0.5).real,
        lambda x: mp.sin(x) * (5 * mp.cos(x) ** 2 - 1) * mp.cos(0.5) * mp.sqrt(21 / mp.pi) / 8,
        0,
        marks=since("scipy", 1, 15, "sph_harm_y"),
    ),
]


@slow
@pytest.mark.parametrize(("function", "oracle", "x"), SMOOTH_POINTS)
def test_three_orders_at_a_smooth_point(function, oracle, x):
    first = anfora.grad(function)

    def second(x):
        return anfora.jvp(first, (x,), (1.0,))[1]

    found = anfora.jit(lambda x: (first(x), *anfora.value_and_grad(second)(x)))(float(x))
    expected = exact.three_derivatives(lambda step: oracle(x + step))
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-11)


def test_a_shape_that_is_not_positive_has_no_slope():
    assert np.isnan(gradients(special.gammainc, [(0, 2), (-1, 2)])[:, 0]).all()


def test_single_precision_keeps_its_digits():
    slope = anfora.grad(lambda a: special.gammainc(a, a.dtype.type(510)))
    assert slope(np.float32(500)) == np.float32(slope(np.float64(500)))


def test_text_form_keeps_parts_and_derivatives():
    report = anfora.explain(anfora.grad(lambda a: special.gammainc(a, 2) * special.airy(a)[2]), 1.5)
    text = report.ir("optimised")
    assert "part=3" in text
    assert "derivatives=[0, 1, 0]" in text
    assert to_text(parse(text)).count("derivatives=[0, 1, 0]") == 1


def test_polynomial_objects_can_be_called(open_world):
    made_before = special.jacobi(30, 0.5, 2.0)

    def function(x):
        made = special.legendre(5)(x) + special.hermite(3, monic=True)(x[0]) + special.chebyu(0)(x)
        return np.sum(made + 0.01 * made_before(x) + special.legendre(4).deriv()(x))

    assert_gradient(function, lambda: (np.array([0.0, 0.4, 0.7]),))


def test_other_uses_of_polynomial_objects_are_refused(open_world):
    with pytest.raises(anfora.CompileError, match="can only be called"):
        anfora.grad(lambda x: (special.legendre(3) * x)(0.5))(2.0)


def test_binned_likelihood_of_beta_shapes():
    def likelihood(shapes):
        shares = np.diff(special.betainc(shapes[0], shapes[1], np.linspace(0, 1, 5)))
        return np.array([9.0, 14.0, 6.0, 1.0]) @ np.log(shares)

    assert_gradient(likelihood, lambda: (np.array([2.0, 3.5]),))


def test_scattering():
    def cross_sections(ka):
        n, x = np.arange(5), ka * np.array([1e-3, 0.5, 9.0, 70.0])
        j = special.spherical_jn(n, ka)
        sphere = np.sum((2 * n + 1) * np.abs(j / (j + 1j * special.spherical_yn(n, ka))) ** 2)
        cylinder = np.abs(special.jv(1, (1.5 + 0.1j) * ka) / special.hankel1(1, ka))
        return sphere + cylinder + np.sum((2 * special.j1(x) / x) ** 2)

    assert_gradient(cross_sections, lambda: (2.0,))
