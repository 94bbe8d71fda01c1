"""Fit of Wilson's interaction energies to the measured boiling points and vapour compositions
of mixtures of four solvents."""

import math

import numpy as np

KIND = "loops"
ANTOINE = [  # ln(kPa) = a - b / (kelvin + c), for acetone, methanol, ethanol and water
    (14.3145, 2756.22, -45.09),
    (16.5785, 3638.27, -33.65),
    (16.8958, 3795.17, -42.23),
    (16.3872, 3885.70, -42.98),
]
VOLUME = [74.05, 40.73, 58.68, 18.07]


def activities(energy, x, kelvin):
    n = range(len(x))
    lam = [[VOLUME[j] / VOLUME[i] * math.exp(-energy[i, j] / kelvin) for j in n] for i in n]
    mixed = [sum(x[j] * lam[i][j] for j in n) for i in n]
    return [math.exp(1 - sum(x[k] * lam[k][i] / mixed[k] for k in n)) / mixed[i] for i in n]


def bubble_point(energy, x, pressure):
    kelvin = 345.0
    for _ in range(50):
        y, slope = [], 0.0
        for xi, gamma, (a, b, c) in zip(x, activities(energy, x, kelvin), ANTOINE, strict=True):
            y.append(xi * gamma * math.exp(a - b / (kelvin + c)) / pressure)
            slope += y[-1] * b / (kelvin + c) ** 2
        excess = math.log(sum(y))
        if abs(excess) < 1e-12:
            return kelvin, y
        kelvin -= excess * sum(y) / slope
    raise RuntimeError("the bubble point did not converge")


def objective(params, liquids, pressures, boiling, vapours):
    energy = 100 * params * (1 - np.eye(len(params)))
    misfit = 0.0
    for run in range(len(pressures)):
        kelvin, y = bubble_point(energy, liquids[run], pressures[run])
        misfit += ((kelvin - boiling[run]) / 5) ** 2
        misfit += 50 * sum((a - b) ** 2 for a, b in zip(y, vapours[run], strict=True))
    return misfit / len(pressures)


def make_args(size):
    rng = np.random.default_rng(304)
    runs = 5 if size == "small" else 600
    liquids = rng.dirichlet([2.0] * 4, runs)
    vapours = liquids * [2.0, 1.2, 0.8, 0.5]
    vapours /= vapours.sum(axis=1, keepdims=True)
    pressures, boiling = rng.uniform(60, 140, runs), rng.normal(340, 4, runs)
    return rng.uniform(0.2, 3.0, (4, 4)), liquids, pressures, boiling, vapours
