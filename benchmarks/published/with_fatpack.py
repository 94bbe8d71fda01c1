"""fatpack: size a welded detail, fit an endurance curve, and correct cycles for mean stress."""

import fatpack
import numpy as np

HISTORY = 30.0 * np.random.default_rng(11).normal(size=400)
RANGES, MEANS = fatpack.find_rainflow_ranges(HISTORY, k=256, return_means=True)
TESTED = np.array([260.0, 200.0, 160.0, 125.0, 100.0])
LIVES = np.array([1.1e5, 2.9e5, 4.8e5, 1.3e6, 2.2e6])


def weld_damage(p):
    thickness, category = p
    ranges = fatpack.find_rainflow_ranges(HISTORY * 20.0 / thickness, k=256)
    return 1e4 * fatpack.TriLinearEnduranceCurve(category).find_miner_sum(ranges)


def endurance_fit(p):
    curve = fatpack.LinearEnduranceCurve(p[0])
    curve.m = p[1]
    curve.Nc = 2.0e6
    return np.sum(np.log10(curve.get_endurance(TESTED) / LIVES) ** 2)


def preloaded_log_life(p):
    preload, concentration, ultimate = p
    equivalent = fatpack.find_goodman_equivalent_stress(
        concentration * RANGES, concentration * MEANS + preload, ultimate
    )
    return -np.log10(fatpack.BiLinearEnduranceCurve(90.0).find_miner_sum(equivalent))


GRAD_CASES = [
    (weld_damage, lambda: (np.array([24.0, 71.0]),), None),
    (endurance_fit, lambda: (np.array([100.0, 3.4]),), None),
    (preloaded_log_life, lambda: (np.array([80.0, 1.3, 510.0]),), None),
]
