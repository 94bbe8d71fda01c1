"""scikit-gstat: fit a variogram, tune kriging and find which samples move a semivariance."""

import numpy as np
import skgstat as skg

RNG = np.random.default_rng(8)
SITES = RNG.uniform(0.0, 100.0, (40, 2))
GRADES = np.sin(SITES[:, 0] / 17.0) + np.cos(SITES[:, 1] / 23.0) + RNG.normal(0.0, 0.15, 40)
EMPIRICAL = skg.Variogram(SITES, GRADES, n_lags=8, maxlag=70.0)
LAGS, SEMIVARIANCE = EMPIRICAL.bins, EMPIRICAL.experimental


def matern_fit(p):
    model = skg.models.matern(LAGS, p[0], p[1], p[2], p[3])
    return np.sum((model - SEMIVARIANCE) ** 2)


def holdout_error(p):
    variogram = skg.Variogram(
        SITES[:32],
        GRADES[:32],
        model="exponential",
        use_nugget=True,
        fit_method="manual",
        fit_range=p[0],
        fit_sill=p[1],
        fit_nugget=p[2],
    )
    kriging = skg.OrdinaryKriging(variogram, min_points=3, max_points=10)
    return np.mean((kriging.transform(SITES[32:, 0], SITES[32:, 1]) - GRADES[32:]) ** 2)


def short_range_semivariance(grades):
    variogram = skg.Variogram(SITES, grades, estimator="cressie", n_lags=8, maxlag=70.0)
    return np.mean(variogram.experimental[:3])


GRAD_CASES = [
    (matern_fit, lambda: (np.array([65.0, 1.1, 1.4, 0.03]),), None),
    (holdout_error, lambda: (np.array([60.0, 1.0, 0.05]),), None),
    (short_range_semivariance, lambda: (GRADES.copy(),), None),
]
