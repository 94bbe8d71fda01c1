"""The sampled rules of `scipy.integrate`, and Rosenbrock's function."""

import numpy as np
import pytest
from scipy import integrate, optimize
from scipy.integrate import cumulative_simpson, romb, simpson

import anfora
from tests.library.rows.table import COMPLEX, CUBE, F32, INTS, LONG, WIDE, M, V
from tests.library.scipy.stencils import assert_second_order
from tests.library.test_rows import assert_identical, line_of
from tests.support.harness import assert_gradient, copies_of

GRID = np.linspace(0.0, 5.0, 21)


def test_area_under_a_damped_wave():
    def simpson_area(p):
        return integrate.simpson(np.exp(-p[0] * GRID) * np.cos(p[1] * GRID), x=GRID)

    assert_gradient(simpson_area, copies_of(np.array([0.5, 1.3])))


@pytest.mark.slow
def test_each_number_of_samples():
    def areas(y, x):
        return simpson(y, x), simpson(y, dx=0.5), cumulative_simpson(y, x=x)

    compiled = anfora.jit(areas)
    for count in (3, 4, 2, 5, 8, 1, 0):
        assert_identical(areas, compiled, (LONG[:count], np.sort(LONG)[:count]))


CASES = [
    (
        lambda y: (simpson(y), simpson(y[0, 1:]), simpson(y[:, 1:]), simpson(y, y), romb(y, 2, 0)),
        F32,
    ),
    (lambda y, x: (simpson(y, x, axis=1), simpson(y, x)), CUBE, CUBE**3),
    (lambda y: simpson(y, [0, 1, 1, 2, 2, 3, 3, 3]), LONG[:8]),
    (lambda y: (cumulative_simpson(y, dx=y[:1], axis=0, initial=y[1:2]), romb(y, axis=0)), INTS),
    (lambda y, x: cumulative_simpson(y, x=x, axis=0), COMPLEX, np.sort(WIDE, 0)),
    (
        lambda y: (cumulative_simpson(y, dx=0.5), cumulative_simpson(y[:2], axis=0, initial=0)),
        F32.round(),
    ),
    (lambda y: (romb(y[:2]), romb(y[:17], 0.1)), LONG),
    (lambda x: (optimize.rosen(x), optimize.rosen_der(x), optimize.rosen([1, 2])), F32),
    (lambda y: simpson(y, V), LONG),
    (lambda y: cumulative_simpson(y, x=y), LONG),
    (lambda y: romb(y), LONG),
    (lambda y: simpson(y, axis=2), M),
    (lambda b: integrate.fixed_quad(np.exp, 0, b), np.inf),
]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: line_of(case[0]))
def test_form_or_error(case):
    assert_identical(case[0], anfora.jit(case[0]), case[1:])


@pytest.mark.slow
def test_second_order():
    def areas(p):
        area = integrate.fixed_quad(lambda t: np.sin(p[2] * t), p[0], p[1], n=8)[0]
        return cumulative_simpson(p, x=np.arange(6) + 0.1 * p), romb(p[:5], p[5]), area

    assert_second_order(areas, LONG[:6] / 3)
