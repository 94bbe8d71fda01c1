"""Rietveld refinement of an orthorhombic crystal: chi-squared of its X-ray powder pattern over
the cell, the atoms' positions and thermal factors, the peak shape and the background."""

import numpy as np

KIND = "arrays"
WAVELENGTH = 1.5406  # angstroms


def objective(params, hkl, electrons, two_theta, counts):
    s2 = np.sum((hkl / params["cell"]) ** 2, axis=1) / 4
    theta = np.arcsin(WAVELENGTH * np.sqrt(s2))
    scattering = electrons * np.exp(-np.outer(s2, 2.0 + params["thermal"]))
    factor = np.sum(scattering * np.exp(2j * np.pi * hkl @ params["sites"].T), axis=1)
    lorentz = (1 + np.cos(2 * theta) ** 2) / (np.sin(theta) ** 2 * np.cos(theta))
    multiplicity = 2 ** np.count_nonzero(hkl, axis=1)
    intensity = 1e-3 * params["scale"] * multiplicity * lorentz * np.abs(factor) ** 2

    u, v, w, eta = params["shape"]
    width = 0.1 * np.sqrt(u * np.tan(theta) ** 2 + v * np.tan(theta) + w)
    x2 = ((two_theta[:, None] - np.degrees(2 * theta)) / width) ** 2
    gauss = np.sqrt(4 * np.log(2) / np.pi) * np.exp(-4 * np.log(2) * x2)
    cauchy = 2 / np.pi / (1 + 4 * x2)
    peaks = (eta * cauchy + (1 - eta) * gauss) @ (intensity / width)

    background = np.polyval(params["background"], two_theta / 50 - 1)
    return np.mean((counts - peaks - 100 * background) ** 2 / np.maximum(counts, 1))


def make_args(size):
    rng = np.random.default_rng(310)
    atoms, order, points = (3, 2, 300) if size == "small" else (40, 9, 8000)
    cell = np.array([8.48, 9.40, 10.96]) * (0.45 if size == "small" else 1.0)
    hkl = np.indices((order + 1,) * 3).reshape(3, -1).T[1:]
    hkl = hkl[WAVELENGTH * np.linalg.norm(hkl / cell, axis=1) / 2 < np.sin(np.radians(45))]
    params = {
        "cell": cell,
        "sites": rng.random((atoms, 3)),
        "thermal": rng.uniform(0.5, 2, atoms),
        "scale": 0.3,
        "shape": np.array([2.0, -0.5, 60.0 if size == "small" else 1.5, 0.4]),
        "background": np.array([0.1, -0.2, 0.3, -0.4, 1.5]),
    }
    electrons = rng.choice([8.0, 14.0, 26.0], atoms)
    counts = rng.poisson(200 + rng.exponential(150, points)).astype(float)
    return params, hkl, electrons, np.linspace(10, 90, points), counts
