"""Compliance, stresses and fundamental frequency of a plane truss."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg


@dataclass
class Result:
    displacement: np.ndarray
    stresses: list
    compliance: float
    frequency: float


def simulate(areas_cm2, nodes, bars, supports, loads, E=210e9, density=7850.0):
    ndof = nodes.size
    K, mass, f = np.zeros((ndof, ndof)), np.zeros(ndof), np.zeros(ndof)
    elements = []
    for area, (i, j) in zip(areas_cm2 * 1e-4, bars, strict=True):
        axis = nodes[j] - nodes[i]
        length = np.sqrt(axis @ axis)
        B = np.append(-axis, axis) / length**2
        dofs = [2 * i, 2 * i + 1, 2 * j, 2 * j + 1]
        K[np.ix_(dofs, dofs)] += E * area * length * np.outer(B, B)
        mass[dofs] += density * area * length / 2
        elements.append((dofs, B))
    for node, force in loads.items():
        f[2 * node : 2 * node + 2] = force
    free = np.setdiff1d(np.arange(ndof), supports)
    Kff = K[free][:, free]
    u = np.zeros(ndof)
    u[free] = linalg.solve(Kff, f[free], assume_a="pos")
    omega2 = linalg.eigh(Kff, np.diag(mass[free]), eigvals_only=True)
    stresses = [E * B @ u[dofs] for dofs, B in elements]
    return Result(u.reshape(-1, 2), stresses, f @ u, np.sqrt(omega2[0]) / (2 * np.pi))


def objective(areas_cm2, *model):
    result = simulate(areas_cm2, *model)
    peak = np.linalg.norm(np.array(result.stresses) / 250e6, ord=8)
    return result.compliance / 100 + peak + 50 / result.frequency + 0.01 * areas_cm2.sum()


def make_args():
    nodes = np.array([[0, 0], [2, 0], [4, 0], [1, 1.5], [3, 1.5]])
    bars = [(0, 1), (1, 2), (0, 3), (3, 1), (1, 4), (4, 2), (3, 4)]
    return np.linspace(4, 7, 7), nodes, bars, [0, 1, 5], {1: (0, -5e4), 4: (1e4, 0)}
