"""Sizing of the bars of a cantilever truss: its mass, with penalties on the compliance and on a
smooth maximum of the stress under several load cases, by the direct stiffness method."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

KIND = "dense"
YOUNG, ALLOWED = 210e3, 250.0  # megapascals


def objective(params, nodes, bars, free, loads):
    area = 1e3 * np.exp(params)
    span = nodes[bars[:, 1]] - nodes[bars[:, 0]]
    length = np.hypot(span[:, 0], span[:, 1])
    direction = np.hstack([-span, span]) / length[:, None]
    dofs = (2 * bars[:, :, None] + np.arange(2)).reshape(-1, 4)
    blocks = np.einsum("b,bi,bj->bij", YOUNG * area / length, direction, direction)
    stiffness = np.zeros((nodes.size, nodes.size))
    np.add.at(stiffness, (dofs[:, :, None], dofs[:, None, :]), blocks)

    displacement = np.zeros_like(loads)
    displacement[free] = cho_solve(cho_factor(stiffness[np.ix_(free, free)]), loads[free])
    stress = YOUNG * np.einsum("bi,bic->bc", direction, displacement[dofs]) / length[:, None]
    peak = np.sum((stress / ALLOWED) ** 8) ** (1 / 8)
    tonnes = 7.85e-9 * area @ length
    return tonnes + 1e-6 * np.sum(loads * displacement) + 10 * peak


def make_args(size):
    rng = np.random.default_rng(313)
    columns, rows, cases = (5, 3, 2) if size == "small" else (48, 16, 6)
    number = np.arange(columns * rows).reshape(columns, rows)
    nodes = 1e3 * np.indices(number.shape).reshape(2, -1).T + rng.normal(0, 40, (number.size, 2))
    pairs = [
        (number[:-1], number[1:]),
        (number[:, :-1], number[:, 1:]),
        (number[:-1, :-1], number[1:, 1:]),
        (number[:-1, 1:], number[1:, :-1]),
    ]
    bars = np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    loads = rng.normal(0, 2e3, (nodes.size, cases))
    loads[-1] -= 8e4
    return rng.normal(0, 0.3, len(bars)), nodes, bars, np.arange(2 * rows, nodes.size), loads
