"""Inverse-kinematics cost of a serial arm with manipulability and obstacle terms."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy import cos, pi, sin


@dataclass(frozen=True)
class Link:
    a: float
    alpha: float = 0.0
    d: float = 0.0
    limits: tuple = (-2.8, 2.8)

    def transform(self, q):
        ca, sa = cos(self.alpha), sin(self.alpha)
        return np.array(
            [
                [cos(q), -sin(q) * ca, sin(q) * sa, self.a * cos(q)],
                [sin(q), cos(q) * ca, -cos(q) * sa, self.a * sin(q)],
                [0, sa, ca, self.d],
                [0, 0, 0, 1],
            ]
        )


def objective(q, links, target, obstacles=None):
    if any(not link.limits[0] < qi < link.limits[1] for link, qi in zip(links, q)):
        return np.inf
    frames = list(accumulate(map(Link.transform, links, q), np.matmul, initial=np.eye(4)))
    tip = frames[-1][:3, 3]
    J = np.column_stack([np.cross(T[:3, 2], tip - T[:3, 3]) for T in frames[:-1]])
    cost = np.sum((tip - target) ** 2) - 0.05 * np.sqrt(np.linalg.det(J @ J.T))
    for centre, radius in obstacles or []:
        clearance = min(np.linalg.norm(T[:3, 3] - centre) for T in frames[1:]) - radius
        cost += 0.1 * np.logaddexp(0, -10 * clearance)
    return cost


def make_args():
    links = [Link(0.0, pi / 2, 0.3), Link(0.45), Link(0.35, -pi / 2), Link(0.15)]
    return (
        np.array([0.3, 0.7, -0.9, 0.4]),
        links,
        np.array([0.6, 0.3, 0.4]),
        [(np.array([0.4, 0.0, 0.5]), 0.1)],
    )
