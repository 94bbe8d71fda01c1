"""Reserve for a book of income protection policies, from a monthly projection of the chances
that each holder is healthy or sick. Its gradient is the actuary's table of sensitivities."""

import math
from dataclasses import dataclass

import numpy as np

KIND = "loops"


@dataclass
class Basis:
    interest: float = 0.03
    makeham: float = 5e-4
    gompertz: float = 7.6e-5
    ageing: float = 0.087
    sickness: float = 4e-3
    sickness_slope: float = 0.035
    recovery: float = 0.6
    lapse: float = 0.08

    def mortality(self, age):
        return self.makeham + self.gompertz * math.exp(self.ageing * age)


def reserve(basis, policy):
    healthy, sick = (0.0, 1.0) if policy["claiming"] else (1.0, 0.0)
    value = 0.0
    for month in range(policy["months"]):
        age = policy["age"] + month / 12
        benefit = policy["benefit"] * 1.02 ** (month // 12)
        value += (sick * benefit - healthy * policy["premium"]) / (1 + basis.interest) ** (
            month / 12
        )
        death = basis.mortality(age) * (1.8 if policy["smoker"] else 1.0) / 12
        falling_ill = healthy * basis.sickness * math.exp(basis.sickness_slope * age) / 12
        recovering = sick * basis.recovery * min(1.0, 40 / age) / 12
        lapse = basis.lapse / 12 if month < 60 else basis.lapse / 36
        healthy += recovering - falling_ill - healthy * (death + lapse)
        sick += falling_ill - recovering - 3 * sick * death
    return value


def objective(params, book):
    return sum(reserve(params, policy) for policy in book) / len(book)


def make_args(size):
    rng = np.random.default_rng(302)
    book = []
    for _ in range(6 if size == "small" else 700):
        age, benefit = rng.uniform(25, 60), rng.uniform(1, 4)
        policy = {"age": age, "months": int(12 * (65 - age)), "benefit": benefit}
        policy.update(smoker=rng.random() < 0.2, claiming=rng.random() < 0.05)
        book.append(policy | {"premium": 0.02 * benefit})
    return Basis(), book
