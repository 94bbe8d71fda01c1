"""impedance.py: fit a cell's spectrum and a coating's, and choose a probing frequency."""

import numpy as np
from impedance.models.circuits import CustomCircuit, Randles
from impedance.models.circuits.fitting import rmse

FREQUENCIES = np.logspace(-1.0, 4.0, 16)
S = 2j * np.pi * FREQUENCIES
CELL = 0.02 + 0.035 / (1.0 + (0.02 * S) ** 0.9) + 0.006 / np.sqrt(S)
COATING = 30.0 + 900.0 / (1.0 + (0.002 * S) ** 0.85) + 2500.0 / (1.0 + 0.3 * S)


def randles_fit(p):
    circuit = Randles(initial_guess=list(p))
    return rmse(CELL, circuit.predict(FREQUENCIES, use_initial=True))


def coating_fit(logs):
    circuit = CustomCircuit("R0-p(CPE1,R1-p(R2,C2))", initial_guess=list(np.exp(logs)))
    model = circuit.predict(FREQUENCIES, use_initial=True)
    return np.sum(np.abs((model - COATING) / COATING) ** 2)


def probe_phase(frequency):
    circuit = CustomCircuit("L0-R0-p(R1,C1)-W1", initial_guess=[2e-7, 0.02, 0.035, 0.6, 0.004])
    return np.angle(circuit.predict(np.array([frequency]), use_initial=True)[0], deg=True)


GRAD_CASES = [
    (randles_fit, lambda: (np.array([0.018, 0.03, 0.04, 30.0, 0.5]),), None),
    (coating_fit, lambda: (np.log([25.0, 6e-6, 0.8, 1000.0, 2200.0, 1e-4]),), None),
    (probe_phase, lambda: (4.0,), None),
]
