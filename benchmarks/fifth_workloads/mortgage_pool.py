"""Pricing error of the sequential tranches of a mortgage-backed deal, by Monte Carlo over a
mean-reverting short rate, with prepayment that has seasoning, seasons and burnout."""

from collections import namedtuple

import numpy as np

KIND = "arrays"
Model = namedtuple("Model", "reversion level volatility turnover refinancing steepness burnout oas")
Tranche = namedtuple("Tranche", "face coupon quote")
SEASONS = (0.75, 0.78, 0.92, 1.02, 1.12, 1.22, 1.2, 1.2, 1.06, 1.0, 0.9, 0.83)
SHORT_RATE, MORTGAGE_SPREAD = 0.04, 0.017


def rate_paths(model, shocks):
    shocks = np.hstack([shocks, -shocks])
    decay = np.exp(-model.reversion / 12)
    spread = model.volatility * np.sqrt((1 - decay**2) / (2 * model.reversion))
    rates = np.empty_like(shocks)
    rates[0] = SHORT_RATE
    for t in range(1, len(rates)):
        rates[t] = model.level + (rates[t - 1] - model.level) * decay + spread * shocks[t]
    return rates


def monthly_prepayment(model, month, incentive, surviving):
    moving = model.turnover * min((month + 1) / 30, 1.0) * SEASONS[month % 12]
    s_curve = 0.5 + np.arctan(model.steepness * (100 * incentive - 1)) / np.pi
    annual = moving + model.refinancing * s_curve * np.exp(-model.burnout * (1 - surviving))
    return 1 - (1 - annual) ** (1 / 12)


def objective(params, note_rate, tranches, shocks):
    rates = rate_paths(params, shocks)
    months, paths = rates.shape
    discount = np.exp(-np.cumsum(rates + params.oas, axis=0) / 12)
    owed = [np.full(paths, tranche.face) for tranche in tranches]
    pool, surviving = sum(owed), np.ones(paths)
    prices, monthly = np.zeros(len(tranches)), note_rate / 12
    for month in range(months):
        scheduled = pool * monthly / ((1 + monthly) ** (months - month) - 1)
        offered = 0.6 * rates[month] + 0.4 * params.level + MORTGAGE_SPREAD
        smm = monthly_prepayment(params, month, note_rate - offered, surviving)
        principal = scheduled + smm * (pool - scheduled)
        pool -= principal
        surviving *= 1 - smm
        for k, tranche in enumerate(tranches):
            paid = np.minimum(principal, owed[k])
            cash = paid + owed[k] * tranche.coupon / 12
            prices[k] += 100 * np.mean(cash * discount[month]) / tranche.face
            owed[k] -= paid
            principal -= paid
    return np.sum((prices - [tranche.quote for tranche in tranches]) ** 2)


def make_args(size):
    rng = np.random.default_rng(513)
    months, pairs = (24, 8) if size == "small" else (360, 10_000)
    tranches = [
        Tranche(35.0, 0.048, 100.2),
        Tranche(30.0, 0.051, 100.4),
        Tranche(20.0, 0.054, 99.6),
        Tranche(15.0, 0.057, 98.9),
    ]
    model = Model(0.12, 0.045, 0.011, 0.06, 0.5, 2.5, 1.2, 0.006)
    return model, 0.062, tranches, rng.standard_normal((months, pairs))
