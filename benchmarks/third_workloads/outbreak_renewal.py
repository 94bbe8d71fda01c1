"""Negative binomial likelihood of daily hospital admissions in linked districts, from a renewal
equation whose reproduction numbers take a random walk from week to week."""

import numpy as np
from scipy.special import gammaln

KIND = "arrays"
MEMORY = 21  # days


def gamma_weights(mean, shape):
    lag = np.arange(1, MEMORY + 1)
    density = lag ** (shape - 1) * np.exp(-shape * lag / mean)
    return density / density.sum()


def objective(params, population, commuting, admissions):
    days, districts = admissions.shape
    reproduction = np.repeat(np.exp(np.cumsum(params["walk"], axis=0)), 7, axis=0)
    generation = gamma_weights(params["interval"], 3.0)[::-1]
    delay = gamma_weights(params["delay"], 5.0)[::-1]
    infections = np.zeros((MEMORY + days, districts))
    infections[:MEMORY] = np.exp(params["seeds"])
    susceptible = population - infections.sum(axis=0)
    expected = np.empty((days, districts))
    for day in range(days):
        recent = infections[day : day + MEMORY]
        pressure = commuting @ (generation @ recent / population)
        new = -susceptible * np.expm1(-reproduction[day] * pressure)
        infections[day + MEMORY] = new
        susceptible -= new
        expected[day] = 0.02 * delay @ recent
    expected *= np.exp(params["weekday"])[np.arange(days) % 7, None]
    reported = admissions >= 0
    k, mu, r = admissions[reported], expected[reported], params["dispersion"]
    log_p = gammaln(k + r) - gammaln(r) - gammaln(k + 1)
    log_p += r * np.log(r / (r + mu)) + k * np.log(mu / (r + mu))
    return (50 * np.sum(params["walk"][1:] ** 2) - log_p.sum()) / k.size


def make_args(size):
    rng = np.random.default_rng(308)
    weeks, districts = (3, 4) if size == "small" else (104, 400)
    commuting = 0.9 * np.eye(districts) + 0.1 * rng.dirichlet([0.3] * districts, districts)
    admissions = rng.negative_binomial(5, 0.4, (7 * weeks, districts))
    admissions[rng.random(admissions.shape) < 0.04] = -1
    params = {
        "walk": rng.normal(0.003, 0.02, (weeks, districts)),
        "seeds": rng.normal(4.5, 0.3, districts),
        "weekday": rng.normal(0, 0.1, 7),
        "interval": 5.5,
        "delay": 9.0,
        "dispersion": 4.0,
    }
    return params, rng.uniform(1e5, 9e5, districts), commuting, admissions
