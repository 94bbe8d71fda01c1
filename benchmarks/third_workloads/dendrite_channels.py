"""Fit of the densities of Hodgkin-Huxley channels along a dendrite to the voltage recorded at the
soma, for several injected currents at once."""

import numpy as np
from scipy.special import exprel

KIND = "arrays"
DT = 0.02  # milliseconds
E_NA, E_K, E_LEAK = 50.0, -77.0, -54.4


def rates(v):
    return {
        "m": (1 / exprel(-(v + 40) / 10), 4 * np.exp(-(v + 65) / 18)),
        "h": (0.07 * np.exp(-(v + 65) / 20), 1 / (1 + np.exp(-(v + 35) / 10))),
        "n": (0.1 / exprel(-(v + 55) / 10), 0.125 * np.exp(-(v + 65) / 80)),
    }


def objective(params, currents, recorded):
    sodium, potassium, leak = np.exp(params["density"])
    v = np.full((len(currents), len(leak)), -65.0)
    gates = {name: a / (a + b) for name, (a, b) in rates(v).items()}
    trace = []
    for step in range(len(recorded)):
        for name, (a, b) in rates(v).items():
            steady = a / (a + b)
            gates[name] = steady + (gates[name] - steady) * np.exp(-DT * (a + b))
        g_na = sodium * gates["m"] ** 3 * gates["h"]
        g_k = potassium * gates["n"] ** 4
        inflow = np.zeros_like(v)
        axial = params["coupling"] * (v[:, 1:] - v[:, :-1])
        inflow[:, :-1] += axial
        inflow[:, 1:] -= axial
        if step * DT >= 0.25:
            inflow[:, 0] += currents
        drive = g_na * E_NA + g_k * E_K + leak * E_LEAK + inflow
        v = (v + DT * drive) / (1 + DT * (g_na + g_k + leak))
        trace.append(v[:, 0])
    return np.mean((np.array(trace) - recorded) ** 2) / 100


def make_args(size):
    rng = np.random.default_rng(311)
    sweeps, compartments, steps = (2, 4, 60) if size == "small" else (12, 40, 1500)
    density = np.log([[120.0], [36.0], [0.3]]) + rng.normal(0, 0.1, (3, compartments))
    recorded = rng.normal(-55, 5, (steps, sweeps))
    return {"density": density, "coupling": 4.0}, np.linspace(30, 90, sweeps), recorded
