"""Mean lap time of a racing car over a stint, as its fuel burns and its tyres wear, as a function
of the racing line and the wing setting, by a quasi-steady point mass simulation."""

import math

import numpy as np

KIND = "loops"
GRAVITY, DRY_MASS, POWER, TOP_SPEED, HALF_WIDTH = 9.81, 800.0, 550e3, 95.0, 5.0


class Car:
    def __init__(self, wing, fuel, wear):
        self.mass, self.grip = DRY_MASS + fuel, 1.6 * (1 - wear)
        self.downforce = (1.2 + 1.1 * wing) / self.mass
        self.drag = (0.55 + 0.3 * wing**2) / self.mass

    def corner_speed(self, curvature):
        excess = abs(curvature) - self.grip * self.downforce
        if excess * TOP_SPEED**2 <= self.grip * GRAVITY:
            return TOP_SPEED
        return math.sqrt(self.grip * GRAVITY / excess)

    def spare_grip(self, speed, curvature):
        """What cornering leaves of a friction ellipse that is cut off short of its tips."""
        total = self.grip * (GRAVITY + self.downforce * speed**2)
        return math.sqrt(1.02 * total**2 - (speed**2 * curvature) ** 2)


def racing_line(offsets, centre, normals):
    along, knots = np.arange(len(centre)) / len(centre), np.arange(len(offsets)) / len(offsets)
    bumps = np.exp(len(offsets) ** 2 / 30 * (np.cos(2 * np.pi * (along[:, None] - knots)) - 1))
    sideways = HALF_WIDTH * np.tanh(bumps @ offsets / bumps.sum(axis=1))
    line = centre + sideways[:, None] * normals
    ahead = np.roll(line, -1, axis=0) - line
    behind = np.roll(ahead, 1, axis=0)
    lengths = np.linalg.norm(ahead, axis=1)
    turn = behind[:, 0] * ahead[:, 1] - behind[:, 1] * ahead[:, 0]
    chords = np.linalg.norm(ahead + behind, axis=1)
    return lengths, 2 * turn / (lengths * np.roll(lengths, 1) * chords)


def objective(params, centre, normals, laps):
    ds, curvature = racing_line(params["offsets"], centre, normals)
    n, total = len(ds), 0.0
    for lap in range(laps):
        car = Car(params["wing"], 1.8 * (laps - lap), 0.003 * lap * (1.5 - 0.5 * params["wing"]))
        v = np.array([car.corner_speed(k) for k in curvature])
        apex = int(np.argmin(v))
        for step in range(n):
            i, j = (apex + step) % n, (apex + step + 1) % n
            push = min(car.spare_grip(v[i], curvature[i]), POWER / (car.mass * v[i]))
            v[j] = min(v[j], math.sqrt(v[i] ** 2 + 2 * ds[i] * (push - car.drag * v[i] ** 2)))
        for step in range(n):
            i, j = (apex - step) % n, (apex - step - 1) % n
            brake = car.spare_grip(v[i], curvature[i]) + car.drag * v[i] ** 2
            v[j] = min(v[j], math.sqrt(v[i] ** 2 + 2 * ds[j] * brake))
        total += np.sum(2 * ds / (v + np.roll(v, -1)))
    return total / laps


def make_args(size):
    rng = np.random.default_rng(515)
    points, knots, laps = (90, 12, 2) if size == "small" else (2000, 100, 45)
    angle = 2 * np.pi * np.arange(points) / points
    radius = 500 + sum(180 / k * np.cos(k * angle + rng.uniform(0, 6)) for k in (2, 3, 5, 7, 9))
    centre = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    tangent = np.roll(centre, -1, axis=0) - np.roll(centre, 1, axis=0)
    normals = tangent[:, ::-1] * [-1, 1] / np.linalg.norm(tangent, axis=1, keepdims=True)
    return {"offsets": rng.normal(0, 0.4, knots), "wing": 0.6}, centre, normals, laps
