"""AHRS: tune an attitude filter, calibrate a gyroscope, and set a Kalman filter's noises."""

import numpy as np
from ahrs import Quaternion
from ahrs.filters import EKF, Madgwick, Mahony

TIMES = np.arange(60) / 100.0
ROLL = 0.4 * np.sin(3.0 * TIMES)
NOISE = np.random.default_rng(4).normal(size=(2, 60, 3))
GYRO = np.outer(1.2 * np.cos(3.0 * TIMES), [1.0, 0.0, 0.0]) + [0.03, -0.02, 0.01] + 0.01 * NOISE[0]
ACCEL = 9.81 * np.column_stack([0.0 * ROLL, np.sin(ROLL), np.cos(ROLL)]) + 0.1 * NOISE[1]
TRUTH = np.column_stack([np.cos(ROLL / 2.0), np.sin(ROLL / 2.0), 0.0 * ROLL, 0.0 * ROLL])


def mahony_error(gains):
    found = Mahony(gyr=GYRO, acc=ACCEL, frequency=100.0, k_P=gains[0], k_I=gains[1])
    return np.sum((found.Q - TRUTH) ** 2)


def gyroscope_bias_fit(bias):
    tracker = Madgwick(frequency=100.0)
    attitude = np.array([1.0, 0.0, 0.0, 0.0])
    total = 0.0
    for step in range(1, len(TIMES)):
        attitude = tracker.updateIMU(attitude, gyr=GYRO[step] - bias, acc=ACCEL[step])
        roll, pitch, yaw = Quaternion(attitude).to_angles()
        total += (roll - ROLL[step]) ** 2 + pitch**2 + yaw**2
    return total


def kalman_error(deviations):
    noises = [deviations[0] ** 2, deviations[1] ** 2, 0.64]
    found = EKF(gyr=GYRO, acc=ACCEL, frequency=100.0, noises=noises, q0=TRUTH[0])
    return np.sum((found.Q - TRUTH) ** 2)


GRAD_CASES = [
    (mahony_error, lambda: (np.array([1.5, 0.4]),), None),
    (gyroscope_bias_fit, lambda: (np.array([0.01, -0.01, 0.02]),), None),
    (kalman_error, lambda: (np.array([0.3, 0.5]),), None),
]
