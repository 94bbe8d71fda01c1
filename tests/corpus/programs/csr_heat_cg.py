"""Thermal compliance of a plate, with CSR assembly and preconditioned conjugate gradients."""

from collections import defaultdict
from itertools import product

import numpy as np


class CSR:
    def __init__(self, entries, n):
        keys = sorted(entries)
        self.data = np.array([entries[k] for k in keys])
        self.indices = np.array([j for _, j in keys])
        self.indptr = np.concatenate(
            ([0], np.cumsum(np.bincount([i for i, _ in keys], minlength=n)))
        )
        self.n = n

    def __matmul__(self, x):
        y = np.zeros(self.n)
        for i in range(self.n):
            lo, hi = self.indptr[i : i + 2]
            y[i] = np.dot(self.data[lo:hi], x[self.indices[lo:hi]])
        return y


def cg(A, b, precondition=lambda r: r, tol=1e-12):
    x, r = np.zeros_like(b), b.copy()
    p = z = precondition(r)
    rz = r @ z
    for iteration in range(5 * len(b)):
        Ap = A @ p
        step = rz / (p @ Ap)
        x += step * p
        r = r - step * Ap
        if np.linalg.norm(r) < tol:
            return x, iteration + 1
        z = precondition(r)
        rz, previous = r @ z, rz
        p = z + rz / previous * p
    raise RuntimeError(f"CG stalled at residual {np.linalg.norm(r):.2e}")


def objective(log_k, source):
    k = np.exp(log_k)
    ny, nx = k.shape
    entries = defaultdict(float)
    for i, j in product(range(ny), range(nx)):
        row = i * nx + j
        for a, b in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
            if 0 <= a < ny and 0 <= b < nx:
                face = 2 / (1 / k[i, j] + 1 / k[a, b])
                entries[row, a * nx + b] -= face
            else:
                face = 2 * k[i, j]
            entries[row, row] += face
    diagonal = np.array([entries[i, i] for i in range(k.size)])
    temperature, _ = cg(CSR(entries, k.size), source.ravel(), lambda r: r / diagonal)
    return temperature @ source.ravel()


def make_args():
    return 0.5 * np.sin(np.arange(20.0)).reshape(4, 5), np.linspace(0.5, 1.5, 20).reshape(4, 5)
