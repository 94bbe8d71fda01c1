"""Joint likelihood of insurance losses with gamma margins and a choice of copula."""

from itertools import combinations

import numpy as np
from scipy import linalg, special


def gaussian(u, theta):
    dim = u.shape[1]
    corr = linalg.toeplitz(np.tanh(theta) ** np.arange(dim))
    L = np.linalg.cholesky(corr)
    z = special.ndtri(u)
    white = linalg.solve_triangular(L, z.T, lower=True)
    return 0.5 * ((z**2).sum(1) - (white**2).sum(0)) - np.log(L.diagonal()).sum()


def clayton_pairwise(u, theta):
    total = np.zeros(len(u))
    for a, b in combinations(u.T, 2):
        total += np.log1p(theta) - (1 + theta) * np.log(a * b)
        total -= (2 + 1 / theta) * np.log(a**-theta + b**-theta - 1)
    return total


COPULAS = {"gaussian": gaussian, "clayton": clayton_pairwise}


def objective(params, losses, shapes, family="gaussian"):
    log_scale, theta = params[:-1], params[-1]
    if (losses <= 0).any():
        raise ValueError(f"{np.count_nonzero(losses <= 0)} losses are not positive")
    x = losses * np.exp(-log_scale)
    margins = special.xlogy(shapes - 1, x) - x - special.gammaln(shapes) - log_scale
    u = special.gammainc(shapes, x).clip(1e-12, 1 - 1e-12)
    return -(margins.sum() + COPULAS[family.lower()](u, theta).sum()) / len(losses)


def make_args():
    rng = np.random.default_rng(9)
    losses = rng.gamma(1.0, size=(25, 1)) + rng.gamma([1.0, 2.0, 1.5], size=(25, 3))
    return np.array([0.1, -0.1, 0.05, 0.5]), losses, np.array([2.0, 3.0, 2.5]), "Gaussian"
