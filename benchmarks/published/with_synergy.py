"""synergy: fit dose-response curves and surfaces, and choose the doses of a combination."""

import numpy as np
from synergy.combination import BRAID, MuSyC
from synergy.single import Hill

DOSES = np.geomspace(0.01, 30.0, 10)
VIABILITY = np.array([0.99, 1.01, 0.95, 0.9, 0.76, 0.55, 0.33, 0.21, 0.14, 0.12])
D1, D2 = (d.ravel() for d in np.meshgrid(np.geomspace(0.05, 10.0, 5), np.geomspace(0.1, 20.0, 5)))
SURFACE = 0.08 + 0.92 / (1.0 + D1 / 0.8 + D2 / 2.5 + 0.9 * D1 * D2)
SINGLE = {"E0": 1.0, "E1": 0.3, "E2": 0.2, "h1": 1.2, "h2": 0.9, "C1": 0.8, "C2": 2.5}


def hill_fit(p):
    curve = Hill(E0=p[0], Emax=p[1], h=p[2], C=p[3])
    return np.sum((curve.E(DOSES) - VIABILITY) ** 2)


def musyc_fit(p):
    model = MuSyC(E3=p[0], alpha12=p[1], alpha21=p[2], gamma12=p[3], gamma21=p[4], **SINGLE)
    return np.sum((model.E(D1, D2) - SURFACE) ** 2)


def dose_design(doses, toxicity):
    model = BRAID(E3=0.1, kappa=1.4, **SINGLE)
    return np.sum(model.E(doses[:1], doses[1:])) + toxicity @ doses**2


GRAD_CASES = [
    (hill_fit, lambda: (np.array([1.0, 0.15, 1.3, 0.6]),), None),
    (musyc_fit, lambda: (np.array([0.1, 1.6, 2.1, 1.1, 0.9]),), None),
    (dose_design, lambda: (np.array([1.1, 2.0]), np.array([0.03, 0.008])), None),
]
