"""scikit-rf: tune a matching network, fit a microstrip's substrate, and stabilise an amplifier."""

import numpy as np
import skrf as rf
from skrf.media import DefinedGammaZ0, MLine

BAND = rf.Frequency(0.9, 1.1, 11, "GHz")
SWEEP = rf.Frequency(1.0, 5.0, 5, "GHz")
LOSSES_DB = np.array([-0.18, -0.37, -0.55, -0.76, -0.95])
PHASES = np.array([-1.91, -3.83, -5.75, -7.69, -9.64])
TRANSISTOR = np.tile([[-0.45 - 0.4j, 0.04 + 0.05j], [0.9 + 4.1j, 0.35 - 0.38j]], (11, 1, 1))


def matching_reflection(p):
    medium = DefinedGammaZ0(frequency=BAND, z0=50.0)
    antenna = medium.load(rf.tlineFunctions.zl_2_Gamma0(50.0, 18.0 - 12.0j)[0])
    matched = medium.shunt_capacitor(p[0] * 1e-12) ** medium.inductor(p[1] * 1e-9) ** antenna
    return np.mean(matched.s_mag[:, 0, 0] ** 2)


def substrate_fit(p):
    strip = MLine(frequency=SWEEP, z0_port=50.0, w=3.0e-3, h=1.55e-3, t=35e-6, ep_r=p[0], tand=p[1])
    through = strip.line(50.0, "mm").s21
    loss = through.s_db[:, 0, 0] - LOSSES_DB
    phase = through.s_rad_unwrap[:, 0, 0] - PHASES
    return np.sum(loss**2) + np.sum(phase**2)


def amplifier_stability(resistances):
    medium = DefinedGammaZ0(frequency=BAND, z0=50.0)
    device = rf.Network(frequency=BAND, s=TRANSISTOR, z0=50.0)
    drain = medium.shunt(medium.resistor(resistances[1]) ** medium.short())
    stage = medium.resistor(resistances[0]) ** device**drain
    return np.mean((stage.stability - 1.3) ** 2) - 0.05 * np.mean(stage.s_db[:, 1, 0])


GRAD_CASES = [
    (matching_reflection, lambda: (np.array([3.5, 5.0]),), None),
    (substrate_fit, lambda: (np.array([4.2, 0.018]),), None),
    (amplifier_stability, lambda: (np.array([8.0, 300.0]),), None),
]
