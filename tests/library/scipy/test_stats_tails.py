"""Holds the distributions against mpmath, at the centre and far out, to the second derivative."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import anfora
from anfora.library.scipy.stats.univariate import FAMILIES
from tests.library.scipy.test_stats_distributions import by_speed

DIGITS, STEP = 60, mp.mpf(10) ** -18


def normal(x):
    return mp.ncdf(x), mp.ncdf(-x)


def of_gamma(a, x):
    return mp.gammainc(a, 0, x, regularized=True), mp.gammainc(a, x, regularized=True)


def of_beta(a, b, x, y):
    def lower(a, b, x, y):
        return x**a * y**b * mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6) / (a * mp.beta(a, b))

    if x < a / (a + b):
        return (small := lower(a, b, x, y)), 1 - small
    return 1 - (small := lower(b, a, y, x)), small


def of_hazard(hazard):
    return -mp.expm1(-hazard), mp.exp(-hazard)


def symmetric(x, tail):
    return (tail, 1 - tail) if x < 0 else (1 - tail, tail)


def log1p_over(x, c):
    return mp.log1p(c * x) / c if c else x


def truncated(x, a, b):
    def between(low, high):
        return mp.ncdf(-low) - mp.ncdf(-high) if low > 0 else mp.ncdf(high) - mp.ncdf(low)

    return between(a, x) / between(a, b), between(x, b) / between(a, b)


def skewed(x, a):
    def below(x, a):  # By Owen's integral, over a range that leaves nothing to cancel.
        def term(t):
            return mp.exp(-x * x * (t * t - a * a) / 2) / (1 + t * t)

        if a < 0:
            return 2 * mp.ncdf(x) - below(x, -a)
        width = 1 / (x * x * a + abs(x))
        return (
            mp.quad(term, [a, a + 8 * width, a + 200 * width])
            * mp.exp(-x * x * (1 + a * a) / 2)
            / mp.pi
        )

    return symmetric(x, below(x, a) if x < 0 else below(-x, -a))


def delayed(x, K):
    shift = mp.exp((0.5 / K - x) / K) * mp.ncdf(x - 1 / K)
    return mp.ncdf(x) - shift, mp.ncdf(-x) + shift


def passage(x, mu):
    direct = (x / mu - 1) / mp.sqrt(x)
    reflected = mp.exp(2 / mu) * mp.ncdf(-(x / mu + 1) / mp.sqrt(x))
    return mp.ncdf(direct) + reflected, mp.ncdf(-direct) - reflected


def counted(k, n, a, b):
    masses = [
        mp.binomial(n, j) * mp.beta(j + a, n - j + b) / mp.beta(a, b) for j in range(int(n) + 1)
    ]
    return sum(masses[: int(k) + 1]), sum(masses[int(k) + 1 :])


def student(x, df):
    return symmetric(
        x, of_beta(df / 2, mp.mpf(0.5), df / (df + x * x), x * x / (df + x * x))[0] / 2
    )


def ratio(x, n, d):
    return of_beta(n / 2, d / 2, n * x / (d + n * x), d / (d + n * x))


TAILS = {
    "norm": (normal, [0], [-45], [9]),
    "lognorm": (lambda x, s: normal(mp.log(x) / s), [1, 0.7], [1e-9, 0.4], [1e9, 0.4]),
    "halfnorm": (lambda x: of_gamma(0.5, x * x / 2), [1], [1e-12], [45]),
    "truncnorm": (truncated, [0, -1, 1], [41, 40, 43], [-9.001, -12, -9], [-45, -50, 2]),
    "skewnorm": (skewed, [0.3, 0], [-1.2, 3], [-20, 2], [45, 0.5]),
    "exponnorm": (delayed, [0, 1.5], [-45, 0.7], [900, 0.8], [1, 0.05]),
    "invgauss": (passage, [1, 1], [2e-4, 0.7], [900, 0.6]),
    "gamma": (lambda x, a: of_gamma(a, x), [2, 2], [900, 2.5], [1e-60, 7], [310, 900], [1e-9, 0.3]),
    "chi2": (lambda x, df: of_gamma(df / 2, x / 2), [2, 3], [2000, 3]),
    "invgamma": (lambda x, a: of_gamma(a, 1 / x)[::-1], [1, 2.5], [1e-3, 2.5], [1e9, 2.5]),
    "chi": (lambda x, df: of_gamma(df / 2, x * x / 2), [1, 3], [45, 3]),
    "maxwell": (lambda x: of_gamma(1.5, x * x / 2), [1], [1e-9], [45]),
    "nakagami": (lambda x, nu: of_gamma(nu, nu * x * x), [1, 1.5], [30, 1.5]),
    "gennorm": (
        lambda x, b: symmetric(x, of_gamma(1 / b, abs(x) ** b)[1] / 2),
        *([0.5, 1.5], [-100, 1.5], [1e-4, 3]),
    ),
    "beta": (
        lambda x, a, b: of_beta(a, b, x, 1 - x),
        *([0.4, 2, 3], [1e-60, 7, 3], [0.999, 2, 150], [0.25, 900, 900]),
    ),
    "f": (ratio, [1, 3, 5], [1e60, 3, 15], [1e-9, 90, 5]),
    "t": (student, [0.3, 4], [-1e60, 7], [45, 5000], [-3, 70]),
    "expon": (of_hazard, [1], [1e-20], [900]),
    "rayleigh": (lambda x: of_hazard(x * x / 2), [1], [1e-20], [45]),
    "weibull_min": (lambda x, c: of_hazard(x**c), [1, 1.5], [1e-60, 7], [100, 1.5]),
    "weibull_max": (lambda x, c: of_hazard((-x) ** c)[::-1], [-1, 1.5], [-100, 1.5]),
    "gumbel_l": (lambda x: of_hazard(mp.exp(x)), [0], [-900], [7]),
    "gumbel_r": (lambda x: of_hazard(mp.exp(-x))[::-1], [0], [900], [-7]),
    "genextreme": (
        lambda x, c: of_hazard(mp.exp(log1p_over(-x, c)))[::-1],
        *([0.5, 0], [0.5, 1e-9], [1, 0.3], [1e9, -0.2], [-7, 0.01]),
    ),
    "genpareto": (lambda x, c: of_hazard(log1p_over(x, c)), [1, 0], [1, -0.4], [1e20, 0.05]),
    "pareto": (lambda x, b: of_hazard(b * mp.log(x)), [2, 2.5], [1e60, 7]),
    "lomax": (lambda x, c: of_hazard(c * mp.log1p(x)), [1e-20, 2.5], [1e60, 7]),
    "gompertz": (lambda x, c: of_hazard(c * mp.expm1(x)), [1e-20, 0.7], [7, 0.7]),
    "uniform": (lambda x: (x, 1 - x), [0.3]),
    "loguniform": (
        lambda x, a, b: (mp.log(x / a) / mp.log(b / a), mp.log(b / x) / mp.log(b / a)),
        *([2, 0.5, 9], [8.999, 0.5, 9]),
    ),
    "triang": (
        lambda x, c: symmetric(x - c, x * x / c if x < c else (1 - x) ** 2 / (1 - c)),
        *([1e-9, 0.3], [0.999, 0.3]),
    ),
    "cauchy": (lambda x: (mp.atan2(1, -x) / mp.pi, mp.atan2(1, x) / mp.pi), [0], [-1e20]),
    "halfcauchy": (lambda x: (2 * mp.atan(x) / mp.pi, 2 * mp.acot(x) / mp.pi), [1e-20], [1e20]),
    "laplace": (lambda x: symmetric(x, mp.exp(-abs(x)) / 2), [0.3], [-900]),
    "logistic": (lambda x: (1 / (1 + mp.exp(-x)), 1 / (1 + mp.exp(x))), [0], [-900], [40]),
    "fisk": (lambda x, c: (1 / (1 + x**-c), 1 / (1 + x**c)), [1, 2.5], [1e60, 7], [1e-9, 2.5]),
    "poisson": (lambda k, mu: of_gamma(k + 1, mu)[::-1], [2, 2.5], [3, 900], [300, 2.5]),
    "bernoulli": (lambda k, p: (1 - p, p), [0, 0.3], [0, 1e-20]),
    "binom": (
        lambda k, n, p: of_beta(k + 1, n - k, p, 1 - p)[::-1],
        *([2, 7, 0.3], [5, 900, 0.7], [800, 900, 0.1]),
    ),
    "nbinom": (lambda k, n, p: of_beta(n, k + 1, p, 1 - p), [2, 2.5, 0.3], [900, 2.5, 0.7]),
    "geom": (lambda k, p: of_hazard(-k * mp.log1p(-p)), [2, 0.3], [2, 1e-20], [900, 0.7]),
    "betabinom": (counted, [2, 7, 1.5, 2.5], [28, 30, 0.5, 90]),
}
"""The masses below and above a point, then lists of a point and the shapes."""
COUNTS = {"poisson": 1, "bernoulli": 1, "binom": 2, "nbinom": 1, "geom": 1, "betabinom": 2}
"""How many of those numbers are whole."""


def exact_values(name, numbers):
    """The logarithms of the density, and of the masses below and above."""
    tails, (x, *shapes) = TAILS[name][0], numbers
    below, above = tails(x, *shapes)
    side = int(above < below)
    if name in COUNTS:
        is_first = x == getattr(stats, name).a
        density = below if is_first else abs((below, above)[side] - tails(x - 1, *shapes)[side])
    else:
        with mp.extradps(DIGITS):
            step = (abs(x) or 1) * STEP * STEP / 1000
            density = (
                abs(tails(x + step, *shapes)[side] - tails(x - step, *shapes)[side]) / 2 / step
            )
    small = min(below, above)
    logs = mp.log(small), mp.log1p(-small)
    return mp.matrix([mp.chop(mp.log(density)), logs[side], logs[1 - side]])


def with_derivatives(function):
    """Of `function(numbers, fixed)[n]`: its value, gradient, and two derivatives in a direction."""

    def run(numbers, fixed, n, direction):
        def one(numbers):
            return np.sum(np.where(np.arange(3) == n, np.array(function(numbers, fixed)), 0.0))

        (value, gradient), (slope, row) = anfora.jvp(
            anfora.value_and_grad(one), (numbers,), (direction,)
        )
        return value, gradient @ direction, slope, row @ direction

    return anfora.jit(run)


def assert_close(found, before, here, after, label):
    slope, curvature = (after - before) / (2 * STEP), (after - 2 * here + before) / STEP**2
    size = float(max(abs(here), abs(slope), abs(curvature)))
    wanted = here, slope, slope, curvature
    # Each derivative is a sum of terms that are as large as the value, and may cancel.
    for got, want, error in zip(found, wanted, (1e-11, 1e-10, 1e-10, 1e-8), strict=True):
        scale = abs(want) if want is here else size
        assert got == pytest.approx(float(want), rel=0, abs=error * float(scale) + 1e-290), label


def direction_at(numbers):
    return np.where(numbers == 0, 1, numbers) * [0.8, -0.5, 0.3, 0.6][: len(numbers)]


def along(numbers, direction):
    return [
        [mp.mpf(x) + h * mp.mpf(d) for x, d in zip(numbers, direction, strict=True)]
        for h in (-STEP, 0, STEP)
    ]


def test_each_family_with_tails_is_listed():
    assert set(TAILS) == {name for name, family in FAMILIES.items() if hasattr(family, "cdf")}


@pytest.mark.parametrize("name", by_speed(TAILS))
@mp.workdps(DIGITS)
def test_logarithms_of_density_and_tails(name):
    real, whole = getattr(stats, name), COUNTS.get(name, 0)
    log_density = real.logpmf if whole else real.logpdf
    free = len(TAILS[name][1]) - whole

    def logs(numbers, counts):
        given = (*counts, *[numbers[n] for n in tuple(range(free))])
        return log_density(*given), real.logcdf(*given), real.logsf(*given)

    compiled = with_derivatives(logs)
    for case in TAILS[name][1:]:
        counts, numbers = tuple(case[:whole]), np.array(case[whole:], float)
        direction = direction_at(numbers)
        exact = [exact_values(name, [*map(mp.mpf, counts), *x]) for x in along(numbers, direction)]
        for n in range(3):
            found = compiled(numbers, counts, n, direction)
            assert_close(found, *(x[n] for x in exact), (case, n))


@pytest.mark.parametrize("name", by_speed(x for x in TAILS if x not in COUNTS))
@mp.workdps(DIGITS)
def test_quantiles(name):
    real, (tails, (_, *shapes), *_) = getattr(stats, name), TAILS[name]
    count = 1 + len(shapes)

    def quantiles(numbers, _):
        given = tuple([numbers[n] for n in tuple(range(count))])
        return real.ppf(*given), real.isf(*given), 0.0

    compiled = with_derivatives(quantiles)
    for level in (0.4, 1e-12):
        numbers = np.array([level, *shapes], float)
        direction = direction_at(numbers)
        for side in (0, 1):
            found, roots = compiled(numbers, (), side, direction), []
            for q, *moved in along(numbers, direction):
                start = mp.mpf(found[0])

                def excess(x, q=q, moved=moved, side=side):
                    return tails(x, *moved)[side] / q - 1

                roots.append(
                    mp.findroot(excess, (start, start * (1 + STEP)), tol=1e-90, verify=False)
                )
            assert_close(found, *roots, (level, side))
