"""Misfit of wave envelopes seen by a satellite at a few times, from an initial sea state that
disperses in deep water."""

import numpy as np

KIND = "arrays"


def evolve(sea, seconds):
    ky, kx = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(n) for n in sea.shape), indexing="ij")
    omega = np.sqrt(9.81 * np.sqrt(kx**2 + ky**2))
    return np.fft.ifft2(np.fft.fft2(sea) * np.exp(-1j * omega * seconds))


def objective(params, carrier, times, seen):
    sea = params * np.exp(1j * carrier)
    return sum(np.mean((np.abs(evolve(sea, t)) - seen[i]) ** 2) for i, t in enumerate(times))


def make_args(size):
    rng = np.random.default_rng(207)
    n = 16 if size == "small" else 512
    carrier = np.add.outer(0.3 * np.arange(n), 0.5 * np.arange(n))
    return (
        rng.uniform(0.5, 1.5, (n, n)),
        carrier,
        (3.0, 7.0, 12.0, 20.0),
        rng.uniform(0, 2, (4, n, n)),
    )
