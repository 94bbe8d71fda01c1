"""Flow through a channel with a porous insert, by the D2Q9 lattice Boltzmann method with partial
bounce-back: how uneven the velocity behind the insert is, less a reward for throughput."""

import numpy as np
from scipy.special import expit

KIND = "arrays"
CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHT = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]
TAU, FORCE = 0.8, 1e-4


def moments(f):
    density = f.sum(axis=2)
    return density, f @ CX / density, f @ CY / density


def objective(params, wall, steps):
    solidity = np.zeros(wall.shape)
    solidity[2 : 2 + len(params), 1:-1] = 0.3 * expit(params)
    f = np.ones((*wall.shape, 9)) * WEIGHT
    for _ in range(steps):
        density, ux, uy = moments(f)
        cu = 3 * (ux[..., None] * CX + uy[..., None] * CY)
        kinetic = 1.5 * (ux**2 + uy**2)[..., None]
        equilibrium = density[..., None] * WEIGHT * (1 + cu + 0.5 * cu**2 - kinetic)
        out = f + (equilibrium - f) / TAU + 3 * FORCE * WEIGHT * CX
        out += solidity[..., None] * (f[:, :, OPPOSITE] - out)
        out[wall] = f[wall][:, OPPOSITE]
        for k in range(9):
            f[:, :, k] = np.roll(out[:, :, k], (CX[k], CY[k]), axis=(0, 1))
    behind = moments(f)[1][len(params) + 3, 1:-1] / (FORCE * steps)
    return behind.std() / behind.mean() - behind.mean()


def make_args(size):
    rng = np.random.default_rng(411)
    nx, ny, steps = (14, 8, 20) if size == "small" else (96, 48, 250)
    x, y = np.ogrid[:nx, :ny]
    wall = (y == 0) | (y == ny - 1) | (np.hypot(x - 0.75 * nx, y - 0.4 * ny) < ny / 7)
    return rng.normal(-2, 1, (nx // 3, ny - 2)), wall, steps
