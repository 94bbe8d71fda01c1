"""NumPy's polynomials, matrices and vectorized functions on the path of a derivative."""

import numpy as np
import pytest
from numpy.polynomial import Chebyshev, Hermite, HermiteE, Laguerre, Legendre, Polynomial

import anfora
from tests.library.test_rows import line_of
from tests.support.compare import difference, gradient_difference
from tests.support.marks import quick_one_in

pytestmark = [
    pytest.mark.usefixtures("open_world"),
    pytest.mark.filterwarnings("ignore::PendingDeprecationWarning"),
]

SERIES = Chebyshev, Hermite, HermiteE, Laguerre, Legendre, Polynomial
X = np.array([0.7, -0.4, 1.3, 2.1])
CUBIC = np.poly1d([2, 0, -1, 3])
FITTED = Polynomial.fit([0.0, 1.0, 2.0, 4.0], [1.0, 0.5, 2.0, 3.0], 2)
GAIN = np.array([[2.0, 0.5], [-1.0, 3.0]]).view(np.matrix)


@np.vectorize
def ramp(x, slope=2.0):
    return slope * x if x > 0 else x * x


def square(x):
    return np.matrix(x.reshape(2, 2))


def assigned(x):
    m = np.matrix(np.zeros((2, 2)))
    m[0, 1] = x[0]
    m[1] = square(x)[0]
    m[:, 0] = m[:, 1] * x[2]
    m += GAIN
    m *= square(x)
    return (m,)


def shares_its_array(x):
    a = x.reshape(2, 2) * 2
    m = np.asmatrix(a)
    a[0, 0] = x[3]
    m.T[0, 1] = x[2] ** 2
    return a, m


POLYNOMIALS = [
    lambda x: (CUBIC(x), CUBIC(x[0]), np.polyval(CUBIC, x), CUBIC.deriv()(x)),
    lambda x: ((p := np.poly1d(x))(x), p.deriv(2)(1.5), p.deriv(5), p.integ(), +p.c, p.order, p.r),
    lambda x: ((p := np.poly1d(x)) + CUBIC, 2.0 - p, p * CUBIC, p * x[0], p / 4, -p, np.polyder(p)),
    lambda x: (np.poly1d(x, True), np.poly1d(np.polyfit(x, x**3, 2))(0.3)),
    lambda x: (
        FITTED(x),
        FITTED.deriv()(x[1]),
        (p := Polynomial(x, [1, 3]))(x),
        p.deriv(2),
        p.coef,
    ),
    lambda x: (
        Chebyshev(x)(0.3),
        Legendre(x, x[:2]).deriv()(x),
        Laguerre(x)(x),
        Hermite(x)([1, 2]),
    ),
    lambda x: (HermiteE(x, window=[0, 2]), HermiteE(x).degree()),
]
MATRICES = [
    lambda x: ((m := square(x)) * GAIN, GAIN * m, m * 2, x[0] * m, x[:2] * m, m**2, m**-1, m @ m),
    lambda x: ((m := square(x)) + 1, GAIN - m, m / x[1], -m, np.exp(m), np.multiply(m, m), m > 1),
    lambda x: ((m := square(x))[0], m[:, 1], m[1, 0], m[::-1], m[[0, 1], [1, 0]], m[m > 0], len(m)),
    lambda x: ((m := square(x)).T, m.I, m.H, m.A, m.A1, m[0].I, m.shape, m.ravel(), m.trace()),
    lambda x: ((m := square(x)).sum(), m.sum(0), np.mean(m, axis=1), m.max(1), m.diagonal()),
    lambda x: (
        np.linalg.inv(m := square(x)),
        np.linalg.det(m),
        np.trace(m),
        np.diag(m),
        np.ravel(m),
    ),
    lambda x: (np.linalg.solve(m := square(x), m.T), np.linalg.solve(m, x[:2]), np.dot(m, x[:2])),
    lambda x: (np.vstack([m := square(x), GAIN]), np.kron(m, GAIN), np.asarray(m), np.outer(m, x)),
    lambda x: (np.where((m := square(x)) > 1, m, 0), np.linalg.norm(m, axis=0), np.zeros_like(m)),
    lambda x: (
        GAIN * x[:2, None],
        GAIN.dot(x[:2]),
        np.matrix(x),
        np.matrix([[x[0], 1], [0, x[1]]]),
    ),
    assigned,
    shares_its_array,
]
VECTORIZED = [lambda x: (ramp(x), ramp(x[0], slope=x), ramp(x[1]))]


def numbers_of(value):
    if isinstance(value, np.poly1d):
        return value.coeffs * 1
    return value.coef if isinstance(value, SERIES) else np.asarray(value)


@pytest.mark.parametrize(
    "function",
    [x for family in (POLYNOMIALS, MATRICES, VECTORIZED) for x in quick_one_in(4, family)],
    ids=line_of,
)
def test_values_and_gradient(function):
    def total(x):
        parts = function(x)
        return sum([np.sum(np.sin(0.1 * numbers_of(part).real + 1)) for part in parts]), parts

    gradient, parts = anfora.grad(total, has_aux=True)(X.copy())
    for n, (got, want) in enumerate(zip(parts, function(X.copy()), strict=True)):
        assert type(got) is type(want), n
        assert difference(numbers_of(got), numbers_of(want)) is None, n
    assert gradient_difference(lambda x: total(x)[0], lambda: (X.copy(),), gradient) is None


def test_leading_zero_of_a_poly1d_has_its_slope():
    slopes = anfora.grad(lambda c: np.poly1d(c)(3.0))(np.array([0.0, 1.0, 2.0]))
    np.testing.assert_array_equal(slopes, [9.0, 3.0, 1.0])


def test_roots_have_slopes_by_the_zeros_at_both_ends():
    # The roots of x**2 - 2 * x are 2 and 0, and a root r moves by -r**n / p'(r).
    p = np.array([0.0, 1.0, -2.0, 0.0])
    np.testing.assert_allclose(anfora.jacobian(np.roots)(p), [[-4, -2, -1, -0.5], [0, 0, 0, 0.5]])


def test_root_has_its_curvature():
    curvature = anfora.grad(anfora.grad(lambda c: np.roots([1.0, 0.0, -c]).max()))(4.0)
    assert curvature == pytest.approx(-1 / 32)


def test_vectorized_function_is_read_at_each_call():
    scaled = np.vectorize(lambda x: 2 * x)
    compiled = anfora.jit(lambda x: scaled(x), strict=True)
    np.testing.assert_array_equal(compiled(X), 2 * X)
    scaled.pyfunc = lambda x: 3 * x
    np.testing.assert_array_equal(compiled(X), 3 * X)


def test_vector_does_not_fit_a_column_of_a_matrix():
    def assign(x):
        m = square(x)
        m[:, 0] = x[:2]
        return m.sum()

    for run in (assign, anfora.grad(assign)):
        with pytest.raises(ValueError, match="broadcast"):
            run(X)


def writes_to_the_callers_matrix(x):
    (GAIN * x[0] + GAIN).A[0, 0] = 1.0
    np.asarray(GAIN)[0, 0] = x[0]
    return GAIN.sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.linalg.svd(square(x))[1].sum(),
        lambda x: (np.poly1d(x) ** 2)(1.0),
        lambda x: (Polynomial(x) * Polynomial(x))(1.0),
        lambda x: np.concatenate(square(x))[0].sum(),
        writes_to_the_callers_matrix,
    ],
    ids=line_of,
)
def test_refused(function):
    with pytest.raises(anfora.CompileError, match="test_numpy_classes") as refusal:
        anfora.grad(function)(X)
    assert "has a fault" not in str(refusal.value)
