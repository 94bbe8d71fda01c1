"""Kinematic calibration of a seven-joint robot arm: distance between the tool positions that
its Denavit-Hartenberg table predicts and those that a laser tracker saw."""

import math

import numpy as np

KIND = "loops"


class Quaternion:
    def __init__(self, w, x, y, z):
        self.w, self.x, self.y, self.z = w, x, y, z

    def __mul__(self, q):
        return Quaternion(
            self.w * q.w - self.x * q.x - self.y * q.y - self.z * q.z,
            self.w * q.x + self.x * q.w + self.y * q.z - self.z * q.y,
            self.w * q.y - self.x * q.z + self.y * q.w + self.z * q.x,
            self.w * q.z + self.x * q.y - self.y * q.x + self.z * q.w,
        )

    def rotate(self, vector):
        turned = self * Quaternion(0.0, *vector) * Quaternion(self.w, -self.x, -self.y, -self.z)
        return turned.x, turned.y, turned.z


def tool_position(links, tool, angles):
    attitude, position = Quaternion(1.0, 0.0, 0.0, 0.0), [0.0, 0.0, 0.0]
    for (length, twist, offset, zero), angle in zip(links, angles, strict=True):
        half = (angle + zero) / 2
        attitude = attitude * Quaternion(math.cos(half), 0.0, 0.0, math.sin(half))
        for axis, shift in enumerate(attitude.rotate((length, 0.0, offset))):
            position[axis] += shift
        attitude = attitude * Quaternion(math.cos(twist / 2), math.sin(twist / 2), 0.0, 0.0)
    return [p + t for p, t in zip(position, attitude.rotate(tool), strict=True)]


def objective(params, poses, tracked):
    links, tool = params
    loss = 0.0
    for angles, seen in zip(poses, tracked, strict=True):
        miss = math.dist(tool_position(links, tool, angles), seen)
        loss += 0.5 * miss**2 if miss < 0.02 else 0.02 * (miss - 0.01)
    return 1e3 * loss / len(poses)


def make_args(size):
    rng = np.random.default_rng(303)
    poses = rng.uniform(-2.5, 2.5, (12 if size == "small" else 2500, 7))
    links = np.zeros((7, 4))
    links[:, 1] = np.pi / 2 * np.array([-1, 1, 1, -1, -1, 1, 0])
    links[::2, 2] = 0.34, 0.4, 0.4, 0.126
    tool = np.array([0.02, 0.05, 0.15])
    tracked = np.array([tool_position(links, tool, angles) for angles in poses])
    return (links + rng.normal(0, 0.004, links.shape), tool + 0.002), poses, tracked
