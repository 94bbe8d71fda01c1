"""Time log-posteriors that are written with `scipy.stats` against the same ones written in NumPy.

Anfora compiles both. Each time is the least over several rounds, in which they take turns.
"""

import argparse
import time
import timeit

import numpy as np
from scipy import linalg, stats
from scipy.special import betaln, expit, gammaln

import anfora

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


def regression(p, x, y, counts):
    prior = stats.norm.logpdf(p[0], 0, 10) + stats.norm.logpdf(p[1]) + stats.expon.logpdf(p[2])
    return prior + np.sum(stats.norm.logpdf(y, p[0] + p[1] * x, p[2]))


def regression_in_numpy(p, x, y, counts):
    prior = -0.5 * (p[0] / 10) ** 2 - np.log(10) - 0.5 * p[1] ** 2 - 2 * LOG_ROOT_2PI - p[2]
    z = (y - (p[0] + p[1] * x)) / p[2]
    return prior + np.sum(-0.5 * z**2 - np.log(p[2]) - LOG_ROOT_2PI)


def robust(p, x, y, counts):
    prior = stats.gamma(2, scale=10).logpdf(p[3]) + stats.halfcauchy(0, 5).logpdf(p[2])
    return prior + np.sum(stats.t(p[3], p[0] + p[1] * x, p[2]).logpdf(y))


def robust_in_numpy(p, x, y, counts):
    df, z = p[3], (y - (p[0] + p[1] * x)) / p[2]
    prior = np.log(df / 100) - df / 10 + np.log(2 / (5 * np.pi)) - np.log1p((p[2] / 5) ** 2)
    peak = gammaln((df + 1) / 2) - gammaln(df / 2) - 0.5 * np.log(df * np.pi) - np.log(p[2])
    return prior + np.sum(peak - (df + 1) / 2 * np.log1p(z**2 / df))


def waiting_times(p, x, y, counts):
    return np.sum(stats.gamma.logpdf(y, p[3], scale=p[2])) + stats.lognorm.logpdf(p[2], 1.0)


def waiting_times_in_numpy(p, x, y, counts):
    z, prior = y / p[2], -0.5 * np.log(p[2]) ** 2 - np.log(p[2]) - LOG_ROOT_2PI
    return np.sum((p[3] - 1) * np.log(z) - z - gammaln(p[3]) - np.log(p[2])) + prior


def censored(p, x, y, counts):
    life = stats.weibull_min(p[3], scale=np.exp(p[0] + p[1] * x))
    return np.sum(np.where(counts > 0, life.logpdf(y), life.logsf(y)))


def censored_in_numpy(p, x, y, counts):
    scale = np.exp(p[0] + p[1] * x)
    z = y / scale
    log_rate = np.log(p[3]) + (p[3] - 1) * np.log(z) - np.log(scale)
    return np.sum(np.where(counts > 0, log_rate, 0.0) - z ** p[3])


def events(p, x, y, counts):
    return np.sum(stats.poisson.logpmf(counts, np.exp(p[0] + p[1] * x)))


def events_in_numpy(p, x, y, counts):
    rate = np.exp(p[0] + p[1] * x)
    return np.sum(counts * np.log(rate) - rate - gammaln(counts + 1))


def choices(p, x, y, counts):
    chance = expit(p[0] + p[1] * x)
    return np.sum(stats.bernoulli.logpmf(counts > 1, chance)) + stats.beta.logpdf(p[1], 2, 3)


def choices_in_numpy(p, x, y, counts):
    chance, prior = expit(p[0] + p[1] * x), np.log(p[1]) + 2 * np.log1p(-p[1]) - betaln(2, 3)
    return np.sum(np.where(counts > 1, np.log(chance), np.log1p(-chance))) + prior


def covariance(p, x):
    return p[2] * np.exp(-((x[:100, None] - x[:100]) ** 2) / p[3]) + p[1] * np.eye(100)


def process(p, x, y, counts):
    return stats.multivariate_normal.logpdf(y[:100], np.full(100, p[0]), covariance(p, x))


def process_in_numpy(p, x, y, counts):
    root = np.linalg.cholesky(covariance(p, x))
    white = linalg.solve_triangular(root, y[:100] - p[0], lower=True)
    return -0.5 * white @ white - np.sum(np.log(np.diag(root))) - 100 * LOG_ROOT_2PI


CASES = [
    (regression, regression_in_numpy),
    (robust, robust_in_numpy),
    (waiting_times, waiting_times_in_numpy),
    (censored, censored_in_numpy),
    (events, events_in_numpy),
    (choices, choices_in_numpy),
    (process, process_in_numpy),
]


def least_seconds(functions, args, rounds, calls=20):
    turns = [
        [
            timeit.timeit(lambda f=f: f(*args), number=calls, timer=time.process_time)
            for f in functions
        ]
        for _ in range(rounds)
    ]
    return np.min(turns, axis=0) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=5000, help="at least 100")
    parser.add_argument("--rounds", type=int, default=25)
    options = parser.parse_args()
    rng, count = np.random.default_rng(0), options.points
    data = rng.normal(size=count), rng.gamma(2.0, size=count), rng.poisson(2.0, count)
    args = np.array([0.4, 0.3, 1.2, 2.5]), *data
    columns = "".join(f"{name:>9}" for name in ("stats", "NumPy", "ratio"))
    print(f"{'':16}{'value':>27}{'value and gradient':>27}\n{'µs per call':16}{columns * 2}")
    for pair in CASES:
        line = f"{pair[0].__name__:16}"
        for transform in (anfora.jit, anfora.value_and_grad):
            functions = [transform(function) for function in pair]
            results = [f(*args) for f in functions]
            results = [np.hstack(x) if isinstance(x, tuple) else x for x in results]
            np.testing.assert_allclose(*results, rtol=1e-9)
            ours, plain = 1e6 * least_seconds(functions, args, options.rounds)
            line += f"{ours:9.1f}{plain:9.1f}{ours / plain:9.2f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
