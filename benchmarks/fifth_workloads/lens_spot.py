"""Polychromatic RMS spot size of an aspheric triplet lens over its field, by tracing skew rays one
at a time, with a penalty that holds the paraxial focal length."""

import math
from typing import NamedTuple

import numpy as np

KIND = "loops"
# Cauchy coefficients, for wavelengths in micrometres.
GLASSES = {"air": (1.0, 0.0), "crown": (1.6049, 0.00538), "flint": (1.5942, 0.00892)}
FOCAL_LENGTH = 50.0


class Surface(NamedTuple):
    curvature: float
    conic: float
    quartic: float
    thickness: float

    def sag(self, r2):
        """The height of the surface, and its derivative by the squared radius."""
        root = math.sqrt(1 - (1 + self.conic) * self.curvature**2 * r2)
        height = self.curvature * r2 / (1 + root) + 1e-4 * self.quartic * r2**2
        return height, self.curvature / (2 * root) + 2e-4 * self.quartic * r2


def trace(surfaces, indices, point, direction):
    for surface, before, after in zip(surfaces, [1.0, *indices], indices):
        for _ in range(20):
            x, y, z = point
            height, slope = surface.sag(x * x + y * y)
            normal = np.array([-2 * x * slope, -2 * y * slope, 1.0])
            point = point + (height - z) / np.dot(normal, direction) * direction
            if abs(height - z) < 1e-11:
                break
        normal /= np.linalg.norm(normal)
        ratio, cos_in = before / after, np.dot(normal, direction)
        cos_out = math.sqrt(1 - ratio**2 * (1 - cos_in**2))
        direction = ratio * direction + (cos_out - ratio * cos_in) * normal
        point[2] -= surface.thickness
    return point[:2] - point[2] / direction[2] * direction[:2]


def objective(params, media, fields, wavelengths, pupil):
    surfaces = [Surface(*row) for row in params]
    colours = [[GLASSES[m][0] + GLASSES[m][1] / w**2 for m in media] for w in wavelengths]
    spots = []
    for field in fields:
        direction = np.array([0.0, math.sin(field), math.cos(field)])
        starts = [np.array([x, y - 8 * math.tan(field), 0.0]) for x, y in pupil]
        hits = np.array([trace(surfaces, n, p, direction) for n in colours for p in starts])
        spots.append(math.sqrt(hits.var(axis=0).sum()))
    height, angle, before = 1.0, 0.0, 1.0
    for surface, after in zip(surfaces, colours[0]):
        angle = (before * angle - height * surface.curvature * (after - before)) / after
        height, before = height + angle * surface.thickness, after
    return np.mean(spots) + 0.01 * (-1 / angle - FOCAL_LENGTH) ** 2


def make_args(size):
    rng = np.random.default_rng(507)
    rays, fields = (4, 2) if size == "small" else (120, 5)
    curvatures = 1 / np.array([22.0, -430.0, -22.2, 20.3, 80.0, -18.4])
    gaps = [3.3, 6.0, 1.0, 4.8, 3.0, 42.2]
    params = np.column_stack([curvatures, rng.normal(0, 0.1, 6), rng.normal(0, 0.02, 6), gaps])
    k = np.arange(rays) + 0.5
    pupil = 4.5 * np.sqrt(k / rays)[:, None] * np.column_stack([np.cos(2.4 * k), np.sin(2.4 * k)])
    media = ["crown", "air", "flint", "air", "crown", "air"]
    return params, media, np.radians(np.linspace(0, 16, fields)), (0.588, 0.486, 0.656), pupil
