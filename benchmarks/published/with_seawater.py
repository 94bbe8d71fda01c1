"""seawater: calibrate a CTD, and find sensitivities of currents and sound travel times."""

import numpy as np
import seawater as sw

PRESSURE = np.linspace(10.0, 1500.0, 16)
TEMPERATURE = 3.5 + 17.0 * np.exp(-PRESSURE / 420.0)
SALINITY = 34.6 + 0.9 * np.exp(-PRESSURE / 300.0)
RATIO = 0.775 + 0.33 * np.exp(-PRESSURE / 400.0)


def ctd_calibration(p, bottle_salinity):
    salinity = sw.salt(p[0] * RATIO + p[1], TEMPERATURE + p[2], PRESSURE)
    return np.mean((salinity - bottle_salinity) ** 2)


def geostrophic_shear(offshore_temperature):
    temperature = np.column_stack([TEMPERATURE, offshore_temperature])
    salinity = np.column_stack([SALINITY, SALINITY + 0.05])
    pressure = np.column_stack([PRESSURE, PRESSURE])
    anomaly = sw.gpan(salinity, temperature, pressure)
    velocity = sw.gvel(anomaly, np.array([36.0, 36.2]), np.array([-72.0, -71.4]))
    return velocity[0, 0] - velocity[-1, 0]


def echo_travel_time(potential_temperature, latitude):
    in_situ = sw.temp(SALINITY, potential_temperature, PRESSURE, 0.0)
    speed = sw.svel(SALINITY, in_situ, PRESSURE)
    return 2.0 * np.trapezoid(1.0 / speed, sw.dpth(PRESSURE, latitude))


GRAD_CASES = [
    (ctd_calibration, lambda: (np.array([1.002, 0.001, 0.02]), SALINITY.copy()), None),
    (geostrophic_shear, lambda: (1.08 * TEMPERATURE,), None),
    (echo_travel_time, lambda: (TEMPERATURE.copy(), 36.0), None),
]
