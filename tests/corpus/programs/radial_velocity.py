"""Keplerian radial-velocity likelihood with per-instrument offsets and stellar jitter."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Planet:
    period: float
    amplitude: float
    ecc: float
    omega: float
    t_peri: float


def eccentric_anomaly(M, e, tol=1e-13):
    if not 0 <= e < 1:
        raise ValueError(f"eccentricity {e} is not elliptic")
    E = M + 0.85 * e * np.sign(np.sin(M))
    while True:
        step = (E - e * np.sin(E) - M) / (1 - e * np.cos(E))
        E -= step
        if np.all(np.abs(step) < tol):
            return E


def velocity(t, p):
    E = eccentric_anomaly(np.mod(2 * np.pi * (t - p.t_peri) / p.period, 2 * np.pi), p.ecc)
    nu = 2 * np.arctan2(np.sqrt(1 + p.ecc) * np.sin(E / 2), np.sqrt(1 - p.ecc) * np.cos(E / 2))
    return p.amplitude * (np.cos(nu + p.omega) + p.ecc * np.cos(p.omega))


def objective(params, t, rv, err, instrument):
    planets, jitter = params
    resid = rv - sum(velocity(t, p) for p in planets)
    var = err**2 + jitter**2
    for label in np.unique(instrument):
        mine = instrument == label
        resid[mine] -= np.average(resid[mine], weights=1 / var[mine])
    return 0.5 * np.sum(resid**2 / var + np.log(2 * np.pi * var))


def make_args():
    rng = np.random.default_rng(4)
    t = np.sort(rng.uniform(0, 90, 30))
    rv = 12 * np.cos(2 * np.pi * t / 17.2) + rng.normal(0, 2, t.size)
    planets = [Planet(17.0, 11.0, 0.15, 0.4, 1.0), Planet(55.0, 3.0, 0.3, 2.0, 10.0)]
    return (planets, 1.5), t, rv, rng.uniform(1, 2, t.size), np.arange(t.size) % 3
