"""Cascade of a signal through a shrinking set of channels: a vector times a 2-d slice of a
matrix."""

import numpy as np

KIND = "arrays"


def objective(params, gains):
    total = 0.0
    for start in range(params.shape[1] - 1):
        response = gains[start] @ params[:, start + 1 :]
        total += np.sum(response**2)
    return total / params.size


def make_args(size):
    rng = np.random.default_rng(0)
    rows, columns = (12, 9) if size == "small" else (600, 400)
    return rng.standard_normal((rows, columns)), rng.standard_normal((columns, rows))
