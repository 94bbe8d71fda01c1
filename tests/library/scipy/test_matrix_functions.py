"""Roots, logarithms, powers and polar factors, above all where eigenvalues repeat."""

import mpmath
import numpy as np
import pytest
from scipy import linalg

import anfora
from tests.library.scipy.matrix_checks import assert_two_orders, normal, slow, weighted
from tests.support.harness import assert_same
from tests.support.releases import before, since
from tests.support.taylor import assert_derivative, by_grad, by_grad_of_grad, by_jvp_of_hvp

pytestmark = pytest.mark.filterwarnings("ignore:.*(singular|inaccurate)")

EYE, BASIS = np.eye(3), np.linalg.qr(normal(3, 3))[0]
DEFECTIVE = BASIS @ (2 * EYE + np.eye(3, k=1)) @ BASIS.T
ROTATION = linalg.expm(np.cross(EYE, [0.5, 1.0, 2.0]))
REGULAR = [EYE, DEFECTIVE, ROTATION, normal(3, 3) + 4 * EYE]
NEGATIVE = BASIS @ np.array([[1.0, 2, 1], [-1, 1, 3], [0, 0, -2]]) @ BASIS.T


@pytest.mark.parametrize("function", [linalg.sqrtm, pytest.param(linalg.logm, marks=slow)])
def test_real_function(function):
    assert_two_orders(lambda a: weighted(function(a)), *REGULAR)


@slow
def test_negative_eigenvalue_makes_the_root_complex():
    assert_two_orders(lambda a: weighted(linalg.sqrtm(a)), NEGATIVE, EYE)


@slow
@before("scipy", 1, 18, "`disp`")
@pytest.mark.usefixtures("open_world")
def test_root_with_its_error_estimate():
    def trace_of_root(a):
        root, error = linalg.sqrtm(a, disp=False)
        return np.trace(root.real if np.iscomplexobj(root) else root) + error

    with pytest.warns(DeprecationWarning, match="disp"):
        found = anfora.grad(trace_of_root)(np.diag([1.0, 4.0]))
    np.testing.assert_allclose(found, np.diag([0.5, 0.25]), atol=1e-15)


@slow
def test_logarithm_of_a_complex_matrix():
    points = [np.stack([EYE, EYE]), np.stack([DEFECTIVE, normal(3, 3)])]
    assert_derivative(lambda x: weighted(linalg.logm(x[0] + 1j * x[1])), by_grad, points)


@slow
@pytest.mark.parametrize("way", [by_grad_of_grad, by_jvp_of_hvp])
def test_root_in_other_modes(way):
    assert_derivative(lambda a: weighted(linalg.sqrtm(a)), way, REGULAR, radius=5e-2)


@slow
def test_power_in_the_matrix_and_the_exponent():
    def power(x):
        return weighted(linalg.fractional_matrix_power(x[:9].reshape(3, 3), x[9]))

    cases = [(EYE, 0.5), (np.diag([1.0, 2.0, 3.0]), 2.0), (DEFECTIVE, -1.3), (NEGATIVE, 0.4)]
    assert_derivative(power, by_grad, [np.append(a, t) for a, t in cases])


@slow
def test_power_to_second_order():
    assert_two_orders(
        lambda a: weighted(linalg.fractional_matrix_power(a + a.T, 0.3)), EYE, DEFECTIVE
    )


def test_whole_power_of_a_singular_matrix():
    assert_two_orders(lambda a: weighted(linalg.fractional_matrix_power(a, 2.0)), np.eye(3, k=1))


def test_logarithm_far_from_normal_has_every_digit():
    logarithm = anfora.jit(lambda a: linalg.logm(a))
    found = logarithm(np.array([[0.5, 1e12], [0.0, 3.0]]))
    corner = float(1e12 * mpmath.log(6) / 2.5)
    np.testing.assert_allclose(found, [[np.log(0.5), corner], [0, np.log(3)]], rtol=1e-13)


@slow
def test_half_turn():
    turn = np.array([[-1.0, -1e-16], [1e-16, -1.0]])
    assert_same(lambda a: linalg.logm(a), turn)


@slow
@since("scipy", 1, 16, "sqrtm of a stack")
def test_roots_of_a_stack():
    assert_same(lambda a: linalg.sqrtm(a), np.stack([ROTATION, NEGATIVE]).astype("f4"))


@slow
def test_values_at_a_singular_matrix():
    assert_same(lambda a: (linalg.sqrtm(a), linalg.logm(a)), np.diag([4.0, 0, 1, 0, 9]))


def test_singular_matrix_has_a_root_but_no_slope():
    def trace_of_root(a):
        return np.trace(linalg.sqrtm(a))

    gradient = anfora.grad(trace_of_root)
    with pytest.raises(anfora.CompileError, match="singular"):
        gradient(np.diag([1.0, 0.0, 4.0]))
    with pytest.raises(ValueError, match="no square root"):
        gradient(np.eye(3, k=1))


@pytest.mark.parametrize(
    ("side", "points"),
    [
        ("right", [EYE, ROTATION, NEGATIVE]),
        pytest.param("left", [np.eye(4, 2), normal(4, 2)], marks=slow),
        pytest.param("right", [np.eye(2, 4), normal(2, 4)], marks=slow),
    ],
)
def test_polar(side, points):
    assert_two_orders(lambda a: weighted(*linalg.polar(a, side)), *points)


@slow
def test_polar_of_a_complex_matrix():
    def factors(x):
        return weighted(*linalg.polar(x[0] + 1j * x[1]))

    assert_derivative(factors, by_grad, [np.stack([EYE, EYE]), normal(2, 3, 3)])
    with pytest.raises(anfora.CompileError, match="full rank"):
        anfora.grad(factors)(np.ones((2, 3, 3)))


@slow
def test_frechet_derivative_has_its_own():
    points = [normal(2, 3, 3), 3 * normal(2, 3, 3), np.zeros((2, 3, 3))]
    assert_derivative(lambda x: weighted(*linalg.expm_frechet(x[0], x[1])), by_grad, points)
