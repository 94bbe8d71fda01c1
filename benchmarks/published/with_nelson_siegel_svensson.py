"""nelson_siegel_svensson: fit bond prices, choose a decay time, and value a floating leg."""

import numpy as np
from nelson_siegel_svensson import NelsonSiegelCurve, NelsonSiegelSvenssonCurve
from nelson_siegel_svensson.calibrate import betas_ns_ols

TENORS = np.array([0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 20.0, 30.0])
YIELDS = np.array([2.1, 2.25, 2.5, 2.85, 3.05, 3.3, 3.42, 3.55, 3.7, 3.66])
BONDS = [(2, 2.5, 99.2), (5, 3.0, 98.4), (10, 4.0, 103.5), (20, 3.5, 96.8)]


def bond_price_fit(p):
    curve = NelsonSiegelSvenssonCurve(*p)
    total = 0.0
    for years, coupon, quoted in BONDS:
        dates = np.arange(1.0, years + 1.0)
        discounts = np.exp(-curve(dates) * dates)
        total += (coupon * discounts.sum() + 100.0 * discounts[-1] - quoted) ** 2 / years
    return total


def decay_profile(tau):
    curve, _ = betas_ns_ols(tau, TENORS, YIELDS)
    return np.sum((curve(TENORS) - YIELDS) ** 2)


def floating_leg_value(p):
    curve = NelsonSiegelCurve(beta0=p[0], beta1=p[1], beta2=p[2], tau=p[3])
    value = 0.0
    for quarter in range(1, 21):
        date = 0.25 * quarter
        notional = 100.0 - 4.0 * quarter
        value += 0.25 * notional * curve.forward(date - 0.125) * np.exp(-date * curve.zero(date))
    return value


GRAD_CASES = [
    (bond_price_fit, lambda: (np.array([0.036, -0.015, 0.01, 0.008, 1.8, 7.0]),), None),
    (decay_profile, lambda: (2.2,), None),
    (floating_leg_value, lambda: (np.array([0.037, -0.017, 0.006, 1.6]),), None),
]
