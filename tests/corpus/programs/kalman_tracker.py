"""Innovation likelihood of an extended Kalman filter tracking range and bearing."""

import numpy as np
import scipy.linalg as la


class Tracker:
    def __init__(self, x0, q, R, dt=1.0):
        self.x = np.array(x0, dtype=float)
        self.P = la.block_diag(4 * np.eye(2), np.eye(2))
        self.F = np.block([[np.eye(2), dt * np.eye(2)], [np.zeros((2, 2)), np.eye(2)]])
        self.Q = q * np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(2))
        self.R = R

    def predict(self):
        self.x = self.F @ self.x
        self.P = np.linalg.multi_dot([self.F, self.P, self.F.T]) + self.Q

    def correct(self, z):
        px, py = self.x[:2]
        r = np.hypot(px, py)
        H = np.zeros((2, 4))
        H[:, :2] = [[px / r, py / r], [-py / r**2, px / r**2]]
        v = np.subtract(z, [r, np.arctan2(py, px)])
        v[1] = (v[1] + np.pi) % (2 * np.pi) - np.pi
        factor = la.cho_factor(H @ self.P @ H.T + self.R, lower=True)
        K = la.cho_solve(factor, H @ self.P).T
        self.x += K @ v
        self.P -= K @ H @ self.P
        return 0.5 * v @ la.cho_solve(factor, v) + np.log(np.diag(factor[0])).sum()


def simulate(log_noise, x0, measurements):
    tracker = Tracker(x0, np.exp(log_noise[0]), np.diag(np.exp(2 * log_noise[1:])))
    states, nll = [], 0.0
    for z in measurements:
        tracker.predict()
        if z is not None:
            nll += tracker.correct(z)
        states.append(tracker.x.copy())
    return np.vstack(states), nll


def objective(log_noise, x0, measurements):
    return simulate(log_noise, x0, measurements)[1]


def make_args():
    track = [complex(20 - 0.8 * t, 5 + 1.1 * t + 0.4 * np.sin(2.3 * t)) for t in range(1, 15)]
    measurements = [None if i % 5 == 3 else (abs(p), np.angle(p)) for i, p in enumerate(track)]
    return np.array([-2.0, -1.0, -3.5]), [20, 5, -1, 1], measurements
