"""Robust reprojection error of a tiny bundle-adjustment problem."""

from typing import NamedTuple

import numpy as np


class Camera(NamedTuple):
    rvec: np.ndarray
    tvec: np.ndarray
    focal: float
    k1: float = 0.0


def rodrigues(rvec, point):
    theta = np.linalg.norm(rvec)
    if theta < 1e-10:
        return point + np.cross(rvec, point)
    k = rvec / theta
    return (
        point * np.cos(theta)
        + np.cross(k, point) * np.sin(theta)
        + k * np.inner(k, point) * (1 - np.cos(theta))
    )


def project(camera, point):
    p = rodrigues(camera.rvec, point) + camera.tvec
    if p[2] <= 0:
        return None
    uv = p[:2] / p[2]
    return camera.focal * (1 + camera.k1 * (uv @ uv)) * uv


def objective(scene, observations, delta=2.0):
    total = 0.0
    for cam_id, point_id, pixel in observations:
        predicted = project(scene["cameras"][cam_id], scene["points"][point_id])
        if predicted is None:
            continue
        err = np.linalg.norm(predicted - pixel)
        total += 0.5 * err**2 if err <= delta else delta * (err - 0.5 * delta)
    return total / len(observations)


def make_args():
    rng = np.random.default_rng(1)
    points = rng.uniform(-1, 1, (6, 3))
    cameras = [
        Camera(np.array([0.05, -0.1, 0.02]), np.array([0.1, 0.0, 5.0]), 400.0, -0.05),
        Camera(np.array([-0.02, 0.3, 0.1]), np.array([-0.6, 0.1, 5.5]), 420.0),
    ]
    observations = [
        (i, j, project(cam, pt) + rng.normal(0, 1.5, 2))
        for i, cam in enumerate(cameras)
        for j, pt in enumerate(points)
    ]
    return {"cameras": cameras, "points": points}, observations
