"""Scatter of the poses at which a probe comes to rest after being pushed against a series of
elastic fixtures, each contact settled by Newton's method. Probes that jam or slip are left out."""

import math
from dataclasses import dataclass

import numpy as np

KIND = "loops"


@dataclass(frozen=True)
class Fixture:
    preload: float
    stiffness: float
    hardening: float
    friction: float

    def imbalance(self, pose):
        x, y, z = pose
        s = x * x + y * y + z * z
        tangent = 2 * self.stiffness + 4 * self.hardening * s
        return self.stiffness * s + self.hardening * s**2 - self.preload, tangent * pose


def settle(fixtures, pose, push, reach):
    for fixture in fixtures:
        for _ in range(20):
            force, slope = fixture.imbalance(pose)
            if abs(force) < 1e-12:
                break
            pose = pose - push * force / slope.dot(push)
        else:
            return None
        slope /= np.linalg.norm(slope)
        shear = np.sum(np.cross(push, slope) ** 2)
        if math.hypot(pose[0], pose[1]) > reach or shear >= 1:
            return None
        push = fixture.friction * push + math.sqrt(1 - shear) * slope
        push = push / np.linalg.norm(push)
    return pose


def objective(params, starts, reach):
    push = np.array([0.0, 0.0, 1.0])
    rests = []
    for x, y in starts:
        pose = settle(params, np.array([x, y, 1.0]), push, reach)
        if pose is not None:
            rests.append(pose)
    return np.vstack(rests).var(axis=0).sum()


def make_args(size):
    rng = np.random.default_rng(204)
    fixtures = [
        Fixture(2.0, 1.0, 0.05, 0.8),
        Fixture(3.0, 1.1, 0.02, 0.6),
        Fixture(4.0, 0.9, 0.04, 0.7),
    ]
    return fixtures, rng.uniform(-0.6, 0.6, (20 if size == "small" else 2000, 2)), 0.9
