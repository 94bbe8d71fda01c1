"""IKPy: reach a pose, calibrate an arm's links, and keep a tool on a straight path."""

import numpy as np
from ikpy.chain import Chain
from ikpy.link import OriginLink, URDFLink

AXES = [[0, 0, 1], [0, 1, 0], [0, 1, 0], [1, 0, 0]]
POSES = np.array([[0, 0.2, 0.5, 0.7, 0.1], [0, -0.6, 0.9, -0.4, 0.5], [0, 1.1, -0.3, 1.2, -0.8]])
MEASURED = np.array([[0.45, 0.09, 0.76], [0.37, -0.26, 0.81], [0.05, 0.11, 0.87]])


def build_arm(lengths, symbolic):
    links = [OriginLink()]
    for index, axis in enumerate(AXES):
        links.append(
            URDFLink(
                name=f"joint{index}",
                origin_translation=[0.0, 0.0, lengths[index]],
                origin_orientation=[0.0, 0.0, 0.0],
                rotation=axis,
                use_symbolic_matrix=symbolic,
            )
        )
    return Chain(links, active_links_mask=[False, True, True, True, True])


ARM = build_arm([0.1, 0.2, 0.4, 0.3], True)


def pose_error(angles):
    frame = ARM.forward_kinematics([0.0, *angles])
    position = np.sum((frame[:3, 3] - [0.4, 0.2, 0.6]) ** 2)
    return position + 0.1 * (1.0 - frame[:3, 2] @ np.array([1.0, 0.0, 0.0]))


def link_calibration(lengths):
    # The arm is rebuilt at each call, which symbolic matrices would make slow.
    arm = build_arm(lengths, False)
    tips = np.array([arm.forward_kinematics(pose)[:3, 3] for pose in POSES])
    return np.sum((tips - MEASURED) ** 2)


def path_cost(waypoints):
    targets = np.linspace([0.45, 0.1, 0.7], [0.35, -0.25, 0.8], len(waypoints))
    total = 0.01 * np.sum(np.diff(waypoints, axis=0) ** 2)
    for angles, target in zip(waypoints, targets):
        frames = ARM.forward_kinematics(np.concatenate([[0.0], angles]), full_kinematics=True)
        total += np.linalg.norm(frames[-1][:3, 3] - target) ** 2
        total += 0.002 / np.linalg.norm(frames[3][:3, 3] - [0.3, 0.0, 0.4])
    return total


GRAD_CASES = [
    (pose_error, lambda: (np.array([0.3, 0.4, 0.8, 0.2]),), None),
    (link_calibration, lambda: (np.array([0.11, 0.21, 0.38, 0.32]),), None),
    (path_cost, lambda: (np.linspace(POSES[0, 1:], POSES[1, 1:], 5),), None),
]
