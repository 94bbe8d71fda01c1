"""Holds three orders of derivatives against mpmath, at zeros, ties and singular matrices.

The ops' own special points are in `ops/test_declarations.py`. These are library functions and whole
formulas.
"""

from collections import namedtuple
from functools import cache

import mpmath as mp
import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
from scipy import special, stats

import anfora
from anfora.ops.samples import NEAR_ZERO, reals, singular_matrices
from tests.support import exact

Row = namedtuple("Row", "function exact points")
ROWS = {}


def row(name, function, precise, *points):
    ROWS[name] = Row(function, precise or function, [np.asarray(p, float)[()] for p in points])


def each(function):
    """An mpmath function, on arrays."""
    return lambda *arrays: np.frompyfunc(function, len(arrays), 1)(*arrays)


def as_complex(pairs):
    return pairs[..., 0] + 1j * pairs[..., 1]


def complex_row(name, function, precise, *points):
    """The function's result is made real by turning it, so that both of its parts count."""
    row(
        f"complex {name}",
        lambda pairs: np.real((1 + 0.7j) * function(as_complex(pairs))),
        lambda pairs: (1 + 0.7j) * (precise or function)(as_complex(pairs)),
        *(np.stack([np.real(z), np.imag(z)], -1) for z in points),
    )


def with_zeros(count, *shape):
    x = reals(*shape, low=0.5, high=1.5)
    x.flat[: 3 * count : 3] = 0
    return x


# Ties and zeros

DESIGN, LABELS = reals(1200, 2), np.sign(reals(1200, seed=1))
row(
    "logistic loss",
    lambda w: np.mean(np.logaddexp(0.0, -LABELS * (DESIGN @ w))),
    lambda w: np.mean(each(lambda x: mp.log1p(mp.exp(x)))(-LABELS * (DESIGN @ w))),
    (0, 0),
)
row("sinc", np.sinc, mp.sincpi, *NEAR_ZERO, 1e-4, 0.318, 0.319, 1, 300)
row("sinc of an array", np.sinc, each(mp.sincpi), np.arange(-10, 10) * 0.1 + 1e-17)
row(
    "prod", np.prod, None, *(with_zeros(count, 20) for count in range(5)), 1e-17 + with_zeros(2, 20)
)
row("small prod", np.prod, None, *(with_zeros(count, 7) for count in range(4)))
row("prod along axes", lambda x: np.prod(x, (0, 2)), None, with_zeros(3, 3, 2, 4))
row("prod of rows", lambda x: np.prod(x, 1) ** 2 + x.prod(1), None, with_zeros(3, 4, 5))
row("cumprod", lambda x: np.cumprod(x, 1), None, with_zeros(3, 4, 5))
row("nanprod", lambda x: np.nanprod(np.append(x, np.nan)), np.prod, with_zeros(2, 20))
row(
    "logaddexp2",
    lambda x: np.logaddexp2(x[0], x[1]),
    lambda x: mp.log(2 ** x[0] + 2 ** x[1], 2),
    *((0, 0), (800, 800), (0, 800)),
)
TIES = np.zeros(20), np.arange(20) % 2 * 800
row("logsumexp", special.logsumexp, lambda x: mp.log(sum(map(mp.exp, x))), *TIES)
row("softmax", special.softmax, lambda x: each(mp.exp)(x) / sum(map(mp.exp, x)), *TIES)
row(
    "logsumexp with weights",
    lambda x: special.logsumexp(x[0], b=x[1]),
    lambda x: mp.log(sum(each(mp.exp)(x[0]) * x[1])),
    [[0, 0, 2], [1, 0, 0]],
)
row("modf", lambda x: np.modf(x)[0], lambda x: x, *NEAR_ZERO)
row("factorial", special.factorial, mp.factorial, 1, 2)
row(
    "comb",
    lambda x: special.comb(x[0], x[1], repetition=True),
    lambda x: mp.binomial(x[0] + x[1] - 1, x[1]),
    (3, 0),
)
row(
    "average",
    lambda x: np.average(x[0], weights=x[1]),
    lambda x: x[0] @ x[1] / sum(x[1]),
    [[1, 1, 2], [0, 1, 0]],
)
row("polyval", lambda x: np.polyval(x[1:], x[0]), None, np.zeros(5))
row("vander", np.vander, lambda x: x[:, None] ** np.arange(4, -1, -1), with_zeros(2, 5))
row(
    "correlate",
    lambda w: scipy.ndimage.correlate(np.arange(3.0), w, mode="wrap"),
    lambda w: np.array([[2, 0, 1], [0, 1, 2], [1, 2, 0]]) @ w,
    (0, 1e-17, 1),
)


def correlation(x):
    a, b = x - np.mean(x, 1, keepdims=True)
    return a @ b / mp.sqrt((a @ a) * (b @ b))


LINE = np.arange(5.0)
row("corrcoef", lambda x: np.corrcoef(x)[0, 1], correlation, [LINE, 2 * LINE], [LINE, -0.3 * LINE])

# Matrices

for size in (2, 3, 4, 6):
    row(f"det {size}", np.linalg.det, exact.det, *singular_matrices(size))
row("det of a stack", np.linalg.det, lambda a: np.array([*map(exact.det, a)]), singular_matrices(5))
row(
    "det of a triangle",
    lambda a: np.linalg.det(np.tril(a)),
    lambda a: np.prod(np.diagonal(a)),
    *singular_matrices(5)[1:4],
)
UNITS = 10.0 ** np.arange(-6, 7, 3)
row(
    "det in unlike units",
    lambda a: np.log(np.linalg.det(a * np.outer(UNITS, UNITS))),
    lambda a: mp.log(exact.det(a)),
    np.eye(5) + 0.3,
)
row(
    "det that is nearly of rank one",
    lambda a: np.log(np.linalg.det(1 + 1e-5 * a)),
    lambda a: mp.log(exact.det(1 + 1e-5 * a)),
    np.eye(4),
)
complex_row("det", np.linalg.det, exact.det, *(a * (1 + 2j) for a in singular_matrices(3)))
row(
    "expm",
    scipy.linalg.expm,
    lambda a: exact.array(mp.expm(exact.matrix(a))),
    *(np.zeros((2, 2)), 4.25 * np.eye(2), 30 * np.eye(2, k=1)),
)
row("matrix_power", lambda a: np.linalg.matrix_power(a, 3), lambda a: a @ a @ a, np.zeros((2, 2)))


def left_inverse(a):
    return exact.array(exact.matrix(a.T @ a) ** -1) @ a.T


row("pinv", np.linalg.pinv, left_inverse, np.eye(3, 2))
row(
    "lstsq",
    lambda a: np.linalg.lstsq(a[:, :2], a[:, 2])[0],
    lambda a: left_inverse(a[:, :2]) @ a[:, 2],
    *(np.eye(3), np.eye(3) * [1, 1, 0]),
)

# Complex functions on their axes

AROUND_ZERO, OFF_ZERO = (0j, 1e-17, 0.5, -0.5j), (1, 2, 1j, -2j, 0.71, 1e-9)
for ours, precise in [(np.sinc, mp.sincpi), (np.arcsin, mp.asin), (np.arctanh, mp.atanh)]:
    complex_row(ours.__name__, ours, precise, *AROUND_ZERO)
for ours, precise in [(np.sqrt, mp.sqrt), (np.log, mp.log), (np.angle, mp.arg)]:
    complex_row(ours.__name__, ours, precise, *OFF_ZERO)
complex_row("tanh", np.tanh, mp.tanh, *AROUND_ZERO, 20, -30 + 1j)
complex_row("prod", np.prod, None, with_zeros(2, 20) * (1 + 1j))
complex_row("exponent", lambda w: (1.5 + 0.5j) ** w, None, 0j, 1, 2.5, 7)
EXPONENTS = np.arange(6.0)
complex_row("base", lambda z: z**EXPONENTS, lambda z: z ** np.arange(6), *AROUND_ZERO)

# Zeros that do not move


def hill_effect(p):
    absorption, half, steepness = p
    gut, plasma, total = 1.0, 0.0, 0.0
    for _ in range(40):
        drive = (plasma / half) ** steepness
        total += drive / (1 + drive)
        gut, plasma = gut - 0.05 * absorption * gut, plasma + 0.05 * (absorption * gut - plasma)
    return total


row("hill in a loop", hill_effect, None, *((1.1, 0.4, n) for n in (0.8, 1, 1.5)))

DOSES = np.tile([0.0, 2.0], 600)


def dose_row(name, response, precise=None):
    """At the dose zero, the response is the same whatever its two parameters are."""
    row(
        name,
        lambda p: np.mean(response(DOSES, p[0], p[1])),
        lambda p: (precise or response)(mp.mpf(2), *p) / 2,
        *((0.9, n) for n in (0.3, 1, 1.5)),
    )


dose_row("hill", lambda c, k, n: (c / k) ** n / (1 + (c / k) ** n))
dose_row("hill of powers", lambda c, k, n: c**n / (k**n + c**n))
dose_row("hill upside down", lambda c, k, n: 1 / (1 + (k / c) ** n))
dose_row("power of a power", lambda c, k, n: (c**k) ** n)
dose_row("power of a difference", lambda c, k, n: (n * (1 - 2.0 ** (-k * c))) ** n)
dose_row(
    "roots",
    lambda c, k, n: n * np.sqrt(c * k) + np.cbrt(c / n),
    lambda c, k, n: n * mp.sqrt(c * k) + mp.cbrt(c / n),
)
dose_row("exp of log", lambda c, k, n: np.exp(n * np.log(c / k)), lambda c, k, n: (c / k) ** n)
dose_row(
    "logistic of log",
    lambda c, k, n: 1 / (1 + np.exp(n * (k - np.log(c)))),
    lambda c, k, n: exact.logistic(n * (mp.log(c) - k)),
)
dose_row(
    "log-normal",
    lambda c, k, n: stats.norm.cdf(np.log(c), k, n),
    lambda c, k, n: mp.ncdf(mp.log(c), k, n),
)
dose_row(
    "entropies",
    lambda c, k, n: special.entr(c * k) + special.xlogy(c * n, c * k),
    lambda c, k, n: c * (n - k) * mp.log(c * k),
)

QUICK = ["logistic loss", "sinc", "prod", "det 3", "det 6", "hill", "hill in a loop"]
OTHERS = [pytest.param(name, marks=pytest.mark.slow) for name in ROWS if name not in QUICK]


def weights_like(x):
    return 1 + np.cos(np.arange(np.size(x))).reshape(np.shape(x)) / 2


def direction_at(point):
    return reals(*np.shape(point), low=-1, high=1.5, seed=3)[()]


@cache
def exact_slopes(name):
    def slopes_at(point):
        def total(t):
            result = ROWS[name].exact(exact.numbers(point) + t * direction_at(point))
            return np.sum(result * weights_like(result))

        return exact.three_derivatives(total)

    return [slopes_at(point) for point in ROWS[name].points]


def reverse(function):
    return lambda x, v: np.sum(anfora.grad(function)(x, v) * v)


def forward(function):
    return lambda x, v: anfora.jvp(lambda x: function(x, v), (x,), (v,))[1]


def assert_three_orders(name, modes, dtype=np.float64, backend=None):
    function, _, points = ROWS[name]

    def total(x, v):
        result = function(x)
        return np.sum(result * weights_like(result))

    first = modes[0](total)
    second = modes[1](first)
    third = modes[2](second)
    compiled = anfora.jit(lambda x, v: (first(x, v), second(x, v), third(x, v)), backend=backend)
    found = [compiled(x.astype(dtype), direction_at(x).astype(dtype)) for x in points]
    tolerance = 1e-9 if dtype is np.float64 else 1e-3
    np.testing.assert_allclose(found, exact_slopes(name), tolerance, tolerance, equal_nan=False)


@pytest.mark.parametrize("name", [*QUICK, *OTHERS])
def test_gradient_and_its_tangents(name):
    assert_three_orders(name, (reverse, forward, forward))


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
@pytest.mark.parametrize(
    "modes", [(reverse, reverse, reverse), (forward, reverse, forward)], ids=["rrr", "frf"]
)
def test_other_modes_without_speculation(name, modes, monkeypatch):
    monkeypatch.setattr(anfora.config, "disable", ["drop_masking"])
    assert_three_orders(name, modes)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sinc", "prod", "det 3", "hill"])
def test_single_precision(name):
    assert_three_orders(name, (reverse, forward, reverse), np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logistic loss", "prod", "det 6", "hill"])
def test_on_xla(name):
    pytest.importorskip("jax")
    assert_three_orders(name, (reverse, forward, reverse), backend="xla")


def test_a_zero_that_moves_keeps_its_infinite_slope():
    def f(p):
        return (p[0] / p[1]) ** 0.5 + special.entr(p[2])

    np.testing.assert_equal(anfora.grad(f)(np.array([0.0, 2.0, 0.0])), [np.inf, 0, np.inf])


def test_zeros_that_move_together_do_not_pin_each_other():
    assert np.isnan(anfora.grad(lambda x: np.cbrt(x * x * x))(np.float64(0)))


def test_the_loser_of_a_maximum_may_have_an_infinite_tangent():
    assert anfora.jvp(lambda x: np.maximum(np.log(x), -5.0), (0.0,), (1.0,))[1] == 0


def test_zero_to_a_power_is_constant():
    slopes = anfora.grad(lambda y: np.sum(0.0**y))(np.array([-1.0, 0.0, 0.5, 2.0]))
    np.testing.assert_equal(slopes, np.zeros(4))


def test_a_leading_zero_that_polymul_drops_has_no_known_slope():
    slopes = anfora.grad(lambda p: np.polyval(np.polymul(p, [1.0, 1.0]), 2.0))
    np.testing.assert_equal(slopes(np.array([0.0, 1.0, 3.0])), [np.nan, 6, 3])
    np.testing.assert_equal(slopes(np.array([2.0, 1.0, 3.0])), [12, 6, 3])
