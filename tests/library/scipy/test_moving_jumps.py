"""A jump that moves with the parameters is refused. One that stays, or a mere kink, is not."""

import numpy as np
import pytest
from scipy import integrate, stats

import anfora

P = np.array([1.3, 0.5])


def solved(rate, method="RK45"):
    def final(p):
        found = integrate.solve_ivp(rate, (0, 2), [0.0], method, args=(p,), rtol=1e-10, atol=1e-12)
        return found.y[0, -1]

    return final


def integrated(function, end=2):
    return lambda p: integrate.quad(function, 0, end, (p,), epsabs=1e-12, limit=200)[0]


JUMPING = {
    "in_time": solved(lambda t, y, p: (p[0] if t < p[1] else 0.0) - y),
    "at_an_end_of_an_interval": integrated(lambda x, p: p[0] if x < p[1] else 0.0),
    "in_state": solved(lambda t, y, p: np.where(y < 1, p[0], p[1]), "BDF"),
    "only_its_time": solved(lambda t, y, p: (1.0 if t < p[1] else 0.0) - y),
    "periodic": solved(lambda t, y, p: t % p[0] - y),
    "in_a_density": integrated(lambda x, p: x * x * stats.uniform.pdf(x, 0, p[0])),
    "to_infinity": integrated(lambda x, p: np.exp(-x) * np.floor(x / p[0]), np.inf),
    "in_an_outer_variable": lambda p: integrate.dblquad(
        lambda y, x: y if y > 0.5 and x < p[0] else 0.0, 0, 2, 0, 1
    )[0],
    "in_an_inner_limit": lambda p: integrate.dblquad(
        lambda y, x: y, 0, 2, 0, lambda x: 1.0 if x < p[0] else 2.0
    )[0],
}
SOUND = {
    "fixed_time": solved(
        lambda t, y, p: (p[0] if t < 0.7 else 0.0) - (y * p[1] if y[0] > 0.2 else y**2 * p[1] / 0.2)
    ),
    "kink": integrated(lambda x, p: p[1] * (x - p[0]) if x > p[0] else 0.0),
    "from_rest": solved(lambda t, y, p: p[0] - p[1] * np.sign(y)),
    "named_place": lambda p: integrate.quad(lambda x: p[0] * (x < p[1]), 0, 2, points=[p[1]])[0],
    "triple": lambda p: integrate.tplquad(
        lambda z, y, x: p[1] * z if z > -p[0] else 0.0, 0, p[0], 0, 1, 0, lambda x, y: x
    )[0],
}


def names(cases, quick):
    return [pytest.param(x, marks=() if x in quick else pytest.mark.slow) for x in cases]


@pytest.mark.filterwarnings("ignore:a differentiated argument reaches")
@pytest.mark.parametrize("name", names(JUMPING, ["in_time", "at_an_end_of_an_interval"]))
def test_a_moving_jump_is_refused(name):
    with pytest.raises(anfora.CompileError, match="jump at a place that moves"):
        anfora.grad(JUMPING[name])(P)


@pytest.mark.parametrize("name", names(SOUND, ["kink"]))
def test_other_switches_are_differentiated(name):
    f = SOUND[name]
    differences = [(f(P + h) - f(P - h)) / 2e-3 for h in 1e-3 * np.eye(2)]
    np.testing.assert_allclose(anfora.grad(f)(P), differences, 1e-4, 1e-6)


@pytest.mark.slow
def test_a_limit_may_move_beyond_a_fixed_jump():
    def f(p):
        return integrate.quad(lambda x: p[1] * (x < 1) + x, 0, p[0])[0]

    np.testing.assert_allclose(anfora.grad(f)(P), [1.3, 1.0], 1e-6)


@pytest.mark.slow
def test_second_derivatives_need_a_continuous_slope():
    def curvature(power):
        return anfora.hessian(integrated(lambda x, p: np.maximum(x - p[0], 0) ** power))(P)[0, 0]

    assert curvature(2) == pytest.approx(2 * 0.7, 1e-6)
    with pytest.raises(anfora.CompileError, match="kink"):
        curvature(1)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_stiff_methods_own_jacobian_gives_no_warning():
    final = solved(lambda t, y, p: np.where(y < 9, p[0], p[1]), "BDF")
    np.testing.assert_allclose(anfora.grad(final)(P), [2, 0], atol=1e-7)
