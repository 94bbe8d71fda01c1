"""Mean reflectance of a multilayer coating by the characteristic-matrix method."""

import cmath
import math

import numpy as np

CAUCHY = {"MgF2": (1.37, 3.5e3), "TiO2": (2.2, 5.0e4), "Al2O3": (1.61, 6.0e3)}


def refractive_index(material, wavelength):
    if material not in CAUCHY:
        raise KeyError(f"no dispersion data for {material!r}")
    a, b = CAUCHY[material]
    return complex(a + b / wavelength**2, -1e-4)


def reflectance(thicknesses, materials, wavelength, angle=0.0, pol="s", n_sub=1.52):
    def admittance(n):
        cos_t = cmath.sqrt(1 - (math.sin(angle) / n) ** 2)
        return (n * cos_t if pol == "s" else n / cos_t), cos_t

    M = np.eye(2, dtype=complex)
    for d, material in zip(thicknesses, materials):
        n = refractive_index(material, wavelength)
        eta, cos_t = admittance(n)
        delta = 2 * math.pi * n * d * cos_t / wavelength
        c, s = cmath.cos(delta), cmath.sin(delta)
        M = M @ np.array([[c, 1j * s / eta], [1j * eta * s, c]])
    eta0, _ = admittance(1.0)
    B, C = M @ np.array([1, admittance(n_sub)[0]])
    return abs((eta0 * B - C) / (eta0 * B + C)) ** 2


def simulate(thicknesses, materials, wavelengths, angle):
    return {
        pol: [reflectance(thicknesses, materials, w, angle, pol=pol) for w in wavelengths]
        for pol in ("s", "p")
    }


def objective(thicknesses, materials, wavelengths, angle):
    spectra = simulate(thicknesses, materials, wavelengths, angle)
    return 0.5 * (np.mean(spectra["s"]) + np.mean(spectra["p"]))


def make_args():
    return (
        np.array([95.0, 110.0, 80.0]),
        ["MgF2", "TiO2", "Al2O3"],
        np.linspace(420, 680, 9),
        math.radians(20),
    )
