"""filterpy: tune a Kalman filter, an unscented tracker and a g-h filter."""

import numpy as np
from filterpy.common import Q_discrete_white_noise
from filterpy.gh import GHFilter
from filterpy.kalman import KalmanFilter, MerweScaledSigmaPoints, UnscentedKalmanFilter

RNG = np.random.default_rng(11)
STEP = 0.5
TIMES = STEP * np.arange(1, 26)
TRUTH = 2.0 * TIMES + 1.5 * np.sin(0.5 * TIMES)
POSITIONS = TRUTH + RNG.normal(0.0, 0.6, 25)
SLANT_RANGES = np.hypot(TRUTH + 10.0, 12.0) + RNG.normal(0.0, 0.3, 25)


def noise_likelihood(variances):
    kf = KalmanFilter(dim_x=2, dim_z=1)
    kf.x = np.array([0.0, 2.0])
    kf.F = np.array([[1.0, STEP], [0.0, 1.0]])
    kf.H = np.array([[1.0, 0.0]])
    kf.Q = Q_discrete_white_noise(dim=2, dt=STEP, var=variances[0])
    kf.R *= variances[1]
    total = 0.0
    for z in POSITIONS:
        kf.predict()
        kf.update(z)
        total -= kf.log_likelihood
    return total


def radar_tracking_error(p):
    ukf = UnscentedKalmanFilter(
        dim_x=2,
        dim_z=1,
        dt=STEP,
        hx=lambda x: np.array([np.hypot(x[0] + 10.0, p[2])]),
        fx=lambda x, dt: np.array([x[0] + dt * x[1], x[1]]),
        points=MerweScaledSigmaPoints(2, alpha=0.5, beta=2.0, kappa=1.0),
    )
    ukf.x = np.array([0.0, 2.0])
    ukf.Q = Q_discrete_white_noise(dim=2, dt=STEP, var=p[0])
    ukf.R = np.array([[p[1]]])
    means, covariances = ukf.batch_filter(SLANT_RANGES)
    smoothed, _, _ = ukf.rts_smoother(means, covariances)
    return np.mean((smoothed[:, 0] - TRUTH) ** 2)


def gain_tuning(gains):
    tracker = GHFilter(x=0.0, dx=2.0, dt=STEP, g=gains[0], h=gains[1])
    estimates = tracker.batch_filter(POSITIONS)
    return np.mean((estimates[1:, 0] - TRUTH) ** 2)


GRAD_CASES = [
    (noise_likelihood, lambda: (np.array([0.3, 0.5]),), None),
    (radar_tracking_error, lambda: (np.array([0.3, 0.15, 11.5]),), None),
    (gain_tuning, lambda: (np.array([0.5, 0.12]),), None),
]
