"""pykalman: maximum likelihood of a state-space model."""

import numpy as np
from pykalman import KalmanFilter

YS = np.cumsum(np.random.default_rng(0).normal(size=(30, 1)), axis=0)


def likelihood(p, ys):
    kf = KalmanFilter(
        transition_matrices=np.array([[p[0]]]),
        observation_matrices=np.eye(1),
        transition_covariance=p[1] * np.eye(1),
        observation_covariance=p[2] * np.eye(1),
    )
    return -kf.loglikelihood(ys)


def smoother_error(p, ys):
    kf = KalmanFilter(
        transition_covariance=p[0] * np.eye(1), observation_covariance=p[1] * np.eye(1)
    )
    means, _ = kf.smooth(ys)
    return np.sum((means - ys) ** 2)


GRAD_CASES = [
    (likelihood, lambda: (np.array([0.9, 1.0, 0.5]), YS.copy()), None),
    (smoother_error, lambda: (np.array([1.0, 0.5]), YS.copy()), None),
]
