"""Chi-squared of measured neutron star masses and radii under a piecewise polytropic equation of
state, by integrating the Tolman-Oppenheimer-Volkoff equations from each centre to the surface."""

import math

import numpy as np

KIND = "loops"
# Geometric units, with lengths in kilometres.
SUN, NUCLEAR = 1.4766, 2.0e-4
JOINS = (0.5 * NUCLEAR, 1.85 * NUCLEAR, 3.7 * NUCLEAR)
CRUST_K, CRUST_GAMMA, SURFACE = 0.09, 1.357, 1e-13


class PiecewisePolytrope:
    def __init__(self, gammas):
        self.pieces = [(0.0, CRUST_K, CRUST_GAMMA, 0.0)]
        for density, gamma in zip(JOINS, gammas):
            _, k, below, offset = self.pieces[-1]
            pressure = k * density**below
            offset += pressure / density * (1 / (below - 1) - 1 / (gamma - 1))
            self.pieces.append((pressure, pressure / density**gamma, gamma, offset))

    def energy_density(self, pressure):
        for floor, k, gamma, offset in reversed(self.pieces):
            if pressure >= floor:
                return (1 + offset) * (pressure / k) ** (1 / gamma) + pressure / (gamma - 1)
        raise ValueError("negative pressure")


def tov(eos, r, m, p):
    energy = eos.energy_density(p)
    gravity = (m + 4 * math.pi * r**3 * p) / (r * (r - 2 * m))
    return 4 * math.pi * r**2 * energy, -(energy + p) * gravity


def mass_and_radius(eos, central_pressure, resolution):
    r, p = 0.01, central_pressure
    m = 4 / 3 * math.pi * r**3 * eos.energy_density(p)
    while True:
        dm1, dp1 = tov(eos, r, m, p)
        h = resolution / (1 / r - dp1 / p)
        dm2, dp2 = tov(eos, r + h / 2, m + h / 2 * dm1, p + h / 2 * dp1)
        dm3, dp3 = tov(eos, r + h / 2, m + h / 2 * dm2, p + h / 2 * dp2)
        dm4, dp4 = tov(eos, r + h, m + h * dm3, p + h * dp3)
        m += h / 6 * (dm1 + 2 * dm2 + 2 * dm3 + dm4)
        outer = p + h / 6 * (dp1 + 2 * dp2 + 2 * dp3 + dp4)
        if outer < SURFACE:
            return m / SUN, r + h * math.log(p / SURFACE) / math.log(p / outer)
        r, p = r + h, outer


def objective(params, stars, resolution):
    eos = PiecewisePolytrope(params["gammas"])
    chi2 = 0.0
    for log_pressure, (mass, mass_error, radius, radius_error) in zip(params["centres"], stars):
        m, r = mass_and_radius(eos, math.exp(log_pressure), resolution)
        chi2 += ((m - mass) / mass_error) ** 2 + ((r - radius) / radius_error) ** 2
    return chi2


def make_args(size):
    rng = np.random.default_rng(504)
    count, resolution = (3, 0.25) if size == "small" else (40, 0.03)
    masses = rng.uniform(1.2, 2.0, count)
    stars = [(float(m), 0.08, rng.normal(12.0, 0.5), 0.7) for m in masses]
    params = {"gammas": np.array([2.9, 3.0, 2.7]), "centres": -9.4 + 1.8 * (masses - 1.4)}
    return params, stars, resolution
