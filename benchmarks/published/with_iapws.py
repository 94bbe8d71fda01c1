"""iapws: design a steam cycle, find a pipe's heat transfer and fit a density gauge."""

import numpy as np
from iapws import IAPWS95, IAPWS97


def rankine_efficiency(p):
    boiler_pressure, boiler_temperature, condenser_pressure = p
    condensate = IAPWS97(P=condenser_pressure, x=0)
    feed = IAPWS97(P=boiler_pressure, s=condensate.s)
    steam = IAPWS97(P=boiler_pressure, T=boiler_temperature)
    exhaust = IAPWS97(P=condenser_pressure, s=steam.s)
    work = 0.87 * (steam.h - exhaust.h) - (feed.h - condensate.h) / 0.8
    return work / (steam.h - feed.h)


def film_coefficient(p, mass_flux):
    water = IAPWS97(T=p[0], P=p[1])
    reynolds = mass_flux * p[2] / water.mu
    return 0.023 * reynolds**0.8 * water.Prandt**0.4 * water.k / p[2]


def vessel_state_fit(p, pressure, sound_speed):
    state = IAPWS95(T=p[0], rho=p[1])
    return (state.P / pressure - 1.0) ** 2 + (state.w / sound_speed - 1.0) ** 2


GRAD_CASES = [
    (rankine_efficiency, lambda: (np.array([11.0, 800.0, 0.008]),), None),
    (film_coefficient, lambda: (np.array([540.0, 15.0, 0.012]), 3200.0), None),
    (vessel_state_fit, lambda: (np.array([720.0, 45.0]), 14.0, 620.0), None),
]
