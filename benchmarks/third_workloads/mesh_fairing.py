"""Fairing of a noisy closed triangle mesh: its Willmore energy from the cotangent Laplacian, with
terms that keep the enclosed volume and hold the vertices near the scan."""

import numpy as np

KIND = "arrays"


def objective(params, faces, scanned, volume):
    corners = params[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    double_area = np.linalg.norm(normals, axis=1)
    vertex_area = np.bincount(faces.ravel(), np.repeat(double_area / 6, 3), len(params))

    laplacian = np.zeros_like(params)
    for k in range(3):
        apex, i, j = faces[:, k], faces[:, (k + 1) % 3], faces[:, (k + 2) % 3]
        to_i, to_j = params[i] - params[apex], params[j] - params[apex]
        cotangent = np.einsum("fd,fd->f", to_i, to_j) / double_area
        pull = 0.5 * cotangent[:, None] * (params[j] - params[i])
        np.add.at(laplacian, i, pull)
        np.subtract.at(laplacian, j, pull)

    willmore = np.sum(np.sum(laplacian**2, axis=1) / (4 * vertex_area))
    enclosed = np.sum(corners[:, 0] * normals) / 6
    closeness = np.average(np.sum((params - scanned) ** 2, axis=1), weights=vertex_area)
    return willmore + 100 * (enclosed / volume - 1) ** 2 + 1e3 * closeness


def make_args(size):
    rng = np.random.default_rng(312)
    around, tube = (8, 5) if size == "small" else (320, 140)
    i, j = np.divmod(np.arange(around * tube), tube)
    u, v = 2 * np.pi * i / around, 2 * np.pi * j / tube
    radius = 2 + 0.8 * np.cos(v)
    torus = np.column_stack([radius * np.cos(u), radius * np.sin(u), 0.8 * np.sin(v)])
    a, b = i * tube + j, (i + 1) % around * tube + j
    c, d = (i + 1) % around * tube + (j + 1) % tube, i * tube + (j + 1) % tube
    faces = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    scanned = torus + rng.normal(0, 0.2 / tube, torus.shape)
    return 0.5 * (torus + scanned), faces, scanned, 2 * np.pi**2 * 2 * 0.8**2
