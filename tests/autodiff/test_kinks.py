"""Higher derivatives of smooth functions that are written through a kink, at that kink."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import anfora
from tests.support.harness import translated
from tests.support.taylor import ORDERS, assert_derivative, by_hvp, fitted

norm = np.linalg.norm
ZEROS = [np.zeros(3), np.zeros(20)]
POINTS = [np.zeros((3, 2)), np.arange(12.0).reshape(6, 2) / 5]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def has_loop(compiled, *args):
    return any(node.op.name == "loop" for node in translated(compiled, args).program.nodes())


def twice(r):
    return r * r


@pytest.mark.parametrize(
    ("square", "curvature"),
    [
        (lambda x: norm(x) ** 2, 2),
        (lambda x: np.sum(np.square(abs(x)) + np.power(abs(x), 2) + abs(x) ** 4), 4),
        (lambda x: (norm(x) / 2) ** 2 + np.exp(-(norm(x) ** 2)), -1.5),
        (lambda x: np.sum(3 * (r := np.hypot(x, 2 * x)) * r), 30),
        (lambda x: twice(np.sqrt(np.sum(x**2))), 2),
        (lambda x: np.sum(np.abs(x + 2j * x)[::-1] ** 2), 10),
        (lambda x: np.std(np.concatenate([x, -x])) ** 2 * len(x), 2),
    ],
)
def test_square_is_exact_and_needs_no_limit(square, curvature):
    x, product = np.zeros(20), anfora.hvp(square)
    np.testing.assert_allclose(product(x, x + 1), curvature, rtol=1e-14)
    assert not has_loop(product, x, x)


def test_square_of_a_root_keeps_its_value_and_its_domain():
    x = np.array([0.0, 2.0, -1.0])
    value, tangent = anfora.jvp(lambda x: np.sqrt(x) ** 2, (x,), (np.ones(3),))
    np.testing.assert_array_equal(value, np.sqrt(x) ** 2)
    np.testing.assert_array_equal(tangent, [1, 1, np.nan])


def test_square_of_a_norm_where_arrays_stay_in_memory(monkeypatch):
    monkeypatch.setattr(anfora.config, "disable", ["promote"])
    x = np.zeros(3)
    np.testing.assert_allclose(anfora.hvp(lambda x: norm(x) ** 2)(x, x + 1), 2, rtol=1e-14)


def test_least_squares_at_an_exact_fit():
    a, w = np.array([[2.0, 1.0], [0.0, 1.0], [1.0, -1.0]]), np.array([1.0, 2.0])
    found = anfora.hessian(lambda x: 0.5 * norm(a @ x - a @ w) ** 2)(w)
    np.testing.assert_array_equal(found, a.T @ a)


def wave(x):
    return np.cos(norm(x)) * np.exp(x[0])


def softplus(x):
    return np.sum(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


@pytest.mark.parametrize(
    ("function", "way"),
    [
        (f, way) if way is by_hvp else slow(f, way)
        for f in (wave, softplus)
        for way in ORDERS
        if ORDERS[way] > 1
    ],
)
def test_every_mix_of_modes(function, way):
    assert_derivative(function, way, ZEROS[:1])


def dot_of_magnitudes(x):
    r = np.abs(x)
    return r @ r


def huber(x):
    return np.sum(np.where(abs(x) < 1, 0.5 * abs(x) ** 2, abs(x) - 0.5))


def product_of_extremes(x):
    return np.maximum(x[0], x[1]) * np.minimum(x[0], x[1]) + x[1:3].max() * x[1:3].min()


def product_of_builtin_extremes(x):
    return max(x[0], x[1]) * min(x[0], x[1])


def of_sorted(x):
    return np.prod(np.sort(x) + 1) + np.sort(x)[0] * x.max() * np.median(x)


def stored_lengths(x):
    lengths = np.empty(len(x))
    for i in range(len(x)):
        lengths[i] = math.hypot(x[i], x[0])
    return sum(r * r for r in lengths)


def powers(x):
    return np.sum(np.abs(x) ** (2 + 0 * x[0])) + (float(x @ x) ** 0.5) ** 2 + norm(x, 4) ** 4


def of_spectrum(x):
    return np.sum(np.cos(np.abs(np.fft.fft(x)))) + np.cosh(np.std(x))


def guarded_sinc(x):
    r = norm(x)
    return np.sin(r) / r if r > 0 else 1.0


def writes_its_argument(x):
    x[1:] += x[0]
    x *= 2
    return np.cos(norm(x))


def matern(points):
    r = cdist(points, points)
    return np.sum((1 + r + r * r / 3) * np.exp(-r)) + np.sum(r**2)


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (dot_of_magnitudes, ZEROS[1:]),
        (product_of_extremes, [np.ones(3)]),
        (writes_its_argument, ZEROS[:1]),
        slow(huber, ZEROS),
        slow(product_of_builtin_extremes, [np.ones(2)]),
        slow(of_sorted, [np.ones(3)]),
        slow(stored_lengths, ZEROS),
        slow(powers, ZEROS),
        slow(of_spectrum, ZEROS),
        slow(guarded_sinc, ZEROS),
        slow(matern, POINTS),
    ],
)
def test_smooth_composition(function, points):
    assert_derivative(function, by_hvp, points)


def second_derivative(function, x=0.0):
    return anfora.grad(anfora.grad(function))(x)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: abs(x) + x * x, 2),
        (lambda x: np.maximum(x, 0) ** 2, 1),
        (lambda x: abs(x) ** 2.5, 0),
        (lambda x: abs(x) ** 1.5, math.nan),
        slow(lambda x: np.exp(x) + abs(x) + (x != 0), 1),
        slow(lambda x: np.cos(np.sqrt(x)), 1 / 12),
        slow(lambda x: np.arccos(1 / np.hypot(1, x)) ** 2, 2),
        slow(lambda x: np.exp(-(np.sin(np.hypot(x, 0) / 1e-9) ** 2)) * 1e-18, -2),
    ],
)
def test_second_derivative_at_zero(function, expected):
    assert second_derivative(function) == pytest.approx(expected, rel=1e-6, abs=0, nan_ok=True)


def test_curvature_of_a_cone_is_nan_and_spares_the_rest():
    found = anfora.hvp(lambda x: norm(x[:2]) + x[2] ** 2)(np.zeros(3), np.ones(3))
    np.testing.assert_array_equal(found, [np.nan, np.nan, 2])


def test_first_derivative_keeps_its_conventions_and_has_no_loop():
    def kinked(x):
        return np.sum(abs(x)) + norm(x) + 3 * x.max() + np.maximum(x[0], 0) + x @ x

    gradient, x = anfora.grad(kinked), np.zeros(3)
    assert not has_loop(gradient, x)
    assert list(gradient(x)) == list(anfora.jvp(gradient, (x,), (x + 1,))[0]) == [1.5, 1, 1]


def test_diagonal_of_pairwise_distances_needs_no_further_run():
    def spread(x, log):
        log.append(1.0)  # With this, a further run would be refused.
        total = np.sum(np.exp(-cdist(x, x)))
        for i in range(len(x)):
            for j in range(len(x)):
                total += np.exp(-norm(x[i] - x[j]))
        return total

    x = np.random.default_rng(0).standard_normal((7, 3))
    found = np.sum(anfora.hvp(spread)(x, x**2, [0.0]) * x**2)
    assert found == pytest.approx(fitted(lambda y: spread(y, []), x, x**2, 2))


def test_kink_that_does_not_move_changes_nothing():
    def masked(x, mask):
        return np.sum(np.exp(abs(mask * x)))

    found = anfora.hvp(masked)(np.ones(2), np.ones(2), np.array([0.0, 1.0]))
    np.testing.assert_array_equal(found, [0, np.exp(1)])


@pytest.mark.slow
def test_kink_that_only_the_inner_derivatives_move():
    def curvature(weight):
        return anfora.grad(anfora.grad(lambda x: weight * np.cos(abs(x))))(0.0)

    assert anfora.grad(curvature)(2.0) == pytest.approx(-1)


def test_validation_applies_to_the_point_and_not_to_those_nearby():
    def checked(x):
        if x < 0 or x > 0:
            raise ValueError("must be zero")
        return softplus(x)

    compiled = anfora.grad(anfora.grad(checked))
    assert compiled(0.0) == pytest.approx(0.25)
    with pytest.raises(ValueError, match="must be zero"):
        compiled(1.0)


def test_failure_nearby_is_not_passed_off_as_pythons():
    with pytest.raises(anfora.CompileError, match="nearby this line fails"):
        second_derivative(lambda x: math.cos(math.sqrt(x)))


def test_single_precision():
    x = np.zeros(3, "f4")
    np.testing.assert_allclose(anfora.hvp(softplus)(x, x + 1), x + 0.25, rtol=1e-4, strict=True)


@pytest.mark.slow
def test_on_xla():
    assert_derivative(wave, by_hvp, [np.zeros(3), np.ones(3)], backend="xla")


def test_a_small_curvature_is_kept_beside_a_huge_one():
    def f(x):
        return np.cos(np.abs(x[0])) + np.sum(np.log(x[1:]))

    curvatures = np.diag(anfora.hessian(f)(np.array([0.0, 1.0, 1e-9])))
    np.testing.assert_allclose(curvatures, [-1.0, -1.0, -1e18], rtol=1e-7)


@pytest.mark.slow
def test_limit_of_a_long_vector():
    zeros = np.zeros(1_000_000)
    np.testing.assert_allclose(anfora.hvp(guarded_sinc)(zeros, zeros + 1), -1 / 3, rtol=1e-6)
