"""colossus: fit a cosmology to supernovae and a halo to its shear, and count clusters."""

import numpy as np
from colossus.cosmology import cosmology
from colossus.halo import profile_nfw
from colossus.lss import mass_function

REDSHIFTS = np.linspace(0.05, 1.2, 10)
MODULI = 43.2 + 5.0 * np.log10(REDSHIFTS * (1.0 + 0.55 * REDSHIFTS))
RADII = np.geomspace(100.0, 2500.0, 12)
SHEAR = 2.2e8 * (RADII / 100.0) ** -0.7
BASE = {"flat": True, "H0": 68.0, "Om0": 0.31, "Ob0": 0.049, "sigma8": 0.81, "ns": 0.965}


def supernova_fit(p):
    params = {**BASE, "H0": p[0], "Om0": p[1], "de_model": "w0", "w0": p[2]}
    cosmo = cosmology.Cosmology(name="trial", interpolation=False, persistence="", **params)
    return np.sum(((cosmo.distanceModulus(REDSHIFTS) - MODULI) / 0.15) ** 2)


def lensing_fit(p):
    cosmology.setCosmology("fiducial", persistence="", **BASE)
    halo = profile_nfw.NFWProfile(M=10.0 ** p[0], c=p[1], z=0.3, mdef="200c")
    return np.sum(np.log(halo.deltaSigma(RADII) / SHEAR) ** 2)


def cluster_abundance(p):
    cosmology.setCosmology("trial", persistence="", **{**BASE, "Om0": p[0], "sigma8": p[1]})
    masses = np.geomspace(1e14, 2e15, 8)
    density = mass_function.massFunction(masses, 0.3, mdef="200m", model="tinker08", q_out="dndlnM")
    return np.log(np.trapezoid(density, np.log(masses)))


GRAD_CASES = [
    (supernova_fit, lambda: (np.array([69.0, 0.3, -0.95]),), None),
    (lensing_fit, lambda: (np.array([14.6, 4.5]),), None),
    (cluster_abundance, lambda: (np.array([0.3, 0.8]),), None),
]
