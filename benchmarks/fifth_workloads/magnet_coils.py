"""Field error in the bore of a shielded superconducting magnet, with its stray field and length of
wire, as a function of the coils' places, sizes and currents, from the exact field of a loop."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ellipe, ellipk

KIND = "arrays"
MU0, TARGET = 4e-7 * np.pi, 1.5


@dataclass
class Coil:
    radius: float
    position: float
    depth: float
    length: float
    megamp_turns: float


def loop_field(radius, r, z):
    """Radial and axial field per ampere, off the axis."""
    far, near = (radius + r) ** 2 + z**2, (radius - r) ** 2 + z**2
    m = 4 * radius * r / far
    K, E = ellipk(m), ellipe(m)
    scale = MU0 / (2 * np.pi * np.sqrt(far))
    radial = scale * z / r * ((radius**2 + r**2 + z**2) / near * E - K)
    axial = scale * ((radius**2 - r**2 - z**2) / near * E + K)
    return radial, axial


def field(coils, points, order):
    nodes, weights = np.polynomial.legendre.leggauss(order)
    across, along = (grid.reshape(-1, 1) for grid in np.meshgrid(nodes, nodes))
    share = np.outer(weights, weights).ravel() / 4
    r, z = points.T
    total = np.zeros((2, len(points)))
    for coil in coils:
        radii = coil.radius + coil.depth / 2 * across
        heights = coil.position + coil.length / 2 * along
        for side in (1, -1):
            radial, axial = loop_field(radii, r, z - side * heights)
            total[0] += 1e6 * coil.megamp_turns * (share @ radial)
            total[1] += 1e6 * coil.megamp_turns * (share @ axial)
    return total


def objective(params, bore, fence, order):
    inside = np.hypot(*field(params, bore, order))
    stray = np.hypot(*field(params, fence, order))
    wire = sum(4 * np.pi * coil.radius * abs(coil.megamp_turns) for coil in params)
    error = np.std(inside) / TARGET + (inside.mean() / TARGET - 1) ** 2
    return 100 * error + np.mean(np.log1p((stray / 5e-4) ** 2)) + 0.05 * wire


def make_args(size):
    rng = np.random.default_rng(509)
    points, order = (12, 2) if size == "small" else (6000, 10)
    coils = [
        Coil(0.50, 0.07, 0.04, 0.07, 0.22),
        Coil(0.50, 0.22, 0.04, 0.08, 0.27),
        Coil(0.51, 0.40, 0.05, 0.10, 0.38),
        Coil(0.53, 0.68, 0.08, 0.18, 1.15),
        Coil(0.90, 0.55, 0.05, 0.20, -0.65),
    ]
    polar = np.arccos(rng.uniform(0, 0.99, points))
    bore = rng.uniform(0.1, 0.24, (points, 1)) * np.column_stack([np.sin(polar), np.cos(polar)])
    around = np.linspace(0.05, np.pi / 2, points // 4)
    return coils, bore, np.column_stack([2.5 * np.sin(around), 4.0 * np.cos(around)]), order
