"""Power peaking and distance from criticality of a quarter reactor core as a function of each fuel
assembly's enrichment and the boron in the water, by two-group diffusion and power iteration."""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

KIND = "arrays"
PITCH = 21.5
DIFFUSION = {"fuel": (1.43, 0.38), "water": (1.25, 0.25)}


def leakage_matrix(diffusion, h):
    """Reflecting on the two axes of symmetry, with no flux on the outer faces."""
    n = len(diffusion)
    matrix = np.zeros((n * n, n * n))
    for i in range(n):
        for j in range(n):
            cell, here = i * n + j, diffusion[i, j]
            for a, b in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                if a == n or b == n:
                    matrix[cell, cell] += 2 * here / h**2
                elif a >= 0 and b >= 0:
                    coupling = 2 * here * diffusion[a, b] / (here + diffusion[a, b]) / h**2
                    matrix[cell, cell] += coupling
                    matrix[cell, a * n + b] = -coupling
    return matrix


def objective(params, core_map, refine):
    enrichment = np.zeros(core_map.shape)
    enrichment[core_map] = params["enrichment"]
    e = np.kron(enrichment, np.ones((refine, refine))).ravel()
    fuel_map = core_map.repeat(refine, axis=0).repeat(refine, axis=1)
    fuel = fuel_map.ravel()

    scatter = np.where(fuel, 0.018 - 0.0003 * e, 0.035)
    fast_removal = scatter + np.where(fuel, 0.0085 + 0.0004 * e, 0.001)
    absorption = np.where(fuel, 0.032 + 0.021 * e**0.85, 0.012) + 0.011 * params["boron"]
    fast_yield, thermal_yield = 0.003 * e**0.65, 0.052 * e**0.8
    factors = []
    for group, removal in enumerate((fast_removal, absorption)):
        diffusion = np.where(fuel_map, DIFFUSION["fuel"][group], DIFFUSION["water"][group])
        factors.append(lu_factor(leakage_matrix(diffusion, PITCH / refine) + np.diag(removal)))

    source = fuel / fuel.sum()
    for _ in range(5000):
        fast = lu_solve(factors[0], source)
        thermal = lu_solve(factors[1], scatter * fast)
        births = fast_yield * fast + thermal_yield * thermal
        k_eff = births.sum()
        change = np.abs(births / k_eff - source).sum()
        source = births / k_eff
        if change < 1e-11:
            break

    n = len(core_map)
    power = source.reshape(n, refine, n, refine).sum(axis=(1, 3))[core_map]
    peaking = np.mean((power / power.mean()) ** 8) ** (1 / 8)
    return peaking + 100 * (k_eff - 1) ** 2


def make_args(size):
    rng = np.random.default_rng(508)
    n, refine = (4, 2) if size == "small" else (8, 3)
    radius = np.hypot(*np.mgrid[:n, :n] + 0.5) / (n - 1)
    core_map = radius < 1
    enrichment = 2.4 + 1.2 * radius[core_map] ** 2 + rng.normal(0, 0.1, core_map.sum())
    return {"enrichment": enrichment, "boron": 1.2}, core_map, refine
