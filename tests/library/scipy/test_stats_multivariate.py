"""Holds the multivariate distributions and `gaussian_kde` against SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import dirichlet, multinomial, multivariate_normal, multivariate_t, wishart

import anfora
from tests.library.rows.table import definite, reals
from tests.library.scipy.test_stats_distributions import assert_identical
from tests.support.harness import assert_gradient, assert_same_outcome, copies_of

POINTS, MEAN = reals(5, 3), reals(3)
LOPSIDED = definite(3) + np.triu(reals(3, 3), 1)
"""Its upper triangle must not be read."""
SINGULAR = np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 2]])
SHARES = np.array([[0.2, 0.5], [0.3, 0.1], [0.5, 0.4]])


def total(parts):
    return sum([np.sum(np.sin(0.1 * part + 1.0)) for part in parts])


def normal_forms(args):
    x, mean, cov = args
    frozen = multivariate_normal(mean, cov)
    return (
        *(frozen.logpdf(x), frozen.pdf(x[0]), frozen.entropy(), frozen.mean),
        multivariate_normal.logpdf(np.stack([x, -x]), mean=mean, cov=np.diag(cov)),
        *(multivariate_normal.pdf(x, mean, cov[0, 0]), multivariate_normal.logpdf(x[0], mean[0])),
        multivariate_normal.logpdf(x, cov=cov, allow_singular=True),
    )


def student_forms(args):
    x, loc, shape = args
    df = 3 + loc[0] ** 2
    return multivariate_t.logpdf(x, loc, shape, df), multivariate_t(loc, shape[0, 0], df=df).pdf(
        x[0]
    )


def wishart_forms(args):
    x, loc, scale = args
    matrix, df = x.T @ x + np.triu(scale, 1), 3 + loc[0] ** 2
    return wishart.logpdf(matrix, df, scale), wishart(df, 9.0).pdf(loc * loc)


def composition_forms(args):
    x, alpha, _ = args
    alpha, shares = 0.5 + alpha * alpha, np.exp(0.3 * x.T) / np.sum(np.exp(0.3 * x.T), 0)
    frozen = dirichlet(alpha)
    return (
        *(frozen.logpdf(shares), dirichlet.pdf(shares[:2, 0], alpha), frozen.mean()),
        *(
            dirichlet.var(alpha),
            dirichlet.entropy(alpha),
            multinomial.pmf([1, 2, 0], 3, shares[:, 0]),
        ),
        multinomial(4, shares.T).logpmf(np.array([2, 1, 1])),
    )


@pytest.mark.parametrize(
    "forms",
    [
        normal_forms,
        *[pytest.param(x, marks=pytest.mark.slow) for x in (student_forms, wishart_forms)],
        composition_forms,
    ],
)
def test_values_and_gradients(forms):
    assert_identical(forms, (POINTS, MEAN, LOPSIDED))
    assert_gradient(lambda args: total(forms(args)), copies_of((POINTS, MEAN, LOPSIDED)))


def test_likelihood_to_second_order_at_repeated_eigenvalues():
    def likelihood(p):
        return -np.sum(stats.multivariate_normal.logpdf(POINTS, p[:3], np.diag(p[3:])))

    p = np.array([0.1, 0.2, 0.3, 2.0, 2.0, 2.0])
    offsets = POINTS - p[:3]
    mixed, in_variance = np.sum(offsets, 0) / 4, np.sum(offsets**2, 0) / 8 - 5 / 8
    want = np.block([[2.5 * np.eye(3), np.diag(mixed)], [np.diag(mixed), np.diag(in_variance)]])
    np.testing.assert_allclose(anfora.hessian(likelihood)(p), want, atol=1e-12)


@pytest.mark.parametrize("allow_singular", [False, True])
def test_improper_covariances(allow_singular):
    def run(x, cov):
        return multivariate_normal.logpdf(x, np.zeros(3), cov, allow_singular)

    compiled, x = anfora.jit(run), np.array([[1.0, 1, 2], [1, 0, 0]])
    near = [np.diag([1, 1, tiny]) for tiny in (1e-10, 3e-10, 1e-9, -1e-10, -1e-9, np.nan)]
    for cov in (SINGULAR, -SINGULAR, 0 * SINGULAR, *near):
        assert_same_outcome(run, copies_of(x, cov), compiled)


def test_singular_covariance_has_no_derivative():
    def run(p):
        return multivariate_normal.logpdf([1, 1, 2], None, p * SINGULAR, allow_singular=True)

    with pytest.raises(anfora.CompileError, match="singular covariance"):
        anfora.grad(run)(2.0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: multivariate_normal.pdf(x, x[0], np.eye(2)),
        lambda x: multivariate_normal.pdf(x, None, np.ones(3)),
        lambda x: multivariate_normal(x),
        lambda x: multivariate_normal(x[0], np.array([1.0, 0, 1])).entropy(),
        lambda x: multivariate_t.pdf(x, x[0], df=0),
        lambda x: dirichlet.pdf(x[0], [1, 2, 3]),
        lambda x: dirichlet.pdf(SHARES, [1, 2, 0]),
        lambda x: dirichlet.pdf([0.0, 0.5, 0.5], [0.5, 2, 1]),
        lambda x: multinomial.pmf([1, 2], 3, SHARES[:, 0]),
        lambda x: wishart.pdf(np.eye(3), 2, np.eye(3)),
    ],
)
def test_errors_are_scipys(function):
    with pytest.raises(ValueError):
        function(POINTS)
    assert_same_outcome(function, copies_of(POINTS))


@pytest.mark.filterwarnings("ignore:Some rows of `p`")
def test_impossible_counts_and_probabilities():
    def run(x, n, p):
        return multinomial.logpmf(x, n, p), multinomial.logpmf(x[1], n, p), multinomial.pmf(x, n, p)

    counts = np.array([[1.0, 2, 0], [1, 1, 0], [4, -1, 0], [1.5, 1.5, 0]])
    compiled = anfora.jit(run)
    for n, p in (
        (3, [0.5, 0.5, 0]),
        (2, [0.2, 0.3, 0.1]),
        (-1, [0.5, 0.5, 0]),
        (3, [1.5, -0.5, 0]),
    ):
        assert_same_outcome(run, copies_of(counts, n, np.array(p)), compiled)


@pytest.mark.slow
def test_frozen_beforehand(open_world):
    priors = multivariate_normal(MEAN, LOPSIDED), multivariate_t(MEAN, LOPSIDED, df=4)
    shares, spread, density = (
        dirichlet([2, 3, 4]),
        wishart(4, LOPSIDED),
        stats.gaussian_kde(POINTS.T),
    )

    def posterior(x):
        terms = priors[0].logpdf(x) + priors[1].logpdf(x) + shares.logpdf(x * x / np.sum(x * x))
        return terms + spread.logpdf(x * x) + density.logpdf(x)[0]

    assert_gradient(posterior, copies_of(MEAN + 0.5))


@pytest.mark.slow
def test_kernel_density(open_world):
    def run(args):
        data, width = args
        line = stats.gaussian_kde(data[:, 0], width)
        plane = stats.gaussian_kde(data.T[:2], "silverman", weights=1 + data[:, 2] ** 2)
        return total([line(MEAN), line.integrate_box_1d(0, width), plane.logpdf(POINTS.T[1:])])

    args = reals(9, 3), 0.7
    assert anfora.value_and_grad(run)(args)[0] == pytest.approx(run(args), rel=1e-13)
    assert_gradient(run, copies_of(args))


def test_draws_run_in_cpython(open_world):
    def run(x):
        frozen = multivariate_normal(MEAN, 2.0)
        return frozen.logpdf(x * frozen.rvs(random_state=1)) + x * np.trace(frozen.cov)

    assert_gradient(run, copies_of(1.5))
