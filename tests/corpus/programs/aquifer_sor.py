"""Steady groundwater heads by over-relaxed Gauss-Seidel sweeps, compared with boreholes."""

import numpy as np

N = 8
DX = 50.0


def solve_heads(transmissivity, recharge, wells, omega=1.4):
    h = np.zeros((N, N))
    h[:, 0] = 20.0
    h[:, -1] = 15.0
    q = np.ones((N, N)) * recharge * DX * DX
    for (i, j), rate in wells.items():
        q[i][j] -= rate

    change = float("inf")
    sweeps = 0
    while change > 1e-11 and sweeps < 400:
        change = 0
        for i in range(N):
            north = i - 1 if i > 0 else 1
            south = i + 1 if i < N - 1 else N - 2
            for j in range(1, N - 1):
                new = (h[north, j] + h[south, j] + h[i, j - 1] + h[i, j + 1]) / 4
                new = new + q[i, j] / (4 * transmissivity)
                if abs(new - h[i, j]) > change:
                    change = abs(new - h[i, j])
                h[i, j] += omega * (new - h[i, j])
        sweeps += 1
    return h


def objective(params, wells, boreholes):
    h = solve_heads(10 ** params[0], params[1] / 1000, wells)
    errors = []
    for row, col, measured in boreholes:
        errors.append((h[row, col] - measured) ** 2)
    return (sum(errors) / len(errors)) ** 0.5


def make_args():
    wells = {(2, 3): 120.0, (5, 5): 80.0}
    return [2.1, 0.8], wells, [(1, 2, 18.0), (4, 4, 16.9), (6, 6, 15.3), (3, 1, 19.4)]
