"""pyet: calibrate evaporation formulas and find what reference evaporation responds to."""

import numpy as np
import pandas as pd
import pyet

DAYS = pd.date_range("2021-06-01", periods=20)
PHASE = np.arange(20.0)
TMEAN = pd.Series(18.0 + 3.0 * np.sin(0.5 * PHASE), DAYS)
TMAX, TMIN = TMEAN + 6.0, TMEAN - 5.5
WIND = pd.Series(2.2 + 0.8 * np.cos(0.9 * PHASE), DAYS)
SOLAR = pd.Series(20.0 + 4.0 * np.sin(0.7 * PHASE + 1.0), DAYS)
HUMIDITY = pd.Series(64.0 + 9.0 * np.cos(0.4 * PHASE), DAYS)
LYSIMETER = 0.16 * SOLAR + 0.3 * WIND
LATITUDE = np.radians(46.5)


def climate_sensitivity(change):
    daily = pyet.pm_fao56(
        TMEAN + change[0],
        WIND * change[1],
        rs=SOLAR * change[2],
        tmax=TMAX + change[0],
        tmin=TMIN + change[0],
        rh=HUMIDITY + change[3],
        elevation=320.0,
        lat=LATITUDE,
    )
    return daily.sum()


def priestley_taylor_fit(p):
    daily = pyet.priestley_taylor(
        TMEAN,
        rs=SOLAR,
        tmax=TMAX,
        tmin=TMIN,
        rh=HUMIDITY,
        elevation=320.0,
        lat=LATITUDE,
        alpha=p[0],
        albedo=p[1],
    )
    return ((daily - LYSIMETER) ** 2).mean()


def hargreaves_fit(k):
    daily = pyet.hargreaves(TMEAN, TMAX, TMIN, LATITUDE, k=k)
    return np.sqrt(np.mean((daily - LYSIMETER) ** 2))


GRAD_CASES = [
    (climate_sensitivity, lambda: (np.array([1.5, 0.95, 1.02, -2.0]),), None),
    (priestley_taylor_fit, lambda: (np.array([1.26, 0.23]),), None),
    (hargreaves_fit, lambda: (0.0135,), None),
]
