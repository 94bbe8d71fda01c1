"""Negative log likelihood of a multi-event capture-recapture model of ringed seabirds, in which
survival depends on sea temperature and sex, and breeding status is not always seen."""

import numpy as np
from scipy.special import expit

KIND = "loops"
IMMATURE, BREEDER, SKIPPER, DEAD = range(4)
# Not seen, seen as an immature, on a nest, loafing, or with its status unknown.
EVENTS = {"0": 0, "I": 1, "B": 2, "S": 3, "U": 4}


def transition(params, temperature, male, age):
    young, adult = expit(params["survival"] + params["climate"] * temperature)
    if male:
        adult = adult ** np.exp(params["male_hazard"])
    recruit = expit(params["recruit"][0] + params["recruit"][1] * min(age, 8))
    stay, resume = expit(params["breeding"])
    return np.array(
        [
            [young * (1 - recruit), young * recruit, 0, 1 - young],
            [0, adult * stay, adult * (1 - stay), 1 - adult],
            [0, adult * resume, adult * (1 - resume), 1 - adult],
            [0, 0, 0, 1],
        ]
    )


def observation(params, year):
    seen = expit(params["detection"] + params["effort"][year])
    known = expit(params["assigned"])
    matrix = np.zeros((4, len(EVENTS)))
    matrix[DEAD, 0] = 1
    for state in (IMMATURE, BREEDER, SKIPPER):
        matrix[state, 0] = 1 - seen[state]
        matrix[state, state + 1] = seen[state] * known
        matrix[state, -1] = seen[state] * (1 - known)
    return matrix


def objective(params, birds, temperatures):
    events = [observation(params, year) for year in range(len(temperatures))]
    loglik = 0.0
    for history, sex in birds:
        ringed = history.index("I")
        belief = np.eye(4)[IMMATURE]
        for year in range(ringed + 1, len(history)):
            belief = belief @ transition(params, temperatures[year], sex == "M", year - ringed)
            belief *= events[year][:, EVENTS[history[year]]]
        loglik += np.log(belief.sum())
    return -loglik + 0.5 * np.sum(params["effort"] ** 2) / 0.4**2


def make_args(size):
    rng = np.random.default_rng(510)
    count, years = (15, 8) if size == "small" else (2000, 30)
    pairs = {"survival": (1.3, 2.5), "climate": (-0.4, -0.2), "recruit": (-4.0, 0.6)}
    params = {name: np.array(pair) for name, pair in pairs.items()}
    params |= {"breeding": np.array([1.5, 0.3]), "detection": np.array([-1.0, 1.5, -0.5])}
    params |= {"male_hazard": 0.15, "assigned": 1.7, "effort": rng.normal(0, 0.3, years)}
    temperatures, birds = rng.normal(0, 1, years), []
    for _ in range(count):
        ringed, sex, state = int(rng.integers(years - 1)), "MF"[rng.integers(2)], IMMATURE
        history = "0" * ringed + "I"
        for year in range(ringed + 1, years):
            moves = transition(params, temperatures[year], sex == "M", year - ringed)
            state = rng.choice(4, p=moves[state])
            history += list(EVENTS)[rng.choice(5, p=observation(params, year)[state])]
        birds.append((history, sex))
    return params, birds, temperatures
