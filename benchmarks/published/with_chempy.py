"""chempy: fit kinetics and activity coefficients, and find how a buffer's pH responds."""

import numpy as np
from chempy import Equilibrium
from chempy.chemistry import Species
from chempy.electrolytes import A, B, extended_log_gamma, ionic_strength
from chempy.equilibria import EqSystem
from chempy.kinetics.arrhenius import ArrheniusParam
from chempy.kinetics.integrated import binary_irrev
from chempy.properties.water_density_tanaka_2001 import water_density
from chempy.properties.water_permittivity_bradley_pitzer_1979 import water_permittivity

TIMES = np.linspace(10.0, 300.0, 8)
RUNS = [(t, 0.02 * (1.0 - np.exp(-TIMES / tau))) for t, tau in [(293.0, 260.0), (313.0, 80.0)]]
ACTIVITIES = [(0.002, 0.85), (0.005, 0.79), (0.01, 0.73), (0.02, 0.66), (0.05, 0.58)]
BUFFER = EqSystem(
    [
        Equilibrium({"H2O": 1}, {"H+": 1, "OH-": 1}, 1e-14 / 55.4),
        Equilibrium({"CH3COOH": 1}, {"H+": 1, "CH3COO-": 1}, 10.0**-4.76),
    ],
    [Species.from_formula(f) for f in ["H2O", "H+", "OH-", "CH3COOH", "CH3COO-"]],
)


def kinetics_fit(p):
    rate = ArrheniusParam(10.0 ** p[0], 1000.0 * p[1])
    cost = 0.0
    for temperature, measured in RUNS:
        product = binary_irrev(TIMES, rate(temperature), 0.0, 0.05, 0.02)
        cost += np.sum((product / measured - 1.0) ** 2)
    return cost


def activity_fit(p):
    ion_size, slope, temperature = p
    solvent = water_permittivity(temperature), temperature, water_density(temperature)
    cost = 0.0
    for molality, measured in ACTIVITIES:
        strength = ionic_strength([molality, 2.0 * molality], [2, -1])
        cation, anion = (
            extended_log_gamma(strength, z, 1e-10 * ion_size, A(*solvent), B(*solvent), slope)
            for z in (2, -1)
        )
        cost += (np.exp((cation + 2.0 * anion) / 3.0) - measured) ** 2
    return cost


def buffer_ph(amounts):
    start = {"H2O": 55.4, "H+": 1e-7, "OH-": 1e-7, "CH3COOH": amounts[0], "CH3COO-": amounts[1]}
    concentrations, _, _ = BUFFER.root(start)
    return -np.log10(concentrations[1])


GRAD_CASES = [
    (kinetics_fit, lambda: (np.array([7.0, 45.0]),), None),
    (activity_fit, lambda: (np.array([4.0, 0.1, 298.15]),), None),
    (buffer_ph, lambda: (np.array([0.08, 0.05]),), None),
]
