"""Bundle adjustment of an aerial survey: robust reprojection error of ground points in overlapping
photographs taken through one distorting lens, with a few surveyed control points."""

import numpy as np

KIND = "arrays"


def rotate(vectors, axis_angle):
    angle = np.linalg.norm(axis_angle, axis=1, keepdims=True)
    axis = axis_angle / angle
    along = np.sum(axis * vectors, axis=1, keepdims=True) * axis
    return along + np.cos(angle) * (vectors - along) + np.sin(angle) * np.cross(axis, vectors)


def project(params, photo, point):
    cameras = params["cameras"][photo]
    local = rotate(params["points"][point] - cameras[:, 3:], cameras[:, :3])
    plane = -local[:, :2] / local[:, 2:]
    focal, k1, k2, *centre = params["lens"]
    r2 = np.sum(plane**2, axis=1)
    return 1000 * focal * (1 + k1 * r2 + k2 * r2**2)[:, None] * plane + np.array(centre)


def objective(params, photo, point, pixels, control, surveyed):
    squared = np.sum((project(params, photo, point) - pixels) ** 2, axis=1)
    anchors = np.sum((params["points"][control] - surveyed) ** 2) / 0.05**2
    return (np.sum(4 * np.log1p(squared / 4)) + anchors) / len(pixels)


def make_args(size):
    rng = np.random.default_rng(412)
    photos, points, views = (4, 12, 3) if size == "small" else (400, 40_000, 6)
    cameras = np.hstack([rng.normal(0, 0.1, (photos, 3)), rng.normal([0, 0, 60], 2, (photos, 3))])
    ground = rng.normal(0, [8, 15, 2], (points, 3))
    first = rng.integers(0, photos - views + 1, points)
    cameras[:, 3] += 5 * np.arange(photos)
    ground[:, 0] += 5 * (first + views / 2)
    photo, point = (first[:, None] + np.arange(views)).ravel(), np.repeat(np.arange(points), views)
    params = {"cameras": cameras, "points": ground, "lens": np.array([1.2, -0.1, 0.02, 3.0, -2.0])}
    pixels = project(params, photo, point) + 1.5 * rng.standard_t(3, (len(photo), 2))
    control = rng.choice(points, 3 + points // 1000, replace=False)
    return params, photo, point, pixels, control, rng.normal(ground[control], 0.05)
