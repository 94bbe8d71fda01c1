"""Time the compliance of a beam: SciPy's value, against Anfora's value and its gradient.

The beam is half of an MBB beam under SIMP, assembled with scipy.sparse. Each time is the least over
several rounds, in which the two take turns.
"""

import argparse
import time
import timeit
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

import anfora


def element_stiffness(nu=0.3):
    d = np.array([[1, nu, 0], [nu, 1, 0], [0, 0, (1 - nu) / 2]]) / (1 - nu**2)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    ke = np.zeros((8, 8))
    for xi, eta in corners / np.sqrt(3):
        dx = corners[:, 0] * (1 + corners[:, 1] * eta) / 2
        dy = corners[:, 1] * (1 + corners[:, 0] * xi) / 2
        b = np.zeros((3, 8))
        b[0, 0::2], b[1, 1::2], b[2, 0::2], b[2, 1::2] = dx, dy, dy, dx
        ke += b.T @ d @ b / 4
    return ke


@dataclass
class Beam:
    dofs: np.ndarray
    free: np.ndarray
    load: np.ndarray
    smoother: sp.csr_matrix
    ke: np.ndarray
    penalty: float = 3.0
    e_min: float = 1e-6


def build(nx, ny, radius=1.5):
    node = np.arange((nx + 1) * (ny + 1)).reshape(nx + 1, ny + 1)
    quads = np.stack([node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]], -1).reshape(
        -1, 4
    )
    dofs = np.stack([2 * quads, 2 * quads + 1], -1).reshape(-1, 8)
    fixed = np.append(2 * node[0], 2 * node[-1, 0] + 1)
    load = np.zeros(2 * node.size)
    load[2 * node[0, -1] + 1] = -1.0
    h = sp.lil_matrix((nx * ny, nx * ny))
    reach = int(radius)
    for i in range(nx):
        for j in range(ny):
            for k in range(max(i - reach, 0), min(i + reach + 1, nx)):
                for m in range(max(j - reach, 0), min(j + reach + 1, ny)):
                    h[i * ny + j, k * ny + m] = max(0.0, radius - np.hypot(i - k, j - m))
    h = h.tocsr()
    smoother = (sp.diags(1 / np.asarray(h.sum(axis=1)).ravel()) @ h).tocsr()
    return Beam(
        dofs, np.setdiff1d(np.arange(load.size), fixed), load, smoother, element_stiffness()
    )


def objective(x, beam):
    density = beam.smoother @ x
    young = beam.e_min + density**beam.penalty * (1 - beam.e_min)
    rows = np.repeat(beam.dofs, 8, axis=1).ravel()
    cols = np.tile(beam.dofs, (1, 8)).ravel()
    values = np.outer(young, beam.ke.ravel()).ravel()
    n = beam.load.size
    k = sp.coo_matrix((values, (rows, cols)), shape=(n, n)).tocsc()
    u = np.zeros(n)
    u[beam.free] = spsolve(k[beam.free, :][:, beam.free], beam.load[beam.free])
    return beam.load @ u


def make_args(size):
    nx, ny = {"small": (12, 4), "large": (120, 40)}[size]
    return np.random.default_rng(0).uniform(0.3, 0.7, nx * ny), build(nx, ny)


def seconds_of(function, args):
    return timeit.timeit(lambda: function(*args), timer=time.process_time, number=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=["small", "large"], default="large")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    args, functions = make_args(options.size), (objective, anfora.value_and_grad(objective))
    first = seconds_of(functions[1], args)
    turns = [[seconds_of(function, args) for function in functions] for _ in range(options.rounds)]
    plain, both = 1e3 * np.min(turns, axis=0)
    print(f"{len(args[1].free)} unknowns; the first call takes {first:.1f} s")
    print(f"{'SciPy, ms':>12}{'gradient, ms':>14}{'gradient / SciPy':>18}")
    print(f"{plain:12.1f}{both:14.1f}{both / plain:18.2f}")


if __name__ == "__main__":
    main()
