"""Holds the univariate distributions against SciPy, frozen or not."""

import numpy as np
import pytest
from scipy import stats

import anfora
from anfora.library.core.by_name import BY_NAME
from anfora.library.scipy.stats.univariate import FAMILIES
from tests.support.compare import difference, leaves
from tests.support.harness import assert_gradient, assert_same, assert_same_with_gradient, copies_of

nan, inf = np.nan, np.inf
ONE = [(0.6,), (1.0,), (2.0,), (4.5,), (0.0,), (-1.0,), (nan,)]
TWO = [(0.6, 0.7), (1.0, 1.0), (2.0, 5.5), (7.0, 3.0), (0.0, 1.0), (1.0, -1.0), (nan, 1.0)]
SIGNED = [(0.0,), (0.25,), (-0.25,), (1.0,), (-1.0,), (2.0,), (-2.0,), (inf,), (nan,)]
CHANCES = [0.3, 0.9, 0.0, 1.0, 1.5, -0.1, nan]
SHAPES = {
    **dict.fromkeys(("genextreme", "genpareto", "skewnorm"), SIGNED),
    **{name: [(p,) for p in CHANCES] for name in ("bernoulli", "geom", "triang")},
    "t": [*ONE, (150.0,), (inf,)],
    "truncnorm": [(-1, 2), (0.5, 3), (-4, -0.25), (0, inf), (-inf, 1), (2, 1), (nan, 1)],
    "binom": [*[(6, p) for p in CHANCES], (0, 0.5), (2.5, 0.5), (-1, 0.5)],
    "nbinom": [*[(2.5, p) for p in CHANCES], (0, 0.5)],
    "betabinom": [*[(6, *x) for x in TWO], (0, 1, 1), (2.5, 1, 1)],
}
"""Valid shapes, those at which a formula changes, and invalid ones."""
POINTS = np.array([-inf, -2.5, -1, -0.5, 0, 0.125, 0.5, 1, 1.5, 2, 3, 4, 6, inf, nan])[:, None]
LEVELS = np.array([0, 0.001, 0.3, 0.5, 0.8, 0.999, 1, -0.1, 1.1, nan])[:, None]
AT_POINTS = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "sf", "logcdf", "logsf")
OVERALL = ("mean", "var", "std", "median", "entropy")
COMMON = ("norm", "gamma", "weibull_min", "poisson")


def by_speed(names):
    return [pytest.param(x, marks=[] if x in COMMON else pytest.mark.slow) for x in names]


def methods_of(name, wanted):
    return tuple(
        getattr(getattr(stats, name), x) for x in wanted if x in BY_NAME[f"scipy.stats:{name}"]
    )


def expected(name, method, points, case, got):
    """SciPy's values, where it has accurate ones. `test_stats_tails.py` has the far tails."""
    is_valid, kind = not np.isnan(getattr(stats, name).support(*case)[0]), method.__name__
    if not points:
        bounded = np.clip(case, -30, 30) if name == "truncnorm" else case  # Or it gives NaN.
        return method(*bounded) if is_valid else nan
    want = method(*points, *case)
    if is_valid and kind.endswith(("pdf", "pmf")):  # At infinity it may give NaN for the limit.
        limit = -inf if kind.startswith("log") else 0.0
        return np.where(np.isinf(points[0]) & np.isnan(want) & (got == limit), limit, want)
    if kind in ("logcdf", "logsf"):
        is_integrated = (name == "skewnorm") & (got < np.log(1e-6))
        return np.where(is_integrated | ((want == -inf) & (got < -745)), got, want)
    return want


@pytest.mark.parametrize("name", by_speed(FAMILIES))
def test_every_method_on_and_off_the_support(name):
    at_points, at_levels = methods_of(name, AT_POINTS), methods_of(name, ("ppf", "isf"))
    overall = methods_of(name, OVERALL)

    def run(x, q, shapes):
        values = [method(x, *shapes) for method in at_points]
        values += [method(q, *shapes) for method in at_levels]
        return values + [method(*shapes) for method in overall]

    cases = SHAPES.get(name) or [[()], ONE, TWO][len(FAMILIES[name].shapes)]
    shapes = tuple(np.array(cases, float).T)
    found, faults = anfora.jit(run)(POINTS, LEVELS, shapes), []
    calls = [(f, POINTS[:, 0]) for f in at_points] + [(f, LEVELS[:, 0]) for f in at_levels]
    for (method, *points), values in zip(calls + [(f,) for f in overall], found, strict=True):
        # One set of shapes at a time, since SciPy mishandles mixtures of valid and invalid ones.
        for n, case in enumerate(cases):
            got = values[..., n] if np.ndim(values) else values
            want = expected(name, method, points, case, got)
            assert got.shape == np.shape(want)
            if np.any(is_off := ~np.isclose(got, want, 1e-11, 1e-14, equal_nan=True)):
                shown = [np.extract(is_off, x).tolist() for x in (*points, got, want)]
                faults.append(f"{method.__name__} {case}: {shown}")
    assert not faults, "\n".join(faults)


X = np.array([0.3, 1.2, 2.5, 4.0])


def assert_identical(function, *args):
    got, want = anfora.jit(function)(*args), function(*args)
    assert difference(got, want) is None
    assert [type(x) for x in leaves(got)] == [type(x) for x in leaves(want)]


def forms(p, x):
    frozen, counts = stats.gamma(a=p[0], scale=p[2]), stats.nbinom.freeze(p[0], 0.4, loc=1)
    return (
        *(stats.gamma.logpdf(x, p[0], -p[1], p[2]), stats.gamma.pdf(x=1, a=2, scale=p[2])),
        *(frozen.logpdf(x[:, None]), frozen.mean(), frozen.std(), frozen.entropy()),
        *(*stats.logistic.interval(0.9, p[1], p[2]), stats.laplace(loc=p[1]).median()),
        *(*stats.lomax.stats(3 + p[0], scale=p[2]), stats.expon.ppf(q=[0.2, 0.7], scale=p[2])),
        *(stats.weibull_min.nnlf((p[0], -p[1], p[2]), x), stats.poisson.nnlf((p[0], 0), [1, 2])),
        *(counts.pmf([0, 1, 4]), stats.poisson.logpmf(k=3, mu=p[0]), stats.uniform.mean()),
    )


def test_forms_of_calls():
    p = np.array([1.7, 0.4, 1.3])
    assert_identical(forms, p, X)
    assert_gradient(lambda p, x: sum([np.sum(y) for y in forms(p, x)]), copies_of(p, X))


def test_nnlf_is_infinite_off_the_support_and_for_invalid_parameters():
    compiled = anfora.jit(lambda theta: stats.gamma.nnlf(theta, X))
    for theta in ([2, 0.5, 1], [-2, 0, 1], [2, 0, -1], [2, nan, 1], [2, 0, 1]):
        theta = np.array(theta, float)
        assert compiled(theta) == pytest.approx(stats.gamma.nnlf(theta, X), rel=1e-14)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: stats.gamma.pdf(x),
        lambda x: stats.gamma(2, 0, 1, 1),
        lambda x: stats.poisson.pmf(x, 2, scale=1),
        lambda x: stats.norm.pdf(x, 0, loc=0),
        lambda x: stats.norm.interval(x),
        lambda x: stats.beta.cdf(x, x[:3], 1),
    ],
)
def test_wrong_arguments_raise_as_in_scipy(function):
    with pytest.raises((TypeError, ValueError)):
        function(X)
    assert_same(function, X)


@pytest.mark.slow
def test_nothing_outside_the_support_has_a_part_in_a_derivative():
    def mixture(p, x):
        parts = stats.gamma.pdf(x, p[0], scale=p[1]) + stats.beta.pdf(x, p[0], p[1])
        parts = parts + stats.weibull_min.cdf(x, p[0], scale=p[1]) + stats.lognorm.sf(x, p[1])
        bounded = stats.truncnorm.logpdf(1.0, -p[0] / p[1], (inf - p[0]) / p[1], p[0], p[1])
        return np.sum(parts) + bounded + np.sum(np.exp(stats.pareto.logpdf(x, p[0], scale=p[1])))

    p, x, direction = np.array([2.5, 1.5]), np.array([-1.0, 0.0, 0.5, 1.0, 2.0]), np.array([1, 0.3])
    (_, gradient), (slope, curvature) = anfora.jvp(
        lambda p: anfora.value_and_grad(mixture)(p, x), (p,), (direction,)
    )
    before, here, after = (mixture(p + h * direction, x) for h in (-1e-4, 0, 1e-4))
    assert [slope, gradient @ direction] == pytest.approx([(after - before) / 2e-4] * 2, rel=1e-6)
    assert curvature @ direction == pytest.approx((after - 2 * here + before) / 1e-8, rel=1e-5)


def test_densities_keep_their_digits_for_huge_counts():
    def run(k, n):
        return (
            stats.binom.pmf(k, n, 0.25),
            stats.nbinom.pmf(k, 3 * k, 0.75),
            stats.binom.pmf(3, n, 1 / n),
        )

    counts = np.array([250_000, 251_000]), 10**6
    for got, want in zip(anfora.jit(run)(*counts), run(*counts), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-12)


@pytest.mark.slow
def test_smooth_points_where_a_formula_has_a_kink():
    def run(x):
        flat = stats.gennorm.logpdf(x[0], 2) + stats.gennorm.cdf(x[1], 2) + stats.t.logcdf(x[2], 1)
        return flat + stats.vonmises.logpdf(0.5, x[3])

    slopes = [0, np.pi**-0.5, 2 / np.pi, np.cos(0.5)]
    found = anfora.jvp(anfora.grad(run), (np.zeros(4),), (np.ones(4),))
    np.testing.assert_allclose(found, [slopes, [-2, 0, -4 / np.pi**2, -0.5]], atol=1e-14)


def test_invalid_parameters_have_no_plausible_derivative():
    compiled = anfora.grad(lambda p: np.sum(stats.gamma.logpdf(X, p[0], scale=p[1])))
    assert np.isnan(compiled(np.array([-0.5, 1.0]))).all()


def test_slopes_at_the_ends_of_a_probability():
    def masses(p):
        return stats.binom.pmf(1, 5, p[0]), stats.binom.pmf(4, 5, p[1]), stats.poisson.pmf(1, p[0])

    assert anfora.jvp(masses, (np.array([0.0, 1.0]),), (np.ones(2),))[1] == pytest.approx(
        (5, -5, 1)
    )


def test_slopes_of_quantiles_at_the_ends():
    def quantiles(p):
        ends = stats.uniform.ppf(p[:2], scale=3), stats.expon.isf(p[1], scale=2)
        return np.sum(ends[0]) + ends[1] + np.sum(stats.beta.ppf(np.array([0.0, 1.0]), p[2], 2))

    p = np.array([0.0, 1.0, 2.5])
    assert anfora.grad(quantiles)(p).tolist() == [3, 1, 0]
    assert anfora.jvp(quantiles, (p,), (np.ones(3),))[1] == 4


@pytest.mark.parametrize(
    "function", [lambda x: stats.poisson.logpmf(x, 2.0), lambda x: stats.binom.cdf(1, x, 0.5)]
)
def test_a_count_has_no_derivative(function):
    with pytest.raises(anfora.CompileError, match="discrete distribution has no derivative"):
        anfora.grad(function)(3.0)


DATA = np.random.default_rng(0).gamma(2.0, 1.5, 50)


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda p: -np.sum(stats.gamma.logpdf(DATA, p[0], scale=p[1])),
        lambda p: -np.sum(stats.weibull_min(p[0], scale=p[1]).logpdf(DATA)),
    ],
)
def test_likelihood(likelihood):
    assert_same_with_gradient(likelihood, np.array([1.8, 1.4]))


def test_constants_and_defaults_leave_no_code():
    compiled = anfora.jit(lambda x: np.sum(stats.gamma(3.0).logpdf(x) + stats.t.logpdf(x, 4)))
    code = anfora.explain(compiled, X).ir("optimised")
    assert not [op for op in ("gammaln(", "divide(", "sqrt(", " log(", "nan") if op in code]


def test_work_on_a_scalar_parameter_is_done_once():
    compiled = anfora.grad(lambda p, x: np.sum(stats.beta.logpdf(x, p[0], p[1], scale=p[2])))
    lines = anfora.explain(compiled, np.array([2.0, 3.0, 5.0]), X).ir("optimised").splitlines()
    costly = [line for line in lines if "digamma(" in line]
    assert costly and all(": f64 = " in line for line in costly)


@pytest.mark.slow
def test_under_xla():
    pytest.importorskip("jax")

    def run(p, x):
        normal = stats.norm(p[0], p[1])
        terms = normal.logpdf(x) + normal.cdf(x) + normal.sf(x) + stats.norm.pdf(x, scale=p[1])
        return np.sum(terms + stats.gamma.logpdf(x, p[0]) + stats.t.logpdf(x, p[1])) + normal.ppf(
            0.3
        )

    p = np.array([1.5, 2.0])
    assert_gradient(run, copies_of(p, X), compiled=anfora.grad(run, backend="xla"))


# With CPython's help

PRIORS = [stats.norm(1, 2), stats.gamma(2.0, scale=3), stats.beta(a=2, b=5), stats.uniform(0, 9)]


class Model:
    def __init__(self):
        self.noise, self.prior = stats.t(np.array([3.0, 4, 5, 6])), None


def test_frozen_beforehand(open_world):
    def posterior(p, model, counts):
        total = sum(prior.logpdf(x) for prior, x in zip(PRIORS, p, strict=True))
        return total + np.sum(model.noise.logpdf(X - p[0])) + p[1] * counts.cdf(2)

    p, compiled = np.array([0.5, 1.5, 0.3, 2.0]), anfora.grad(posterior)
    for counts in (stats.poisson(2.0), stats.binom(5, 0.3)):
        assert_gradient(posterior, lambda c=counts: (p.copy(), Model(), c), compiled=compiled)


@pytest.mark.slow
def test_one_line_meets_many_families(open_world):
    names = "norm expon cauchy halfnorm uniform laplace logistic gumbel_r rayleigh"
    priors = [getattr(stats, name)(scale=3) for name in names.split()]
    assert_gradient(lambda x: sum(prior.logpdf(x) for prior in priors), copies_of(0.5))


def test_a_users_own_distribution_is_not_taken_for_scipys(open_world):
    class Wider(type(stats.norm)):
        def _logpdf(self, x):
            return -x * x / 8

    prior = Wider(name="norm")(0, 1)
    with pytest.raises(anfora.CompileError):
        anfora.grad(lambda x: prior.logpdf(x))(1.0)


def test_other_methods_run_in_cpython(open_world):
    def run(x):
        frozen = stats.gamma(2.0, scale=3)
        draws = frozen.rvs(4, random_state=1)
        rest = frozen.moment(3) + frozen.kwds["scale"] + stats.poisson.ppf(0.9, 4)
        return np.sum(frozen.logpdf(x * draws)) + rest * x + stats.norm.fit(X)[1] * x

    assert_same_with_gradient(run, 1.5)


def test_frozen_distribution_leaves_compiled_code_as_a_real_one(open_world):
    def run(model, x):
        model.prior = stats.norm(x, scale=2)
        return stats.gamma(x, loc=1), model.prior.cdf(0.0)

    frozen, value = anfora.jit(run)(model := Model(), 1.5)
    assert (frozen.dist.name, frozen.args, frozen.kwds) == ("gamma", (1.5,), {"loc": 1})
    assert model.prior.cdf(0.0) == pytest.approx(value, rel=1e-14)


@pytest.mark.slow
def test_pandas_operands(open_world):
    table = pytest.importorskip("pandas").DataFrame({"x": X, "k": [0, 1, 3, 2]})

    def run(p, table):
        terms = stats.gamma(p[0] * table.x).logpdf(table.x) + stats.poisson.logpmf(table.k, p[1])
        return np.sum(terms + stats.norm(table.x, p[1]).logpdf(p[0]))

    assert_gradient(run, copies_of(np.array([1.5, 2.0]), table))
