"""Energy of a conjugated carbon chain as a function of its atoms' positions: self-consistent
Pariser-Parr-Pople theory for the pi electrons, and springs for the sigma bonds and angles."""

import numpy as np

KIND = "dense"
HUBBARD, COULOMB = 11.13, 14.397  # electronvolts, and electronvolt angstroms


def density_matrix(fock):
    _, orbitals = np.linalg.eigh(fock)
    occupied = orbitals[:, : len(fock) // 2]
    return 2 * occupied @ occupied.T


def objective(params, site_energies):
    bonds = np.diff(params, axis=0)
    lengths = np.linalg.norm(bonds, axis=1)
    hopping = -2.4 * np.exp(-(lengths - 1.4) / 0.75)
    squared = np.sum((params[:, None] - params[None]) ** 2, axis=-1)
    gamma = COULOMB / np.sqrt(squared + (COULOMB / HUBBARD) ** 2)
    core = np.diag(hopping, 1) + np.diag(hopping, -1)
    np.fill_diagonal(core, site_energies - gamma.sum(axis=1) + HUBBARD)

    density = density_matrix(np.diag(hopping, 1) + np.diag(hopping, -1))
    for _ in range(200):
        fock = core + np.diag(gamma @ np.diag(density)) - 0.5 * density * gamma
        previous, density = density, density_matrix(fock)
        if np.abs(density - previous).max() < 1e-11:
            break

    electronic = 0.5 * np.sum(density * (core + fock)) + np.triu(gamma, 1).sum()
    cosines = np.sum(bonds[1:] * bonds[:-1], axis=1) / (lengths[1:] * lengths[:-1])
    sigma = 20 * np.sum((lengths - 1.51) ** 2) + 3 * np.sum((np.arccos(cosines) - np.pi / 3) ** 2)
    return (electronic + sigma) / len(params)


def make_args(size):
    rng = np.random.default_rng(414)
    atoms = 6 if size == "small" else 160
    double = np.arange(atoms) % 2 == 1
    steps = np.where(double[:, None], [1.17, 0.675, 0.0], [1.256, -0.725, 0.0])
    return np.cumsum(steps + rng.normal(0, 0.01, steps.shape), axis=0), rng.normal(0, 0.2, atoms)
