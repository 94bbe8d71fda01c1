"""lmoments3: find how design floods depend on the record, and fit a rainfall distribution."""

import lmoments3 as lm
import numpy as np
from lmoments3 import distr

PEAKS = np.array(
    [
        212.0,
        340.0,
        185.0,
        460.0,
        275.0,
        298.0,
        152.0,
        615.0,
        241.0,
        388.0,
        204.0,
        322.0,
        263.0,
        509.0,
    ]
)
STORMS = np.array([31.0, 44.0, 27.5, 58.0, 36.0, 39.5, 72.0, 33.0, 48.0, 41.5])


def hundred_year_flood(peaks):
    fitted = distr.gev.lmom_fit(peaks)
    return distr.gev.ppf(0.99, **fitted)


def regional_growth_factor(records):
    ratios = np.array([lm.lmom_ratios(site / np.mean(site), nmom=3) for site in records])
    fitted = distr.pe3.lmom_fit(lmom_ratios=list(ratios.mean(axis=0)))
    return distr.pe3(**fitted).ppf(0.98)


def rainfall_quantile_fit(p):
    positions = (np.arange(1, len(STORMS) + 1) - 0.35) / len(STORMS)
    model = distr.glo.ppf(positions, k=p[0], loc=p[1], scale=p[2])
    return np.mean((model - np.sort(STORMS)) ** 2)


GRAD_CASES = [
    (hundred_year_flood, lambda: (PEAKS.copy(),), None),
    (regional_growth_factor, lambda: (PEAKS.reshape(2, 7).copy(),), None),
    (rainfall_quantile_fit, lambda: (np.array([-0.2, 40.0, 6.5]),), None),
]
