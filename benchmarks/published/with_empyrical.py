"""empyrical-reloaded: weight a portfolio for its downside, its drawdown and its alpha."""

import empyrical as ep
import numpy as np
import pandas as pd

RNG = np.random.default_rng(21)
DATES = pd.bdate_range("2022-01-03", periods=250)
MARKET = pd.Series(RNG.normal(0.0005, 0.01, 250), DATES)
ASSETS = pd.DataFrame(
    np.outer(MARKET, [1.2, 0.8, 0.3, -0.1]) + RNG.normal(0.0003, 0.007, (250, 4)),
    DATES,
    ["growth", "value", "credit", "gold"],
)


def sortino(weights):
    return ep.sortino_ratio(ASSETS @ (weights / weights.sum()), required_return=0.0001)


def drawdown_utility(weights, returns):
    daily = returns @ weights
    risk = 0.5 * ep.max_drawdown(daily) + ep.conditional_value_at_risk(daily)
    return ep.annual_return(daily) + risk


def hedged_alpha(weights):
    alpha, beta = ep.alpha_beta(ASSETS.mul(weights).sum(axis=1), MARKET, risk_free=0.0001)
    return alpha - 0.2 * beta**2


GRAD_CASES = [
    (sortino, lambda: (np.array([0.3, 0.3, 0.25, 0.15]),), None),
    (drawdown_utility, lambda: (np.array([0.3, 0.3, 0.25, 0.15]), ASSETS.to_numpy()), None),
    (hedged_alpha, lambda: (np.array([0.4, -0.2, 0.5, 0.3]),), None),
]
