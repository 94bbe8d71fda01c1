"""Steady-state quadratic cost of a static output feedback controller on a chain of masses, over
several variants of the plant. Each Lyapunov equation is solved by Smith's doubling."""

import numpy as np

KIND = "dense"
DT = 0.1


def discretise(a, b):
    eye = np.eye(len(a))
    inverse = np.linalg.inv(eye - DT / 2 * a)
    return inverse @ (eye + DT / 2 * a), DT * inverse @ b


def stationary_covariance(closed_loop, noise):
    covariance, power = noise, closed_loop
    while np.linalg.norm(power) > 1e-8:
        covariance = covariance + power @ covariance @ power.T
        power = power @ power
    return covariance


def objective(params, plants, actuators, sensors):
    gain = params @ sensors
    weight = np.eye(gain.shape[1]) + 0.1 * gain.T @ gain
    costs = []
    for plant in plants:
        a, b = discretise(plant, actuators)
        noise = 1e-3 * np.eye(len(a)) + 0.01 * b @ params @ params.T @ b.T
        costs.append(np.trace(weight @ stationary_covariance(a - b @ gain, noise)))
    return 0.5 * (np.mean(costs) + max(costs))


def make_args(size):
    rng = np.random.default_rng(413)
    masses, variants = (4, 2) if size == "small" else (80, 8)
    eye, zero, stretch = np.eye(masses), np.zeros((masses, masses)), np.diff(np.eye(masses), axis=0)
    plants = []
    for _ in range(variants):
        stiffness = stretch.T @ np.diag(rng.uniform(2, 4, masses - 1)) @ stretch + 0.5 * eye
        plants.append(np.block([[zero, eye], [-stiffness, -0.05 * stiffness]]))
    actuators, sensors = np.vstack([zero, eye])[:, ::2], np.eye(2 * masses)[::2]
    gain = np.hstack([0.2 * np.eye(masses // 2), 0.8 * np.eye(masses // 2)])
    return gain + rng.normal(0, 0.1 / masses, gain.shape), plants, actuators, sensors
