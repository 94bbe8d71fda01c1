"""spatialmath-python: register a point cloud, reach a pose and calibrate a gyroscope."""

import numpy as np
from spatialmath import SE3, UnitQuaternion

RNG = np.random.default_rng(5)
CLOUD = RNG.normal(size=(3, 15))
SCAN = (SE3(0.4, -0.2, 0.9) * SE3.RPY(0.2, -0.1, 0.5)) * CLOUD
GOAL = SE3(0.5, 0.3, 0.4) * SE3.RPY(0.1, 0.6, 0.7)
RATES = RNG.normal(0.3, 0.4, size=(20, 3))
FINAL = UnitQuaternion.RPY([0.3, 0.25, 0.4])


def registration(p):
    pose = SE3(p[0], p[1], p[2]) * SE3.RPY(p[3], p[4], p[5])
    return np.sum((pose * CLOUD - SCAN) ** 2)


def reach_error(joints):
    tool = SE3.Rz(joints[0]) * SE3.Tz(0.3)
    for angle, length in zip(joints[1:], [0.4, 0.35, 0.1]):
        tool = tool * SE3.Ry(angle) * SE3.Tx(length)
    return np.linalg.norm((GOAL.inv() * tool).log(twist=True))


def gyro_bias_fit(bias, step):
    attitude = UnitQuaternion()
    for rate in RATES:
        attitude = attitude * UnitQuaternion.EulerVec((rate - bias) * step)
    return attitude.angdist(FINAL) ** 2


GRAD_CASES = [
    (registration, lambda: (np.array([0.3, -0.1, 0.7, 0.1, -0.2, 0.4]),), None),
    (reach_error, lambda: (np.array([0.4, -0.7, 0.9, 0.2]),), None),
    (gyro_bias_fit, lambda: (np.array([0.02, -0.03, 0.05]), 0.05), None),
]
