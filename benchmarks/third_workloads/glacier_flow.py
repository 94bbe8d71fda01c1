"""Inversion for the slipperiness of an ice cap's bed, from its surveyed surface, with the
shallow ice equations on a staggered grid."""

import numpy as np

KIND = "arrays"
SPACING, DT = 500.0, 0.05  # metres, years
CREEP = 2 * 7.5e-17 * (910 * 9.81) ** 3 / 5


def corners(field):
    return 0.25 * (field[:-1, :-1] + field[1:, :-1] + field[:-1, 1:] + field[1:, 1:])


def objective(params, bed, initial, surveyed, steps):
    sliding = 0.02 * np.exp(corners(params["slip"]))
    thickness = initial.copy()
    for _ in range(steps):
        surface = bed + thickness
        sx, sy = np.diff(surface, axis=1) / SPACING, np.diff(surface, axis=0) / SPACING
        slope2 = (0.5 * (sx[:-1] + sx[1:])) ** 2 + (0.5 * (sy[:, :-1] + sy[:, 1:])) ** 2
        h = corners(thickness)
        diffusivity = (CREEP * h**5 + sliding * h**3) * slope2
        qx = -0.5 * (diffusivity[:-1] + diffusivity[1:]) * sx[1:-1]
        qy = -0.5 * (diffusivity[:, :-1] + diffusivity[:, 1:]) * sy[:, 1:-1]
        balance = np.minimum(0.006 * (surface - 1000 * params["snowline"]), 0.8)
        outflow = (np.diff(qx, axis=1) + np.diff(qy, axis=0)) / SPACING
        thickness[1:-1, 1:-1] += DT * (balance[1:-1, 1:-1] - outflow)
        thickness[thickness < 0] = 0.0
    seen = ~np.isnan(surveyed)
    misfit = np.mean(((bed + thickness)[seen] - surveyed[seen]) ** 2)
    roughness = sum(np.mean(np.diff(params["slip"], axis=axis) ** 2) for axis in (0, 1))
    return misfit + 5 * roughness


def make_args(size):
    rng = np.random.default_rng(307)
    n, steps = (12, 15) if size == "small" else (96, 300)
    y, x = np.meshgrid(*[np.linspace(-1, 1, n)] * 2, indexing="ij")
    bed = 1200 + 3 * n * (1 - x**2 - y**2) + 0.3 * n * np.sin(7 * x) * np.cos(5 * y)
    initial = 22 * np.sqrt(n) * np.sqrt(np.clip(1 - (x**2 + y**2) / 0.7, 0, None))
    surveyed = bed + 0.97 * initial + rng.normal(0, 1, bed.shape)
    surveyed[rng.random(bed.shape) < 0.3] = np.nan
    return {"slip": rng.normal(0, 0.3, (n, n)), "snowline": 1.35}, bed, initial, surveyed, steps
