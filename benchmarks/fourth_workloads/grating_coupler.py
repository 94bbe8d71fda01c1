"""Inverse design of a photonic device: the share of a light pulse that a patterned slab sends to
a target, by finite differences in the time domain on a Yee grid with absorbing edges."""

import numpy as np

KIND = "arrays"
COURANT, PERIOD, BORDER = 0.6, 30, 6


def permittivity(design, n):
    padded = np.pad(design, 1, mode="edge")
    blurred = (
        padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] + design
    ) / 5
    eps = np.ones((n, n))
    start = (n - len(design)) // 2
    eps[start:-start, start:-start] += 1.5 * (1 + np.tanh(4 * (blurred - 0.5)))
    return eps


def objective(params, n, steps):
    update = COURANT / permittivity(params, n)
    depth = np.maximum(BORDER - np.minimum(np.arange(n), np.arange(n)[::-1]), 0) / BORDER
    damping = np.exp(-0.4 * np.add.outer(depth**2, depth**2))
    beam = np.exp(-(np.linspace(-3, 3, n) ** 2))
    ez, hx, hy = np.zeros((n, n)), np.zeros((n, n - 1)), np.zeros((n - 1, n))
    phasor = np.zeros(n, dtype=complex)
    for t in range(steps):
        hx -= COURANT * (ez[:, 1:] - ez[:, :-1])
        hy += COURANT * (ez[1:] - ez[:-1])
        curl = hy[1:, 1:-1] - hy[:-1, 1:-1] - hx[1:-1, 1:] + hx[1:-1, :-1]
        ez[1:-1, 1:-1] += update[1:-1, 1:-1] * curl
        ez *= damping
        ez[BORDER] += beam * np.sin(2 * np.pi * t / PERIOD) * np.exp(-((t / PERIOD - 1) ** 2))
        phasor += ez[-BORDER - 1] * np.exp(2j * np.pi * t / PERIOD)
    power = np.abs(phasor) ** 2
    return power[n // 4 : n // 2].sum() / power.sum()


def make_args(size):
    rng = np.random.default_rng(409)
    n, design, steps = (22, 6, 70) if size == "small" else (140, 80, 700)
    return rng.uniform(0.2, 0.8, (design, design)), n, steps
