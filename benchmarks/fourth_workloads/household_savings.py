"""Estimation of households' patience, risk aversion and bequest motive from their wealth by age.
The life cycle problem is solved by endogenous grid points, and a cohort is then followed."""

import numpy as np

KIND = "arrays"


def consumption_rules(params, grid, income, transition):
    patience, aversion, bequest, interest = params
    rules = []
    marginal = np.tile(bequest * (grid + 1.0) ** -aversion, (len(transition), 1))
    for earnings in income[::-1]:
        spending = (patience * (1 + interest) * transition @ marginal) ** (-1 / aversion)
        cash = spending + grid
        on_hand = (1 + interest) * grid + earnings[:, None]
        saving = np.array([np.interp(x, xp, grid) for x, xp in zip(on_hand, cash, strict=True)])
        marginal = (on_hand - saving) ** -aversion
        rules.append(saving)
    return rules[::-1]


def objective(params, grid, income, transition, wealth):
    mass = np.zeros((len(transition), len(grid)))
    mass[:, 0] = 1 / len(transition)
    state = np.arange(len(transition))[:, None]
    profile = []
    for saving in consumption_rules(params, grid, income, transition):
        upper = np.searchsorted(grid, saving).clip(1, len(grid) - 1)
        share = (grid[upper] - saving) / (grid[upper] - grid[upper - 1])
        moved = np.zeros_like(mass)
        np.add.at(moved, (state, upper - 1), share * mass)
        np.add.at(moved, (state, upper), (1 - share) * mass)
        mass = transition.T @ moved
        profile.append(mass.sum(axis=0) @ grid)
    return np.mean((np.log1p(profile) - np.log1p(wealth)) ** 2)


def make_args(size):
    rng = np.random.default_rng(408)
    years, states, points = (8, 3, 25) if size == "small" else (65, 21, 1500)
    age, shock = np.linspace(0, 1, years), np.linspace(-0.9, 0.9, states)
    transition = np.exp(-0.5 * ((shock - 0.92 * shock[:, None]) / (0.1 + 1 / states)) ** 2)
    transition /= transition.sum(axis=1, keepdims=True)
    income = np.outer(np.where(age < 0.65, 1 + age, 0.6), np.exp(shock))
    wealth = 0.12 * years * np.sin(2.6 * age) ** 2 * rng.lognormal(0, 0.05, years)
    grid = 60 * np.linspace(0, 1, points) ** 2.5
    return np.array([0.96, 2.0, 6.0, 0.03]), grid, income, transition, wealth
