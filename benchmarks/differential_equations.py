"""Time value and gradient through `solve_ivp`, against SciPy's value alone and against diffrax.

Each time is the least of several. Each error is the gradient's, relative to that of a far tighter
solve. Diffrax gets the loosest tolerance at which its error is no larger than Anfora's.
"""

import argparse
import time
import timeit

import numpy as np
from scipy.integrate import solve_ivp

import anfora

RTOL = 1e-6


def predator_prey(t, y, k):
    return [k[0] * y[0] - k[1] * y[0] * y[1], k[3] * y[0] * y[1] - k[2] * y[1]]


def robertson(t, y, k):
    slow, fast = k[0] * y[0] - k[2] * y[1] * y[2], k[1] * y[1] ** 2
    return [-slow, slow - fast, fast]


# The rate, its constants, the first state, the times, atol / rtol, and each package's methods.
PROBLEMS = [
    (predator_prey, [1.5, 1, 3, 1], [1, 1], np.linspace(0.5, 10, 20), 1e-2, "RK45", "Tsit5"),
    (robertson, [0.04, 3e7, 1e4], [1, 0, 0], np.geomspace(0.01, 1e4, 20), 1e-5, "BDF", "Kvaerno5"),
    (
        robertson,
        [0.04, 3e7, 1e4],
        [1, 0, 0],
        np.geomspace(0.01, 1e4, 20),
        1e-5,
        "Radau",
        "Kvaerno5",
    ),
]


def with_scipy(rate, state, times, floor, method):
    def objective(logs, rtol):
        options = {"args": (np.exp(logs),), "rtol": rtol, "atol": floor * rtol}
        found = solve_ivp(rate, (0.0, times[-1]), state, method, times, **options)
        return np.sum(np.log(found.y) ** 2)

    return objective


def with_diffrax(rate, state, times, floor, method):
    """Gives the gradients by reverse and by forward mode, which suits so few parameters."""
    import diffrax
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    term = diffrax.ODETerm(lambda t, y, k: jnp.array(rate(t, y, k)))

    def objective(logs, rtol, adjoint):
        control = diffrax.PIDController(rtol=rtol, atol=floor * rtol)
        options = {"saveat": diffrax.SaveAt(ts=times), "stepsize_controller": control}
        problem = term, getattr(diffrax, method)(), 0.0, times[-1], None, jnp.array(state, float)
        found = diffrax.diffeqsolve(*problem, jnp.exp(logs), adjoint=adjoint, **options)
        return jnp.sum(jnp.log(found.ys) ** 2)

    reverse = jax.jit(jax.grad(lambda *x: objective(*x, diffrax.RecursiveCheckpointAdjoint())))
    forward = jax.jit(jax.jacfwd(lambda *x: objective(*x, diffrax.ForwardMode())))
    return {
        "diffrax, reverse": lambda *x: np.asarray(reverse(*x)),
        "diffrax, forward": lambda *x: np.asarray(forward(*x)),
    }


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def least_ms(call):
    return 1e3 * min(timeit.repeat(call, number=1, repeat=max(5, int(0.3 / seconds(call)))))


def compare(rate, constants, state, times, floor, method, rival, has_diffrax):
    logs, objective = np.log(constants), with_scipy(rate, state, times, floor, method)
    compiled = anfora.value_and_grad(objective)
    first = seconds(lambda: compiled(logs, RTOL))
    own, exact = least_ms(lambda: compiled(logs, RTOL)), compiled(logs, 1e-12)[1]

    def error(gradient):
        return np.linalg.norm(gradient - exact) / np.linalg.norm(exact)

    def show(tool, ms, rest=""):
        print(f"{rate.__name__:15}{method:7}{tool:18}{ms:9.3f}{ms / own:8.1f}{rest}")

    show("Anfora", own, f"{(goal := error(compiled(logs, RTOL)[1])):9.1e}{first:8.1f}")
    show("SciPy, value", least_ms(lambda: objective(logs, RTOL)))
    rivals = with_diffrax(rate, state, times, floor, rival) if has_diffrax else {}
    for tool, gradient in rivals.items():
        first = seconds(lambda gradient=gradient: gradient(logs, RTOL))
        tolerances = np.geomspace(1e-3, 1e-10, 15).tolist()
        rtol = next((x for x in tolerances if error(gradient(logs, x)) <= goal), tolerances[-1])
        ms = least_ms(lambda gradient=gradient, rtol=rtol: gradient(logs, rtol))
        show(tool, ms, f"{error(gradient(logs, rtol)):9.1e}{first:8.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-diffrax", action="store_true")
    options = parser.parse_args()
    anfora.config.cache = False
    print(f"{'':40}{'ms':>9}{'ratio':>8}{'error':>9}{'first s':>8}")
    for problem in PROBLEMS:
        compare(*problem, has_diffrax=not options.without_diffrax)


if __name__ == "__main__":
    main()
