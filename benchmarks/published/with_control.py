"""control: tune a PID loop, widen a phase margin and design a plant for its regulator."""

import control as ct
import numpy as np

PLANT = ct.tf([2.0], [1.5, 3.2, 2.6, 1.0])
TIMES = np.linspace(0.0, 12.0, 121)


def pid_tracking(gains):
    s = ct.tf("s")
    controller = gains[0] + gains[1] / s + gains[2] * s / (0.1 * s + 1.0)
    response = ct.step_response(ct.feedback(controller * PLANT, 1), TIMES)
    return float(np.trapezoid((1.0 - response.outputs) ** 2, TIMES))


def lead_phase_margin(p):
    lead = ct.tf([p[0] * p[1], p[0]], [p[2], 1.0])
    _, phase_margin, _, _ = ct.margin(lead * PLANT)
    return phase_margin


def crane_regulator_cost(p):
    trolley, load, rope = p
    a = [
        [0.0, 1.0, 0.0, 0.0],
        [0.0, -0.2, 9.81 * load / trolley, 0.0],
        [0.0, 0.0, 0.0, 1.0],
        [0.0, 0.2 / rope, -9.81 * (trolley + load) / (trolley * rope), 0.0],
    ]
    b = [[0.0], [1.0 / trolley], [0.0], [-1.0 / (trolley * rope)]]
    _, riccati, _ = ct.lqr(ct.ss(a, b, np.eye(4), 0), np.diag([5.0, 1.0, 20.0, 1.0]), 0.1)
    return np.trace(riccati)


GRAD_CASES = [
    (pid_tracking, lambda: (np.array([0.9, 0.35, 0.6]),), None),
    (lead_phase_margin, lambda: (np.array([1.4, 0.9, 0.15]),), None),
    (crane_regulator_cost, lambda: (np.array([3.0, 1.2, 1.8]),), None),
]
