"""pedon: fit a retention curve, find a profile's available water, and compare two soil models."""

import numpy as np
import pedon as pe

SUCTIONS = np.array([3.0, 10.0, 30.0, 100.0, 330.0, 1000.0, 15000.0])
CONTENTS = np.array([0.42, 0.41, 0.35, 0.25, 0.17, 0.13, 0.085])
LOAM = pe.Genuchten(k_s=25.0, theta_r=0.08, theta_s=0.43, alpha=0.036, n=1.56)


def retention_fit(p):
    soil = pe.Genuchten(k_s=25.0, theta_r=p[0], theta_s=p[1], alpha=p[2], n=p[3])
    return 1e3 * np.sum((soil.theta(SUCTIONS) - CONTENTS) ** 2)


def available_water(texture):
    total = 0.0
    for depth, (sand, clay, density) in zip([300.0, 500.0], texture):
        sample = pe.SoilSample(
            sand_p=sand, silt_p=100.0 - sand - clay, clay_p=clay, rho=density, om_p=2.0
        )
        capacity, wilting = sample.wosten().theta(np.array([330.0, 15000.0]))
        total += depth * (capacity - wilting)
    return total


def conductivity_match(p):
    soil = pe.Brooks(k_s=p[0], theta_r=0.08, theta_s=0.43, h_b=p[1], l=p[2])
    return np.sum((np.log10(soil.k(SUCTIONS)) - np.log10(LOAM.k(SUCTIONS))) ** 2)


GRAD_CASES = [
    (retention_fit, lambda: (np.array([0.06, 0.44, 0.03, 1.5]),), None),
    (available_water, lambda: (np.array([[42.0, 18.0, 1.35], [35.0, 27.0, 1.5]]),), None),
    (conductivity_match, lambda: (np.array([12.0, 15.0, 0.45]),), None),
]
