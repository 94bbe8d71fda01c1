"""Tune a PID loop around a second-order plant with dead time and a saturating actuator."""

import math
from collections import deque, namedtuple
from dataclasses import dataclass, field

Sample = namedtuple("Sample", ["t", "output", "control"])


@dataclass
class PID:
    kp: float
    ki: float
    kd: float
    limit: float = 2.0
    integral: float = field(default=0.0, init=False)
    last_error: float | None = None

    def update(self, error: float, dt: float) -> float:
        slope = 0.0 if self.last_error is None else (error - self.last_error) / dt
        self.last_error = error
        raw = self.kp * error + self.ki * self.integral + self.kd * slope
        if abs(raw) > self.limit:
            return math.copysign(self.limit, raw)
        self.integral += error * dt
        return raw


def simulate(gains, plant, dt, duration):
    controller = PID(*gains)
    lag = round(plant["delay"] / dt)
    pipe = deque([0.0] * lag, maxlen=lag)
    y = v = 0.0
    log = []
    for k in range(int(duration / dt)):
        u = controller.update(1.0 - y, dt)
        applied = pipe[0]
        pipe.append(u)
        v += dt * (plant["wn"] ** 2 * (applied - y) - 2 * plant["zeta"] * plant["wn"] * v)
        y += dt * v
        log.append(Sample(k * dt, y, u))
    return log


def objective(gains, plant, dt, duration):
    log = simulate(gains, plant, dt, duration)
    overshoot = max(log, key=lambda s: s.output).output - 1
    return dt * sum(s.t * (1 - s.output) ** 2 + 0.01 * s.control**2 for s in log) + overshoot**2


def make_args():
    return (2.3, 0.9, 0.7), {"wn": 1.2, "zeta": 0.8, "delay": 0.3}, 0.05, 8.0
