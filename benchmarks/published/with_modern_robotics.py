"""modern_robotics: reach a pose, identify link masses and shape a torque command."""

import modern_robotics as mr
import numpy as np


def shifted(x, z):
    return mr.RpToTrans(np.eye(3), np.array([x, 0.0, z]))


HOME = shifted(0.9, 0.4)
SCREWS = np.array(
    [
        [0.0, 0.0, 1.0, 0.0, 0.0, 0.0],
        [0.0, 1.0, 0.0, -0.4, 0.0, 0.0],
        [0.0, 1.0, 0.0, -0.4, 0.0, 0.5],
    ]
).T
FRAMES = np.array([shifted(0.0, 0.2), shifted(0.25, 0.2), shifted(0.45, 0.0), shifted(0.2, 0.0)])
GRAVITY = np.array([0.0, 0.0, -9.81])
GOAL = mr.FKinSpace(HOME, SCREWS, np.array([0.6, -0.5, 0.9]))
PATH = mr.JointTrajectory(np.array([0.1, -0.2, 0.3]), np.array([0.9, -0.8, 1.1]), 1.5, 8, 5)
SPEED = np.gradient(PATH, 1.5 / 7, axis=0)
ACCELERATION = np.gradient(SPEED, 1.5 / 7, axis=0)


def inertias(masses):
    return np.array([m * np.diag([0.004, 0.02, 0.02, 1.0, 1.0, 1.0]) for m in masses])


def torques(masses):
    return mr.InverseDynamicsTrajectory(
        PATH, SPEED, ACCELERATION, GRAVITY, np.zeros((8, 6)), FRAMES, inertias(masses), SCREWS
    )


MEASURED = torques([4.0, 3.1, 1.7])


def pose_error(joints):
    offset = mr.TransInv(mr.FKinSpace(HOME, SCREWS, joints)) @ GOAL
    return np.sum(mr.se3ToVec(mr.MatrixLog6(offset)) ** 2)


def mass_identification(masses):
    return np.mean((torques(masses) - MEASURED) ** 2)


def command_cost(command, target):
    links = inertias([4.0, 3.1, 1.7])
    angles, _ = mr.ForwardDynamicsTrajectory(
        PATH[0], np.zeros(3), command, GRAVITY, np.zeros((5, 6)), FRAMES, links, SCREWS, 0.05, 2
    )
    return np.sum((angles[-1] - target) ** 2) + 1e-4 * np.sum(command**2)


GRAD_CASES = [
    (pose_error, lambda: (np.array([0.3, -0.2, 0.5]),), None),
    (mass_identification, lambda: (np.array([3.0, 2.5, 2.0]),), None),
    (command_cost, lambda: (np.tile([2.0, -20.0, -3.0], (5, 1)), PATH[3].copy()), None),
]
