"""Stratified Cox regression for a clinical registry: negative partial log likelihood with Efron's
correction for tied days, a frailty for each hospital, and a smooth lasso penalty."""

import numpy as np

KIND = "arrays"


def stratum_log_likelihood(score, days, died):
    order = np.argsort(-days, kind="stable")
    score, days, died = score[order], days[order], died[order]
    risk = np.exp(score - score.max())
    _, group, sizes = np.unique(-days, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(risk)[np.cumsum(sizes) - 1]
    tied = group[died]
    deaths = np.bincount(tied, minlength=len(sizes))
    tied_risk = np.bincount(tied, weights=risk[died], minlength=len(sizes))
    rank = np.arange(len(tied)) - (np.cumsum(deaths) - deaths)[tied]
    remaining = at_risk[tied] - rank / deaths[tied] * tied_risk[tied]
    return np.sum(score[died] - score.max() - np.log(remaining))


def objective(params, covariates, hospital, stage, days, died):
    effects, frailty = params
    score = covariates @ effects + frailty[hospital]
    fit = 0.0
    for level in np.unique(stage):
        members = stage == level
        fit += stratum_log_likelihood(score[members], days[members], died[members])
    penalty = 2 * np.sum(np.sqrt(effects**2 + 1e-4)) + np.sum(frailty**2) / (2 * 0.3**2)
    return (penalty - fit) / died.sum()


def make_args(size):
    rng = np.random.default_rng(410)
    patients, features, hospitals, horizon = (
        (80, 4, 5, 20) if size == "small" else (300_000, 24, 800, 1800)
    )
    covariates, effects = rng.normal(size=(patients, features)), rng.normal(0, 0.15, features)
    hospital, stage = rng.integers(0, hospitals, patients), rng.integers(1, 5, patients)
    death = rng.exponential(2 * horizon / stage * np.exp(-covariates @ effects))
    censored = rng.uniform(0, horizon, patients)
    days = np.ceil(np.minimum(death, censored)).astype(int)
    params = 0.7 * effects, rng.normal(0, 0.1, hospitals)
    return params, covariates, hospital, stage, days, death < censored
