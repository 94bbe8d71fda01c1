"""relife: fit censored lifetimes, choose a replacement age and forecast renewals."""

import numpy as np
from relife.lifetime_models import Gompertz, ParametricProportionalHazard, Weibull
from relife.policies import AgeReplacementPolicy
from relife.stochastic_processes import RenewalProcess

RNG = np.random.default_rng(4)
STRESS = RNG.normal(0.0, 1.0, 40)
LIFETIMES = 30.0 * RNG.weibull(2.5, 40) * np.exp(-0.2 * STRESS)
FAILED = LIFETIMES < 35.0
AGES = np.minimum(LIFETIMES, 35.0)


def censored_likelihood(p):
    model = ParametricProportionalHazard(Weibull(p[0], p[1]), coefficients=(p[2],))
    hazard = np.ravel(model.hf(AGES, STRESS))
    return np.sum(model.chf(AGES, STRESS)) - np.sum(np.log(hazard[FAILED]))


def annual_cost(age, failure_cost):
    policy = AgeReplacementPolicy(Weibull(2.8, 0.03))
    return policy.asymptotic_expected_equivalent_annual_cost(
        ar=age, discounting_rate=0.04, cf=failure_cost, cp=3.0
    )


def expected_renewals(p):
    _, renewals = RenewalProcess(Gompertz(p[0], p[1])).renewal_function(80.0, 81)
    return renewals[-1]


GRAD_CASES = [
    (censored_likelihood, lambda: (np.array([2.2, 0.035, 0.3]),), None),
    (annual_cost, lambda: (16.0, 11.0), None),
    (expected_renewals, lambda: (np.array([0.05, 0.09]),), None),
]
