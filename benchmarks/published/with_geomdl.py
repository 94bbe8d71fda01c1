"""geomdl: fit a curve's weights, fair a path, and find the area of a canopy."""

import numpy as np
from geomdl import NURBS, BSpline, knotvector, operations

ARC = np.column_stack([np.cos(np.linspace(0.0, 1.5, 9)), np.sin(np.linspace(0.0, 1.5, 9))])


def weight_fit(weights):
    curve = NURBS.Curve()
    curve.degree = 2
    curve.ctrlpts = [[1.0, 0.0], [1.0, 0.4], [0.45, 0.97], [0.07, 1.0]]
    curve.weights = weights.tolist()
    curve.knotvector = knotvector.generate(2, 4)
    points = curve.evaluate_list(np.linspace(0.0, 1.0, 9).tolist())
    return np.sum((np.array(points) - ARC) ** 2)


def path_fairness(inner):
    curve = BSpline.Curve()
    curve.degree = 3
    curve.ctrlpts = [[0.0, 0.0]] + inner.tolist() + [[10.0, 4.0]]
    curve.knotvector = knotvector.generate(3, len(inner) + 2)
    curve.sample_size = 25
    bending = 0.0
    for u in np.linspace(0.05, 0.95, 10):
        _, (dx, dy), (ddx, ddy) = curve.derivatives(u, order=2)
        bending += (dx * ddy - dy * ddx) ** 2 / (dx**2 + dy**2) ** 2.5
    return operations.length_curve(curve) + 0.5 * bending


def canopy_area(heights):
    surface = BSpline.Surface()
    surface.degree_u = 2
    surface.degree_v = 2
    net = [[float(i), float(j), heights[i, j]] for i in range(4) for j in range(3)]
    surface.set_ctrlpts(net, 4, 3)
    surface.knotvector_u = knotvector.generate(2, 4)
    surface.knotvector_v = knotvector.generate(2, 3)
    area = 0.0
    for u in np.linspace(0.1, 0.9, 5):
        for v in np.linspace(0.1, 0.9, 5):
            slopes = surface.derivatives(u, v, order=1)
            area += np.linalg.norm(np.cross(slopes[1][0], slopes[0][1])) / 25.0
    return area


GRAD_CASES = [
    (weight_fit, lambda: (np.array([1.0, 0.8, 0.9, 1.1]),), None),
    (path_fairness, lambda: (np.array([[2.0, 0.3], [4.0, 2.5], [6.5, 1.8], [8.0, 3.9]]),), None),
    (canopy_area, lambda: (np.sin(np.arange(12.0)).reshape(4, 3),), None),
]
