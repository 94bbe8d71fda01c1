"""Cox proportional-hazards partial likelihood with Breslow or Efron handling of ties."""

from itertools import groupby
from operator import itemgetter

import numpy as np


def objective(beta, X, time, event, ties="efron", ridge=0.0):
    eta = X @ beta
    eta -= eta.max()
    subjects = sorted(zip(time, event, eta), key=itemgetter(0), reverse=True)
    at_risk = 0.0
    loglik = 0.0
    for _, group in groupby(subjects, key=itemgetter(0)):
        group = list(group)
        at_risk += sum(np.exp(score) for *_, score in group)
        deaths = [score for _, died, score in group if died]
        if not deaths:
            continue
        d = len(deaths)
        loglik += sum(deaths)
        match ties:
            case "breslow":
                loglik -= d * np.log(at_risk)
            case "efron":
                loglik -= np.log(at_risk - np.arange(d) / d * np.exp(deaths).sum()).sum()
            case _:
                raise ValueError(f"ties must be 'breslow' or 'efron', not {ties!r}")
    return -loglik + 0.5 * ridge * beta @ beta


def make_args():
    rng = np.random.default_rng(8)
    X = rng.normal(size=(30, 3))
    time = np.ceil(rng.exponential(6 * np.exp(-0.5 * X[:, 0])))
    return np.array([0.4, -0.2, 0.1]), X, time, rng.random(30) < 0.75, "efron", 0.1
