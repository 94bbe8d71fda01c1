"""Simulated log likelihood of a panel mixed logit model of travel mode, with correlated lognormal
tastes for time and cost, and modes that not every commuter has."""

import numpy as np
from scipy.special import logsumexp, ndtri

KIND = "arrays"
MODES = ("car", "bus", "rail", "bicycle")


def commuter_likelihood(person, constants, tastes, income_elasticity):
    minutes, fares = person["minutes"], person["fares"]
    time_weight = -np.exp(tastes[:, 0])
    wait_weight = -np.exp(tastes[:, 1])
    cost_weight = -np.exp(tastes[:, 2]) * (person["income"] / 40.0) ** income_elasticity
    utility = (
        constants
        + time_weight[:, None, None] * minutes
        + wait_weight[:, None, None] * person["waits"]
        + cost_weight[:, None, None] * fares
    )
    utility[:, :, ~person["available"]] = -np.inf
    weights = np.exp(utility - utility.max(axis=2, keepdims=True))
    shares = weights / weights.sum(axis=2, keepdims=True)
    picked = shares[:, np.arange(len(minutes)), person["chosen"]]
    return logsumexp(np.log(picked).sum(axis=1)) - np.log(len(tastes))


def objective(params, people, draws):
    constants = np.concatenate([[0.0], params[:3]])
    means, income_elasticity = params[3:6], params[6]
    factor = np.zeros((3, 3))
    factor[np.tril_indices(3)] = params[7:]
    total = 0.0
    for person, uniform in zip(people, draws):
        tastes = means + ndtri(uniform) @ factor.T
        total += commuter_likelihood(person, constants, tastes, income_elasticity)
    return -total / len(people)


def make_args(size):
    rng = np.random.default_rng(503)
    count, simulations = (6, 12) if size == "small" else (1000, 250)
    people = []
    for _ in range(count):
        shape = (rng.integers(3, 13), len(MODES))
        available = rng.random(4) < [0.8, 1.0, 1.0, 0.5]
        minutes = rng.uniform(0.6, 1.4, shape) * [25, 40, 30, 45]
        waits = rng.uniform(0.3, 1.7, shape) * [2, 9, 7, 0]
        fares = rng.uniform(0.5, 1.5, shape) * [5, 2, 3.5, 0]
        felt = -0.06 * minutes - 0.1 * waits - 0.3 * fares + rng.gumbel(size=shape)
        person = {"minutes": minutes, "waits": waits, "fares": fares, "available": available}
        person["chosen"] = np.where(available, felt, -np.inf).argmax(axis=1)
        person["income"] = rng.lognormal(3.6, 0.4)
        people.append(person)
    params = np.array([-0.3, 0.1, -0.5, -3.0, -2.4, -1.3, -0.3, 0.4, 0.15, 0.3, -0.1, 0.05, 0.45])
    return params, people, rng.uniform(0.001, 0.999, (count, simulations, 3))
