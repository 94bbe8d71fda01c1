"""Waveform misfit for one-dimensional acoustic propagation through a layered earth."""

import numpy as np


def ricker(t, f0):
    arg = (np.pi * f0 * (t - 1.2 / f0)) ** 2
    return (1 - 2 * arg) * np.exp(-arg)


def record(velocities, interfaces, receivers, nz=60, nt=160, dz=10.0, dt=0.002):
    c = velocities[np.searchsorted(interfaces, dz * np.arange(nz))]
    courant = c * dt / dz
    if courant.max() >= 1:
        raise ValueError("unstable time step: Courant number %.2f" % courant.max())
    sponge = np.ones(nz)
    sponge[-10:] = np.exp(-((0.03 * np.arange(10)) ** 2))
    old, now, new = (np.zeros(nz) for _ in range(3))
    traces = np.empty((nt, len(receivers)))
    for it, amplitude in enumerate(ricker(dt * np.arange(nt), 18.0)):
        new[1:-1] = 2 * now[1:-1] - old[1:-1] + courant[1:-1] ** 2 * np.diff(now, 2)
        new[4] += amplitude
        new *= sponge
        now *= sponge
        old, now, new = now, new, old
        traces[it] = now[receivers]
    return traces


def objective(velocities_km_s, interfaces, receivers, observed):
    synthetic = record(1000 * velocities_km_s, interfaces, receivers)
    taper = np.hanning(len(observed))[:, None]
    misfit = np.linalg.norm(taper * (synthetic - observed), "fro") ** 2
    return misfit / np.sum(observed**2) + 0.01 * np.abs(np.ediff1d(velocities_km_s)).sum()


def make_args():
    interfaces, receivers = np.array([145.0, 315.0]), [8, 20, 35]
    observed = record(np.array([1800.0, 2400.0, 3100.0]), interfaces, receivers)
    return np.array([1.85, 2.3, 3.0]), interfaces, receivers, observed
