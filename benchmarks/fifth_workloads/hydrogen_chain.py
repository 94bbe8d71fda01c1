"""Restricted Hartree-Fock energy of a chain of hydrogen molecules in a basis of s-type Gaussians,
as a function of the nuclear positions and the basis exponents."""

import numpy as np
from scipy.linalg import eigh
from scipy.special import erf

KIND = "arrays"


def boys(t):
    root = np.sqrt(np.maximum(t, 1e-6))
    return np.where(t < 1e-6, 1 - t / 3, 0.5 * np.sqrt(np.pi) * erf(root) / root)


def integrals(nuclei, exponents):
    centres = np.repeat(nuclei, len(exponents), axis=0)
    alpha = np.tile(exponents, len(nuclei))
    p = np.add.outer(alpha, alpha)
    reduced = np.outer(alpha, alpha) / p
    r2 = np.sum((centres[:, None] - centres[None, :]) ** 2, axis=-1)
    overlap = (4 * reduced / p) ** 0.75 * np.exp(-reduced * r2)
    weighted = alpha[:, None] * centres
    middle = (weighted[:, None] + weighted[None, :]) / p[..., None]

    core = reduced * (3 - 2 * reduced * r2) * overlap
    for nucleus in nuclei:
        core -= 2 * np.sqrt(p / np.pi) * overlap * boys(p * ((middle - nucleus) ** 2).sum(-1))

    n = len(alpha)
    repulsion = np.empty((n, n, n, n))
    for i in range(n):
        for j in range(i + 1):
            rho = p[i, j] * p / (p[i, j] + p)
            t = rho * ((middle - middle[i, j]) ** 2).sum(-1)
            block = 2 * np.sqrt(rho / np.pi) * overlap[i, j] * overlap * boys(t)
            repulsion[i, j] = repulsion[j, i] = block
    return overlap, core, repulsion


def objective(params, electrons):
    nuclei = params["nuclei"]
    overlap, core, repulsion = integrals(nuclei, params["exponents"])
    density = np.eye(len(core)) * electrons / len(core)
    for _ in range(200):
        coulomb = np.einsum("ijkl,kl->ij", repulsion, density)
        exchange = np.einsum("ikjl,kl->ij", repulsion, density)
        fock = core + coulomb - 0.5 * exchange
        _, orbitals = eigh(fock, overlap)
        occupied = orbitals[:, : electrons // 2]
        updated = 2 * occupied @ occupied.T
        if np.abs(updated - density).max() < 1e-9:
            break
        density += 0.6 * (updated - density)
    energy = 0.5 * np.sum(density * (core + fock))
    for a in range(len(nuclei)):
        for b in range(a):
            energy += 1 / np.linalg.norm(nuclei[a] - nuclei[b])
    return energy


def make_args(size):
    rng = np.random.default_rng(501)
    atoms = 4 if size == "small" else 20
    nuclei = rng.normal(0, 0.1, (atoms, 3))
    nuclei[:, 2] += np.cumsum(np.tile([3.2, 1.4], atoms // 2))
    return {"nuclei": nuclei, "exponents": np.array([1.33, 0.2])}, atoms
