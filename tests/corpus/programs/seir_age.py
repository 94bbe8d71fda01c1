"""Age-structured SEIR model with a lockdown, fitted to daily case counts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln


@dataclass
class Disease:
    beta: float
    latent_days: float
    infectious_days: float
    lockdown_effect: float = 0.5


def rk4_step(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    k4 = f(t + h, y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def simulate(disease, contacts, population, cases, lockdown=(10, 20)):
    def rhs(t, y):
        S, E, I, R = y.reshape(4, -1)
        beta = disease.beta
        if lockdown[0] <= t < lockdown[1]:
            beta *= 1 - disease.lockdown_effect
        infection = beta * S * contacts.dot(I / population)
        onset, recovery = E / disease.latent_days, I / disease.infectious_days
        return np.concatenate([-infection, infection - onset, onset - recovery, recovery])

    n = len(population)
    seed = np.full(n, 10.0)
    y = np.r_[population - 2 * seed, seed, seed, np.zeros(n)]
    history = {"day": [], "incidence": []}
    for day in range(len(cases)):
        y = rk4_step(rhs, day, y, 1.0)
        history["day"].append(day + 1)
        history["incidence"].append(y[n : 2 * n].sum() / disease.latent_days)
    history["attack_rate"] = 1 - y[:n] / population
    return history


def objective(disease, contacts, population, cases):
    mu = np.asarray(simulate(disease, contacts, population, cases)["incidence"])
    return -np.sum(cases * np.log(mu) - mu - gammaln(cases + 1))


def make_args():
    contacts = np.array([[8.0, 4.0, 1.0], [2.0, 7.0, 1.5], [1.0, 3.0, 3.0]])
    cases = np.round(10 * np.exp(0.07 * np.arange(28))).astype(int)
    return Disease(0.045, 3.5, 5.0), contacts, np.array([2e4, 5e4, 1.5e4]), cases
