"""Swings a pole up on a cart with the least effort, by collocation.

The model is a plain loop over the intervals. SciPy's `trust-constr` gets the sparse Jacobian of the
constraints and the sparse Hessians from Anfora, which finds their patterns by itself.
"""

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize
from support import panels, parse_options

import anfora

CART, POLE, LENGTH, G, DURATION = 1.0, 0.3, 0.5, 9.81, 2.0
START, GOAL = np.zeros(4), np.array([1.0, np.pi, 0.0, 0.0])


def dynamics(state, force):
    _, angle, speed, spin = state
    s, c = np.sin(angle), np.cos(angle)
    mass = CART + POLE * s**2
    push = (force + POLE * s * (LENGTH * spin**2 + G * c)) / mass
    turn = -(force * c + POLE * LENGTH * spin**2 * c * s + (CART + POLE) * G * s) / (LENGTH * mass)
    return np.array([speed, spin, push, turn])


def unpack(z):
    nodes = z.reshape(-1, 5)
    return nodes[:, :4], nodes[:, 4], DURATION / (len(nodes) - 1)


def effort(z):
    _, force, h = unpack(z)
    return np.trapezoid(force**2, dx=h)


def defects(z):
    """By how much the path misses its ends, and Hermite and Simpson's rule on each interval."""
    x, u, h = unpack(z)
    found = []
    for k in range(len(x) - 1):
        left, right = dynamics(x[k], u[k]), dynamics(x[k + 1], u[k + 1])
        middle = dynamics((x[k] + x[k + 1]) / 2 + h / 8 * (left - right), (u[k] + u[k + 1]) / 2)
        found.append(x[k + 1] - x[k] - h / 6 * (left + 4 * middle + right))
    return np.concatenate([x[0] - START, *found, x[-1] - GOAL])


def solve(nodes):
    guess = np.column_stack([np.linspace(START, GOAL, nodes), np.zeros(nodes)]).ravel()
    slopes = anfora.jacobian(defects, sparse=True)
    curvature = anfora.hessian(lambda z, weights: weights @ defects(z), sparse=True)
    found = minimize(
        anfora.value_and_grad(effort),
        guess,
        jac=True,
        hess=anfora.hessian(effort, sparse=True),
        method="trust-constr",
        constraints=NonlinearConstraint(anfora.jit(defects), 0, 0, slopes, curvature),
    )
    jacobian = slopes(found.x)
    print(f"The Jacobian is {jacobian.shape[0]} by {len(guess)}, with {jacobian.nnz} entries.")
    print(f"After {found.nit} steps the effort is {found.fun:.3f}.")
    return found


def main(argv=None):
    options = parse_options(__file__, __doc__, argv, nodes=400)
    found = solve(max(options.nodes, 3))
    x, force, _ = unpack(found.x)
    times = np.linspace(0, DURATION, len(x))
    with panels(options.plot, 2) as (scene, control):
        for n in np.linspace(0, len(x) - 1, 21).astype(int):
            (place, angle), colour = x[n, :2], (n / len(x), 0.3, 1 - n / len(x))
            tip = [place, place + LENGTH * np.sin(angle)], [0, -LENGTH * np.cos(angle)]
            scene.plot(*tip, "o-", color=colour, markevery=[1])
        scene.set(xlabel="metres", title="The pole, from blue to red", aspect="equal")
        control.plot(times, force)
        control.set(xlabel="seconds", title="The force on the cart, in newtons")
    return found


if __name__ == "__main__":
    main()
