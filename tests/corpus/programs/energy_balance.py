"""Zonal energy-balance climate model with ice-albedo feedback and implicit diffusion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_banded


@dataclass(frozen=True)
class Climate:
    A: float = 207.0
    B: float = 2.0
    diffusivity: float = 0.55
    ice_albedo: float = 0.62

    def albedo(self, T):
        return 0.3 + (self.ice_albedo - 0.3) * 0.5 * (1 - np.tanh((T + 10) / 6))


def equilibrate(model, bands, years, heat_capacity=6.0):
    edges, dx = np.linspace(-1, 1, bands + 1, retstep=True)
    x = 0.5 * (edges[1:] + edges[:-1])
    sunlight = 341.0 * np.polynomial.legendre.legval(x, [1, 0, -0.48])
    k = model.diffusivity * (1 - edges**2) / dx**2
    ab = np.zeros((3, bands))
    ab[0, 1:] = ab[2, :-1] = -k[1:-1]
    ab[1] = heat_capacity + model.B + k[:-1] + k[1:]
    T = 28 - 40 * x**2
    for _ in range(years):
        T = solve_banded((1, 1), ab, heat_capacity * T + sunlight * (1 - model.albedo(T)) - model.A)
    return x, T


def objective(model, co2_ratio, bands=18, years=30):
    x, control = equilibrate(model, bands, years)
    _, warm = equilibrate(replace(model, A=model.A - 5.35 * np.log(co2_ratio)), bands, years)
    sensitivity = np.trapezoid(warm - control, x) / np.ptp(x)
    polar = control[np.abs(np.degrees(np.arcsin(x))) > 60].mean()
    return (sensitivity - 3) ** 2 + 0.1 * (control.mean() - 14) ** 2 + 0.01 * (polar + 15) ** 2


def make_args():
    return Climate(diffusivity=0.6), 2.0
