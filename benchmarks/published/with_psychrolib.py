"""psychrolib: sensitivities of moist air."""

import numpy as np
import psychrolib

psychrolib.SetUnitSystem(psychrolib.SI)


def coil_load(p):
    w = psychrolib.GetHumRatioFromRelHum(p[0], p[1], 101325.0)
    return psychrolib.GetMoistAirEnthalpy(p[0], w) * psychrolib.GetMoistAirDensity(
        p[0], w, 101325.0
    )


def dew_point(p):
    return psychrolib.GetTDewPointFromRelHum(p[0], p[1])


GRAD_CASES = [
    (coil_load, lambda: (np.array([28.0, 0.6]),), None),
    (dew_point, lambda: (np.array([28.0, 0.6]),), None),
]
