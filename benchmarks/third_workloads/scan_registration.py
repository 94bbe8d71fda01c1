"""Deformable registration of two medical images of different contrast: mutual information of the
fixed image and the moving one, warped by a cubic B-spline grid, plus a bending penalty."""

import numpy as np

KIND = "arrays"
BINS = 24


def spline_basis(pixels, knots):
    d = np.abs(np.linspace(1, knots - 2, pixels)[:, None] - np.arange(knots))
    return np.where(d < 1, 2 / 3 - d**2 + d**3 / 2, np.clip(2 - d, 0, None) ** 3 / 6)


def sample(image, rows, cols):
    rows = np.clip(rows, 0, image.shape[0] - 1.001)
    cols = np.clip(cols, 0, image.shape[1] - 1.001)
    i, j = np.floor(rows).astype(int), np.floor(cols).astype(int)
    u, v = rows - i, cols - j
    top = (1 - v) * image[i, j] + v * image[i, j + 1]
    bottom = (1 - v) * image[i + 1, j] + v * image[i + 1, j + 1]
    return (1 - u) * top + u * bottom


def objective(params, fixed, moving, body):
    down = spline_basis(fixed.shape[0], params.shape[1])
    across = spline_basis(fixed.shape[1], params.shape[2])
    rows, cols = np.indices(fixed.shape) + down @ params @ across.T
    level = sample(moving, rows[body], cols[body]) * (BINS - 1)
    lower = level.astype(int)
    share = level - lower
    fixed_bin = (fixed[body] * BINS).astype(int)
    joint = np.full((BINS, BINS), 1e-3)
    np.add.at(joint, (fixed_bin, lower), 1 - share)
    np.add.at(joint, (fixed_bin, lower + 1), share)
    joint /= joint.sum()
    information = np.sum(joint * np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0))))
    bending = np.mean(np.diff(params, 2, axis=1) ** 2) + np.mean(np.diff(params, 2, axis=2) ** 2)
    return 0.01 * bending - information


def make_args(size):
    rng = np.random.default_rng(309)
    n, knots = (24, 5) if size == "small" else (1024, 36)
    y, x = np.mgrid[-1 : 1 : n * 1j, -1 : 1 : n * 1j]
    tissue = 0.5 + 0.25 * np.sin(6 * x + 3 * y**2) + 0.2 * np.cos(7 * x * y)
    fixed = np.clip(tissue + rng.normal(0, 0.02, (n, n)), 0, 0.99)
    moving = np.clip(1 - np.roll(tissue, 1, axis=0) ** 2 + rng.normal(0, 0.02, (n, n)), 0, 0.99)
    return rng.normal(0, 1, (2, knots, knots)), fixed, moving, x**2 + 1.2 * y**2 < 0.85
